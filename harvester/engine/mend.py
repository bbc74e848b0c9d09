"""Mends a site that has lost batches, as to eviction or to a stray DEL. Only the set then tells of the past."""

from harvester.core.model import Code, Problem
from harvester.crawl.records import Outcome
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchRef
from harvester.store.runs.run import Run
from harvester.store.sites import contents
from harvester.store.sites.holdings import Holdings
from harvester.store.sites.steps import Steps


def is_damaged(held: Holdings) -> bool:
    return _has_stray_urls(held) or any(ref.digest not in held.digests for ref in held.refs)


def may_lose_events(held: Holdings) -> bool:
    """For a damaged site. No event is lost with the batches of an unchanged file, since reading it restores them."""
    unchanged = {url for url, record in held.records.items() if record.outcome is Outcome.UNCHANGED}
    irreplaceable = held.left + held.unjudged + [ref for ref in held.listed if ref.sitemap not in unchanged]
    return _has_stray_urls(held) or any(ref.digest not in held.digests for ref in irreplaceable)


def _has_stray_urls(held: Holdings) -> bool:
    """Whether the set has more URLs than the batches account for."""
    return held.urls > sum(ref.entries for ref in compare.distinct(held.listed + held.left))


def mend(run: Run, held: Holdings, steps: Steps) -> None:
    """Let the set's bare URLs stand in for the lost batches. Files that have lost any are read in full next time."""
    lost = {ref.name: ref for ref in held.refs if ref.digest not in held.digests}
    sitemap = next((ref.sitemap for ref in lost.values()), run.site)
    for batch in contents.bare_urls(run.store, run.site):
        steps.put(*BatchRef.of(sitemap, batch.distinct()))
    for url, record in held.records.items():
        remaining = [ref for ref in record.batches if ref.name not in lost]
        if remaining != record.batches:
            steps.rewrite(url, record, record.but(batches=remaining, validators=None))
    for ref in lost.values():
        steps.drop(ref)
    steps.flush()


def problem(site: str) -> Problem:
    message = "stored entries were missing from Redis, so some `changed` events may not have been sent"
    return Problem(site, Code.STORE_MENDED, message)
