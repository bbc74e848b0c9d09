"""The synthetic web: one process that answers from pre-built responses, so that it leaves the cores to its clients."""

import asyncio
import hashlib
import multiprocessing
import re
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NamedTuple, cast

from benchmarks import BenchmarkError, sites
from benchmarks.sites import Shape

_TYPES = {"gz": "application/gzip", "txt": "text/plain; charset=utf-8", "xml": "application/xml"}
_NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\nNot found\n"
_IF_NONE_MATCH = re.compile(rb"\r\nif-none-match:([^\r]*)", re.IGNORECASE)
_CLOSE = re.compile(rb"\r\nconnection: *close", re.IGNORECASE)
_SPARE_DESCRIPTORS = 512


@dataclass(frozen=True)
class Web:
    """A running web."""

    shape: Shape
    roots: list[str]
    _pipe: Connection

    def publish(self, *, revised: bool) -> None:
        """Serve the first or the second edition. Returns once it is built."""
        self._pipe.send(revised)
        _receive(self._pipe)


@contextmanager
def serve(shape: Shape) -> Iterator[Web]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_main, args=(shape, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Web(shape, _receive(ours), ours)
    finally:
        process.kill()
        process.join()
        ours.close()


def _receive(pipe: Connection) -> list[str]:
    try:
        return cast(list[str], pipe.recv())
    except EOFError:
        raise BenchmarkError("the synthetic web stopped") from None


class _File(NamedTuple):
    etag: bytes
    head: bytes
    body: bytes
    not_modified: bytes

    @classmethod
    def of(cls, path: str, body: bytes) -> "_File":
        etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        kind = _TYPES[path.rpartition(".")[2]]
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\nETag: {etag}\r\n\r\n"
        return cls(etag.encode(), head.encode(), body, f"HTTP/1.1 304 Not Modified\r\nETag: {etag}\r\n\r\n".encode())


class _Server:
    def __init__(self, shape: Shape, room: int) -> None:
        self.shape = shape
        self.room = room
        self.files: dict[tuple[str, bytes], _File] = {}
        self.connections: dict[asyncio.Transport, None] = {}  # least recently used first

    def publish(self, addresses: list[tuple[str, int]], revised: bool) -> list[str]:
        roots = [f"http://{host}:{port}" for host, port in addresses]
        self.files = {
            (host, path.encode()): _File.of(path, body)
            for site, (host, _) in enumerate(addresses)
            for path, body in sites.files(self.shape, site, roots[site], revised)
        }
        return roots

    def answer(self, host: str, request: bytes) -> bytes:
        method, _, rest = request.partition(b" ")
        file = self.files.get((host, rest.partition(b" ")[0]))
        if file is None or method != b"GET":
            return _NOT_FOUND
        if (condition := _IF_NONE_MATCH.search(request)) and file.etag in condition[1]:
            return file.not_modified
        return file.head + file.body

    def touch(self, transport: asyncio.Transport) -> None:
        """Note a connection's use. Clients may keep one open to every site, so the stalest makes way."""
        self.connections.pop(transport, None)
        self.connections[transport] = None
        if len(self.connections) > self.room:
            stalest = next(iter(self.connections))
            del self.connections[stalest]
            stalest.close()


class _Connection(asyncio.Protocol):
    def __init__(self, server: _Server) -> None:
        self.server = server
        self.unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.host: str = transport.get_extra_info("sockname")[0]
        self.server.touch(self.transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.server.connections.pop(self.transport, None)

    def data_received(self, data: bytes) -> None:
        self.server.touch(self.transport)
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            asyncio.get_running_loop().call_later(self.server.shape.latency, self._reply, request)

    def _reply(self, request: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(self.server.answer(self.host, request))
            if _CLOSE.search(request):
                self.transport.close()


def _main(shape: Shape, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops this process
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    needed = shape.sites + 2 * _SPARE_DESCRIPTORS
    if most < needed:
        raise SystemExit(f"{shape.sites:,} sites need {needed:,} open files, and `ulimit -Hn` is {most:,}")
    asyncio.run(_run(_Server(shape, room=most - shape.sites - _SPARE_DESCRIPTORS), pipe))


async def _run(server: _Server, pipe: Connection) -> None:
    loop = asyncio.get_running_loop()
    # Politeness is per host, so each site has an address of its own. One wildcard socket would be simpler,
    # but other machines could reach it.
    addresses, port = [], 0
    for site in range(server.shape.sites):
        host = f"127.0.{1 + site // 250}.{1 + site % 250}"
        listener = await loop.create_server(lambda: _Connection(server), host, port, family=socket.AF_INET)
        port = listener.sockets[0].getsockname()[1]
        addresses.append((host, port))

    revised = False
    while True:
        pipe.send(server.publish(addresses, revised))
        try:
            revised = await asyncio.to_thread(pipe.recv)
        except EOFError:
            return
