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

from harvester.errors import InputError
from harvester.export import hosts, manifest
from harvester.export.draft import Draft, Plan
from harvester.export.manifest import Manifest
from harvester.export.settings import Settings
from harvester.export.spool import Spool


class Totals(NamedTuple):
    shards: int
    changed: int
    pruned: int


def publish(spool: Spool, output: Path, settings: Settings, now: datetime, announce: Callable[[str], None]) -> Totals:
    """`announce` is given the address of each index, once all are in place."""
    shards = changed = pruned = 0
    with TemporaryFile() as plans:  # there may be a million hosts
        with _drafts(output, settings.stem) as drafts:
            for origin, subfolder in _places(spool, output, settings.stem):
                plan = Draft(settings, origin, output, drafts, subfolder).write(spool, now)
                shards, changed = shards + plan.shards, changed + plan.changed
                plans.write(orjson.dumps(plan) + b"\n")
            for plan in _read(plans):
                _move(plan, drafts / plan.subfolder, output / plan.subfolder)
                pruned += _prune(plan, output / plan.subfolder) if settings.prune else 0
        for plan in _read(plans):
            for address in plan.indexes:
                announce(address)
    return Totals(shards, changed, pruned)


def _places(spool: Spool, output: Path, stem: str) -> Iterator[tuple[str, str]]:
    """A lone host has the folder itself, and several a subfolder each. But a set that is being served stays put."""
    owner = Manifest.read(output, stem).origin
    for origin in spool.origins():
        scheme, _, authority = origin.partition("://")
        marked = f"{authority}+{scheme}"
        holders = {"": owner} | {name: Manifest.read(output / name, stem).origin for name in (authority, marked)}
        if own := [name for name, holder in holders.items() if holder == origin]:
            yield origin, own[0]
        elif spool.sets > 1:
            yield origin, marked if holders[authority] else hosts.subfolder(origin, spool)
        elif owner:
            raise InputError(
                f"{output} holds the set of {owner}; give {origin} another -o or --name,"
                f" or delete {output / manifest.file_name(stem)} to replace that set"
            )
        else:
            yield origin, ""


def _read(plans: IO[bytes]) -> Iterator[Plan]:
    plans.seek(0)
    return (Plan(**orjson.loads(line)) for line in plans)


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


def _move(plan: Plan, draft: Path, live: Path) -> None:
    live.mkdir(exist_ok=True)
    with _uninterrupted():
        for name in plan.moves:
            (draft / name).replace(live / name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C and `kill` wait for the end of the block."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prune(plan: Plan, live: Path) -> int:
    """A file that no longer holds what was exported has become somebody else's."""
    own = [name for name, digest in plan.unlisted.items() if manifest.digest(live / name) == digest]
    for name in sorted(own, key=lambda name: not name.rpartition("-")[2].startswith("index")):  # before what they list
        (live / name).unlink()
    return len(own)
