"""Puts the sets in the folder. Nothing that is served changes until every file of every set is drafted."""

import fcntl
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import orjson

from harvester.core.errors import InputError
from harvester.export import hosts, manifest
from harvester.export.database import ExportDatabase
from harvester.export.draft import Draft, DraftedSet
from harvester.export.manifest import Manifest
from harvester.export.options import ExportOptions


class ShardCounts(NamedTuple):
    shards: int
    changed: int
    pruned: int


def publish(
    db: ExportDatabase, output: Path, options: ExportOptions, now: datetime, announce: Callable[[str], None]
) -> ShardCounts:
    """`announce` is given the address of each index, once all are in place."""
    shards = changed = pruned = 0
    with TemporaryFile() as sets:  # there may be a million hosts
        with _drafts(output, options.stem) as drafts:
            for origin, subfolder in _places(db, output, options.stem):
                drafted = Draft(options, origin, output, drafts, subfolder).write(db, now)
                shards, changed = shards + drafted.shards, changed + drafted.changed
                sets.write(orjson.dumps(drafted) + b"\n")
            for drafted in _read(sets):
                _move(drafted, drafts / drafted.subfolder, output / drafted.subfolder)
                pruned += _prune(drafted, output / drafted.subfolder) if options.prune else 0
        for drafted in _read(sets):
            for address in drafted.indexes:
                announce(address)
    return ShardCounts(shards, changed, pruned)


def _places(db: ExportDatabase, output: Path, stem: str) -> Iterator[tuple[str, str]]:
    """A lone host has the folder itself, and several a subfolder each. But a set that is being served stays put."""
    owner = Manifest.read(output, stem).origin
    for origin in db.origins():
        scheme, _, authority = origin.partition("://")
        marked = f"{authority}+{scheme}"
        holders = {"": owner} | {name: Manifest.read(output / name, stem).origin for name in (authority, marked)}
        if own := [name for name, holder in holders.items() if holder == origin]:
            yield origin, own[0]
        elif db.sets > 1:
            yield origin, marked if holders[authority] else hosts.subfolder(origin, db)
        elif owner:
            raise InputError(
                f"{output} holds the set of {owner}; give {origin} another -o or --name,"
                f" or delete {output / manifest.file_name(stem)} to replace that set"
            )
        else:
            yield origin, ""


def _read(sets: IO[bytes]) -> Iterator[DraftedSet]:
    sets.seek(0)
    return (DraftedSet(**orjson.loads(line)) for line in sets)


@contextmanager
def _drafts(output: Path, stem: str) -> Iterator[Path]:
    """A private folder inside the output, since only a rename within one file system is atomic."""
    drafts = output / f".{stem}.draft"
    try:
        output.mkdir(parents=True, exist_ok=True)
        with _locked(output):
            shutil.rmtree(drafts, ignore_errors=True)  # left by an export that was killed
            drafts.mkdir(0o700)
            try:
                yield drafts
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot write in {output}: {error.strerror}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Exports to one folder take turns."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _move(drafted: DraftedSet, draft: Path, live: Path) -> None:
    live.mkdir(exist_ok=True)
    with _uninterrupted():
        for name in drafted.moves:
            (draft / name).replace(live / name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C and `kill` wait for the end of the block."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prune(drafted: DraftedSet, live: Path) -> int:
    """A file that no longer holds what was exported has become somebody else's."""
    own = [name for name, digest in drafted.unlisted.items() if manifest.digest(live / name) == digest]
    for name in sorted(own, key=lambda name: not name.rpartition("-")[2].startswith("index")):  # before what they list
        (live / name).unlink()
    return len(own)
