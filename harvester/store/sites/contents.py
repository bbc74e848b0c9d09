"""Reads what is stored of a site."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from typing import NamedTuple

from harvester.core.errors import BatchGoneError, UnreadableRecordError
from harvester.core.masking import masked
from harvester.core.model import Code, Problem, Row, Summary, failure
from harvester.crawl.records import Home, Record, RobotsCopy, Sources
from harvester.crawl.survey import reachable
from harvester.formats.batch import Batch
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchFile, BatchRef
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script
from harvester.store.sites import pages
from harvester.store.sites.holdings import Holdings

_SCRIPT = Script(__file__)
_BATCHES_AT_ONCE = 10
_EXPIRED_AT_ONCE = 100  # batches


class Contents(NamedTuple):
    """What consumers have been told of a site: each of its URLs has the latest lastmod that these batches give it."""

    refs: list[BatchRef]
    urls: int


class Progress(NamedTuple):
    urls: int
    done: int
    left: int


class Ended(NamedTuple):
    run: str
    at_ms: int
    summary: Summary


def of(store: Store, site: str, *, replicated: bool = False) -> Contents:
    """The batches come in the order in which the site's sources lead to their files."""
    reply, stored_sources = store.run(_SCRIPT, site, "holdings", int(replicated), replicated=replicated)
    held = Holdings.decode(reply)
    files = reachable(codec.decode(Sources, stored_sources or b"{}"), held.records)
    places = {url: place for place, url in enumerate(files)}
    listed = sorted(held.listed, key=lambda ref: places.get(ref.sitemap, len(places)))
    return Contents(compare.distinct(listed + held.left), held.urls)


def sources(store: Store, site: str) -> Sources:
    return codec.decode(Sources, store.sites.call("HGET", keys.site(site, "meta"), "sources") or b"{}")


def progress(store: Store, site: str) -> Progress:
    return Progress(*store.run(_SCRIPT, site, "progress"))


def records(store: Store, site: str, *, to_show: bool = False) -> dict[str, Record]:
    """By sitemap. If they are only `to_show`, one that cannot be read says so in its problems."""
    found, cursor = {}, None
    while cursor != 0:
        cursor, page = store.sites.call("HSCAN", keys.site(site, "files"), cursor or 0, "COUNT", 1000)
        for sitemap, data in zip(map(bytes.decode, page), page.values(), strict=True):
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
    """That with the URL's latest lastmod. This may go through all of the site's batches, but parses few."""
    held, rows = of(store, site), list[Row]()
    has_duplicates = sum(ref.entries for ref in held.refs) != held.urls
    for start in range(0, len(held.refs), _BATCHES_AT_ONCE):
        refs = held.refs[start : start + _BATCHES_AT_ONCE]
        page = store.sites.call("HMGET", keys.site(site, "batches"), *(ref.digest for ref in refs))
        for ref, packed in zip(refs, page, strict=True):
            if packed and Batch.may_hold(packed, url):  # a run may have dropped the batch meanwhile
                batch = Batch.unpack(packed)
                rows += batch.select(map(url.__eq__, batch.urls)).rows(sitemap=ref.sitemap)
        if rows and not has_duplicates:
            break
    latest = max(rows, key=lambda row: row.get("lastmod", ""), default=None)
    return latest and next(pages.as_told(store, site, Batch.of_rows([latest])).rows())


def next_visits(store: Store, site: str) -> dict[str, float]:
    """By sitemap."""
    flat = store.sites.call("ZRANGE", keys.site(site, "visits"), 0, -1, "WITHSCORES")
    return {url.decode(): float(due) / 1000 for url, due in zip(flat[::2], flat[1::2], strict=True)}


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
    ended = (_ended(store, site, line) for line in store.run(_SCRIPT, site, "history"))
    return iter(sorted(ended, key=lambda one: -one.at_ms))


def ended_sweep(store: Store, site: str, run: str) -> Ended | None:
    lines = store.sites.call("LRANGE", keys.site(site, "runs"), 0, -1)
    return next((_ended(store, site, line) for line in lines if line.startswith(f"{run} ".encode())), None)


def condition(store: Store, site: str) -> Summary | None:
    """The site's state and problems: those of its last sweep, unless a visit has found others since."""
    with suppress(UnreadableRecordError):
        return codec.decode(Summary, store.sites.call("HGET", keys.site(site, "meta"), "condition") or b"")
    last_sweep = store.sites.call("LINDEX", keys.site(site, "runs"), 0)
    return _ended(store, site, last_sweep).summary if last_sweep else None


def _ended(store: Store, site: str, line: bytes) -> Ended:
    run, at_ms, data = line.split(b" ", 2)
    try:
        summary = codec.decode(Summary, data)
    except UnreadableRecordError as error:
        summary = failure(site, Code.UNREADABLE_RECORD, str(error), progress(store, site).urls)
    return Ended(run.decode(), int(at_ms), summary)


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
    has_pages = pages.checking(store, site).has_pages
    for sitemap, batch in listed_entries(store, site, replicated=replicated):
        yield sitemap, pages.as_told(store, site, batch) if has_pages else batch


def listed_entries(store: Store, site: str, *, replicated: bool = False) -> Iterator[tuple[str, Batch]]:
    """As `entries`, but with the sitemaps' own lastmods, even where --verify has not announced them."""
    with closing(BatchFile()) as copies:
        refs, size = _copy(store, site, copies, replicated)
        masks = None if sum(ref.entries for ref in refs) == size else compare.latest(refs, copies.load)
        removing = masks is not None and compare.count(masks) > size  # a removal of the site was cut off
        for ref in refs:
            batch = copies.load(ref).select(masks[ref]) if masks else copies.load(ref)
            if batch and removing:
                batch = batch.select(has(store, site, batch.urls, replicated=replicated))
            if batch:
                yield ref.sitemap, batch


def _copy(store: Store, site: str, copies: BatchFile, replicated: bool) -> Contents:
    """Copy the batches out at once: a slow reader could not count on their being there later."""
    held = of(store, site, replicated=replicated)
    while True:
        try:
            for ref in held.refs:
                if ref.digest not in copies:
                    copies[ref.digest] = _packed(store, site, ref)
            return held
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
