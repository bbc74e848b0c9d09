"""Starts one run of each of some sites, and follows those runs to their ends."""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from harvester.core.errors import StoreError
from harvester.core.model import Code, Summary, failure
from harvester.crawl.records import Plan
from harvester.engine import begin
from harvester.engine.schedule import reconcile
from harvester.store.connect import Store
from harvester.store.runs import dispatch, queue
from harvester.store.runs.run import Run
from harvester.store.sites import contents

_MOST_RUNNING = 10_000
_WATCH_SECONDS = 10
_ASKED_A_SECOND = 2000  # runs, whether they have ended


class Follower:
    def __init__(self, store: Store, plans: Iterable[Plan]) -> None:
        self._store, self._name = store, os.urandom(8).hex()
        self._waiting = deque(plans)
        self._behind: dict[Run, Plan] = {}
        """Plans that wait for somebody else's run."""
        self.running: list[Run] = []
        self._seen_at = self._asked_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.wait_out_outages(0)
        with suppress(StoreError):
            dispatch.unwatch(self._store, self._name)

    @property
    def done(self) -> bool:
        return not (self._waiting or self.running)

    def poll(self) -> list[Summary]:
        """Start what there is room for, and give the summaries of the runs that have ended. Call it often."""
        store = self._store
        if time.monotonic() - self._seen_at > _WATCH_SECONDS / 4:
            self._seen_at = time.monotonic()
            dispatch.watch(store, self._name, _WATCH_SECONDS)
        reconcile(store)  # a stock RQ worker does not
        if self._waiting:
            room = min(dispatch.SHORT_QUEUE - queue.depth(store), _MOST_RUNNING - len(self.running), len(self._waiting))
            for _ in range(room):
                self._start(self._waiting.popleft())
        if time.monotonic() - self._asked_at < len(self.running) / _ASKED_A_SECOND:
            return []
        self._asked_at = time.monotonic()
        before, self.running, summaries = self.running, [], []
        for run, is_active in zip(before, dispatch.are_active(store, before), strict=True):
            if is_active:
                self.running.append(run)
            elif plan := self._behind.pop(run, None):
                self._waiting.appendleft(plan)
            elif ended := contents.ended_sweep(store, run.site, run.id):
                summaries.append(ended.summary)
            elif run.is_open():
                self._join(run)
            else:
                message = "the run was stopped: its site was removed, or Redis lost it"
                summaries.append(failure(run.site, Code.CRASHED, message))
        return summaries

    def _start(self, plan: Plan) -> None:
        """An equal run is joined, and any other that does not make way is waited for."""
        run = begin.sweep(self._store, plan, self._name)
        if isinstance(run, Run):
            return self.running.append(run)
        other = Run(self._store, plan.site.name, run.id)
        # A scheduled sweep leaves its pages to later visits, so it cannot stand for one that checks them all.
        if not run.has_same_plan or (plan.options.verify and other.is_scheduled):
            self._behind[other] = plan
        self._join(other)

    def _join(self, run: Run) -> None:
        run.join(self._name)
        self.running.append(run)
