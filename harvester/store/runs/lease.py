"""A worker's hold on a run's tasks, one after another. There is no way to change a site's data but through one."""

import os
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harvester.core.errors import LeaseLostError, UnreadableRecordError
from harvester.core.model import RunKind, Summary
from harvester.crawl.driver import Wait
from harvester.crawl.records import SETTLE, Home, Plan, RobotsCopy, Sources, Task
from harvester.crawl.visits import LastSweep
from harvester.store import codec, counters, keys
from harvester.store.events.relay import relay_for_good
from harvester.store.runs.run import BEGIN, Busy, Run, Scheduling, ScriptAnswer, encoded_tasks, opening
from harvester.store.servers.script import Script
from harvester.store.sites.holdings import Holdings
from harvester.store.sites.listing import codes_of

Named = dict[str, Any]
"""Arguments for a script, as its own comments describe them."""

_COMMIT, _SETTLE = Script(__file__, "commit"), Script(__file__, "settle")
_TASKS_AT_ONCE = 1000


class Ending(NamedTuple):
    """How a run ends."""

    summary: Summary
    counts: counters.Counts
    condition: Summary | None = None
    """The site's state and problems, if the run may have changed them."""
    last_sweep: LastSweep | None = None
    """If the site's scheduled runs are to be visits: what they need to know."""
    due: float | None = None
    """Otherwise, for a scheduled run: when the next one is."""
    failures: int | None = None
    """For a scheduled sweep: how many in a row have failed."""
    checks_now: bool = False
    """With `last_sweep`: whether the next visit is to be a round of page checks, at once."""


class Swept(NamedTuple):
    """What a sweep's passes have come to."""

    summary: Summary
    requests: int
    is_unfinished: bool
    """Whether it has left something for the next sweep to settle."""


class Garbage(NamedTuple):
    """What a sweep's last pass has found that nothing refers to, and what is left."""

    files: list[str]
    digests: list[str]
    origins: list[str]
    reused: list[str]
    entries: int
    doubted: bool


@dataclass
class Commit:
    """What a task has come to. commit.lua's `commit` describes each part."""

    snapshot: Named | None = None
    visit_at: float | None = None
    home: Home | None = None
    flags: list[str] = field(default_factory=list)
    tasks: Sequence[Task] = ()
    next_pass: int | None = None
    swept: Swept | None = None
    ending: Ending | None = None


