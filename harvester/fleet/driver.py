"""What a crawl step needs, kept in Redis. It keeps the step's lease and host slot alive meanwhile."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from harvester.crawl.backoff import Rest
from harvester.crawl.driver import Exchange, Wait
from harvester.crawl.limits import Limit
from harvester.crawl.records import RobotsCopy, Task
from harvester.errors import StoreError
from harvester.formats.batch import Batch
from harvester.model import RunKind
from harvester.snapshots.stored import BatchRef
from harvester.store import counters
from harvester.store.runs import hosts
from harvester.store.runs.ledger import LEASE_SECONDS, Claim, Lease
from harvester.store.servers.server import Pending
from harvester.store.sites import contents
from harvester.store.sites.writes import SiteWriter

_COUNTED_AT_ONCE = 200
_ROBOTS_KEPT = 1024
_LARGEST_ROBOTS_KEPT = 16 * 1024

_robots: dict[tuple[str, str], RobotsCopy] = {}  # by run and origin


class RedisDriver:
    """Job code renews its own leases, so a stock RQ worker holds them as well as Harvester's does."""

    def __init__(self, lease: Lease) -> None:
        self.lease, self.writer = lease, SiteWriter(lease)
        self.store, self.site, self.run = lease.ledger.store, lease.ledger.site, lease.ledger.run
        self.stored: set[str] = set()
        """The digests of batches that need not be sent again."""
        self.room = 0
        """For more URLs, as of the task's claim."""
        self.kind = RunKind.SWEEP
        self.delays: Counter[str] = Counter()
        """Of the new entries, for the metrics."""
        self.is_parsing = False
        self._slot: hosts.Slot | None = None
        self._leaving: Pending | None = None
        self._renewed = time.monotonic()

    def __enter__(self) -> Self:
        at_work.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        at_work.drivers.discard(self)
        self._left_host()
        if not at_work.drivers or self.store.uncounted.qsize() > _COUNTED_AT_ONCE:
            counters.flush(self.store)

    def claim(self) -> Claim:
        claim = self.lease.claim()
        self.kind, self.writer.is_visit = claim.kind, claim.kind is RunKind.VISIT
        self.room = claim.plan.options.max_urls - claim.urls
        if not claim.is_first_run:
            self.writer.on_added = lambda batch: self.delays.update(counters.of_new(batch.lastmods, time.time()))
        return claim

    def enter_host(self, origin: str, limits: Sequence[Limit], delay: float) -> float | None:
        self._left_host()
        slot = hosts.Slot(self.lease, origin, limits)
        wait = slot.enter(delay)
        self._slot = slot if wait is None else None
        return wait

    def leave_host(self, origin: str, rest: Rest, exchange: Exchange | None) -> None:
        if exchange:
            self.store.uncounted.put(counters.of_fetch(exchange, self.kind))
        slot, self._slot = self._slot, None
        self._leaving = slot.leave(rest) if slot else None
        if any(rest) or (slot and slot.is_awaited):
            self._left_host()

    def _left_host(self) -> None:
        """Make sure that the slot has been given back. A quick job need not wait for that until its end."""
        leaving, self._leaving = self._leaving, None
        if leaving:
            leaving()

    def robots(self, origin: str) -> RobotsCopy | None:
        copy = _robots.get((self.run, origin))
        if not (copy and copy.is_fresh(time.time())) and (copy := contents.robots(self.store, self.site, origin)):
            _remember(origin, copy)
        return copy

    def claim_robots(self, task: Task) -> bool:
        return self.writer.claim_robots()

    def keep_robots(self, copies: Mapping[str, RobotsCopy]) -> None:
        self.writer.keep_robots(copies)
        for origin, copy in copies.items():
            _remember(origin, copy)

    def downloaded(self) -> None:
        self.is_parsing = True
        self._left_host()
        self.lease.downloaded()

    def parsed(self, entries: int, seconds: float) -> None:
        self.is_parsing = False
        self.store.uncounted.put(counters.of_parse(entries, seconds))

    def keep(self, sitemap: str, batches: Iterable[Batch]) -> list[BatchRef]:
        return self.writer.keep(sitemap, batches, self.stored, self.room)

    def load(self, ref: BatchRef) -> Batch:
        return contents.load(self.store, self.site, ref)

    def renew(self) -> None:
        if time.monotonic() - self._renewed > LEASE_SECONDS / 8:
            self._renewed = time.monotonic()
            self.lease.renew()
            if slot := self._slot:
                slot.renew()

    def hand_back(self) -> None:
        """For a process that is about to exit: let another worker start the task now, not when the lease expires."""
        with suppress(StoreError):
            if slot := self._slot:
                slot.leave(Rest())()
            counters.flush(self.store)
            self.lease.defer(None, Wait(0))


class _AtWork:
    """The drivers of this process. A thread renews their leases for as long as there are any."""

    _is_renewing: bool

    def __init__(self) -> None:
        self._empty()
        os.register_at_fork(after_in_child=self._empty)  # a stock worker forks for each job

    def add(self, driver: RedisDriver) -> None:
        with self._lock:
            self.drivers.add(driver)
            if not self._is_renewing:
                self._is_renewing = True
                threading.Thread(target=self._renew, name="leases", daemon=True).start()

    def _empty(self) -> None:
        self.drivers: set[RedisDriver] = set()
        self._lock = threading.Lock()
        self._is_renewing = False

    def _renew(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / 8)
            with self._lock:
                if not (drivers := self.drivers.copy()):
                    self._is_renewing = False
                    return
            for driver in drivers:
                with suppress(StoreError):  # the job will learn of it at its next write
                    counters.flush(driver.store)
                    driver.renew()


at_work = _AtWork()


def _remember(origin: str, copy: RobotsCopy) -> None:
    if len(_robots) >= _ROBOTS_KEPT:
        _robots.clear()
    if len(copy.text or "") <= _LARGEST_ROBOTS_KEPT:
        _robots[copy.run, origin] = copy
