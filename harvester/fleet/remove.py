"""Removes a site, or one of its start sitemaps, under its lease. A removal that was cut off can be made again."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from harvester.crawl.records import Sources
from harvester.crawl.survey import reachable
from harvester.errors import InputError, StoreError, UnreadableRecordError
from harvester.fleet.driver import RedisDriver
from harvester.fleet.reconcile import conclude
from harvester.formats import urls
from harvester.masking import masked
from harvester.model import Reason
from harvester.snapshots import compare
from harvester.store.connect import Store
from harvester.store.runs.ledger import Lease, Ledger
from harvester.store.sites import contents, registry


def remove_site(store: Store, site: str, *, announce: bool) -> None:
    registry.hold(store, site)  # it stays added until the end, for an `add --sync` that is run again
    with _seized(store, site) as driver:
        _drop_site(driver, announce)


def remove_start(store: Store, site: str, sitemap: str, *, announce: bool, at_next_sweep: bool = False) -> None:
    """Remove a start sitemap, with the URLs that only it and its children list: now, or else `at_next_sweep`."""
    added = registry.find(store, site)
    starts = [*(added.plan.site.starts if added else ()), *contents.of(store, site).sources.starts]
    if other_starts(starts, sitemap) == starts:
        raise InputError(f"{sitemap} is not a start sitemap of {site}; --sitemap-exclude leaves out other sitemaps")
    with _seized(store, site) as driver:
        held, added = contents.of(store, site), registry.find(store, site)
        sources = replace(held.sources, starts=other_starts(held.sources.starts, sitemap))
        rest = added and replace(added.plan.site, starts=tuple(other_starts(added.plan.site.starts, sitemap)))
        is_added = bool(rest and (rest.discover or rest.starts))
        if sources == Sources() and not is_added:
            registry.hold(store, site)
            return _drop_site(driver, announce)
        if at_next_sweep:
            driver.writer.drop_sitemaps(held.settled, sources, set(), set())
        else:
            before = replace(sources, starts=starts + held.sources.starts)
            _drop_sitemaps(driver, held, before, sources, rest.starts if rest else (), announce)
        # The plan comes last, so that an `add --sync` that was cut off still finds the sitemap in it.
        registry.update(store, rest, added.own) if added and rest and is_added else registry.unschedule(store, site)


@contextmanager
def _seized(store: Store, site: str) -> Iterator[RedisDriver]:
    """Stop the site's run, and keep any other from beginning."""
    while not (seized := Lease.seize(store, site)):
        time.sleep(0.1)
    lease, stopped = seized
    try:
        with RedisDriver(lease) as driver:
            if stopped:
                conclude(Ledger(store, site, stopped), None)
            yield driver
    finally:
        with suppress(StoreError):  # then it expires
            lease.ledger.stop()


def _drop_site(driver: RedisDriver, announce: bool) -> None:
    store, site, writer = driver.store, driver.site, driver.writer
    if announce:
        _withdraw_expired(driver)
        writer.drop_records()  # so that a run after a removal that was cut off reads every sitemap anew
        with suppress(UnreadableRecordError):
            held = contents.of(store, site)
            for ref in compare.distinct(held.fresh + held.settled):
                if ref.digest in held.digests:
                    writer.withdraw(ref.sitemap, driver.load(ref), [Reason.WITHDRAWN] * ref.entries)
                    writer.relay()
        for batch in contents.bare_urls(store, site):  # none are left, unless batches were lost
            writer.withdraw(site, batch, [Reason.WITHDRAWN] * len(batch))
    writer.drop_site()
    registry.forget(store, site)


def _drop_sitemaps(
    driver: RedisDriver,
    held: contents.Contents,
    before: Sources,
    after: Sources,
    planned: Sequence[str],
    announce: bool,
) -> None:
    """Drop the sitemaps that can be reached from the sources `before`, and not from those `after`."""
    writer, records = driver.writer, contents.records(driver.store, driver.site)
    # A planned start sitemap that no run has settled yet is not among the stored sources.
    live = reachable(replace(after, starts=[*after.starts, *planned]), records)
    dead = reachable(before, records).keys() - live.keys()
    shared = {ref.digest: ref for record in live.values() for ref in record.batches}
    stored = [ref for ref in compare.distinct(held.settled + held.fresh) if ref.digest in held.digests]
    dropped = {ref.digest: ref for ref in stored if ref.sitemap in dead and ref.digest not in shared}
    kept = [ref for ref in stored if ref.digest not in dropped]

    if announce:
        _withdraw_expired(driver, dead)
    writer.forget_expired(dead)

    # If this is cut off, the records still lead to the same sitemaps, and a run would read those anew.
    writer.rewrite_records({sitemap: records[sitemap].but(batches=[], validators=None) for sitemap in dead})
    for ref, mask in compare.differences(list(dropped.values()), kept, [], driver.load).unlisted.items():
        writer.withdraw(
            ref.sitemap, driver.load(ref).select(mask), [Reason.WITHDRAWN] * mask.count(1) if announce else None
        )
        writer.relay()
    settled = [shared.get(r.digest, r) if r.sitemap in dead else r for r in held.settled if r.digest not in dropped]
    registry.recount(driver.store, driver.site, writer.drop_sitemaps(settled, after, dead, set(dropped)))


def _withdraw_expired(driver: RedisDriver, feeds: Collection[str] | None = None) -> None:
    """Consumers keep a page that has only left a feed, so they must hear of it when its site or its feed goes."""
    shown = None if feeds is None else set(map(masked, feeds))
    withdrawn: set[str] = set()
    for feed, batch in contents.expired(driver.store, driver.site):
        if shown is not None and feed not in shown:
            continue
        is_listed_again = contents.has(driver.store, driver.site, batch.urls)
        batch = batch.select(
            not (listed or url in withdrawn) for url, listed in zip(batch.urls, is_listed_again, strict=True)
        )
        if batch:
            withdrawn.update(batch.urls)
            driver.writer.withdraw_expired(feed, batch)
            driver.writer.relay()


def other_starts(starts: Sequence[str], sitemap: str) -> list[str]:
    """Only paths are compared: a bare root's sitemaps may be stored under www. or http."""
    return [url for url in starts if url.removeprefix(urls.origin(url)) != sitemap.removeprefix(urls.origin(sitemap))]