class Lease:
    """Its methods raise `LeaseLostError` if the task is done, or in other hands."""

    def __init__(self, run: Run) -> None:
        self.run, self.token = run, os.urandom(8).hex()
        self.task: str | None = None
        """The task that it holds."""
        self.claim: list[Any] = []
        """What came with that task, for `Claim.decode`."""
        self._writes = 0
        self._turn = threading.RLock()  # the thread that renews it must not name a task that has just been committed

    # Getting a task. None of these raises if there is none to be had.

    def start(self, version: str) -> bool:
        """Begin a visit. Gives False if the site needs `open` in place of that."""
        return not self._take(BEGIN, "start", version=version).needs_plan

    def open(self, plan: Plan | UnreadableRecordError, scheduling: Scheduling, replacing: str = "") -> Busy | None:
        """Begin a scheduled run."""
        marks = {"signature": scheduling.signature, "version": scheduling.version}
        schedule = scheduling.schedule and codec.encode(scheduling.schedule)
        return self._take(BEGIN, "open", schedule=schedule, **marks, **opening(plan, replacing)).busy

    def take(self, task: str) -> None:
        self._take(BEGIN, "take_task", wanted=task)

    def seize(self) -> ScriptAnswer:
        """Take the site for a removal. The answer is `busy` while another removal has it."""
        answer = self._take(BEGIN, "seize")
        self.task = None if answer.busy else SETTLE
        return answer

    # While it reads.

    def renew(self) -> None:
        if self._turn.acquire(blocking=False):  # else a call is under way, and may give it another task
            try:
                if self.task:
                    # A renewal has no number. With the last write's number, it would hide the loss of that write.
                    self.run.call(_COMMIT, "renew", token=self.token, task=self.task, write=0)
            finally:
                self._turn.release()

    def keep(self, batch: Named) -> ScriptAnswer:
        return self._write(_COMMIT, "keep", batch=batch)[0]

    def claim_robots(self) -> bool:
        return self._write(_COMMIT, "claim_robots")[0].is_granted

    def keep_robots(self, copies: Mapping[str, RobotsCopy]) -> None:
        self._write(_COMMIT, "keep_robots", robots=_compressed(copies))

    def add_tasks(self, tasks: Sequence[Task]) -> bool:
        """Gives whether any task is now waiting. A pass takes none twice, and none beyond --max-sitemaps."""
        return self._write(_COMMIT, "add_tasks", tasks=encoded_tasks(tasks))[0].has_waiting

    def spend(self, budget: int) -> bool:
        """Count one page request, unless the day's budget is spent."""
        return self._write(_COMMIT, "spend", budget=budget)[0].is_granted

    def downloaded(self, slots: Named | None) -> None:
        self._write(_COMMIT, "downloaded", slots=slots)

    def defer(self, task: Task | None, wait: Wait, slots: Named | None) -> None:
        """Give the task back, as it now stands or else as it was claimed."""
        json = task and codec.encode(task).decode()
        self._take(_COMMIT, "defer", json=json, wait=int(wait.seconds * 1000), is_parked=wait.host_busy, slots=slots)

    def commit(
        self,
        commit: Commit,
        *,
        batch: Named | None = None,
        robots: Mapping[str, RobotsCopy] | None = None,
        slots: Named | None = None,
        takes_next: bool = False,
    ) -> ScriptAnswer:
        """End the task, and perhaps be given the next. If the answer has `known`, the batch was refused instead."""
        tasks = commit.tasks
        while len(tasks) > _TASKS_AT_ONCE:
            self.add_tasks(tasks[:_TASKS_AT_ONCE])
            tasks = tasks[_TASKS_AT_ONCE:]
        return self._take(
            _COMMIT,
            "commit",
            batch=batch,
            snapshot=commit.snapshot,
            visit_at=commit.visit_at and int(commit.visit_at * 1000),
            home=commit.home and codec.encode(commit.home),
            robots=_compressed(robots) if robots else None,
            flags=commit.flags or None,
            tasks=encoded_tasks(tasks) or None,
            next_pass=commit.next_pass,
            swept=commit.swept and codec.encode(commit.swept),
            ending=commit.ending and self._encoded(commit.ending),
            slots=slots,
            takes_next=takes_next,
        )

    # While it settles.

    def holdings(self, *, only_visited: bool = False) -> Holdings:
        return Holdings.decode(self._write(_SETTLE, "holdings", only_visited=only_visited)[1][1])

    def do_steps(self, steps: list[Named]) -> None:
        self._write(_SETTLE, "steps", steps=steps)

    def keep_sources(self, sources: Sources, without: Collection[str] = ()) -> None:
        """The records of the files that it is `without` are deleted. Their snapshots must be empty."""
        self._write(_SETTLE, "tidy", tidy={"sources": codec.encode(sources), "files": list(without)})

    def tidy(self, sources: Sources, garbage: Garbage) -> None:
        self._write(_SETTLE, "tidy", tidy=_to_tidy(sources, garbage))

    def swept(self) -> Swept:
        """As a commit has left it."""
        stored = self.run.store.sites.call("HGET", keys.site(self.run.site, "run"), "swept")
        if stored is None:
            raise LeaseLostError("the run was stopped")
        return codec.decode(Swept, stored)

    def close(self, ending: Ending, sources: Sources | None = None, garbage: Garbage | None = None) -> None:
        tidy = _to_tidy(sources, garbage) if sources and garbage else None
        # A sweep's summary is the site's condition, so only a visit has one to store.
        is_visit = ending.summary.kind is RunKind.VISIT
        condition = codec.encode(ending.condition) if is_visit and ending.condition else None
        self._take(_SETTLE, "close", ending=self._encoded(ending), tidy=tidy, condition=condition)

    def forget_expired(self, feeds: Sequence[str]) -> None:
        self._write(_SETTLE, "forget_expired", feeds=feeds)

    def drop_site(self) -> None:
        """Once this returns, no failover can bring the site back or lose its last events."""
        self._write(_SETTLE, "drop_site", replicated=True)
        relay_for_good(self.run.store, self.run.site)

    def _write(self, script: Script, op: str, **given: Any) -> tuple[ScriptAnswer, list[Any]]:
        with self._turn:
            self._writes += 1
            return self.run.call(script, op, token=self.token, task=self.task, write=self._writes, **given)

    def _take(self, script: Script, op: str, **given: Any) -> ScriptAnswer:
        """For an operation that ends the task that is held, if any, and may give another."""
        with self._turn:
            answer, rest = self._write(script, op, **given)
            if not answer.known:
                self.claim = rest[0] or []
                self.task = self.claim[0].decode() if self.claim else None
            return answer

    def _encoded(self, ending: Ending) -> Named:
        encoded: Named = {"summary": codec.encode(ending.summary), "urls": ending.summary.urls}
        if ending.counts:
            encoded["counts"] = counters.scaled(ending.counts)
        if ending.condition:
            encoded |= {"state": ending.condition.state, "codes": codes_of(ending.condition)}
        if ending.last_sweep:
            encoded |= {"sweep": codec.encode(ending.last_sweep), "sweep_due": int(ending.last_sweep.next_due * 1000)}
            encoded["is_scheduled"] = self.run.is_scheduled
        if ending.checks_now:
            encoded["checks_now"] = True
        if ending.due is not None:
            encoded["due"] = int(ending.due * 1000)
        if ending.failures is not None:
            encoded["failures"] = codec.encode({"failures": ending.failures}).decode()
        return encoded


def _to_tidy(sources: Sources, garbage: Garbage) -> Named:
    return {"sources": codec.encode(sources), **garbage._asdict()}


def _compressed(copies: Mapping[str, RobotsCopy]) -> dict[str, bytes]:
    return {origin: codec.compress(copy) for origin, copy in copies.items()}
