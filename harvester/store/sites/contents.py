"""Reads what is stored of a site."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from typing import NamedTuple

from harvester.crawl.records import Home, Record, RobotsCopy, Sources
from harvester.crawl.schedule import Schedule
from harvester.errors import BatchGoneError, UnreadableRecordError
from harvester.formats.batch import Batch
from harvester.masking import masked
from harvester.model import Code, Problem, Row, RunKind, Summary, failure
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchFile, BatchRef
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script

_SCRIPT = Script(__file__)
_EXPIRED_AT_ONCE = 100  # batches


class Contents(NamedTuple):
    """Every URL in a site's set is in one of its settled or fresh batches."""

    settled: list[BatchRef]
    """As the last run left them."""
    fresh: list[BatchRef]
    """Stored since."""
    sources: Sources
    unconfirmed: bool
    """Whether a mass removal waits for a run to confirm it."""
    digests: set[str]
    """Of the batches that are really there."""
    robots_origins: list[str]
    urls: int
    is_told: bool
    """Whether visits have announced anything since."""


class Progress(NamedTuple):
    urls: int
    done: int
    left: int


class Ended(NamedTuple):
    run: str
    at_ms: int
    summary: Summary


def of(store: Store, site: str, *, replicated: bool = False) -> Contents:
    reply = store.run(_SCRIPT, site, "contents", int(replicated), replicated=replicated)
    (settled, sources, unconfirmed), fresh, digests, origins, urls, told = reply
    return Contents(
        codec.decompress(list[BatchRef], settled) if settled else [],
        sorted(codec.decode(BatchRef, ref) for ref in fresh),
        codec.decode(Sources, sources or b"{}"),
        unconfirmed == b"1",
        {digest.decode() for digest in digests},
        [origin.decode() for origin in origins],
        urls,
        bool(told),
    )


def progress(store: Store, site: str) -> Progress:
    return Progress(*store.run(_SCRIPT, site, "progress"))


def records(store: Store, site: str, *, to_show: bool = False) -> dict[str, Record]:
    """By sitemap. If they are only `to_show`, one that cannot be read says so in its problems."""
    found, cursor = {}, None
    while cursor != b"0":
        cursor, page = store.run(_SCRIPT, site, "records", cursor or 0)
        for sitemap, data in zip(map(bytes.decode, page[::2]), page[1::2], strict=True):
            try:
                found[sitemap] = codec.decode(Record, data)
            except UnreadableRecordError as error:
                if not to_show:
                    raise
                found[sitemap] = Record(problems=[Problem(sitemap, Code.UNREADABLE_RECORD, str(error))])
    return found


def record(store: Store, site: str, sitemap: str) -> Record:
    return codec.decode(Record, store.sites.call("HGET", keys.site(site, "files"), sitemap) or b"{}")


def home(store: Store, site: str) -> Home:
    with suppress(UnreadableRecordError):
        return codec.decode(Home, store.sites.call("HGET", keys.site(site, "meta"), "home") or b"")
    return Home(site)


def has(store: Store, site: str, urls: list[str], *, replicated: bool = False) -> list[int]:
    return list(store.run(_SCRIPT, site, "has", int(replicated), *urls, replicated=replicated))


def entry(store: Store, site: str, url: str) -> Row | None:
    """That with the URL's latest lastmod. This goes through all of the site's batches, but parses few."""
    held, rows = of(store, site), list[Row]()
    for ref in compare.distinct(held.settled + held.fresh):
        with suppress(BatchGoneError):
            if Batch.may_hold(packed := _packed(store, site, ref), url):
                batch = Batch.unpack(packed)
                rows += batch.select(map(url.__eq__, batch.urls)).rows(sitemap=ref.sitemap)
    return max(rows, key=lambda row: row.get("lastmod", ""), default=None)


def visited(store: Store, site: str) -> list[Record]:
    """The records of the sitemaps that the run under way has come to."""
    return [codec.decode(Record, data) for data in store.run(_SCRIPT, site, "visited") if data]


def settled(store: Store, site: str) -> list[BatchRef]:
    packed = store.sites.call("HGET", keys.site(site, "meta"), "settled")
    return codec.decompress(list[BatchRef], packed) if packed else []


def told(store: Store, site: str) -> Iterator[Batch]:
    """The URLs that visits have announced since the last sweep, with the lastmods they gave. One may come twice."""
    cursor = None
    while cursor != 0:
        cursor, page = store.sites.call("HSCAN", keys.site(site, "told"), cursor or 0, "COUNT", 2000)
        if page:
            yield Batch({"url": [url.decode() for url in page], "lastmod": [date.decode() for date in page.values()]})


def told_of(store: Store, site: str, urls: list[str]) -> list[str | None]:
    return [(date and date.decode()) or None for date in store.sites.call("HMGET", keys.site(site, "told"), *urls)]


