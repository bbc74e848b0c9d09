"""A connection that passes the address guard, obeys the deadline, and is used again only when it is clean."""

import encodings.idna  # noqa: F401  # TLS would import it during a request, which a fork could catch half done
import http.client
import socket
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.response import HTTPResponse

from harvester.forks import delaying_forks
from harvester.web.guard import Guard
from harvester.web.routes import BlockedError, ConnectError, Route, resolve
from harvester.web.watchdog import Deadline, shut

PROBE = "x" * 64
"""A host name that is too long to be looked up. The guard always refuses it."""

MOST_INTERIM = 100


@dataclass
class Attempt:
    """The request that this thread is making. urllib3 has no other way to hand it to a connection."""

    guard: Guard
    route: Route
    deadline: Deadline
    host: str
    port: int
    sent: bool = False
    reused: bool = False
    """Whether its connection has carried an earlier request."""


attempt: ContextVar[Attempt] = ContextVar("attempt")


def end_is_unclear(status: int, headers: Mapping[str, str] | http.client.HTTPMessage) -> bool:
    """Whether more may follow what is read as the whole answer (RFC 9112, 6.3)."""
    length, coded = headers.get("Content-Length"), "Transfer-Encoding" in headers
    if status in (204, 304):
        return coded or length not in (None, "0")
    return status < 200 or (coded and length is not None)


class _Answer(http.client.HTTPResponse):
    """http.client takes any 1xx but 100 for the final answer, and overlooks bytes that follow an answer's end."""

    def __init__(self, sock: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self._socket = attempt.get().deadline.socket = getattr(sock, "socket", sock)  # TLS inside TLS wraps the socket

    def _read_status(self) -> tuple[str, int, str]:
        """Also reads a proxy's answer to CONNECT."""
        for _ in range(MOST_INTERIM):
            version, status, reason = super()._read_status()  # type: ignore[misc]
            if status >= 200 or status == 101:  # after 101 it is no longer HTTP
                return version, status, reason
            http.client.parse_headers(self.fp)
        return version, max(status, 102), reason  # given 100, http.client would ask again, for ever

    def begin(self) -> None:
        super().begin()
        self.will_close |= end_is_unclear(self.status, self.headers)
        self.chunked &= self.length is None  # 204 and 304 have no body, whatever their headers say

    def _close_conn(self) -> None:
        if self.will_close is False:
            with suppress(OSError):  # which is how TLS says that there is nothing to read
                self._socket.settimeout(0)  # the next request sets its own
                if self.fp.peek(1):
                    shut(self._socket)  # the pool then takes it for one that the server closed
        super()._close_conn()  # type: ignore[misc]


class Connection(HTTPConnection):
    response_class = _Answer
    _peer: str | None = None
    _deadline: Deadline | None = None

    def _new_conn(self) -> socket.socket:
        """Connect to an address that the guard has allowed, or to the proxy."""
        if self.host == PROBE:
            raise BlockedError(PROBE)
        now, self._deadline = attempt.get(), None
        *others, last = resolve(self.host) if self.proxy else now.route.addresses
        for address in others:
            with suppress(ConnectError):
                return self._connect(address, now.deadline)
        return self._connect(last, now.deadline)

    def _connect(self, address: str, deadline: Deadline) -> socket.socket:
        sock = None
        try:
            sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(max(0.001, min(deadline.left, self.timeout if isinstance(self.timeout, float) else 30)))
            sock.connect((address, self.port))
        except OSError as error:
            if sock:
                sock.close()
            raise ConnectError from error
        self._peer = None if self.proxy else address
        return sock

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock and self._deadline:  # not its first request
            now = attempt.get()
            self._deadline.socket = None  # the last user's deadline must not cut this request
            if self._peer and self._peer not in now.route.addresses:  # the host has moved, or another site opened it
                self.close()
                self.connect()
            else:
                now.reused = True
        super().request(*args, **kwargs)

    def getresponse(self) -> HTTPResponse:  # type: ignore[override]
        now = attempt.get()
        now.sent, self._deadline = True, now.deadline
        return super().getresponse()


class TLSConnection(Connection, HTTPSConnection):
    def connect(self) -> None:
        with delaying_forks():
            super().connect()
        self.is_verified = True  # it only decides whether urllib3 warns, and `insecure` was the user's own choice
