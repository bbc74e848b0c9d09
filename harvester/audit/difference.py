"""How two lists of pages differ, by the comparison that a run makes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat

from harvester.core.masking import masked
from harvester.core.model import Op
from harvester.formats import urls
from harvester.formats.batch import Batch, Columns
from harvester.snapshots import compare, cut
from harvester.snapshots.stored import BatchFile, BatchRef

UNKNOWN = "unknown"
"""The op of a page that one side may lack only because one of its sitemaps could not be read."""

_COLUMNS = {"op": "string", "url": "string", "old_lastmod": "date", "new_lastmod": "date"}
_STATUS_COLUMNS = {"old_status": "int16", "new_status": "int16"}

Difference = tuple[str | int | None, ...]


@dataclass
class Side:
    """One of the two lists. Its batches may have the columns `sitemap` and `status`."""

    batches: Iterable[Batch]
    failed: set[str] = field(default_factory=set)
    """The sitemaps that could not be read when the list was made. Known once the batches have been read."""


class Comparison:
    """Reads both sides into `file` at once.

    `compare` looks at one column, `lastmod`. So a page's status rides in that column, after its date and a space.
    """

    def __init__(self, old: Side, new: Side, file: BatchFile, *, by_path: bool = False) -> None:
        self._file = file
        self._old, self._new = _Kept(old, file, by_path), _Kept(new, file, by_path)
        self.columns = _COLUMNS | _STATUS_COLUMNS if self._old.has_statuses and self._new.has_statuses else _COLUMNS

    def rows(self) -> Iterator[list[Difference]]:
        """The pages that only the new side has, then the changed, then those that only the old side has."""
        old, new, load = self._old, self._new, self._file.load
        found = compare.differences(old.refs, new.refs, load)
        for ref in filter(found.arrived.__contains__, new.refs):
            batch = load(ref).select(found.arrived[ref])
            yield self._rows(old.ops(batch, new, Op.ADDED), batch, repeat(None), batch.lastmods)
        for ref in filter(found.redated.__contains__, new.refs):
            batch = found.redated.batch(ref, load)
            batch = batch.select(map(_is_change, batch.columns["previous_lastmod"], batch.lastmods))
            if batch:
                yield self._rows(repeat(Op.CHANGED.value), batch, batch.columns["previous_lastmod"], batch.lastmods)
        for ref in filter(found.unlisted.__contains__, old.refs):
            batch = load(ref).select(found.unlisted[ref])
            yield self._rows(new.ops(batch, old, Op.REMOVED), batch, batch.lastmods, repeat(None))

    def _rows(
        self, ops: Iterable[str], batch: Batch, before: Iterable[str | None], after: Iterable[str | None]
    ) -> list[Difference]:
        addresses = batch.columns.get("address", batch.urls)
        pages = zip(ops, addresses, map(_unpacked, before), map(_unpacked, after), strict=False)
        return [(op, url, old[0], new[0], old[1], new[1])[: len(self.columns)] for op, url, old, new in pages]


class _Kept:
    """A side that has been read."""

    def __init__(self, side: Side, file: BatchFile, by_path: bool) -> None:
        self._by_path = by_path
        self.has_statuses = False
        self.sitemaps: set[str | None] = set()
        """Those that its pages are listed in."""
        keyed = map(self._keyed, filter(None, side.batches))
        self.refs: list[BatchRef] = compare.distinct(file.add("", batch.distinct()) for batch in cut.by_url(keyed))
        self.failed = set(map(self._name, side.failed))

    def ops(self, lacking: Batch, other: "_Kept", op: Op) -> Iterable[str]:
        """For each of the other's pages that this side lacks, `op`; or `UNKNOWN`, if an unread file may list it."""
        if not self.failed:
            return repeat(op.value)
        # Any page may have moved into a file that failed on this side only.
        if self.failed - other.failed:
            return repeat(UNKNOWN)

        # The same files failed on both sides. A file that stays broken must not hide every removal for ever, so
        # only its own pages are in doubt, and those of files that were not seen, since it may be their index.
        def is_unknown(sitemap: str | None) -> bool:
            return not sitemap or sitemap in self.failed or sitemap not in self.sitemaps

        sitemaps = lacking.columns.get("sitemap") or [None] * len(lacking)
        return [UNKNOWN if is_unknown(sitemap) else op.value for sitemap in sitemaps]

    def _keyed(self, batch: Batch) -> Batch:
        """With what identifies a page in the column `url`, and what is compared in `lastmod`."""
        columns: Columns = {"url": batch.urls, "lastmod": batch.lastmods}
        if statuses := batch.columns.get("status"):
            self.has_statuses = True
            columns["lastmod"] = list(map(_packed, batch.lastmods, statuses))
        if sitemaps := batch.columns.get("sitemap"):
            names = {sitemap: sitemap and self._name(sitemap) for sitemap in set(sitemaps)}
            self.sitemaps.update(names.values())
            columns["sitemap"] = list(map(names.get, sitemaps))
        if self._by_path:
            columns |= {"url": list(map(_path, batch.urls)), "address": batch.urls}
        return Batch(columns)

    def _name(self, sitemap: str) -> str:
        """As the other side would name the file. Tables hold sitemaps' addresses with their secrets masked."""
        return _path(masked(sitemap)) if self._by_path and urls.is_absolute(sitemap) else masked(sitemap)


def _path(url: str) -> str:
    return url[url.find("/", 8) :]


def _packed(lastmod: str | None, status: int | None) -> str | None:
    return lastmod if status is None else f"{lastmod or ''} {status}"


def _unpacked(packed: str | None) -> tuple[str | None, int | None]:
    lastmod, _, status = (packed or "").partition(" ")
    return lastmod or None, int(status) if status else None


def _is_change(before: str, after: str | None) -> bool:
    """A lastmod or a status has changed only if both sides give one."""
    pairs = zip(_unpacked(before), _unpacked(after), strict=True)
    return any(old != new and None not in (old, new) for old, new in pairs)
