"""A fresh Redis server without persistence, and what it can tell about a run."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, cast

import redis

from benchmarks import BenchmarkError
from harvester.store.servers.install import server_binary

SLOW_MS = 50

_RUN_SUFFIXES = (":run", ":tasks", ":waiting")
_SCRIPT_COMMANDS = ("eval", "evalsha", "fcall")


class Calls(NamedTuple):
    """Only scripts are counted, as Redis cannot tell a client's other calls from those inside them. Any may be slow."""

    scripts: int
    slow_ms: list[float]


class Store:
    def __init__(self, port: int) -> None:
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, socket_timeout=120)

    def info(self, section: str) -> dict[str, Any]:
        return self.client.info(section)

    def cpu(self) -> float:
        info = self.info("cpu")
        return float(info["used_cpu_user"] + info["used_cpu_sys"])

    def used_memory(self) -> int:
        return int(self.info("memory")["used_memory"])

    def calls(self) -> Calls:
        """Every call since the server started."""
        counts = {name.removeprefix("cmdstat_"): row["calls"] for name, row in self.info("commandstats").items()}
        # The log holds arguments cut short in mid-character, which only a client of bytes can read.
        with redis.Redis.from_url(self.url) as client:
            slow = [entry["duration"] / 1000 for entry in cast(list[Any], client.slowlog_get(-1))]
        return Calls(sum(counts.get(name, 0) for name in _SCRIPT_COMMANDS), slow)

    def leftovers(self) -> list[str]:
        """The keys of jobs and runs, none of which should outlive its run."""
        keys = set(self.client.scan_iter(count=5000))
        return sorted(key for key in keys if key.startswith("rq:job:") or key.endswith(_RUN_SUFFIXES))


def binary() -> str:
    """As the embedded store finds or installs it."""
    return str(server_binary(partial(print, file=sys.stderr)))


@contextmanager
def fresh() -> Iterator[Store]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [binary(), "--bind", "127.0.0.1", "--port", str(port), "--dir", folder]
        command += ["--save", "", "--appendonly", "no"]
        command += ["--slowlog-log-slower-than", str(SLOW_MS * 1000), "--slowlog-max-len", "1000000"]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        store = Store(port)
        try:
            _await(server, store)
            yield store
        finally:
            store.client.close()
            server.kill()
            server.wait()


def _await(server: subprocess.Popen[bytes], store: Store) -> None:
    deadline = time.monotonic() + 10
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(redis.ConnectionError):
            if store.info("server")["process_id"] == server.pid:
                return
        time.sleep(0.02)
    raise BenchmarkError(f"{binary()} did not start on {store.url}")
