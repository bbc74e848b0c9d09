"""Chooses the pages that --verify checks next, and makes a round of tasks for them.

A round is short, so that the site's sitemaps never wait long for it. A standing fleet makes one round in a visit, and
comes back while pages are queued. A command's sweep makes round after round, until it has checked every page.
"""

import heapq
import math
import random
from collections import defaultdict
from collections.abc import Callable
from itertools import compress, count

from harvester.core.model import Dates, Row
from harvester.crawl import trust
from harvester.crawl.records import CHECKS, Task
from harvester.crawl.schedule import DAY, Schedule
from harvester.crawl.trust import LONGEST_HOLD, CheckOutcome, PageState
from harvester.formats.batch import Batch
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Commit, Lease
from harvester.store.runs.run import Run
from harvester.store.sites import contents, pages
from harvester.store.sites.steps import Steps

_LONGEST_ROUND = 30  # seconds
_PAGES_IN_A_TASK = 250
_TASKS_FOR_EACH_REQUEST = 4  # that may be in flight
_MOST_QUEUED = 20_000  # by one scan
_AT_ONCE = 1000
_REST_FOR_EACH_URL = 0.05  # seconds between scans, so that they cost a large site no more than a small one

DueTimes = Callable[[str, Batch], list[float]]
"""Gives a time for each entry of a file's batch."""


