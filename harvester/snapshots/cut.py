"""Cuts a file's entries into batches by their URLs, so that a new entry leaves the batches far from it as they were."""

from collections.abc import Iterable, Iterator

from isal.isal_zlib import crc32

from harvester.formats.batch import MOST, Batch, Columns

_LARGEST = 3600  # entries. While Redis doubles the table of a huge set, each can take it ten times as long as usual
_MOST_HELD = 3  # of the batches that come in, which bounds memory where entries are heavy


def by_url(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each batch ends before the URL with the least hash among those that it has room for."""
    held: Columns = {"url": []}
    hashes: list[int] = []
    ends: list[int] = []  # of the incoming batches, among the entries held
    for batch in batches:
        _extend(held, batch)
        hashes += map(crc32, map(str.encode, batch.urls))
        ends.append(len(hashes))
        while len(hashes) > _LARGEST or len(ends) > _MOST_HELD:
            cut = hashes.index(min(hashes[1 : _LARGEST + 1]), 1)
            yield Batch({name: column[:cut] for name, column in held.items()})
            for column in (*held.values(), hashes):
                del column[:cut]
            ends = [end - cut for end in ends if end > cut]
    if hashes:
        yield Batch(held)


def joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same entries in fewer batches."""
    held: Columns = {"url": []}
    for batch in batches:
        if len(held["url"]) + len(batch) > MOST:
            yield Batch(held)
            held = {"url": []}
        _extend(held, batch)
    if held["url"]:
        yield Batch(held)


def _extend(held: Columns, batch: Batch) -> None:
    length = len(held["url"])
    for name in held.keys() | batch.columns.keys():
        held.setdefault(name, [None] * length).extend(batch.columns.get(name) or [None] * len(batch))
