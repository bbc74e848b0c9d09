"""A backup's file: gzip around MessagePack records, each after its length in four bytes.

It has a `Start`; each site's `SavedSite`, followed by its `SavedBatch`es and `SavedPages`; the stream's `SavedEvents`;
the `SavedMissed` removals; and an `End`.
"""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from harvester.core.errors import InputError
from harvester.store.connect import FORMAT

Flat = list[bytes]
"""Names and values in turn."""

_MAGIC = b"Harvester backup\n"
_LARGEST = 2**30


class Start(msgspec.Struct, tag=True):
    format: int
    id: str
    began_us: int
    defaults: dict[str, bytes]
    counters: dict[str, bytes]
    blocked: list[str]
    is_paused: bool
    stream_bound: bytes | None


class SavedSite(msgspec.Struct, tag=True):
    name: str
    beside_queue: Flat
    """As backup.lua's `save` gives it."""
    hashes: dict[str, Flat]
    lists: dict[str, list[bytes]]
    visits: Flat
    reused: list[bytes] = []
    checks: Flat = []


class SavedBatch(msgspec.Struct, tag=True):
    digest: str
    packed: bytes


class SavedPages(msgspec.Struct, tag=True):
    """Some of what --verify remembers of the site's pages."""

    states: dict[bytes, bytes]


class SavedEvents(msgspec.Struct, tag=True):
    id: str
    fields: dict[str, bytes]


class SavedMissed(msgspec.Struct, tag=True):
    id: str
    fields: dict[str, bytes]


class SavedGroup(msgspec.Struct):
    name: bytes
    id: str
    """That of the last entry that it has acknowledged."""
    state: dict[str, bytes]
    sent: list[bytes]
    refused: dict[str, bytes] = {}
    resend: Flat = []


class End(msgspec.Struct, tag=True):
    groups: list[SavedGroup]
    events: int
    stream_offset: int


Item = Start | SavedSite | SavedBatch | SavedPages | SavedEvents | SavedMissed | End


def write(path: Path, items: Iterable[Item]) -> None:
    """Only its owner can read the file, and an earlier one stays until this one is whole."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    draft = (path := path.resolve()).with_name(f".{path.name[:200]}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            with gzip.GzipFile("", "wb", 1, file) as packed:
                packed.write(_MAGIC)
                for data in map(msgspec.msgpack.Encoder().encode, items):
                    packed.write(len(data).to_bytes(4) + data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> Iterator[Item]:
    """Damage may show only at the end, so go through it once before acting on it."""
    decoder, item = msgspec.msgpack.Decoder(Item), None
    try:
        with gzip.open(path) as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise gzip.BadGzipFile
            while size := int.from_bytes(file.read(4)):
                item = decoder.decode(file.read(min(size, _LARGEST)))
                if isinstance(item, Start) and item.format > FORMAT:
                    raise InputError(f"{path} has storage format {item.format}, newer than this release's {FORMAT}")
                yield item
        if not isinstance(item, End):
            raise EOFError
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, UnicodeError):
        what = "is damaged or cut short" if item else "is no backup of Harvester's, or is damaged"
        raise InputError(f"{path} {what}; nothing was restored from it") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
