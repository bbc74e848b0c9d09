"""Starts one run of each of some sites, and follows those runs to their ends."""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from harvester.crawl.records import Plan
from harvester.errors import StoreError
from harvester.model import Code, Problem, State, Summary
from harvester.store import keys, queue, runs, sites
from harvester.store.connect import Store
from harvester.store.ledger import Busy

_MOST_RUNNING = 10_000
_WATCH_SECONDS = 10
_ASKED_A_SECOND = 2000  # runs, whether they have ended


class Follower:
    def __init__(self, store: Store, plans: Iterable[Plan]) -> None:
        self._store, self._name = store, os.urandom(8).hex()
        self._waiting = deque(plans)
        self._behind: dict[tuple[str, str], Plan] = {}
        """Plans that wait for somebody else's run, by its site and id."""
        self.running: list[tuple[str, str]] = []
        self._seen_at = self._asked_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.be_patient(0)
        with suppress(StoreError):
            self._store.queue.call("DEL", keys.watcher(self._name))

    @property
    def done(self) -> bool:
        return not (self._waiting or self.running)

    def poll(self) -> list[Summary]:
        """Start what there is room for, and give the summaries of the runs that have ended. Call it often."""
        store = self._store
        if time.monotonic() - self._seen_at > _WATCH_SECONDS / 4:
            self._seen_at = time.monotonic()
            store.queue.call("SET", keys.watcher(self._name), 1, "EX", _WATCH_SECONDS)
        runs.reconcile(store)  # a stock RQ worker does not
        if self._waiting:
            room = min(
                runs.SHORT_QUEUE - queue.depth(store.queue), _MOST_RUNNING - len(self.running), len(self._waiting)
            )
            for _ in range(room):
                self._start(self._waiting.popleft())
        if time.monotonic() - self._asked_at < len(self.running) / _ASKED_A_SECOND:
            return []
        self._asked_at = time.monotonic()
        before, self.running, summaries = self.running, [], []
        for (site, run), active in zip(before, runs.still_active(store, before), strict=True):
            if active:
                self.running.append((site, run))
            elif plan := self._behind.pop((site, run), None):
                self._waiting.appendleft(plan)
            elif ended := sites.ended(store.sites, site, run):
                summaries.append(ended.summary)
            elif runs.is_open(store, site, run):
                self._join(site, run)
            else:
                gone = Problem(site, Code.CRASHED, "the run was stopped: its site was removed, or Redis lost it")
                summaries.append(Summary(site, State.FAILED, 0, 0, 0, 0, 0, 0, [gone]))
        return summaries

    def _start(self, plan: Plan) -> None:
        """An equal run is joined. Another is waited for; or replaced, if every command that waited for it has gone."""
        site = plan.site.name
        run = runs.start(self._store, plan, self._name)
        if isinstance(run, Busy) and run.plan != plan.json and self._is_abandoned(run):
            run = runs.start(self._store, plan, self._name, replacing=run.run)
        if isinstance(run, str):
            self.running.append((site, run))
            return
        if run.plan != plan.json:
            self._behind[site, run.run] = plan
        self._join(site, run.run)

    def _join(self, site: str, run: str) -> None:
        runs.join(self._store, site, run, self._name)
        self.running.append((site, run))

    def _is_abandoned(self, run: Busy) -> bool:
        return bool(run.owners) and not self._store.queue.call("EXISTS", *map(keys.watcher, run.owners))
