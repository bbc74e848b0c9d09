"""One request and its response. The only place where the HTTP libraries' errors are seen."""

import hashlib
import http.client
import io
import math
import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from tempfile import SpooledTemporaryFile
from typing import IO

import urllib3
from urllib3.exceptions import HTTPError, LocationValueError, ProxyError, ReadTimeoutError

from harvester.core.model import Code
from harvester.core.settings import Options
from harvester.formats import urls
from harvester.formats.decode import charset_in
from harvester.formats.notes import quoted
from harvester.formats.unpack import is_whole_gzip
from harvester.web.attempt import Attempt, Fault, current
from harvester.web.routes import BlockedError, ConnectError, proxy_for

HAS_BODY = (200, 203, 204)
REDIRECTS = (301, 302, 303, 307, 308)

_IN_MEMORY = 256 * 1024
_START = 64 * 1024
"""Of an error page: enough to tell a bot check, and to leave most connections fit for another request."""
_TROUBLE = (HTTPError, http.client.HTTPException, OSError, BlockedError, ConnectError)


class FetchError(Exception):
    """A download failed. `transient` says that it may work later; `unconnected`, that the server was never reached."""

    def __init__(self, code: Code, message: str, *, transient: bool = False, unconnected: bool = False) -> None:
        super().__init__(message)
        self.code, self.transient, self.unconnected = code, transient, unconnected

    @property
    def is_silence(self) -> bool:
        """Whether it is a timeout or a reset, also while connecting."""
        silent = TimeoutError | ConnectionResetError | ssl.SSLEOFError
        causes = _causes(self.__context__)
        return self.code in (Code.TIMEOUT, Code.CONNECTION_LOST) or any(isinstance(one, silent) for one in causes)


class NoConnectionError(FetchError):
    """Not even a TCP connection could be made. Another of the host's addresses may do better."""


@dataclass
class Response:
    url: str
    status: int
    headers: urllib3.HTTPHeaderDict
    body: IO[bytes]
    """As sent, not unpacked. Whoever receives it closes it."""
    digest: str = ""
    cut: FetchError | None = None
    """Why the body is not whole, if the status is in `HAS_BODY`."""
    is_whole: bool = False
    began: float = field(default_factory=time.time)
    faults: list[Fault] = field(default_factory=list)
    overruns: bool = False
    """Whether more bytes followed its Content-Length. They are not in `body`."""

    @property
    def charset(self) -> str | None:
        return charset_in(self.headers.get("Content-Type", ""))

    @property
    def codings(self) -> list[str]:
        return self.headers.get("Content-Encoding", "").lower().replace(",", " ").split()

    def date(self, header: str) -> float | None:
        try:
            moment = parsedate_to_datetime(self.headers.get(header, ""))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()  # RFC 9110, 5.6.7
        except (ValueError, OverflowError):
            return None

    @property
    def retry_after(self) -> float:
        """The seconds that a 202, a redirect, a 408, a 429 or a 5xx asks for (RFC 9110, 10.2.3)."""
        if self.status not in (202, *REDIRECTS, 408, 429) and self.status < 500:
            return 0
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text := self.headers.get("Retry-After", "").strip()):
            return float(text)
        until = self.date("Retry-After")
        return max(0, until - (self.date("Date") or time.time())) if until else 0


Send = Callable[[Attempt], urllib3.BaseHTTPResponse]
"""Sends a request, and leaves the response's body unread."""


def fetch(send: Send, attempt: Attempt, most: int, *, whole_404: bool = False) -> Response:
    """Make the request, and read at most `most` bytes of its body. Raises `FetchError` if no response begins."""
    began = time.time()
    current.set(attempt)
    try:
        if attempt.route.error:
            raise attempt.route.error
        raw = send(attempt)
    except _TROUBLE as error:
        raise _translated(error, attempt) from None
    try:
        if attempt.deadline.struck:  # headers that were cut off parse as if whole
            raise _translated(TimeoutError(), attempt)
        if raw.status < 200:
            raise FetchError(Code.CONNECTION_LOST, "the server sent interim answers (HTTP 1xx), and no final one")
        response = Response(attempt.url, raw.status, raw.headers, SpooledTemporaryFile(_IN_MEMORY), began=began)  # noqa: SIM115
        response.faults = attempt.faults
        if raw.status in HAS_BODY:
            response.cut = _read(raw, response, most, attempt)
        elif whole_404 and raw.status == 404:
            _read(raw, response, most, attempt, patience=3)
        else:
            _read(raw, response, _START, attempt, patience=0.5)
        return response
    finally:
        raw.close()  # a body that was read to its end has given its connection back by now


