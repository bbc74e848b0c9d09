"""A task that checks some of a site's queued pages, and announces what it finds.

A page leaves the queue in the same step that stores its fingerprint and writes its event. So the task can die anywhere
and be done again, and no change is lost or announced twice.
"""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from harvester.core.model import Evidence, Row
from harvester.crawl import captions, look, trust
from harvester.crawl.driver import Step, Wait
from harvester.crawl.schedule import DAY
from harvester.crawl.trust import SPARED, CheckOutcome, Look, PageState
from harvester.engine import rounds
from harvester.engine.driver import BudgetSpentError, RedisDriver
from harvester.engine.evidence import with_previous
from harvester.store.runs import queue
from harvester.store.runs.dispatch import SHORT_QUEUE
from harvester.store.runs.lease import Commit
from harvester.store.sites import pages
from harvester.store.sites.steps import Steps

_SAVE_EVERY = 1  # second
_LONG_QUEUE = SHORT_QUEUE // 4


def check(step: Step, driver: RedisDriver) -> None:
    """Check the task's pages until its round is over. The others stay queued. Raises `Wait` to give way."""
    claim, task, findings = driver.claim, step.task, _Findings(driver)

    try:
        with suppress(BudgetSpentError):
            for number, (event, page) in enumerate(_still_queued(step, driver)):
                # A page that has been begun is finished. The next round would begin it again, and might get no further.
                if claim.clock() > task.until and not (number == 0 and look.is_midway(task)):
                    break
                # Each job checks at least one page, or a queue that is long with checks alone would never shorten.
                if number and (findings.are_old or driver.has_woken_others):
                    findings.save()
                    _give_way(driver, 1)
                elif number == 1:
                    _give_way(driver, _LONG_QUEUE)
                # If a page's own date has moved, it has probably been edited. Then a 304 would more likely show bad
                # validators than an unchanged page, and even a counter's number counts.
                is_own_move = event.get("evidence") == Evidence.LASTMOD
                counters = set() if is_own_move else findings.counters(event["sitemap"], page)
                findings.add(
                    event, page, look.check(step, event["url"], page, counters, is_conditional=not is_own_move)
                )
    finally:
        findings.save()
    driver.commit(Commit())


def give_up(step: Step, driver: RedisDriver) -> None:
    """For a task that Harvester itself could not do. Its pages count as failed, so no moved lastmod is lost."""
    findings = _Findings(driver)
    for event, page in _still_queued(step, driver):
        findings.add(event, page, Look(failure=CheckOutcome.FAILED))
    findings.save()
    driver.commit(Commit())


def _still_queued(step: Step, driver: RedisDriver) -> list[tuple[Row, PageState]]:
    with Steps(driver.lease) as steps:
        waiting = rounds.still_queued(driver.lease.run, steps, step.task.pages)
    step.task.pages = [pages.key_of(event["url"]) for event, _ in waiting] or step.task.pages
    return waiting


def _give_way(driver: RedisDriver, to_jobs: int) -> None:
    """Hand the task back if so many jobs are queued, a request waits for the host, or the worker is stopping."""
    driver.is_cpu_bound = False  # the round's other tasks have been taken by now
    if driver.has_woken_others or not driver.may_go_on():
        raise Wait(0.2)
    waiting = queue.depth(driver.store)
    if waiting >= to_jobs:
        # The scheduler starts no run while the queue is long, so a check must not help to keep it so.
        raise Wait(0 if waiting < _LONG_QUEUE else 2)


@dataclass
class _OfFile:
    events: list[Row] = field(default_factory=list)
    updates: list[pages.PageUpdate] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    unshown_edit: str = ""
    spared: set[str] = field(default_factory=set)
    has_new_scores: bool = False


class _Findings:
    """What checks have found since it was last saved."""

    def __init__(self, driver: RedisDriver) -> None:
        self._driver = driver
        self._files: dict[str, _OfFile] = defaultdict(_OfFile)
        self._saved_at = time.monotonic()
        self._captions: dict[str, captions.Captions] = {}

    @property
    def are_old(self) -> bool:
        return time.monotonic() - self._saved_at > _SAVE_EVERY

    def counters(self, sitemap: str, page: PageState) -> set[str]:
        return captions.counters_at(self._captions_of(sitemap), page.checked_at) if page.sketch else set()

    def add(self, event: Row, page: PageState, seen: Look) -> None:
        sitemap, url = event.pop("sitemap"), event["url"]
        file = self._files[sitemap]
        if page.fingerprint and seen.fingerprint:
            self._score(sitemap, captions.moved(page.sketch, seen.sketch, seen.captions))
        found, has_moved = trust.outcome(page, seen), "evidence" in event
        is_rebuild = event.get("evidence") == Evidence.REBUILD
        after = trust.after_check(page, seen, self._driver.claim.clock(), has_moved=has_moved, is_rebuild=is_rebuild)
        file.updates.append(pages.to_store(url, after))
        file.counts[found.value] += 1

        if found.is_change:
            status = {} if found is CheckOutcome.EDITED else {"status": seen.status}
            file.events.append(with_previous(event, page.told) | {"evidence": Evidence.CONTENT} | status)
        elif has_moved and found is CheckOutcome.SAME:
            file.counts[SPARED] += 1
            file.spared.add(url)
        elif has_moved:  # the page could not be judged
            file.events.append(event)
        if not has_moved and trust.is_unshown_edit(page, found):
            file.unshown_edit = url

    def save(self) -> None:
        driver, now = self._driver, self._driver.claim.clock()
        files, self._files, self._saved_at = self._files, defaultdict(_OfFile), time.monotonic()
        telling = [name for name, file in files.items() if file.unshown_edit or file.spared or file.has_new_scores]
        with Steps(driver.lease) as steps:
            for sitemap, stored in pages.file_dates(driver.store, driver.site, telling).items():
                file, dates = files[sitemap], stored
                if file.has_new_scores:
                    dates = dates.but(captions=self._captions[sitemap])
                if file.unshown_edit:
                    dates = dates.but(unshown_edit=file.unshown_edit, edit_found_at=now)
                elif dates.unshown_edit in file.spared and now < dates.edit_found_at + 7 * DAY:
                    # The date did show that edit. The check had only come before the file's next read.
                    dates = dates.but(unshown_edit="")
                if dates != stored:
                    steps.dates(sitemap, dates)
            for sitemap, file in files.items():
                steps.checked(sitemap, file.events, file.updates, file.counts)
        for file in files.values():
            driver.store.uncounted.put(
                {SPARED if name == SPARED else f"checks {name}": amount for name, amount in file.counts.items()}
            )

    def _captions_of(self, sitemap: str) -> captions.Captions:
        if sitemap not in self._captions:
            dates = pages.file_dates(self._driver.store, self._driver.site, [sitemap])
            self._captions[sitemap] = dates[sitemap].captions
        return self._captions[sitemap]

    def _score(self, sitemap: str, moved: set[str]) -> None:
        scores = self._captions_of(sitemap)
        if moved or scores:
            self._captions[sitemap] = captions.after_check(scores, moved, self._driver.claim.clock())
            self._files[sitemap].has_new_scores = True