def next_visits(store: Store, site: str) -> dict[str, float]:
    """By sitemap."""
    flat = store.sites.call("ZRANGE", keys.site(site, "visits"), 0, -1, "WITHSCORES")
    return {url.decode(): float(due) / 1000 for url, due in zip(flat[::2], flat[1::2], strict=True)}


def next_due(store: Store, site: str, schedule: Schedule) -> float | None:
    """Its next visit or sweep. None unless a sweep has given its files their times by this schedule."""
    paced_by, *times = store.run(_SCRIPT, site, "next_due")
    return min(map(float, times)) / 1000 if all(times) and paced_by == codec.encode(schedule) else None


def expired_item(sitemap: str, batch: Batch) -> bytes:
    """An item of a site's list `expired`. It is kept for as long as the site is, so it holds little."""
    return b"%b %b" % (masked(sitemap).encode(), Batch({"url": batch.urls, "lastmod": batch.lastmods}).pack())


def expired(store: Store, site: str) -> Iterator[tuple[str, Batch]]:
    """The pages that the site's feeds have ever dropped, each batch after its feed, masked. A page may come twice."""
    for start in count(0, _EXPIRED_AT_ONCE):
        items = store.sites.call("LRANGE", keys.site(site, "expired"), start, start + _EXPIRED_AT_ONCE - 1)
        if not items:
            return
        for item in items:
            sitemap, _, packed = item.partition(b" ")
            yield sitemap.decode(), Batch.unpack(packed)


def robots(store: Store, site: str, origin: str) -> RobotsCopy | None:
    packed = store.sites.call("HGET", keys.site(site, "robots"), origin)
    return codec.decompress(RobotsCopy, packed) if packed else None


def history(store: Store, site: str) -> Iterator[Ended]:
    """The site's last sweeps and last visits, the latest first."""
    lines = (line.split(b" ", 2) for line in store.run(_SCRIPT, site, "history"))
    for run, at_ms, data in sorted(lines, key=lambda line: -int(line[1])):
        try:
            summary = codec.decode(Summary, data)
        except UnreadableRecordError as error:
            summary = failure(site, Code.UNREADABLE_RECORD, str(error), progress(store, site).urls)
        yield Ended(run.decode(), int(at_ms), summary)


def last_sweep(runs: Iterable[Ended]) -> Summary | None:
    """It gives a site its state and its problems."""
    return next((one.summary for one in runs if one.summary.kind is RunKind.SWEEP), None)


def ended(store: Store, site: str, run: str) -> Ended | None:
    return next((one for one in history(store, site) if one.run == run), None)


def load(store: Store, site: str, ref: BatchRef) -> Batch:
    return Batch.unpack(_packed(store, site, ref))


def bare_urls(store: Store, site: str) -> Iterator[Batch]:
    """The set itself, for when batches are lost. A URL may come twice."""
    cursor = None
    while cursor != 0:
        cursor, page = store.sites.call("SSCAN", keys.site(site, "urls"), cursor or 0, "COUNT", 2000)
        if page:
            yield Batch({"url": [url.decode() for url in page]})


def entries(store: Store, site: str, *, replicated: bool = False) -> Iterator[tuple[str, Batch]]:
    """Each stored URL once, after the sitemap that lists it, as the site stood at one moment.

    With `replicated`, that is a moment which the replicas have reached, so that no failover can take it back.
    """
    with closing(BatchFile()) as copies:
        refs, size = _copy(store, site, copies, replicated)
        masks = None if sum(ref.entries for ref in refs) == size else compare.latest(refs, copies.load)
        removing = masks is not None and compare.count(masks) > size  # a run is ending
        for ref in refs:
            batch = copies.load(ref).select(masks[ref]) if masks else copies.load(ref)
            if batch and removing:
                batch = batch.select(has(store, site, batch.urls, replicated=replicated))
            if batch:
                yield ref.sitemap, batch


def _copy(store: Store, site: str, copies: BatchFile, replicated: bool) -> tuple[list[BatchRef], int]:
    """Copy the batches out at once: a slow reader could not count on their being there later."""
    held = of(store, site, replicated=replicated)
    while True:
        refs = compare.distinct(held.settled + held.fresh)
        try:
            for ref in refs:
                if ref.digest not in copies:
                    copies[ref.digest] = _packed(store, site, ref)
            return refs, held.urls
        except BatchGoneError:
            if held == (held := of(store, site, replicated=replicated)):  # else a run has dropped the batch
                raise


def _packed(store: Store, site: str, ref: BatchRef) -> bytes:
    packed: bytes | None = store.sites.call("HGET", keys.site(site, "batches"), ref.digest)
    if packed is None:
        raise BatchGoneError(
            f"entries of {site} are missing from Redis, which may be evicting keys; the site's next run mends that"
        )
    return packed
