"""Gives moved lastmods their evidence and, under --verify, holds them back until their pages have been checked."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from harvester.core.model import Evidence, Row
from harvester.crawl import pace, trust
from harvester.crawl.records import Record
from harvester.formats.batch import Batch
from harvester.snapshots.stored import BatchRef
from harvester.store.runs.claim import Claim
from harvester.store.runs.run import Run
from harvester.store.sites import pages
from harvester.store.sites.steps import NO_NEWS, News, Steps


class Weigher:
    def __init__(self, run: Run, steps: Steps, claim: Claim | None) -> None:
        """Without a `claim`, nothing is held back."""
        self._run, self._steps, self._claim = run, steps, claim
        self._rebuilt: set[str] = set()
        self._held = 0

    def note_moves(self, moved: Counter[str], records: Mapping[str, Record]) -> None:
        """Take the number of dates that have moved in each file. This comes before any `news` of them."""
        files = [sitemap for sitemap in moved if sitemap in records]
        for sitemap, dates in pages.file_dates(self._run.store, self._run.site, files).items():
            record = records[sitemap]
            changed_at = record.changed_at or 0
            # If judging was cut off, only some of the moves are left to count, but the verdict on them all is stored.
            is_rebuild = dates.rebuilt_at == changed_at or pace.is_rebuild(moved[sitemap], record.entries)
            if is_rebuild:
                self._rebuilt.add(sitemap)
            rebuilt_at = changed_at if is_rebuild else None
            if rebuilt_at != dates.rebuilt_at:
                self._steps.dates(sitemap, dates.but(rebuilt_at=rebuilt_at))

    def news(self, ref: BatchRef, moved: Batch | None) -> News:
        """`moved` has entries of that batch, with a column `previous_lastmod`."""
        if not moved:
            return NO_NEWS
        evidence = Evidence.REBUILD if ref.sitemap in self._rebuilt else Evidence.LASTMOD
        moved = moved.plus(evidence=[evidence] * len(moved))
        return self._with_pages(ref, moved) if self._steps.checking.has_pages else News(moved)

    def _with_pages(self, ref: BatchRef, moved: Batch) -> News:
        store, site, claim = self._run.store, self._run.site, self._claim
        page_keys = list(map(pages.key_of, moved.urls))
        states, queued = pages.states(store, site, page_keys), pages.queued(store, site, page_keys)
        events: list[Row] = []
        updates = []
        for event, page, earlier in zip(moved.rows(), states, queued, strict=True):
            told = event.get("previous_lastmod", "") if page.told is None else page.told
            event = with_previous(event, told)
            if earlier and earlier.get("evidence") == Evidence.LASTMOD:  # a rebuild must not hide the move that waits
                event["evidence"] = Evidence.LASTMOD

            if claim and page.can_judge(event["lastmod"], ref.since) and self._held < self._room:
                self._held += 1
                updates.append(pages.to_queue(event | {"sitemap": ref.sitemap}, page._replace(told=told), claim.now))
                continue
            events.append(event)
            if page != trust.PageState() or earlier:
                # With --verify off, the fingerprint goes, or turning it on would announce this edit a second time.
                keeps_state = claim and claim.plan.options.verify and page.fingerprint
                state = page.announced_unchecked() if keeps_state else trust.PageState()
                updates.append(pages.to_store(event["url"], state))
        return News(Batch.of_rows(events) if events else None, updates)

    @cached_property
    def _room(self) -> float:
        """How many pages can be held back. A standing fleet holds no more than it may still request today."""
        if not (self._claim and self._claim.plan.options.verify):
            return 0
        if not self._run.is_scheduled:
            return float("inf")
        return self._claim.plan.options.verify_budget - self._steps.checking.spent_today(self._claim.now)


def with_previous(event: Row, told: str | None) -> Row:
    """The event with the lastmod that consumers hold as `previous_lastmod`, if they hold one and it is another."""
    event = {name: value for name, value in event.items() if name != "previous_lastmod"}
    return event | {"previous_lastmod": told} if told and told != event.get("lastmod") else event