def _read(
    raw: urllib3.BaseHTTPResponse, response: Response, most: int, attempt: Attempt, patience: float = math.inf
) -> FetchError | None:
    """Fill the response's body, or say why not. Its start must come within `patience` seconds."""
    deadline, options = attempt.deadline, attempt.options
    digest, size, progress, cut = hashlib.sha256(), 0, time.monotonic(), None
    until, deadline.at = deadline.at, min(deadline.at, progress + patience)
    while not cut:
        try:
            block = raw.read1(_IN_MEMORY)
        except _TROUBLE as error:
            cut = _translated(error, attempt)
            break
        if not block:
            break
        progress = time.monotonic()
        digest.update(block)
        response.body.write(block[: most - size])
        size += len(block)
        if size > most:
            cut = FetchError(Code.TOO_LARGE, f"larger than {most:,} bytes; raise --max-bytes to read the rest")
        elif size > _START:
            deadline.at = until
    if deadline.struck:
        stalled = time.monotonic() - progress > options.timeout / 2  # else it is slow or endless, and will be again
        cut = FetchError(Code.TIMEOUT, _too_slow(options), transient=stalled)
    if cut and _only_length_was_wrong(response, cut, options):
        message = f"the body is shorter than its Content-Length, but its gzip checksum holds at {size:,} bytes"
        attempt.faults.append((Code.WRONG_LENGTH, message))
        cut = None
    response.digest, response.overruns = digest.hexdigest()[:32], attempt.overruns
    response.is_whole = not cut
    return cut


def _only_length_was_wrong(response: Response, cut: FetchError, options: Options) -> bool:
    is_sized = "Content-Length" in response.headers and "Transfer-Encoding" not in response.headers
    if cut.code is Code.TOO_LARGE or not is_sized:
        return False
    try:
        return is_whole_gzip(response.body, options.max_bytes)
    finally:
        response.body.seek(0, io.SEEK_END)  # its position tells its size


def _too_slow(options: Options) -> str:
    return f"not finished within {options.timeout:g} s; raise --timeout"


def _translated(error: BaseException, attempt: Attempt) -> FetchError:
    host, deadline, options = urls.host(attempt.url), attempt.deadline, attempt.options
    route = f"{host} through the proxy" if proxy_for(attempt.url, options.proxy) else host
    causes = list(_causes(error))
    cause = causes[-1]
    reason = getattr(cause, "strerror", None) or quoted(str(cause))
    if isinstance(error, BlockedError):
        where = host if host.strip("[]") == str(error).strip("[]") else f"{host} ({error})"
        return FetchError(Code.ADDRESS_BLOCKED, f"{where} is not a public address; --allow-network opens it")
    if isinstance(cause, ssl.SSLCertVerificationError | urllib3.util.ssl_match_hostname.CertificateError):
        reason = getattr(cause, "verify_message", reason)
        return FetchError(Code.BAD_CERTIFICATE, f"bad certificate: {reason}; see --ca-bundle and --insecure")
    if any(isinstance(one, ConnectError | ProxyError) for one in causes):
        unknown = isinstance(cause, socket.gaierror) and cause.errno != socket.EAI_AGAIN
        message = f"cannot connect to {route}: {reason}"
        return NoConnectionError(Code.UNREACHABLE, message, transient=not unknown, unconnected=True)
    if deadline.struck or any(isinstance(one, TimeoutError | ReadTimeoutError) for one in causes):
        silent = f"no answer for {options.idle_timeout:g} s; raise --idle-timeout"
        return FetchError(Code.TIMEOUT, _too_slow(options) if deadline.left < 0.05 else silent, transient=True)
    if any(isinstance(one, LocationValueError) for one in causes):
        return FetchError(Code.UNREACHABLE, "the address, or the proxy's, is not one that can be requested")
    if not attempt.is_sent:  # it broke before a request could be sent: in the tunnel or the TLS handshake
        hopeless = isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError)
        message = f"cannot connect to {route}: {reason}"
        return FetchError(Code.UNREACHABLE, message, transient=not hopeless, unconnected=True)
    return FetchError(Code.CONNECTION_LOST, f"the connection broke: {reason}", transient=True)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """requests and urllib3 wrap an error now as a cause, now as an argument."""
    while error:
        yield error
        error = error.__cause__ or next((arg for arg in error.args if isinstance(arg, BaseException)), None)
