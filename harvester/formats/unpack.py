"""Takes off the layers of gzip, within limits."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import IO

from isal import isal_zlib

from harvester.formats.notes import Notes, UnreadableError
from harvester.model import Code

BLOCK = 512 * 1024
_SLICE = 64 * 1024
_MOST_HELD = 32 * BLOCK
_MOST_MEMBERS = 100_000
_GZIP = b"\x1f\x8b"
_ZLIB = (b"\x78\x01", b"\x78\x9c", b"\x78\xda")  # Content-Encoding: deflate, which some servers send unasked
_PRINTED_FIRST = re.compile(rb"\A(?:\s|\xef\xbb\xbf){1,100}+(?=\x1f\x8b\x08)")  # by a script, before its gzip data


def unpack(body: IO[bytes], most_bytes: int, most_layers: int, notes: Notes) -> Iterator[bytes]:
    """Yield the file's content in blocks of `BLOCK` bytes, however it was packed."""
    body.seek(0)
    blocks = _capped(iter(lambda: body.read(BLOCK), b""), most_bytes, notes)
    layers = 0
    while (first := _PRINTED_FIRST.sub(b"", next(blocks, b""))).startswith((_GZIP, *_ZLIB)):
        layers += 1
        if layers > most_layers:
            message = f"packed in more than {most_layers} layers of gzip; raise --max-gzip-layers"
            raise UnreadableError(Code.TOO_MANY_GZIP_LAYERS, message)
        inflated = _inflate(chain([first], blocks), 31 if first.startswith(_GZIP) else 15, notes)
        blocks = _capped(_in_blocks(inflated), most_bytes, notes)
    yield first
    yield from blocks


def checked(body: IO[bytes], most_bytes: int, most_layers: int, notes: Notes) -> tuple[int, Iterator[bytes]]:
    """The content's size, and what `unpack` yields.

    Damaged gzip can inflate to plausible URLs, and shows only in the checksum at its end. So this looks there first,
    and holds on to the blocks if they are few.
    """
    size, held, trial = 0, deque[bytes](), Notes()
    for block in unpack(body, most_bytes, most_layers, trial):
        size += len(block)
        if size <= _MOST_HELD:
            held.append(block)
    if size <= _MOST_HELD and trial.whole:
        return size, (held.popleft() for _ in range(len(held)))
    return size, unpack(body, most_bytes, most_layers, notes)


def _inflate(blocks: Iterator[bytes], window: int, notes: Notes) -> Iterator[bytes]:
    """Inflate every member of a gzip file (RFC 1952, 2.2), and ignore whatever follows the last."""
    slices = (block[at : at + _SLICE] for block in blocks for at in range(0, len(block), _SLICE))
    data = b""
    for _ in range(_MOST_MEMBERS):
        member = isal_zlib.decompressobj(window)
        while not member.eof:
            data = data or next(slices, b"")
            try:
                content = member.decompress(data, BLOCK)
            except isal_zlib.error as error:  # type: ignore[misc]
                raise UnreadableError(Code.CORRUPT_GZIP, f"the gzip data is damaged ({error})") from None
            if not (content or data or member.eof):
                if notes.whole:
                    notes.lose(Code.TRUNCATED, "the gzip data ends early; the entries before the cut were kept")
                return
            yield content
            data = member.unconsumed_tail
        data = member.unused_data
        if len(data) < len(_GZIP):
            data += next(slices, b"")
        if not data or not _GZIP.startswith(data[:2]):
            return
    raise UnreadableError(Code.CORRUPT_GZIP, f"the gzip data has more than {_MOST_MEMBERS:,} members")


def _in_blocks(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Equal content gives equal blocks, hence equal batches, which the store then keeps once."""
    held = bytearray()
    for piece in pieces:
        held += piece
        while len(held) >= BLOCK:
            yield bytes(memoryview(held)[:BLOCK])
            del held[:BLOCK]
    if held:
        yield bytes(held)


def _capped(blocks: Iterator[bytes], most: int, notes: Notes) -> Iterator[bytes]:
    room = most
    for block in blocks:
        if len(block) > room:
            notes.lose(Code.TOO_LARGE, f"larger than {most:,} bytes unpacked; raise --max-bytes to read the rest")
            yield block[:room]
            return
        room -= len(block)
        yield block
