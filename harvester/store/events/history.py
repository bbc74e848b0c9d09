"""Each site's events of the last 30 days, kept beside its set so that one URL's can be found.

The stream cannot answer that: it is capped, holds all sites, and is trimmed once it has been read. So the script that
announces a batch also pushes an item on the site's list `history`, newest first:

    SEQUENCE KIND DIGESTS      such as  1778405610000000 unlisted 5f1d7c0a9b3e2d41c07be3a1

SEQUENCE is the batch's number, which is its time in microseconds. KIND is `added`, a removal's reason, or a change's
evidence with any status after a colon. DIGESTS has the first twelve hex digits of each URL's SHA-1.

Two kinds of event would outweigh the site itself. A first sweep's are kept as one date, since the set has their URLs.
Of `rebuild` events only the latest are kept, in the list `rebuilds`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from harvester.core.model import Op, Reason
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.connect import Store

KEPT_SECONDS = 30 * 86_400
LISTS = ("history", "rebuilds")

_DIGITS = 12
_AT_ONCE = 200  # items, of up to 48 kB


class PastEvent(NamedTuple):
    sequence: int
    op: Op
    cause: str | None = None
    """Its reason or its evidence."""
    status: int | None = None
    is_of_first_sweep: bool = False


def unnumbered_items(op: str, batch: Batch) -> list[bytes]:
    """A batch of events as history.lua's `remember` takes them: one item for each kind."""
    causes = batch.columns.get("reason" if op == Op.REMOVED else "evidence") or [op] * len(batch)
    statuses = batch.columns.get("status") or [None] * len(batch)
    digests = defaultdict(list)
    for url, cause, status in zip(batch.urls, causes, statuses, strict=True):
        digests[f"{cause}:{status}" if status else cause].append(_digest(url))
    return [f"{kind} {''.join(some)}".encode() for kind, some in digests.items()]


def of(store: Store, site: str, urls: Sequence[str], stored: Sequence[str]) -> dict[str, list[PastEvent]]:
    """The events of each of a few URLs, oldest first. `stored` are those that the caller has just found in the set."""
    oldest = int((store.clock() - KEPT_SECONDS) * 10**6)
    digests = {url: _digest(url).encode() for url in urls}
    found: dict[str, set[PastEvent]] = {url: set() for url in urls}
    for name in LISTS:
        for item in items(store, site, name):
            for url, digest in digests.items():
                if _has(item, digest) and sequence(item) >= oldest:
                    found[url].add(_event(item))

    events = {url: sorted(some, key=lambda event: event.sequence) for url, some in found.items()}
    first_sweep = int(store.sites.call("HGET", keys.site(site, "meta"), "first_sweep") or 0)
    for url, some in events.items():
        # Every later `added` is kept. So a URL that the site held with none before it came with the first sweep.
        was_held_first = some[0].op is not Op.ADDED if some else url in stored
        if was_held_first and first_sweep >= oldest:
            some.insert(0, PastEvent(first_sweep, Op.ADDED, is_of_first_sweep=True))
    return events


def items(store: Store, site: str, name: str) -> Iterator[bytes]:
    """Those of one of the `LISTS`, newest first. An item that is pushed meanwhile makes another come twice."""
    for start in count(0, _AT_ONCE):
        page = store.sites.call("LRANGE", keys.site(site, name), start, start + _AT_ONCE - 1)
        yield from page
        if len(page) < _AT_ONCE:
            return


def sequence(item: bytes) -> int:
    return int(item[: item.index(b" ")])


def _digest(url: str) -> str:
    return hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()[:_DIGITS]


def _has(item: bytes, digest: bytes) -> bool:
    """The digests run to the item's end with nothing between them, so a match that straddles two is none."""
    at = item.find(digest)
    while at >= 0 and (len(item) - at) % _DIGITS:
        at = item.find(digest, at + 1)
    return at >= 0


def _event(item: bytes) -> PastEvent:
    kind, _, status = item.split(b" ", 2)[1].decode().partition(":")
    if kind == Op.ADDED:
        return PastEvent(sequence(item), Op.ADDED)
    op = Op.REMOVED if kind in tuple(Reason) else Op.CHANGED
    return PastEvent(sequence(item), op, kind, int(status) if status else None)
