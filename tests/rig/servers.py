"""Redis servers and clusters. TEST_REDIS_SERVER names the binary; by default it is the one Harvester would embed."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import redis

from harvester.store.servers.install import server_binary

SLOTS = [range(16384 * number // 3, 16384 * (number + 1) // 3) for number in range(3)]
"""Those of each node of a cluster."""

_used_ports = set()


def until(condition, seconds=60):
    """Wait for a condition, and give its value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    """A port that is new to this process: a site is known by its port, and must not inherit another's records."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()  # leaves TIME_WAIT: a server can bind the port, but nobody is handed it
            port = listener.getsockname()[1]
        if port not in _used_ports:
            _used_ports.add(port)
            return port


def _not_installed(_message):
    raise RuntimeError("no Redis server is installed; `make test` installs one")


def redis_binary():
    return os.environ.get("TEST_REDIS_SERVER") or server_binary(_not_installed)


class Redis:
    def __init__(self, *settings):
        self.port, self._settings, self._folder = free_port(), settings, TemporaryDirectory()
        self.url, self.folder = f"redis://127.0.0.1:{self.port}", Path(self._folder.name)
        self.client = redis.Redis.from_url(self.url, decode_responses=True, protocol=2)

    def _command(self):
        return [redis_binary(), "--save", ""]

    def start(self, *settings):
        command = [*self._command(), "--bind", "127.0.0.1", "--port", str(self.port), *self._settings, *settings]
        self.process = subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._answers)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def _answers(self):
        assert self.process.poll() is None, "the server did not start"
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class Kvrocks(Redis):
    """It refuses a script that touches a key which it did not declare."""

    def _command(self):
        if not (binary := shutil.which("kvrocks")):
            assert not os.environ.get("CI"), "kvrocks is missing; .ci/tools installs it"
            pytest.skip("needs kvrocks, which .ci/tools installs")
        return [binary, "-c", Path(__file__).parents[2] / "deploy/kvrocks/kvrocks.conf", "--dir", self.folder]


class ClusterNode(Redis):
    def __init__(self, *settings):
        self.bus = free_port()
        super().__init__("--cluster-enabled", "yes", "--cluster-port", self.bus, *settings)

    def meet(self, other):
        self.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus)


class Sentinel(Redis):
    def __init__(self, primary):
        super().__init__()
        settings = [f"monitor main 127.0.0.1 {primary.port} 2", "down-after-milliseconds main 2000"]
        settings += ["failover-timeout main 5000"]
        (self.folder / "sentinel.conf").write_text("".join(f"sentinel {line}\n" for line in settings))

    def _command(self):
        return [redis_binary(), "sentinel.conf", "--sentinel"]


class Replicated(ExitStack):
    """A primary and a replica under three sentinels."""

    def __enter__(self):
        quick = "--repl-diskless-sync-delay", 0
        self.nodes = [self.enter_context(Redis(*quick)) for _ in range(2)]
        self.nodes[1].client.replicaof("127.0.0.1", self.nodes[0].port)
        until(lambda: self.nodes[1].client.info()["master_link_status"] == "up")
        self.sentinels = [self.enter_context(Sentinel(self.nodes[0])) for _ in range(3)]
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{one.port}' for one in self.sentinels)}/main"
        until(self.is_whole)
        return self

    @property
    def primary(self):
        _, port = self.sentinels[0].client.execute_command("SENTINEL", "get-master-addr-by-name", "main")
        return next(node for node in self.nodes if node.port == int(port))

    @property
    def client(self):
        return self.primary.client

    def is_whole(self):
        """Whether every sentinel knows of the others, and of a replica that is in step."""
        for sentinel in self.sentinels:
            state, replicas = sentinel.client.sentinel_master("main"), sentinel.client.sentinel_slaves("main")
            links = [(one["flags"], one["master-link-status"]) for one in replicas]
            if (state["flags"], state["num-other-sentinels"], links) != ("master", 2, [("slave", "ok")]):
                return False
        return True

    def fail_over(self, *, kill):
        """Give the time at which it began, once the other node is the primary. The old one becomes its replica.

        A primary that is killed has not sent its last second's writes.
        """
        until(self.is_whole, 120)
        old = self.primary
        (new,) = (node for node in self.nodes if node is not old)
        began = time.time()
        if kill:
            new.process.send_signal(signal.SIGSTOP)
            old.client.client_kill_filter(_type="replica")
            time.sleep(1)
            old.kill()
            new.process.send_signal(signal.SIGCONT)
        else:
            self.sentinels[0].client.execute_command("SENTINEL", "FAILOVER", "main")
        until(lambda: self.primary is new, 120)
        if kill:
            old.start("--replicaof", "127.0.0.1", new.port)
        return began


@contextmanager
def cluster(*settings):
    """Yield the three nodes of a Redis Cluster."""
    with ExitStack() as stack:
        nodes = [stack.enter_context(ClusterNode(*settings)) for _ in range(3)]
        for number, node in enumerate(nodes):
            node.client.execute_command("CLUSTER", "ADDSLOTS", *SLOTS[number])
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for node in nodes[1:]:
            node.meet(nodes[0])
        until(lambda: all("cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO") for node in nodes))
        yield nodes
