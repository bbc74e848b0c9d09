"""Learns from each read how its file changes, and when to visit it next."""

from contextlib import suppress

from harvester.core.errors import BatchGoneError
from harvester.core.model import utc
from harvester.crawl import visits
from harvester.crawl.pace import FilePace, gain
from harvester.crawl.records import Outcome, Record
from harvester.crawl.schedule import Schedule
from harvester.snapshots import compare
from harvester.store.runs.claim import Claim

_JUST_NOW = 2  # seconds. A lastmod so near the request may be merely its time


def with_times(claim: Claim, after: Record, added: int, load: compare.Load) -> Record:
    """The file's new record, with its place, its times and, on an `auto` schedule, its pace.

    `added` is the number of URLs that the read has added to the site.
    """
    before, now = claim.record, round(claim.now, 3)
    was_read = after.outcome.is_whole or after.outcome is Outcome.CUT
    pace = None
    if claim.auto and was_read:
        pace = _pace(claim, after, added, load)
    elif claim.auto:
        pace = (before.pace or FilePace()).failed(claim.now)
    return after.but(
        depth=claim.task.depth,
        is_guess=claim.task.guess,
        parent=claim.task.parent,
        read_at=now if was_read else before.read_at,
        changed_at=now if was_read and (added or _differ(before, after)) else before.changed_at,
        pace=pace,
    )


def next_visit(record: Record, schedule: Schedule) -> float:
    """0 if the file is to have none before the next sweep."""
    is_barred = record.outcome in (Outcome.DISALLOWED, Outcome.BEYOND_LIMIT)
    is_miss = record.is_guess and record.kind is None
    if is_barred or is_miss or not record.pace:
        return 0
    return record.pace.due(schedule.shortest, schedule.longest)


def _differ(before: Record, after: Record) -> bool:
    if [child.url for child in before.children] != [child.url for child in after.children]:
        return True
    is_undated = any(ref.undated for ref in after.batches)
    return before.entries != after.entries or (not is_undated and before.batches != after.batches)


def _pace(claim: Claim, after: Record, added: int, load: compare.Load) -> FilePace:
    """Lost batches, which the next sweep mends, count as if they had no dates."""
    before, now = claim.record, claim.now
    if before.pace is None or before.pace.read_at is None:
        newest = []
        with suppress(BatchGoneError):
            newest = [load(ref) for ref in sorted(after.batches, key=lambda ref: ref.newest)[-2:]]
        return FilePace.first(visits.signs(after, newest, now), now)
    if after.outcome is Outcome.UNCHANGED:
        return before.pace.after(now, 0)

    redated, just_now = 0, utc(now - _JUST_NOW)
    with suppress(BatchGoneError):
        for _, batch in compare.differences(before.batches, after.batches, load).redated.batches(load):
            dates = zip(batch.columns["previous_lastmod"], batch.columns["lastmod"], strict=True)
            redated += sum(previous < date < just_now for previous, date in dates)
    new_children = visits.new_children(before, after)
    gained = gain(added, redated, after.entries, verifies=claim.plan.options.verify)
    return before.pace.after(now, gained + len(new_children))
