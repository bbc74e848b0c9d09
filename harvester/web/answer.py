"""Reads a response: its head, and then its body up to where it really ends.

http.client's own reading takes any 1xx but 100 for the final response, loses every header after a malformed one, and
overlooks bytes that follow a response's end. It also spends a third of a request's CPU time in the email package.
"""

import http.client
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BufferedReader
from typing import Any

from urllib3 import HTTPHeaderDict

from harvester.core.model import Code
from harvester.formats import chunks
from harvester.formats.notes import quoted
from harvester.web import length
from harvester.web.attempt import Fault, current
from harvester.web.watchdog import shut

_MOST_INTERIM = 100
_MOST_HEADERS = 100
_LONGEST_LINE = 65536
_FOLD = re.compile(r"\r?\n[ \t]+")
_FIELD = re.compile(r"^([\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)", re.MULTILINE | re.ASCII)
_LENGTH = re.compile(r"\+?([0-9]{1,18})(?:[ \t,]|$)")  # a malformed line may have been folded onto it


def end_is_unclear(status: int, headers: Mapping[str, str]) -> bool:
    """Whether more may follow what is read as the whole response (RFC 9112, 6.3)."""
    declared, is_coded = headers.get("Content-Length"), "Transfer-Encoding" in headers
    if status in (204, 304):
        return is_coded or declared not in (None, "0")
    return status < 200 or (is_coded and declared is not None)


def read_headers(stream: BufferedReader, faults: list[Fault] | None = None) -> HTTPHeaderDict:
    """A line that is no header is skipped. A folded line, a stray CR and a NUL become spaces (RFC 9110, 5.5)."""
    lines = []
    while (line := stream.readline(_LONGEST_LINE + 1)) not in (b"\r\n", b"\n", b""):
        lines.append(line)
        if len(line) > _LONGEST_LINE:
            raise http.client.LineTooLong("header line")
        if len(lines) > _MOST_HEADERS:
            raise http.client.HTTPException(f"got more than {_MOST_HEADERS} headers")

    text = _FOLD.sub(" ", b"".join(lines).decode("latin-1")).replace("\r", " ").replace("\0", " ")
    headers, fields = HTTPHeaderDict(), _FIELD.findall(text)
    if faults is not None and len(fields) < text.count("\n"):
        malformed = next(line for line in text.split("\n") if not _FIELD.match(line))
        name = re.split("[:=]", malformed)[0].strip()  # what follows may be a secret
        faults.append((Code.BAD_HEADER, f"skipped a malformed header line, which starts {quoted(name)}"))
    for name, value in fields:
        headers.add(name, value.strip(" \t"))
    return headers


class Answer(http.client.HTTPResponse):
    fields: HTTPHeaderDict
    """The headers."""
    _body: Iterator[bytes] | None = None

    def __init__(self, sock: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self._socket = getattr(sock, "socket", sock)  # TLS inside TLS wraps the socket
        self._attempt = current.get()
        self._attempt.deadline.socket = self._socket

    def begin(self) -> None:
        version, self.status, self.reason = self._read_status()
        if not version.startswith(("HTTP/1.", "HTTP/0.9")):
            raise http.client.UnknownProtocol(version)
        self.fields = fields = read_headers(self.fp, self._attempt.faults)

        self.chunked, self.length = False, None
        if self.status < 200 or self.status in (204, 304):  # these have no body, whatever their headers say
            self.length = 0
        elif "chunked" in fields.get("Transfer-Encoding", "").lower():
            self.chunked, self._body = True, self._in_chunks()
        elif declared := _LENGTH.match(_first(fields, "Content-Length")):
            self.length = int(declared[1])
            self._body = self._by_length(self.length)

        ends_at_close = self.length is None and not self.chunked
        self.will_close = ends_at_close or not _is_persistent(version, fields) or end_is_unclear(self.status, fields)

    def read1(self, n: int = -1) -> bytes:
        """The next block of the body. It may be longer than `n`."""
        return next(self._body, b"") if self._body else super().read1(n)

    def _in_chunks(self) -> Iterator[bytes]:
        yield from chunks.read(self.fp)
        self._close_conn()

    def _by_length(self, declared: int) -> Iterator[bytes]:
        size = 0
        for block in length.read(self.fp, declared, self._peek, self._attempt):
            size += len(block)
            yield block
        if size > declared:  # and yet more may come
            shut(self._socket)
        self._close_conn()

    def _peek(self, seconds: float) -> bytes:
        """After a wait in vain, nothing more can be read. The next request sets its own timeout."""
        with suppress(OSError):  # a timeout, or how TLS says that there is nothing to read
            self._socket.settimeout(seconds)
            if ready := self.fp.peek(1):
                self._socket.settimeout(self._attempt.idle_timeout)
                return ready
        return b""

    def _read_status(self) -> tuple[str, int, str]:
        """Passes over interim responses. It also reads a proxy's answer to CONNECT."""
        for _ in range(_MOST_INTERIM):
            version, status, reason = super()._read_status()  # type: ignore[misc]
            if status >= 200 or status == 101:  # after 101 it is no longer HTTP
                break
            read_headers(self.fp)
        return version, status, reason

    def _close_conn(self) -> None:
        """Called at the body's end. If more bytes have come, the connection must not carry another request."""
        if self.will_close is False and self._peek(0):
            shut(self._socket)  # the pool then takes it for one that the server closed
        super()._close_conn()  # type: ignore[misc]


def _first(headers: HTTPHeaderDict, name: str) -> str:
    values = headers.getlist(name)
    return values[0].lower() if values else ""


def _is_persistent(version: str, headers: HTTPHeaderDict) -> bool:
    """RFC 9112, 9.3."""
    connection = _first(headers, "Connection")
    return "keep-alive" in connection if version in ("HTTP/1.0", "HTTP/0.9") else "close" not in connection