def of_visit(lease: Lease, claim: Claim) -> Commit:
    """The round's tasks, and the time of the next round."""
    run, schedule = lease.run, claim.schedule
    with Steps(lease) as steps:
        budget_left = claim.plan.options.verify_budget - steps.checking.spent_today(claim.now)
        if budget_left <= 0 or not schedule:
            release(run, steps)
            tomorrow = (claim.now // DAY + 1) * DAY
            return Commit(visit_at=tomorrow + random.uniform(0, 600))
        release(run, steps, held_before=claim.now - LONGEST_HOLD)

        seconds = min(_LONGEST_ROUND, max(schedule.shortest, 1))
        if tasks := _tasks(run, claim, seconds):
            return Commit(tasks=tasks, visit_at=claim.now)
        if claim.now < steps.checking.scan_at:
            return Commit(visit_at=steps.checking.scan_at)

        scan_at = claim.now + max(schedule.shortest, min(claim.run.size * _REST_FOR_EACH_URL, schedule.longest / 4))
        next_due = _scan(run, steps, _paced(run, schedule, claim.now, scan_at), scan_at, min(budget_left, _MOST_QUEUED))
        if next_due < scan_at:  # there were more than one scan queues
            scan_at = claim.now
        steps.scan_at(scan_at)
    tasks = _tasks(run, claim, seconds)
    return Commit(tasks=tasks, visit_at=claim.now if tasks else min(next_due, claim.now + schedule.longest))


def of_command(lease: Lease, claim: Claim, steps: Steps) -> list[Task]:
    """The next round's tasks, or none once every page has been checked since the run began."""
    run = lease.run
    release(run, steps, held_before=claim.now - LONGEST_HOLD)
    if tasks := _tasks(run, claim, _LONGEST_ROUND):
        return tasks

    def last_checks(_: str, batch: Batch) -> list[float]:
        return [page.checked_at for page in pages.states(run.store, run.site, list(map(pages.key_of, batch.urls)))]

    _scan(run, steps, last_checks, claim.run.began / 1000, _MOST_QUEUED)
    return _tasks(run, claim, _LONGEST_ROUND)


def release(run: Run, steps: Steps, *, held_before: float = math.inf) -> None:
    """Announce, unchecked, the moved lastmods that were held before a time. With no time, it empties the queue."""
    while page_keys := pages.next_in_queue(run.store, run.site, _AT_ONCE, held_before=held_before):
        release_pages(run, steps, page_keys)


def release_pages(run: Run, steps: Steps, page_keys: list[bytes]) -> None:
    """Take pages out of the queue, and announce unchecked any moved lastmods that they were held for."""
    by_file: dict[str, list[tuple[Row, PageState]]] = defaultdict(list)
    for event, page in still_queued(run, steps, page_keys):
        by_file[event.pop("sitemap")].append((event, page))
    for sitemap, waiting in by_file.items():
        held = [event for event, _ in waiting if "evidence" in event]
        updates = [
            pages.to_store(event["url"], page.announced_unchecked() if "evidence" in event else None)
            for event, page in waiting
        ]
        steps.checked(sitemap, held, updates, {})
        run.store.uncounted.put({f"checks {CheckOutcome.LATE}": len(held)})
    steps.flush()


def still_queued(run: Run, steps: Steps, page_keys: list[bytes]) -> list[tuple[Row, PageState]]:
    """The events and states of those pages that have not left the queue."""
    events, states = pages.queued(run.store, run.site, page_keys), pages.states(run.store, run.site, page_keys)
    # Had Redis evicted the events alone, their places in the queue would be there for ever.
    if missing := [{"key": key} for key, event in zip(page_keys, events, strict=True) if not event]:
        steps.queue(missing)
    return [(event, page) for event, page in zip(events, states, strict=True) if event]


def _tasks(run: Run, claim: Claim, seconds: float) -> list[Task]:
    """The head of the queue, dealt out so that each task begins with the most urgent of its pages."""
    in_flight = claim.plan.options.per_host
    most = min(in_flight * _TASKS_FOR_EACH_REQUEST * _PAGES_IN_A_TASK, _MOST_QUEUED)
    page_keys = pages.next_in_queue(run.store, run.site, most)
    tasks = min(max(math.ceil(len(page_keys) / _PAGES_IN_A_TASK), in_flight), len(page_keys))
    until = claim.clock() + seconds
    # As a guess, a task does not count towards --max-sitemaps.
    return [Task(f"{CHECKS} {at}", guess=True, pages=page_keys[at::tasks], until=until) for at in range(tasks)]


def _paced(run: Run, schedule: Schedule, now: float, next_scan: float) -> DueTimes:
    """A page that falls due before the next scan is checked now, unless it has had less than half of its rest."""
    records = contents.records(run.store, run.site)
    dates = pages.file_dates(run.store, run.site, list(records))

    def due_times(sitemap: str, batch: Batch) -> list[float]:
        if sitemap not in records:  # its pages are about to be removed
            return [math.inf] * len(batch)
        are_own = dates[sitemap].verdict(records[sitemap]) is Dates.OWN
        deployed_at = trust.deployed_at(dates[sitemap], records[sitemap])
        page_keys = list(map(pages.key_of, batch.urls))
        states = pages.states(run.store, run.site, page_keys)
        times = []
        for page, key, lastmod in zip(states, page_keys, batch.lastmods, strict=True):
            has_own_date = are_own and bool(lastmod)
            due = trust.due(page, key[0] / 256, schedule, has_own_date=has_own_date, deployed_at=deployed_at)
            has_rested = now >= (page.checked_at + due) / 2
            times.append(due if has_rested else max(due, next_scan))
        return times

    return due_times


def _scan(run: Run, steps: Steps, due_times: DueTimes, before: float, most: int) -> float:
    """Queue the `most` pages that are due first, of those due `before` a time. Gives when the first other is due."""
    chosen: list[tuple[float, int, Row]] = []  # a heap, with the latest on top
    next_due, numbers = math.inf, count()
    for sitemap, batch in contents.listed_entries(run.store, run.site):
        times = due_times(sitemap, batch)
        latest_wanted = before if len(chosen) < most else -chosen[0][0]
        wanted = [time < latest_wanted for time in times]
        next_due = min(next_due, min((time for time in times if time >= latest_wanted), default=math.inf))
        for time, event in zip(compress(times, wanted), batch.select(wanted).rows(sitemap=sitemap), strict=True):
            heapq.heappush(chosen, (-time, -next(numbers), event))
            if len(chosen) > most:
                next_due = min(next_due, -heapq.heappop(chosen)[0])
        if next_due == 0 and chosen[0][0] == 0:  # none can come before pages that were never checked
            break
    for at in range(0, len(chosen), _AT_ONCE):
        steps.queue([pages.to_queue(event) for _, _, event in chosen[at : at + _AT_ONCE]])
    steps.flush()
    return next_due
