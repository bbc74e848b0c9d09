"""Commits one read of a file: its new snapshot, its next visit, the tasks that it leads to, and flags for settling.

A read announces new URLs as it stores them. Whether any URL has changed or gone is judged later, in settle.py.
"""

import logging
import re
from contextlib import suppress

from harvester.core.errors import BatchGoneError
from harvester.crawl import visits
from harvester.crawl.driver import Step
from harvester.crawl.pace import FilePace
from harvester.crawl.records import CHECKS, ROBOTS, SETTLE, Outcome, Record, Task
from harvester.crawl.tasks import Result
from harvester.engine import ending, pacing
from harvester.engine.driver import RedisDriver
from harvester.snapshots import compare
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Commit
from harvester.store.sites import contents
from harvester.store.sites.steps import snapshot_change

log = logging.getLogger("harvester")


def previous_record(claim: Claim) -> Record:
    """The record that a read builds on. `failures` and `absences` count sweeps, so no other read may add to them."""
    record = claim.record
    if claim.is_visit:
        return record.but(absences=0) if record.absences else record
    if _was_read_in_this_sweep(claim):  # take back what the earlier pass has counted
        return record.but(failures=max(record.failures - 1, 0), absences=max(record.absences - 1, 0))
    return record


def commit(step: Step, driver: RedisDriver, result: Result) -> None:
    claim, keeper = driver.claim, driver.keeper
    before, after = claim.record, result.record
    change = Commit(tasks=result.tasks, home=result.home)

    if after.outcome is Outcome.UNCHANGED and before.outcome.is_whole and _was_read_in_this_sweep(claim):
        after = before.but(run=after.run)  # a second look moments later says nothing of the file's pace
    elif step.task.key != ROBOTS:
        after = pacing.with_times(claim, after, keeper.added, driver.load)
        change.visit_at = pacing.next_visit(after, claim.auto) if claim.auto else None

    if keeper.is_full:
        change.flags.append("is_full")
    if claim.run.pass_number > 1 and _shows_moves(before, after, driver):
        change.flags.append("has_moves")
    if claim.is_visit:
        after = _as_visit(change, after, driver)

    change.snapshot = snapshot_change(before, after)
    driver.commit(change, after.batches)

    if keeper.delays and not any(ref.undated for ref in after.batches):
        driver.store.uncounted.put(dict(keeper.delays))
    if change.ending:
        ending.after_quiet_visit(driver.lease.run, change.ending.summary, _shown_address(step))
    elif log.isEnabledFor(logging.INFO):
        log.info(" ".join([result.record.outcome, *(one.code for one in result.record.problems)]), extra=about(step))


def about(step: Step) -> dict[str, object]:
    """The fields of a task's log lines."""
    return {"fields": {"site": step.site.name, "run": step.run.partition(".")[0], "sitemap": _shown_address(step)}}


def _shown_address(step: Step) -> str | None:
    return None if step.task.key.startswith((SETTLE, CHECKS)) else re.sub("//[^/]*@", "//", step.address)


def _was_read_in_this_sweep(claim: Claim) -> bool:
    return claim.run.pass_number > 1 and claim.record.run.partition(".")[0] == claim.run.id


def _shows_moves(before: Record, after: Record, driver: RedisDriver) -> bool:
    """Whether an index has other children than before, or the file has gained a URL that the site already had."""
    if visits.new_children(before, after) or visits.new_children(after, before):
        return True
    with suppress(BatchGoneError):
        arrived = compare.differences(before.batches, after.batches, driver.load).arrived
        return compare.count(arrived) > driver.keeper.added
    return True


def _as_visit(change: Commit, after: Record, driver: RedisDriver) -> Record:
    """Narrow the commit's tasks, set its flags, and end the visit with it if there is nothing to settle."""
    claim, before = driver.claim, driver.claim.record
    was_unchanged = after.outcome is Outcome.UNCHANGED
    wanted = set() if was_unchanged else visits.children_to_visit(before, after, claim.now)
    change.tasks = [*(task for task in change.tasks if task.key in wanted), *_woken_index(after, driver)]

    has_lost_children = not was_unchanged and bool(visits.new_children(after, before))
    needs_sweep = has_lost_children or bool(after.kind and after.failures) or after.outcome is Outcome.DISALLOWED
    has_new_snapshot = before.batches != after.batches or bool(driver.keeper.added or claim.run.added)
    has_new_problems = (before.outcome.is_whole, before.problems) != (after.outcome.is_whole, after.problems)
    if not after.outcome.is_whole:
        after = after.but(failures=before.failures, absences=before.absences)

    if claim.run.is_lone and not (change.tasks or has_new_snapshot or has_new_problems):
        change.ending = ending.of_quiet_visit(claim, after, needs_sweep=needs_sweep)
    else:
        flags = {
            "needs_sweep": needs_sweep,
            "has_new_snapshots": has_new_snapshot,
            "has_new_problems": has_new_problems,
        }
        change.flags += [name for name, is_set in flags.items() if is_set]
    return after


def _woken_index(record: Record, driver: RedisDriver) -> list[Task]:
    """A busy file that has fallen silent may have a successor, which its index would list."""
    pace, parent = record.pace, record.parent
    if not (pace and parent and pace.wakes_index(FilePace())):  # not even an index that was never read
        return []
    index = contents.record(driver.store, driver.site, parent)
    return [index.task(parent)] if index.pace and pace.wakes_index(index.pace) else []
