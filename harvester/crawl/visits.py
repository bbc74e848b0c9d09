"""Which children a visit goes on to, what counts as a file's gain, and when visits make way for a sweep. Pure."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harvester.core.model import utc
from harvester.crawl.pace import Signs, next_sweep
from harvester.crawl.records import Record
from harvester.formats.batch import Batch

_DATES_SEEN = 20
_CLOCKS_DIFFER = 60  # seconds


@dataclass(frozen=True)
class LastSweep:
    """A site's last settled sweep, and what its visits have come to since. A file counts as one request."""

    at: float = 0
    requests: int = 0
    waiting_since: float | None = None
    """When something that only a sweep can settle was first seen."""
    visit_requests: int = 0
    next_due: float = 0

    def after(self, now: float, longest: float, *, requests: int = 0, waiting: bool) -> "LastSweep":
        """With the time of the next sweep, after that sweep itself or a visit."""
        since, spent = self.waiting_since or (now if waiting else None), self.visit_requests + requests
        due = next_sweep(self.at, longest, self.requests, spent, since, now)
        return replace(self, waiting_since=since, visit_requests=spent, next_due=due)


def new_children(before: Record, after: Record) -> set[str]:
    return {child.url for child in after.children}.difference(child.url for child in before.children)


def children_to_visit(before: Record, after: Record, now: float) -> set[str]:
    """Those that an index newly lists or dates anew."""
    dates = {child.url: child.lastmod for child in before.children}
    redated = {child.url for child in after.children if child.lastmod not in (None, dates.get(child.url))}
    return new_children(before, after) | (redated if _dates_of_children(after, now) else set())


def signs(record: Record, newest: Sequence[Batch], now: float) -> Signs:
    """`newest` are the file's batches with the latest lastmods."""
    dates = set(_dates_of_children(record, now))
    if not any(ref.undated for ref in record.batches):
        dates.update(date for batch in newest for date in batch.lastmods if date)
    changefreqs = Counter(word for batch in newest for word in batch.columns.get("changefreq", ()) if word)
    return Signs(
        heapq.nlargest(_DATES_SEEN, dates),
        is_feed=record.is_feed,
        is_news=record.is_news,
        is_index=bool(record.children and not record.batches),
        changefreq=max(changefreqs, key=changefreqs.__getitem__, default=None),
    )


def _dates_of_children(record: Record, now: float) -> list[str]:
    """None, if there are several and all are merely the time of the request."""
    dates = [child.lastmod for child in record.children if child.lastmod]
    return [] if len(dates) > 2 and min(dates) >= utc(now - _CLOCKS_DIFFER) else dates
