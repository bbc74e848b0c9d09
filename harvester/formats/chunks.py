"""HTTP's chunked coding (RFC 9112, 7.1), read so that no chunk's size is ever taken for content.

http.client does not check what follows a chunk. If a size is too large, it hands on the next size line as data.
"""

import io
import re
from collections.abc import Iterator
from typing import IO

_HELD = 64 * 1024
"""The latest bytes are held back. A wrong size can go unnoticed for a few chunks, where content looks like a size."""
_LONGEST_LINE = 4096
_SIZE = rb"([0-9a-fA-F]{1,15})[ \t]*+(?:;[^\r\n]*+)?"
_SIZE_LINE = re.compile(rb"[ \t]*+%b\r\n" % _SIZE)
_TRAILER = re.compile(rb"[\w-]++:[^\r\n]*+\r\n")
_MOST_TRAILERS = 100
_MAY_END_CHUNK = re.compile(rb"\r(?:\n[0-9a-fA-F]|\n?\Z)")
_NEXT_SIZE_LINE = re.compile(rb"\r\n(?:%b\r\n|[0-9a-fA-F]*+\r?\Z)" % _SIZE)
# A blank line among the headers turns the later ones into the start of the body.
_FIRST_SIZE_LINE = re.compile(rb"(?:(?:[!-9;-~]++:[^\r\n]*+\r?\n)*+\r?\n)?(%b\r\n)" % _SIZE)


class BrokenChunkError(OSError):
    """The chunks end early, or one has another size than it says."""


def read(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the content, and pass over the trailers. No block is empty."""
    held = bytearray()
    try:
        left = _next_size(stream)
        while left:
            block = stream.read1(min(left, 4 * _HELD))
            if not block:
                raise BrokenChunkError("the data ends inside a chunk")
            held += block
            left -= len(block)
            if not left:
                if stream.read(2) != b"\r\n":
                    raise BrokenChunkError("a chunk does not end where its size says")
                left = _next_size(stream)
            if len(held) > 2 * _HELD:
                yield bytes(held[:-_HELD])
                del held[:-_HELD]
        _pass_trailers(stream)
    except OSError:
        certain = _MAY_END_CHUNK.split(held, maxsplit=1)[0]
        if certain:
            yield bytes(certain)
        raise
    if held:
        yield bytes(held)


def _next_size(stream: io.BufferedIOBase) -> int:
    line = _SIZE_LINE.fullmatch(stream.readline(_LONGEST_LINE))
    if not line:
        raise BrokenChunkError("a chunk's size is missing")
    return int(line[1], 16)


def _pass_trailers(stream: io.BufferedIOBase) -> None:
    """Anything else after the last chunk shows that its size, 0, was content."""
    for _ in range(_MOST_TRAILERS):
        line = stream.readline(_LONGEST_LINE)
        if line in (b"\r\n", b"\n", b""):
            return
        if not _TRAILER.fullmatch(line) or line.startswith((b"http:", b"https:")):
            break
    raise BrokenChunkError("data follows the last chunk")


def start_in(body: IO[bytes]) -> int | None:
    """Where the first chunk starts, if a body that should be plain content is still in chunks."""
    body.seek(0)
    first = _FIRST_SIZE_LINE.match(body.read(_LONGEST_LINE))
    if not first or not (size := int(first[2], 16)):
        return None
    # A text file may start with a number too, but hardly with one that leads to another.
    body.seek(min(first.end() + size, body.seek(0, io.SEEK_END)))
    return first.start(1) if _NEXT_SIZE_LINE.match(body.read(_LONGEST_LINE)) else None
