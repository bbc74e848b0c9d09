"""Writes one host's set where no server shows it, and says what publishing it takes."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import orjson

from harvester.core.errors import InputError
from harvester.core.model import Child
from harvester.export import manifest, shards
from harvester.export.database import ExportDatabase
from harvester.export.manifest import Manifest
from harvester.export.options import ExportOptions, ShardBy
from harvester.formats import write

_BYTES_AT_ONCE = 1 << 16


@dataclass
class DraftedSet:
    subfolder: str
    moves: list[str] = field(default_factory=list)
    """The drafted files, in the order in which they go in."""
    unlisted: dict[str, str] = field(default_factory=dict)
    """The digests of earlier exports' files that the set no longer uses."""
    indexes: list[str] = field(default_factory=list)
    """Their addresses."""
    shards: int = 0
    changed: int = 0


class Draft:
    def __init__(self, options: ExportOptions, origin: str, output: Path, drafts: Path, subfolder: str) -> None:
        self._options, self._origin = options, origin
        self._live, self._folder = output / subfolder, drafts / subfolder
        self._old, self._new = Manifest.read(self._live, options.stem), Manifest(origin)
        self._drafted = DraftedSet(subfolder)

    def write(self, db: ExportDatabase, now: datetime) -> DraftedSet:
        drafted, new = self._drafted, self._new
        self._folder.mkdir(exist_ok=True)
        for number, bodies in self._shards(db):
            new.shards[str(number)] = self._shard(number, bodies, now)
        # A file under a new name is seen by nobody yet, so those go first and the rest follow close together.
        drafted.moves.sort(key=lambda name: (self._live / name).exists())
        drafted.shards, drafted.changed = len(new.shards), len(drafted.moves)
        drafted.moves.append(manifest.file_name(self._options.stem))
        self._indexes()
        drafted.unlisted = {
            name: digest
            for name, digest in self._old.files.items()
            if name not in new.files and (self._live / name).exists()
        }
        new.files |= drafted.unlisted
        _write(self._folder / manifest.file_name(self._options.stem), [orjson.dumps(new)], write.TEXT.frame)
        self._check_way()
        return drafted

    def _shards(self, db: ExportDatabase) -> Iterator[shards.Shard]:
        room = self._options.room
        if self._options.shard_by is ShardBy.ORDER:
            return shards.in_order(db.in_order(self._origin), room)
        self._new.hashed_to = list(self._options.limits)
        earlier = frozenset(self._old.splits) if self._old.hashed_to == self._new.hashed_to else None
        return shards.ByHash(db.by_key(self._origin), room, earlier, self._new.splits).shards()

    def _shard(self, number: int, bodies: Iterable[bytes], now: datetime) -> tuple[str, str]:
        """Write a shard, and give its name and its lastmod. One that has not changed keeps both."""
        options = self._options
        ending = f"-{number}{options.syntax.extension}{'.gz' * options.gzip}"
        undated = options.stem + ending
        name = f"{options.stem}-{now:%Y-%m-%d}{ending}" if options.dated else undated
        digest = _write(self._folder / name, bodies, options.syntax.frame)
        if last := self._old.shards.get(str(number)):
            was, lastmod = last
            if (was != undated) == options.dated and digest == self._old.files[was] == manifest.digest(
                self._live / was
            ):
                self._new.files[was] = digest
                return last
            # A reader that trusts lastmod would miss a change made within the same second.
            now = max(now, datetime.fromisoformat(lastmod) + timedelta(seconds=1))
        self._new.files[name] = digest
        self._drafted.moves.append(name)
        return name, manifest.timestamp(now)

    def _indexes(self) -> None:
        """An index may not list another, so one that would pass the limits is followed by a second beside it."""
        address = self._options.served_at(self._origin, self._drafted.subfolder)
        listed = (self._new.shards[number] for number in sorted(self._new.shards, key=int))
        children = (write.index_entry(Child(address + name, lastmod)) for name, lastmod in listed)
        for number, bodies in shards.in_order(children, self._options.index_room):
            name = f"{self._options.stem}-index{number if number > 1 else ''}.xml"
            self._new.files[name] = _write(self._folder / name, bodies, write.INDEX)
            self._drafted.indexes.append(address + name)
            if self._new.files[name] != manifest.digest(self._live / name):
                self._drafted.moves.append(name)

    def _check_way(self) -> None:
        """Find now what would stop publishing half way."""
        if os.path.lexists(self._live) and not (self._live.is_dir() and os.access(self._live, os.W_OK | os.X_OK)):
            raise InputError(f"cannot write in {self._live}")
        for name in self._drafted.moves:
            if (self._live / name).is_dir():
                raise InputError(f"cannot write {self._live / name}: it is a folder")


def _write(path: Path, bodies: Iterable[bytes], frame: write.Frame) -> str:
    """Write a file through to the disk, and give its digest."""
    with path.open("wb") as file:
        # No name and no time in the header, and zlib, whose output does not vary with the processor as isal's may.
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix == ".gz" else nullcontext(file) as packed:
            waiting = bytearray(frame.head)
            for body in bodies:
                waiting += body
                if len(waiting) > _BYTES_AT_ONCE:
                    packed.write(waiting)
                    waiting.clear()
            packed.write(waiting + frame.foot)
        file.flush()
        os.fsync(file.fileno())
    return manifest.digest(path) or ""
