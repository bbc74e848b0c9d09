"""Puts batches and their changes in the form that the scripts take, and sends steps a few at a time."""

from collections.abc import Iterable
from types import TracebackType
from typing import Self

from harvester.core.masking import masked
from harvester.core.model import Op, Reason, utc
from harvester.crawl.records import Record
from harvester.formats.batch import MOST, Batch
from harvester.snapshots.stored import BatchRef
from harvester.store import codec
from harvester.store.runs.lease import Lease, Named
from harvester.store.sites import contents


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

    def judged(self, ref: BatchRef, changed: Batch | None) -> None:
        self._add({"judged": _described(ref), **self._changes(ref, changed)}, len(changed or ()))

    def put(self, ref: BatchRef, packed: bytes | None, changed: Batch | None = None) -> None:
        """Give the `packed` entries unless the batch is in `left` already."""
        batch = _described(ref) | ({"packed": packed} if packed else {})
        self._add({"put": batch, **self._changes(ref, changed)}, ref.entries if packed else 0)

    def drop(self, ref: BatchRef, changed: Batch | None = None) -> None:
        self._add({"drop": _described(ref), **self._changes(ref, changed)}, len(changed or ()))

    def remove(
        self, sitemap: str, removed: Batch, reasons: Iterable[Reason] | None, ref: BatchRef | None = None
    ) -> None:
        """Take URLs out of the set and, given a reason for each, announce that. `ref` is their batch in `left`."""
        step: Named = {"drop": _described(ref)} if ref else {}
        if removed:
            self.removed += len(removed)
            step["unlist"] = {"urls": joined_urls(removed), "entries": len(removed)}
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

    def _changes(self, ref: BatchRef, changed: Batch | None) -> Named:
        if not changed:
            return {}
        self.changed += len(changed)
        return {"events": _events(Op.CHANGED, ref.sitemap, changed)}

    def _add(self, step: Named, entries: int) -> None:
        """A call should keep Redis busy for no longer than one full batch does."""
        if self._entries + entries > MOST:
            self.flush()
        self._steps.append(step)
        self._entries += max(entries, 10)


def _described(ref: BatchRef) -> Named:
    return {"field": ref.name, "ref": codec.encode(ref).decode(), "digest": ref.digest, "entries": ref.entries}


def _events(op: Op, sitemap: str, batch: Batch) -> Named:
    return {"op": op, "sitemap": masked(sitemap), "count": len(batch), "packed": batch.pack()}
