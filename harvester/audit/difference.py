"""How two lists of pages differ, by the comparison that a run makes."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import repeat

from harvester.core.model import Op
from harvester.formats.batch import Batch
from harvester.snapshots import compare, cut
from harvester.snapshots.stored import BatchFile, BatchRef

COLUMNS = {"op": "string", "url": "string", "old_lastmod": "date", "new_lastmod": "date"}

Difference = tuple[str, str, str | None, str | None]


def between(old: Iterable[Batch], new: Iterable[Batch], *, by_path: bool = False) -> Iterator[list[Difference]]:
    """The added, the changed and then the removed, each in the order of its list. A list has one kind."""
    with closing(BatchFile()) as file:
        before, after = _kept(old, file, by_path), _kept(new, file, by_path)
        found = compare.differences(before, after, file.load)
        added, redated, removed = found.arrived, found.redated, found.unlisted
        for ref in filter(added.__contains__, after):
            batch = file.load(ref).select(added[ref])
            yield list(zip(repeat(Op.ADDED.value), _addresses(batch), repeat(None), batch.lastmods))
        for ref in filter(redated.__contains__, after):
            batch = redated.batch(ref, file.load)
            dates = batch.columns["previous_lastmod"]
            yield list(zip(repeat(Op.CHANGED.value), _addresses(batch), dates, batch.lastmods))
        for ref in filter(removed.__contains__, before):
            batch = file.load(ref).select(removed[ref])
            yield list(zip(repeat(Op.REMOVED.value), _addresses(batch), batch.lastmods, repeat(None)))


def _kept(batches: Iterable[Batch], file: BatchFile, by_path: bool) -> list[BatchRef]:
    keyed = (_keyed(batch, by_path) for batch in batches if batch)
    return compare.distinct(file.add("", batch.distinct()) for batch in cut.by_url(keyed))


def _keyed(batch: Batch, by_path: bool) -> Batch:
    """With what is compared in the column `url`."""
    if not by_path:
        return Batch({"url": batch.urls, "lastmod": batch.lastmods})
    paths = [url[url.index("/", 8) :] for url in batch.urls]
    return Batch({"url": paths, "lastmod": batch.lastmods, "address": batch.urls})


def _addresses(batch: Batch) -> list[str]:
    return batch.columns.get("address", batch.urls)
