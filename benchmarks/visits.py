"""What a standing fleet spends on small sites: on each first sweep, and on each visit that gets 304.

Each site has robots.txt, an index and one file of 20 URLs. The sites are made up by a proxy on loopback, since
100,000 of them cannot each have a socket.
"""

import argparse
import asyncio
import multiprocessing
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks import BenchmarkError, readers, sitemaps, store

_ROUNDS = 5
_FILE = "/pages.xml"


class Spent(NamedTuple):
    """For each site."""

    commands: float
    scripts: float
    redis_ms: float
    worker_ms: float
    scheduler_ms: float
    wall_ms: float


class Fleet:
    """One release's server, scheduler and worker process."""

    def __init__(self, stack: ExitStack, command: Path, proxy: str, sites: int) -> None:
        self.server = stack.enter_context(store.fresh())
        self._roots = [f"http://site-{number}.test" for number in range(sites)]
        self._command = str(command)
        self._env = {"PATH": os.environ["PATH"], "HARVESTER_REDIS": self.server.url, "http_proxy": proxy}
        self._scheduler = stack.enter_context(self._running("scheduler"))
        self._worker = stack.enter_context(self._running("worker", "--workers", "1"))

    def first_sweeps(self) -> Spent:
        self._run("pause")
        self._run("add", "--roots", "-", "--every", "auto", "--min-every", "1h", text="\n".join(self._roots))
        self._run("resume")
        spent = self._measure()
        if self.server.client.zcard("harvester:state:complete") != len(self._roots):
            raise BenchmarkError("not every first sweep was complete")
        return spent

    def quiet_visits(self) -> Spent:
        """Brings the next visit of each site's file forward."""
        client, unchanged = self.server.client, self._fetches("3xx")
        with client.pipeline(transaction=False) as pipeline:
            for root in self._roots:
                pipeline.zadd(f"harvester:{{{root}}}:visits", {root + _FILE: 1})
            pipeline.execute()
        client.zadd("harvester:due", dict.fromkeys(self._roots, 1))
        spent = self._measure()
        time.sleep(1)  # for the worker's counts
        if self._fetches("3xx") - unchanged != len(self._roots):
            raise BenchmarkError("not every visit was one request that got 304")
        return spent

    def _measure(self) -> Spent:
        """Until no site is due or active."""
        client, before = self.server.client, self._totals()
        while client.zcount("harvester:due", "-inf", time.time() * 1000) or client.exists("harvester:active"):
            time.sleep(0.05)
        return Spent(*((end - start) / len(self._roots) for start, end in zip(before, self._totals(), strict=True)))

    def _totals(self) -> Spent:
        scripts = self.server.info("commandstats").get("cmdstat_evalsha", {"calls": 0})["calls"]
        seconds = self.server.cpu(), _cpu(self._worker), _cpu(self._scheduler), time.perf_counter()
        return Spent(self.server.info("stats")["total_commands_processed"], scripts, *(1000 * one for one in seconds))

    def _fetches(self, status: str) -> int:
        return int(self.server.client.hget("harvester:counters", f"fetches ok {status}") or 0)

    def _run(self, *arguments: str, text: str = "") -> None:
        subprocess.run(
            [self._command, *arguments], input=text, text=True, env=self._env, check=True, capture_output=True
        )

    @contextmanager
    def _running(self, *arguments: str) -> Iterator[psutil.Process]:
        process = psutil.Popen([self._command, *arguments], env=self._env, stderr=subprocess.DEVNULL, cwd="/")
        try:
            yield process
        finally:
            process.terminate()
            process.wait()


def _cpu(process: psutil.Process) -> float:
    return float(sum(sum(one.cpu_times()[:2]) for one in (process, *process.children())))


def _answer(request: bytes) -> bytes:
    root, _, path = request.split(b" ", 2)[1].decode().rpartition("/")
    if b"If-None-Match" in request:
        return b"HTTP/1.1 304 Not Modified\r\n\r\n"
    pages = "".join(f"<url><loc>{root}/articles/page-{number}</loc></url>" for number in range(20))
    body = {
        "/robots.txt": f"User-agent: *\nDisallow: /admin/\nSitemap: {root}/sitemap.xml\n".encode(),
        "/sitemap.xml": sitemaps.index([(root + _FILE, "2025-06-01")]),
        _FILE: f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{pages}</urlset>'.encode(),
    }.get(f"/{path}")
    status = b"200 OK" if body else b"404 Not Found"
    return b'HTTP/1.1 %b\r\nETag: "1"\r\nContent-Length: %d\r\n\r\n%b' % (status, len(body or b""), body or b"")


def _serve(listener: socket.socket) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                writer.write(_answer(await reader.readuntil(b"\r\n\r\n")))
        writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(converse, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(forever())


def _line(title: str, spent: Spent) -> str:
    return (
        f"{title}: {spent.commands:.1f} commands, {spent.scripts:.1f} scripts, {1000 / spent.wall_ms:,.0f} a second"
        f"; CPU ms: Redis {spent.redis_ms:.3f}, worker {spent.worker_ms:.3f}, scheduler {spent.scheduler_ms:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.visits", description=__doc__)
    parser.add_argument("--sites", type=int, default=1000, help="a worker keeps connections to 1,024 open")
    parser.add_argument("--rounds", type=int, default=_ROUNDS)
    parser.add_argument("--against", type=Path, metavar="COMMAND", help="another release's `harvester`, to take turns")
    arguments = parser.parse_args()
    commands = {"this": readers.COMMAND} | ({"other": arguments.against} if arguments.against else {})

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        multiprocessing.Process(target=_serve, args=[listener], daemon=True).start()
        proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
        fleets = {name: Fleet(stack, command, proxy, arguments.sites) for name, command in commands.items()}
        for name, fleet in fleets.items():
            print(_line(f"{name}, a first sweep", fleet.first_sweeps()), flush=True)
        rounds = [[fleet.quiet_visits() for fleet in fleets.values()] for _ in range(arguments.rounds)]
        medians = [Spent(*map(median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]
        for (name, fleet), spent in zip(fleets.items(), medians, strict=True):
            print(_line(f"{name}, a quiet visit", spent))
            print(f"{name}: {fleet.server.used_memory() / arguments.sites:,.0f} bytes a site, with its unread events")

    if arguments.against:
        redis = median(this.redis_ms / other.redis_ms for this, other in rounds)
        python = median((a.worker_ms + a.scheduler_ms) / (b.worker_ms + b.scheduler_ms) for a, b in rounds)
        print(f"a quiet visit, this release over the other: Redis {redis:.2f}, worker and scheduler {python:.2f}")


if __name__ == "__main__":
    main()
