"""Page checks: their speed beside Scrapy, their memory, and what a site of a million pages does to its neighbours."""

import argparse
import asyncio
import hashlib
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from multiprocessing.sharedctypes import Synchronized
from statistics import median, quantiles

from benchmarks import BenchmarkError, measure, pages, readers, sitemaps, store
from harvester import Client
from harvester.core.settings import Options

_DISTINCT_PAGES = 200
_IN_A_FILE = 50_000
_ROUNDS = 3


@cache
def _reply(root: str, path: str, size: int) -> bytes:
    """Pages have ETags of 34 bytes, as on S3."""
    kind, files = "application/xml", range(0, size, _IN_A_FILE)
    if path == "/robots.txt":
        kind, body = "text/plain", f"Sitemap: {root}/sitemap.xml\n".encode()
    elif path == "/sitemap.xml":
        body = sitemaps.index([(f"{root}/{first}.xml", "2025-06-01") for first in files])
    elif path.startswith("/news/"):
        kind, body = "text/html; charset=utf-8", pages.page(int(path[6:]))
    elif path.removesuffix(".xml")[1:].isdigit():
        numbers = range(int(path[1:-4]), min(int(path[1:-4]) + _IN_A_FILE, size))
        entries = "".join(f"<url><loc>{root}/news/{n}</loc><lastmod>2025-06-01</lastmod></url>" for n in numbers)
        body = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'.encode()
    else:
        return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
    etag = hashlib.sha256(body).hexdigest()[:32]
    return (
        f'HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nETag: "{etag}"\r\nContent-Length: {len(body)}\r\n\r\n'.encode()
        + body
    )


def _serve(listeners: dict[socket.socket, int], asked: Synchronized) -> None:
    async def serve_site(listener: socket.socket, size: int) -> None:
        root = "http://{}:{}".format(*listener.getsockname())

        async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    path = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)[1].decode()
                    if path.startswith("/news/"):
                        asked.value += 1
                        writer.write(_reply("", f"/news/{int(path[6:]) % _DISTINCT_PAGES}", 0))
                    else:
                        writer.write(_reply(root, path, size))
            writer.close()

        await (await asyncio.start_server(converse, sock=listener)).serve_forever()

    async def forever() -> None:
        await asyncio.gather(*(serve_site(listener, size) for listener, size in listeners.items()))

    asyncio.run(forever())


@contextmanager
def _web(sizes: list[int]) -> Iterator[tuple[list[str], Synchronized]]:
    """Sites of so many pages, each on an address of its own. Gives their roots, and a count of page requests."""
    listeners = {socket.create_server((f"127.0.1.{1 + at}", 0)): size for at, size in enumerate(sizes)}
    asked = multiprocessing.Value("q", 0)
    for number in range(_DISTINCT_PAGES):
        _reply("", f"/news/{number}", 0)
    server = multiprocessing.Process(target=_serve, args=[listeners, asked], daemon=True)
    server.start()
    try:
        yield ["http://{}:{}".format(*listener.getsockname()) for listener in listeners], asked
    finally:
        server.kill()
        for listener in listeners:
            listener.close()


def _harvest(server: store.Store, roots: list[str], checked: int) -> float:
    """Gives its wall time. With no pages to be `checked`, it runs without --verify."""
    command = [str(readers.COMMAND), "harvest", *roots, "--json", "--redis", server.url, *["--verify"] * bool(checked)]
    cost, output = measure.run(command)
    summaries = [json.loads(line) for line in output.splitlines()]
    if sum(summary["checked"] for summary in summaries) != checked or any(one["problems"] for one in summaries):
        raise BenchmarkError(f"{checked:,} pages should have been judged: {summaries}")
    return cost.wall


def speed() -> None:
    for sites, size in ((20, 500), (1, 10_000)):
        with _web([size] * sites) as (roots, _), tempfile.NamedTemporaryFile("w") as file:
            print(*roots, sep="\n", file=file, flush=True)
            rounds = []
            for _ in range(_ROUNDS):
                with store.fresh() as server:
                    ours = _harvest(server, roots, sites * size)
                cost, output = measure.run([sys.executable, "-m", "benchmarks.peers.scrapy_pages", file.name])
                if int(output) != sites * size:
                    raise BenchmarkError(f"Scrapy hashed {int(output):,} pages")
                rounds.append((ours, cost.wall))
        ours, theirs = map(median, zip(*rounds, strict=True))
        least, middle, most = sorted(scrapy / harvester for harvester, scrapy in rounds)
        ratio = f"{middle:.2f} times as fast ({least:.2f} to {most:.2f})"
        print(f"{sites} x {size:,} pages: Harvester {ours:.1f} s, Scrapy {theirs:.1f} s, {ratio}", flush=True)


def memory() -> None:
    size = 30_000
    with _web([10, size]) as ((tiny, *roots), _), store.fresh() as server:
        _harvest(server, [tiny], 10)  # Redis takes some memory for each command and script when it is first used
        _harvest(server, roots, 0)
        _harvest(server, roots, 0)
        before = server.used_memory()
        _harvest(server, roots, size)
        after = server.used_memory()
    print(f"{(after - before) / size:.0f} more bytes of Redis for each of {size:,} verified pages", flush=True)


def million() -> None:
    with ExitStack() as stack:
        (huge, small), asked = stack.enter_context(_web([1_000_000, 100]))
        server = stack.enter_context(store.fresh())
        client = stack.enter_context(Client(server.url))
        for role in ("scheduler", "worker"):
            env = {"PATH": os.environ["PATH"], "HARVESTER_REDIS": server.url}
            process = stack.enter_context(subprocess.Popen([readers.COMMAND, role], env=env, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)

        def sweep_small_site() -> float:
            time.sleep(0.1)
            return client.harvest(small, timeout=60).seconds

        client.add(small, every="1d")
        client.add(huge, every="auto", verify=True)
        client.pause(huge)
        alone = [sweep_small_site() for _ in range(50)]
        client.resume(huge)
        while not server.client.exists(f"harvester:{{{huge}}}:runs"):
            time.sleep(0.05)
        beside, quiet_since, seen = [], time.monotonic(), 0
        while time.monotonic() - quiet_since < 15:
            seconds = sweep_small_site()
            if seen < Options.verify_budget:
                beside.append(seconds)
            if asked.value != seen:
                quiet_since, seen = time.monotonic(), asked.value
    print(f"a site of a million pages got {asked.value:,} page requests, with a budget of {Options.verify_budget:,}")
    for name, times in (("alone", alone), ("during those checks", beside)):
        figures = f"median {median(times):.3f} s, 95% {quantiles(times, n=20)[-1]:.3f} s, longest {max(times):.3f} s"
        print(f"{len(times)} sweeps of a small site, {name}: {figures}")


def main() -> None:
    parts = {part.__name__: part for part in (speed, memory, million)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checks", description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
