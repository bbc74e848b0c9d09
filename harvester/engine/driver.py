"""The fleet's `Driver`: what a crawl step needs, kept in Redis. It keeps its lease and its host's slot alive."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from harvester.core.errors import StoreError
from harvester.core.model import Code
from harvester.crawl.backoff import Rest
from harvester.crawl.driver import Exchange, Wait
from harvester.crawl.limits import Limit
from harvester.crawl.records import ROBOTS, RobotsCopy, Task
from harvester.engine.keeper import Keeper
from harvester.formats.batch import Batch
from harvester.snapshots.stored import BatchRef
from harvester.store import counters
from harvester.store.runs.claim import Claim
from harvester.store.runs.hosts import Slot
from harvester.store.runs.lease import Commit, Lease, Named
from harvester.store.runs.run import LEASE_SECONDS
from harvester.store.sites import contents

_MOST_IN_A_ROW = 8
"""A job does so many of its run's tasks. The next goes to the back of the queue, to give other sites their turn."""


class BudgetSpentError(Exception):
    """The site has had its day's page requests."""


class RedisDriver:
    """Job code renews its own leases, so a stock RQ worker holds them as well as Harvester's does."""

    claim: Claim
    keeper: Keeper

    def __init__(self, lease: Lease, may_go_on: Callable[[], bool] = lambda: False) -> None:
        """`may_go_on` tells whether the worker wants another task when it has committed one."""
        self.lease, self.store, self.site = lease, lease.run.store, lease.run.site
        self.is_cpu_bound = False
        """Set while its process had better leave new jobs to an idle one."""
        self.has_woken_others = False
        """Whether a slot that this task has freed was awaited."""
        self.may_go_on, self._tasks_begun = may_go_on, 0
        self._robots: dict[str, RobotsCopy | None] = {}
        self._unsaved_robots: dict[str, RobotsCopy] = {}
        # A slot outlasts its request: the task's commit frees it, and may take it again for the next task.
        self._slot: Slot | None = None
        self._is_slot_unused = False

    def __enter__(self) -> Self:
        at_work.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        at_work.drivers.discard(self)
        with suppress(StoreError):  # the slot then expires
            self.free_slot()

    def begin(self, claim: Claim, *, resends_all: bool) -> None:
        self.claim, self.keeper = claim, Keeper(self.lease, claim, resends_all=resends_all)
        self._tasks_begun += 1
        self.has_woken_others = False
        # Another task may have replaced any copy but one of this pass.
        pass_id = claim.run.pass_id()
        self._robots = {origin: copy for origin, copy in self._robots.items() if copy and copy.run == pass_id}
        self._robots |= claim.robots

    # What `Driver` asks for.

    def enter_host(self, origin: str, limits: Sequence[Limit], delay: float) -> float | None:
        """A page request is paid for before it is made, so that the budget holds even if the worker dies."""
        wait = self._take_slot(origin, limits, delay)
        is_budgeted = wait is None and self.lease.run.is_scheduled and self.claim.task.pages
        if is_budgeted and not self.lease.spend(self.claim.plan.options.verify_budget):
            raise BudgetSpentError
        return wait

    def _take_slot(self, origin: str, limits: Sequence[Limit], delay: float) -> float | None:
        held = self._slot
        if held and self._is_slot_unused and not delay and (held.origin, held.limits) == (origin, limits):
            self._is_slot_unused = False
            return None
        if held and held.limits != limits:
            self.free_slot()
        last, self._slot = self._slot, None
        slot = Slot(self.lease, origin, limits, delay)
        wait = slot.enter(after=last)
        self.has_woken_others |= slot.has_woken_others
        if wait is None:
            self._slot, self._is_slot_unused = slot, False
        return wait

    def leave_host(self, origin: str, rest: Rest, exchange: Exchange | None) -> None:
        if exchange:
            kind = "check" if self.claim.task.pages else self.claim.run.kind
            self.store.uncounted.put(counters.of_fetch(exchange, kind))
        # A host that keeps asking for a rest is given up as a silent one is, or every page would use up its retries.
        if exchange and self.claim.task.pages and (exchange.status == 429 or (exchange.status == 503 and rest.pause)):
            rest = rest._replace(silence=Code.REFUSED)
        # A pause must bind the host's very next request, and those in line should not wait for a parse.
        if any(rest) or (self._slot and self._slot.is_awaited):
            self.free_slot(rest)

    def robots(self, origin: str) -> RobotsCopy | None:
        if origin not in self._robots:
            self._robots[origin] = contents.robots(self.store, self.site, origin)
        return self._robots[origin]

    def claim_robots(self, task: Task) -> bool:
        self._robots = {}  # the task that asked before this one may have stored a copy since these were read
        return self.lease.claim_robots()

    def keep_robots(self, copies: Mapping[str, RobotsCopy]) -> None:
        self._robots |= copies
        if self.lease.task == ROBOTS:  # no other task is under way, so they can wait for the commit
            self._unsaved_robots |= copies
        else:
            self.lease.keep_robots(copies)

    def downloaded(self) -> None:
        self.is_cpu_bound = True
        self.lease.downloaded(self._hand_in_slot())

    def parsed(self, entries: int, seconds: float) -> None:
        self.is_cpu_bound = False
        self.store.uncounted.put(counters.of_parse(entries, seconds))

    def keep(self, sitemap: str, batches: Iterable[Batch]) -> list[BatchRef]:
        return self.keeper.keep(sitemap, batches)

    def load(self, ref: BatchRef) -> Batch:
        return self.keeper.load(ref)

    # Ending a task.

    def commit(self, commit: Commit, snapshot: Sequence[BatchRef] = ()) -> None:
        """End the task. The lease may then hold the run's next. `snapshot` is that of the file that was read."""
        # The checks of a round are faster in different processes.
        self.is_cpu_bound = bool(commit.tasks and commit.tasks[0].pages)
        takes_next = self._tasks_begun < _MOST_IN_A_ROW and self.may_go_on()
        slots = self._slot.handed_in(again=takes_next and not commit.ending) if self._slot else None
        robots, batch = self._unsaved_robots, self.keeper.batch_for_commit(list(snapshot))
        answer = self.lease.commit(commit, batch=batch, robots=robots, slots=slots, takes_next=takes_next)
        if batch:
            self.keeper.after_commit(answer)
        if answer.known:
            answer = self.lease.commit(commit, robots=robots, slots=slots, takes_next=takes_next)
        self._unsaved_robots = {}
        self._is_slot_unused = answer.applied.has_slots
        if self._slot and answer.applied.has_slots:
            self._slot.silences = answer.applied.silences
        else:
            self._slot = None

    def defer(self, task: Task | None, wait: Wait) -> None:
        self.lease.defer(task, wait, self._hand_in_slot())

    def hand_back(self) -> None:
        """For a process that is about to exit: let another worker start the task now, not when the lease expires."""
        with suppress(StoreError):
            self.defer(None, Wait(0))

    def free_slot(self, rest: Rest = Rest()) -> None:  # noqa: B008
        slot, self._slot = self._slot, None
        if slot:
            self.has_woken_others |= slot.leave(rest)

    def renew(self) -> None:
        # The slot comes first: a download goes on counting at its host even if its lease has been lost.
        if slot := self._slot:
            slot.renew()
        self.lease.renew()

    def _hand_in_slot(self) -> Named | None:
        slot, self._slot = self._slot, None
        return slot.handed_in() if slot else None


class _AtWork:
    """The drivers of this process. For as long as there are any, a thread renews the leases of the slow ones."""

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
            before = self.drivers.copy()
            time.sleep(LEASE_SECONDS / 8)
            with self._lock:
                if not self.drivers:
                    self._is_renewing = False
                    return
            for driver in before & self.drivers.copy():
                with suppress(StoreError):  # the job will learn of it at its next write
                    counters.flush(driver.store)
                    driver.renew()


at_work = _AtWork()
