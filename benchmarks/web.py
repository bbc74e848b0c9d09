"""The synthetic web: one process that answers from pre-built responses, so that it leaves the cores to its clients."""

import asyncio
import hashlib
import multiprocessing
import re
import resource
import signal
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

from benchmarks import BenchmarkError, sites
from benchmarks.sites import Shape
from benchmarks.tls import Authority, Channel

_TYPES = {"gz": "application/gzip", "txt": "text/plain; charset=utf-8", "xml": "application/xml"}
_NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\nNot found\n"
_IF_NONE_MATCH = re.compile(rb"\r\nif-none-match:([^\r]*)", re.IGNORECASE)
_CLOSE = re.compile(rb"\r\nconnection: *close", re.IGNORECASE)
_SPARE_DESCRIPTORS = 512


@dataclass
class Usage:
    """What clients have cost the server."""

    cpu: float = 0
    tls_connections: int = 0
    resumed: int = 0


@dataclass(frozen=True)
class Web:
    """A running web."""

    shape: Shape
    roots: list[str]
    ca_file: Path
    """The certificate that clients must trust, if the scheme is https."""
    _pipe: Connection

    def publish(self, *, revised: bool) -> None:
        """Serve the first or the second edition. Returns once it is built."""
        self._pipe.send("second edition" if revised else "first edition")
        _receive(self._pipe)

    def usage(self) -> Usage:
        """Since the last call."""
        self._pipe.send("usage")
        return cast(Usage, _receive(self._pipe))


@contextmanager
def serve(shape: Shape) -> Iterator[Web]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with ours, TemporaryDirectory() as folder:
        ca_file = Path(folder, "ca.pem")
        process = context.Process(target=_main, args=(shape, ca_file, theirs), daemon=True)
        process.start()
        theirs.close()
        try:
            yield Web(shape, _receive(ours), ca_file, ours)
        finally:
            process.kill()
            process.join()


def _receive(pipe: Connection) -> Any:
    try:
        return pipe.recv()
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
        self.usage = Usage()
        self._cpu_reported = 0.0

    def publish(self, addresses: list[tuple[str, int]], revised: bool) -> list[str]:
        roots = [f"{self.shape.scheme}://{host}:{port}" for host, port in addresses]
        self.files = {
            (host, path.encode()): _File.of(path, body)
            for site, (host, _) in enumerate(addresses)
            for path, body in sites.files(self.shape, site, roots[site], revised)
        }
        return roots

    def take_usage(self) -> Usage:
        usage, self.usage = self.usage, Usage()
        usage.cpu = time.process_time() - self._cpu_reported
        self._cpu_reported += usage.cpu
        return usage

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
    def __init__(self, server: _Server, tls: ssl.SSLContext | None) -> None:
        self.server = server
        self.channel = Channel(tls) if tls else None
        self.has_asked = False
        self.unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.host: str = transport.get_extra_info("sockname")[0]
        self.server.touch(self.transport)
        if self.channel:
            self.server.usage.tls_connections += 1

    def connection_lost(self, exc: Exception | None) -> None:
        self.server.connections.pop(self.transport, None)

    def data_received(self, data: bytes) -> None:
        self.server.touch(self.transport)
        if self.channel:
            data = self._decrypt(self.channel, data)
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            asyncio.get_running_loop().call_later(self.server.shape.latency, self._reply, request)

    def _decrypt(self, channel: Channel, data: bytes) -> bytes:
        try:
            plain = channel.decrypt(data)
        except ssl.SSLError:
            self.transport.close()
            return b""
        self.transport.write(channel.encrypt())
        if plain and not self.has_asked:
            self.has_asked = True
            self.server.usage.resumed += channel.is_resumed
        return plain

    def _reply(self, request: bytes) -> None:
        if not self.transport.is_closing():
            answer = self.server.answer(self.host, request)
            self.transport.write(self.channel.encrypt(answer) if self.channel else answer)
            if _CLOSE.search(request):
                self.transport.close()


def _main(shape: Shape, ca_file: Path, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops this process
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    needed = shape.sites + 2 * _SPARE_DESCRIPTORS
    if most < needed:
        raise SystemExit(f"{shape.sites:,} sites need {needed:,} open files, and `ulimit -Hn` is {most:,}")
    asyncio.run(_run(_Server(shape, room=most - shape.sites - _SPARE_DESCRIPTORS), ca_file, pipe))


async def _run(server: _Server, ca_file: Path, pipe: Connection) -> None:
    authority = Authority(ca_file) if server.shape.scheme == "https" else None
    loop = asyncio.get_running_loop()
    # Politeness is per host, so each site has an address of its own. One wildcard socket would be simpler,
    # but other machines could reach it.
    addresses, port = [], 0
    for site in range(server.shape.sites):
        host = f"127.0.{1 + site // 250}.{1 + site % 250}"
        tls = authority.context(host) if authority else None
        listener = await loop.create_server(partial(_Connection, server, tls), host, port, family=socket.AF_INET)
        port = listener.sockets[0].getsockname()[1]
        addresses.append((host, port))

    pipe.send(server.publish(addresses, revised=False))
    server.take_usage()  # building the sites is not the clients' doing
    while True:
        try:
            order = await asyncio.to_thread(pipe.recv)
        except EOFError:
            return
        pipe.send(server.take_usage() if order == "usage" else server.publish(addresses, order == "second edition"))
