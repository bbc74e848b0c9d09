"""Takes off the layers of gzip, Zstandard and Brotli, within limits; and chunks that no header announced."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, cast

import brotli
import zstandard
from isal import isal_zlib

from harvester.core.model import Code
from harvester.formats import chunks
from harvester.formats.notes import Notes, UnreadableError

BLOCK = 512 * 1024
_SLICE = 64 * 1024
_MOST_HELD = 32 * BLOCK
_MOST_MEMBERS = 100_000
GZIP = b"\x1f\x8b"
_ZLIB = (b"\x78\x01", b"\x78\x9c", b"\x78\xda")  # Content-Encoding: deflate, which some servers send unasked
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or one to be skipped (RFC 8878, 3.1)
_ZSTD_WINDOW = 8 * 1024 * 1024  # the most that HTTP allows (RFC 9659)
_ZSTD_SLICE = 64  # the library cannot be told to stop, and every four bytes can give 128 KiB
_BINARY = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f]")
_PRINTED_FIRST = re.compile(rb"\A(?:\s|\xef\xbb\xbf){1,100}+(?=\x1f\x8b\x08)")  # by a script, before its gzip data


def unpack(
    body: IO[bytes], most_bytes: int, most_layers: int, notes: Notes, codings: Sequence[str] = ()
) -> Iterator[bytes]:
    """Yield the file's content in blocks of `BLOCK` bytes, however it was packed. `codings` are HTTP's."""
    chunks_at = chunks.start_in(body)
    body.seek(chunks_at or 0)
    blocks = iter(lambda: body.read(BLOCK), b"") if chunks_at is None else _in_blocks(_from_chunks(body, notes))
    blocks = _capped(blocks, most_bytes, notes)
    layers, labels = 0, reversed(codings)
    while unpacker := _unpacker(first := _PRINTED_FIRST.sub(b"", next(blocks, b"")), next(labels, "")):
        layers += 1
        if layers > most_layers:
            message = f"packed in more than {most_layers} layers; raise --max-gzip-layers"
            raise UnreadableError(Code.TOO_MANY_GZIP_LAYERS, message)
        blocks = _capped(_in_blocks(unpacker(chain([first], blocks), notes)), most_bytes, notes)
    yield first
    yield from blocks


def checked(
    body: IO[bytes], most_bytes: int, most_layers: int, notes: Notes, codings: Sequence[str] = ()
) -> tuple[int, Iterator[bytes]]:
    """The content's size, and what `unpack` yields.

    Damaged gzip can inflate to plausible URLs, and shows only in the checksum at its end. So this looks there first,
    and holds on to the blocks if they are few.
    """
    size, held, trial = 0, deque[bytes](), Notes()
    for block in unpack(body, most_bytes, most_layers, trial, codings):
        size += len(block)
        if size <= _MOST_HELD:
            held.append(block)
    if size <= _MOST_HELD and not trial.problems(""):
        return size, (held.popleft() for _ in range(len(held)))
    return size, unpack(body, most_bytes, most_layers, notes, codings)


def is_whole_gzip(body: IO[bytes], most_bytes: int) -> bool:
    """Whether it is gzip data that reaches its end, with a checksum that holds, within `most_bytes` of content."""
    body.seek(0)
    notes, blocks = Notes(), iter(lambda: body.read(BLOCK), b"")
    first = _PRINTED_FIRST.sub(b"", next(blocks, b""))
    if not first.startswith(GZIP):
        return False
    try:
        deque(_capped(_inflate(chain([first], blocks), notes, window=31), most_bytes, notes), maxlen=0)
    except UnreadableError:
        return False
    return notes.whole


def _from_chunks(body: IO[bytes], notes: Notes) -> Iterator[bytes]:
    notes.add(Code.REPAIRED, "took out the sizes of HTTP chunks that no Transfer-Encoding announced")
    try:
        yield from chunks.read(cast(io.BufferedIOBase, body))
    except chunks.BrokenChunkError:
        _ends_early("chunked", notes)


def _unpacker(first: bytes, coding: str) -> Callable[[Iterator[bytes], Notes], Iterator[bytes]] | None:
    """Brotli alone has no mark of its own, so its label is believed unless the bytes are plainly text."""
    if coding == "br" and _BINARY.search(first, 0, 512):
        return _from_brotli
    if first.startswith((GZIP, *_ZLIB)):
        return partial(_inflate, window=31 if first.startswith(GZIP) else 15)
    return _from_zstd if _ZSTD.match(first) else None


def _inflate(blocks: Iterator[bytes], notes: Notes, window: int) -> Iterator[bytes]:
    """Inflate every member of a gzip file (RFC 1952, 2.2), and ignore whatever follows the last."""
    slices = _sliced(blocks, _SLICE)
    data = b""
    for _ in range(_MOST_MEMBERS):
        member = isal_zlib.decompressobj(window)
        while not member.eof:
            data = data or next(slices, b"")
            try:
                content = member.decompress(data, BLOCK)
            except isal_zlib.error as error:  # type: ignore[misc]
                raise _damaged("gzip", error) from None
            if not (content or data or member.eof):
                return _ends_early("gzip", notes)
            yield content
            data = member.unconsumed_tail
        data = member.unused_data
        if len(data) < len(GZIP):
            data += next(slices, b"")
        if not data or not GZIP.startswith(data[:2]):
            return
    raise UnreadableError(Code.CORRUPT_GZIP, f"the gzip data has more than {_MOST_MEMBERS:,} members")


def _from_zstd(blocks: Iterator[bytes], notes: Notes) -> Iterator[bytes]:
    """Unpack every frame, and ignore whatever follows the last."""
    slices, data = _sliced(blocks, _ZSTD_SLICE), b""
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    for _ in range(_MOST_MEMBERS):
        frame = decompressor.decompressobj()
        while not frame.eof:
            if not (data := data or next(slices, b"")):
                return _ends_early("Zstandard", notes)
            try:
                content, data = frame.decompress(data), b""
            except zstandard.ZstdError as error:
                raise _damaged("Zstandard", error) from None
            yield content
        data = frame.unused_data
        if len(data) < 4:
            data += next(slices, b"")
        if not _ZSTD.match(data):
            return
    raise UnreadableError(Code.CORRUPT_GZIP, f"the Zstandard data has more than {_MOST_MEMBERS:,} frames")


def _from_brotli(blocks: Iterator[bytes], notes: Notes) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    try:
        for data in _sliced(blocks, _SLICE):
            while content := stream.process(data, output_buffer_limit=BLOCK):
                yield content
                data = b""
    except brotli.error as error:
        raise _damaged("Brotli", error) from None
    if not stream.is_finished():
        _ends_early("Brotli", notes)


def _sliced(blocks: Iterator[bytes], size: int) -> Iterator[bytes]:
    return (block[at : at + size] for block in blocks for at in range(0, len(block), size))


def _damaged(packing: str, error: Exception) -> UnreadableError:
    return UnreadableError(Code.CORRUPT_GZIP, f"the {packing} data cannot be unpacked ({error})")


def _ends_early(packing: str, notes: Notes) -> None:
    if notes.whole:
        notes.lose(Code.TRUNCATED, f"the {packing} data ends early; the entries before the cut were kept")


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
