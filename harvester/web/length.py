"""Reads a body by its Content-Length, which may be wrong. It reads on only where stray bytes cannot damage a URL."""

import re
from collections.abc import Callable, Iterator
from http.client import IncompleteRead
from io import BufferedReader

from harvester.core.model import Code
from harvester.formats.unpack import GZIP
from harvester.web.attempt import Attempt

_BLOCK = 256 * 1024
_EDGE = 8192
"""The bytes that are kept of a body's start and of its end."""
# A sitemap in XML shows its own end, and robots.txt is not harmed by a stray last line.
_MAY_READ_ON = re.compile(
    rb"<(?:\?xml|(?:\w+:)?(?:urlset|sitemapindex|rss|feed)\b)|^(?:user-agent|sitemap):", re.I | re.M
)
_MOST_INFLATION = 1032  # deflate's greatest ratio
_SECONDS_FOR_SURPLUS = 0.25
_SECONDS_OF_SILENCE = 1

Peek = Callable[[float], bytes]
"""Gives the bytes that are ready to be read, after waiting for some for at most so many seconds."""


def read(stream: BufferedReader, length: int, peek: Peek, attempt: Attempt) -> Iterator[bytes]:
    """Yield the body. Raises `IncompleteRead` if it is shorter than `length`, though gzip may then still be whole."""
    left, start, end = length, b"", b""
    while left:
        block = stream.read1(min(left, _BLOCK))
        if not block:
            raise IncompleteRead(b"", left)
        yield block
        left -= len(block)
        start, end = start + block[: _EDGE - len(start)], (end + block[-_EDGE:])[-_EDGE:]
        # Many a server gives the length of the unpacked file, and then keeps the connection open.
        if left and start.startswith(GZIP) and _unpacked_size(end) == length and not peek(_SECONDS_FOR_SURPLUS):
            raise IncompleteRead(b"", left)

    surplus = peek(_SECONDS_FOR_SURPLUS if _ends_midway(start, end, length) else 0)
    if not surplus.strip() or surplus.startswith(b"HTTP/"):
        return
    start += surplus[: _EDGE - len(start)]
    if not (start.startswith(GZIP) or _MAY_READ_ON.search(start)):
        attempt.overruns = True
        return
    attempt.faults.append((Code.WRONG_LENGTH, f"the body is longer than its Content-Length of {length:,}; read on"))
    while peek(_SECONDS_OF_SILENCE):
        yield stream.read1(_BLOCK)


def _unpacked_size(end: bytes) -> int:
    """What gzip data says of itself, if it ends here (RFC 1952, 2.3.1)."""
    return int.from_bytes(end[-4:], "little")


def _ends_midway(start: bytes, end: bytes, length: int) -> bool:
    """Whether it is worth a short wait to see if more comes. A surplus nearly always arrives with the body's end."""
    if start.startswith(GZIP):
        return _unpacked_size(end) > length * _MOST_INFLATION
    last_line = end.rpartition(b"\n")[2]
    return last_line.lstrip().startswith(b"http") and b"<" not in last_line
