"""Puts batches and their changes in the form that the scripts take, and sends steps a few at a time."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import TracebackType
from typing import NamedTuple, Self

from harvester.core.masking import masked
from harvester.core.model import Op, Reason, Row, utc
from harvester.crawl.records import Record
from harvester.crawl.trust import FileDates, PageState
from harvester.formats.batch import MOST, Batch
from harvester.snapshots.stored import BatchRef
from harvester.store import codec
from harvester.store.events import history
from harvester.store.runs.lease import Lease, Named
from harvester.store.sites import contents, pages
from harvester.store.sites.pages import PageUpdate

_PAGE_WEIGHT = 4  # updating a page takes Redis as long as adding so many URLs


def to_keep(ref: BatchRef, packed: bytes, urls: bytes) -> Named:
    """For commit.lua's `keep`. `urls` are as `joined_urls` gives them."""
    return _described(ref) | {"packed": packed, "urls": urls, "sitemap": masked(ref.sitemap)}


def joined_urls(batch: Batch) -> bytes:
    return "\0".join([*batch.urls, ""]).encode()


def snapshot_change(before: Record, after: Record) -> Named:
    """For batches.lua's `swap_snapshot`."""
    came: list[Named] = []
    went: list[Named] = []
    if before.batches != after.batches:
        old, new = ({ref.digest: ref for ref in record.batches} for record in (before, after))
        since = utc(before.read_at) if before.read_at else ""
        was_fleeting = before.is_feed or before.is_news  # its record may soon no longer say so
        came = [_described(ref.but(since=since)) for digest, ref in new.items() if digest not in old]
        went = [
            _described(ref.but(fleeting=ref.fleeting or was_fleeting))
            for digest, ref in old.items()
            if digest not in new
        ]
    return {"record": codec.encode(after), "came": came, "went": went}


class News(NamedTuple):
    """What is to be done about some moved lastmods."""

    events: Batch | None = None
    """The `changed` events to announce now."""
    pages: Sequence[PageUpdate] = ()


NO_NEWS = News()


class Steps:
    """The steps of settle.lua. All have been done once the `with` block ends."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._steps: list[Named] = []
        self._entries = 0
        self.changed = self.removed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            self.flush()

    def rewrite(self, sitemap: str, before: Record, after: Record) -> None:
        self._add({"file": sitemap, **snapshot_change(before, after)}, len(before.batches))

    def judged(self, ref: BatchRef, news: News) -> None:
        self._add_news({"judged": _described(ref)}, ref.sitemap, news)

    def put(self, ref: BatchRef, packed: bytes | None, news: News = NO_NEWS) -> None:
        """Give the `packed` entries unless the batch is in `left` already."""
        batch = _described(ref) | ({"packed": packed} if packed else {})
        self._add_news({"put": batch}, ref.sitemap, news, ref.entries if packed else 0)

    def drop(self, ref: BatchRef, news: News = NO_NEWS) -> None:
        self._add_news({"drop": _described(ref)}, ref.sitemap, news)

    def checked(self, sitemap: str, events: list[Row], updates: list[PageUpdate], counts: Mapping[str, int]) -> None:
        """Store what checks of one file's pages have found, and announce it."""
        self._add_news({"checks": counts}, sitemap, News(Batch.of_rows(events) if events else None, updates))

    def queue(self, updates: list[PageUpdate]) -> None:
        self._add({"pages": updates}, len(updates) * _PAGE_WEIGHT)

    def scan_at(self, moment: float) -> None:
        self._add({"scan_at": int(moment * 1000)}, 0)

    def dates(self, sitemap: str, dates: FileDates) -> None:
        self._add({"dates": {"file": sitemap, "value": codec.encode(dates)}}, 0)

    def remove(
        self, sitemap: str, removed: Batch, reasons: Iterable[Reason] | None, ref: BatchRef | None = None
    ) -> None:
        """Take URLs out of the set and, given a reason for each, announce that. `ref` is their batch in `left`."""
        step: Named = {"drop": _described(ref)} if ref else {}
        if removed:
            self.removed += len(removed)
            step["unlist"] = {"urls": joined_urls(removed), "entries": len(removed)}
        if removed and self.checking.has_pages:
            step["pages"] = [pages.to_store(url, PageState()) for url in removed.urls]
        if removed and reasons is not None:
            reasons = list(reasons)
            step["events"] = _events(Op.REMOVED, sitemap, removed.plus(reason=reasons))
            if Reason.EXPIRED in reasons:
                expired = removed.select(reason is Reason.EXPIRED for reason in reasons)
                step["expired"] = contents.expired_item(sitemap, expired)
        if step:
            self._add(step, len(removed))

    def flush(self) -> None:
        if self._steps:
            self._lease.do_steps(self._steps)
        self._steps, self._entries = [], 0

    @cached_property
    def checking(self) -> pages.Checking:
        """As it stood when first asked for."""
        return pages.checking(self._lease.run.store, self._lease.run.site)

    def _add_news(self, step: Named, sitemap: str, news: News, entries: int = 0) -> None:
        if news.events:
            self.changed += len(news.events)
            step["events"] = _events(Op.CHANGED, sitemap, news.events)
        if news.pages:
            step["pages"] = news.pages
        self._add(step, max(entries, len(news.events or ()), len(news.pages) * _PAGE_WEIGHT))

    def _add(self, step: Named, entries: int) -> None:
        """A call should keep Redis busy for no longer than one full batch does."""
        if self._entries + entries > MOST:
            self.flush()
        self._steps.append(step)
        self._entries += max(entries, 10)


def _described(ref: BatchRef) -> Named:
    return {"field": ref.name, "ref": codec.encode(ref).decode(), "digest": ref.digest, "entries": ref.entries}


def _events(op: Op, sitemap: str, batch: Batch) -> Named:
    items = history.unnumbered_items(op, batch)
    return {"op": op, "sitemap": masked(sitemap), "count": len(batch), "packed": batch.pack(), "history": items}
