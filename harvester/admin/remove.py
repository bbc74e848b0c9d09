"""Removes a site, or one of its start sitemaps, under its lease. A removal that was cut off can be made again."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from harvester.core.errors import InputError, UnreadableRecordError
from harvester.core.masking import masked
from harvester.core.model import Reason
from harvester.crawl.records import Sources
from harvester.crawl.survey import reachable
from harvester.engine.begin import seized
from harvester.engine.judge import Judge
from harvester.engine.settle import ready_to_judge
from harvester.formats import urls
from harvester.store.connect import Store
from harvester.store.runs.lease import Lease
from harvester.store.sites import contents, registry
from harvester.store.sites.holdings import Holdings
from harvester.store.sites.steps import Steps


def remove_site(store: Store, site: str, *, announce: bool) -> None:
    registry.hold(store, site)  # it stays added until the end, for an `add --sync` that is run again
    with seized(store, site) as lease:
        _drop_site(lease, announce)


def remove_start(store: Store, site: str, sitemap: str, *, announce: bool, at_next_sweep: bool = False) -> None:
    """Remove a start sitemap, with the URLs that only it and its children list: now, or else `at_next_sweep`."""
    added = registry.find(store, site)
    starts = [*(added.plan.site.starts if added else ()), *contents.sources(store, site).starts]
    if other_starts(starts, sitemap) == starts:
        raise InputError(f"{sitemap} is not a start sitemap of {site}; --sitemap-exclude leaves out other sitemaps")
    with seized(store, site) as lease:
        stored, added = contents.sources(store, site), registry.find(store, site)
        sources = replace(stored, starts=other_starts(stored.starts, sitemap))
        rest = added and replace(added.plan.site, starts=tuple(other_starts(added.plan.site.starts, sitemap)))
        stays_added = bool(rest and (rest.discover or rest.starts))
        if sources == Sources() and not stays_added:
            registry.hold(store, site)
            return _drop_site(lease, announce)

        if at_next_sweep:
            lease.keep_sources(sources)
        else:
            before = replace(sources, starts=starts + stored.starts)
            _drop_sitemaps(lease, before, sources, rest.starts if rest else (), announce)

        # The plan comes last, so that an `add --sync` that was cut off still finds the sitemap in it.
        if added and rest and stays_added:
            registry.update(store, rest, added.own)
        else:
            registry.unschedule(store, site)


def other_starts(starts: Sequence[str], sitemap: str) -> list[str]:
    """Only paths are compared: a bare root's sitemaps may be stored under www. or http."""
    return [url for url in starts if url.removeprefix(urls.origin(url)) != sitemap.removeprefix(urls.origin(sitemap))]


def _drop_site(lease: Lease, announce: bool) -> None:
    store, site = lease.run.store, lease.run.site
    if announce:
        _withdraw_expired(lease)
        with suppress(UnreadableRecordError):
            held = lease.holdings()
            _withdraw(lease, held, None, announce=True)
        with Steps(lease) as steps:
            for batch in contents.bare_urls(store, site):  # none are left, unless a record cannot be read
                steps.remove(site, batch, [Reason.WITHDRAWN] * len(batch))
    lease.drop_site()
    registry.forget(store, site)


def _drop_sitemaps(lease: Lease, before: Sources, after: Sources, planned: Sequence[str], announce: bool) -> None:
    """Drop the sitemaps that can be reached from the sources `before`, and not from those `after`."""
    held = lease.holdings()
    # A planned start sitemap that no sweep has ended with yet is not among the stored sources.
    live = reachable(replace(after, starts=[*after.starts, *planned]), held.records)
    dead = reachable(before, held.records).keys() - live.keys()
    if announce:
        _withdraw_expired(lease, dead)
    lease.forget_expired([masked(sitemap) for sitemap in dead])
    removed = _withdraw(lease, held, dead, announce=announce)
    lease.keep_sources(after, without=dead)
    registry.recount(lease.run.store, lease.run.site, held.urls - removed)


def _withdraw(lease: Lease, held: Holdings, files: Collection[str] | None, *, announce: bool) -> int:
    """Remove the URLs that only these files list, or else all. Gives their number."""
    with Steps(lease) as steps:
        held = ready_to_judge(lease, steps, held, held.records if files is None else files)
        judge = Judge(lease, steps)
        unlisted = judge.site(held)
        steps.flush()
        for ref in unlisted:
            if files is None or ref.sitemap in files:
                steps.remove(ref.sitemap, judge.load(ref), [Reason.WITHDRAWN] * ref.entries if announce else None, ref)
    return steps.removed


def _withdraw_expired(lease: Lease, feeds: Collection[str] | None = None) -> None:
    """Consumers keep a page that has only left a feed, so they must hear of it when its site or its feed goes."""
    store, site = lease.run.store, lease.run.site
    shown = None if feeds is None else set(map(masked, feeds))
    withdrawn: set[str] = set()
    with Steps(lease) as steps:
        for feed, batch in contents.expired(store, site):
            if shown is not None and feed not in shown:
                continue
            is_listed_again = contents.has(store, site, batch.urls)
            pages = zip(batch.urls, is_listed_again, strict=True)
            batch = batch.select(not (is_listed or url in withdrawn) for url, is_listed in pages)
            withdrawn.update(batch.urls)
            steps.remove(feed, batch, [Reason.WITHDRAWN] * len(batch))
