"""A connection that goes only to the addresses of the current attempt's route, within its deadline."""

import http.client
import socket
import ssl
from contextlib import suppress
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from harvester.core.errors import HarvesterError
from harvester.core.forks import delaying_forks, imported
from harvester.web.answer import Answer
from harvester.web.attempt import Attempt, current
from harvester.web.routes import BlockedError, ConnectError, resolve
from harvester.web.watchdog import Deadline

_PROBE = "x" * 64
"""A host name that is too long to be looked up. A connection always refuses it."""


class _Connection(HTTPConnection):
    response_class = Answer
    _peer = ""
    _last_deadline: Deadline | None = None
    """That of the last request on this socket."""

    def _new_conn(self) -> socket.socket:
        if self.host == _PROBE:
            raise BlockedError(_PROBE)
        attempt, self._last_deadline = current.get(), None
        # The proxy is the operator's own choice, so the guard has no say in its address.
        if socks := attempt.route.socks_proxy:
            return imported("harvester.web.socks").connect(socks, attempt)  # type: ignore[no-any-return]
        *others, last = resolve(self.host) if self.proxy else attempt.route.addresses
        for address in others:
            with suppress(ConnectError):
                return self._connect(address, attempt)
        return self._connect(last, attempt)

    def _connect(self, address: str, attempt: Attempt) -> socket.socket:
        sock = None
        try:
            sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(max(0.001, min(attempt.deadline.left, attempt.idle_timeout)))
            sock.connect((address, self.port))
        except OSError as error:
            if sock:
                sock.close()
            raise ConnectError from error
        self._peer = address
        return sock

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock and self._last_deadline:
            attempt = current.get()
            self._last_deadline.socket = None  # the last user's deadline must not cut this request
            if attempt.route.proxy or self._peer in attempt.route.addresses:
                attempt.reuses_connection = True
            else:  # the host has moved, or the socket was opened for a site that allows other addresses
                self.close()
                self.connect()
        super().request(*args, **kwargs)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        """urllib3's own would convert the headers from the email package's form, which `Answer` does not use."""
        attempt = current.get()
        attempt.is_sent, self._last_deadline = True, attempt.deadline
        answer: Any = http.client.HTTPConnection.getresponse(self)
        response = urllib3.HTTPResponse(
            answer, None, answer.status, original_response=answer, preload_content=False, decode_content=False
        )
        response.headers = answer.fields  # only now, or urllib3 would end the body at Content-Length
        return response


class _TLSConnection(_Connection, HTTPSConnection):
    def connect(self) -> None:
        with delaying_forks():
            super().connect()
        self.is_verified = True  # it only decides whether urllib3 warns, and `insecure` was the user's own choice

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        sock, is_first = self.sock, self._last_deadline is None
        response = super().getresponse()
        # TLS 1.3 sends its session tickets after the handshake, so only now are they sure to have been read.
        resumption = current.get().resumption
        if is_first and resumption and isinstance(sock, ssl.SSLSocket) and not sock.session_reused:
            with delaying_forks():
                resumption.session = sock.session
        return response


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TLSPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TLSConnection


POOL_CLASSES: dict[str, Any] = {"http": _Pool, "https": _TLSPool}


def check_guard() -> None:
    """The guard hangs on a private method of urllib3, so see that a request does come by it. Nothing is sent."""
    for pool_class in POOL_CLASSES.values():
        with suppress(Exception):  # without the guard, the probe's name fails in some other way
            try:
                pool_class(_PROBE).urlopen("GET", "/", retries=False)
            except BlockedError:
                continue
        raise HarvesterError(
            f"the address guard does not work with urllib3 {urllib3.__version__}; install the one in constraints.txt"  # type: ignore[attr-defined]
        )
