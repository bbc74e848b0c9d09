"""A run's ledger. RQ delivers jobs; the ledger decides whether a job's work counts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from harvester.crawl.driver import Wait
from harvester.crawl.records import FINISH, ROBOTS, Home, Plan, Record, Sources, Task
from harvester.crawl.roots import Site
from harvester.crawl.schedule import Schedule
from harvester.crawl.visits import LastSweep
from harvester.errors import UnreadableRecordError
from harvester.model import RunKind
from harvester.settings import Options, lease_seconds
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.runs import queue
from harvester.store.servers.script import Script
from harvester.store.servers.server import Arg

LEASE_SECONDS = lease_seconds()
LEASE_MS = int(LEASE_SECONDS * 1000)

_SCRIPT = Script(__file__)
_TASKS_AT_ONCE = 1000


class Busy(NamedTuple):
    """The run that a site already has."""

    run: str
    is_equal: bool
    """Whether it is a sweep with the plan that was asked for."""
    owners: list[str]
    """The commands that wait for it, or did. None, if a scheduler began it."""
    is_visit: bool


class Claim(NamedTuple):
    plan: Plan
    task: Task
    record: Record
    home: Home
    sources: Sources
    deaths: int
    site_is_full: bool
    urls: int
    """The size of the site's set."""
    kind: RunKind
    is_first_run: bool
    auto: Schedule | None
    """The site's schedule, if it gives each file a pace."""
    last_sweep: LastSweep
    now: float
    """By the server's clock."""


class Effects(msgspec.Struct, omit_defaults=True):
    """What a commit does beside keeping a record."""

    due: int | None = None
    """The file's next visit, in milliseconds; or 0 if it is to have none."""
    superseded: list[str] = []
    """Batches to drop, if visits stored them for this file alone."""
    flags: dict[str, bool] = {}
    """For the run's finish, as `RunTotals` names them."""


@dataclass(frozen=True)
class Ledger:
    store: Store
    site: str
    run: str

    def open(
        self, plan: Plan | UnreadableRecordError, owner: str = "", replacing: str = "", schedule: Schedule | None = None
    ) -> Busy | None:
        """Begin the run, unless the site has one. `owner` names the command that waits for it, if any does.

        Given the site's `schedule`, it is a visit unless a sweep is due.
        In place of a plan that cannot be read, give the error, for the run's first job to report.
        """
        stored, options = (codec.encode_plan(plan), plan.options) if isinstance(plan, Plan) else (f"!{plan}", Options())
        timing = codec.encode(schedule) if schedule else ""
        limits = options.per_host, options.max_sitemaps, options.max_urls
        match self.call("open", stored, owner, replacing, timing, *limits, _tasks([Task(ROBOTS, guess=True)])):
            case [b"busy", run, its_plan, owners, visit]:
                return Busy(run.decode(), its_plan == stored and not visit, owners.decode().split(), bool(visit))
            case reply:
                self.enqueue(reply)
                return None

    def join(self, owner: str) -> None:
        """Wait for this run too, and see that every job that it has offered is really in the queue."""
        self.enqueue(self.call("join", owner))

    def advance(self) -> bool:
        """Enqueue what is due or was lost. False if the run is over."""
        self.enqueue(reply := self.call("advance"))
        return bool(reply != [b"over"])

    def wake(self, task: str) -> None:
        """Enqueue a task now, if it is waiting for its host."""
        self.enqueue(self.call("wake", task=task))

    def stop(self) -> None:
        """End the run with no summary. What it has stored is left for the next run to settle."""
        self.call("stop")

    def is_open(self) -> bool:
        return bool(self.store.sites.call("HGET", keys.site(self.site, "run"), "id") == self.run.encode())

    def call(self, op: str, *args: Arg, task: str = "", token: str = "") -> Any:
        return self.store.run(_SCRIPT, self.site, op, self.site, self.run, task, token, LEASE_MS, queue.stamp(), *args)

    def enqueue(self, reply: list[bytes]) -> None:
        """A ledger that shares the queue's server has enqueued its jobs itself."""
        if reply[0] == b"offers":
            queue.enqueue(self.store, self.site, self.run, reply[1])


class Lease:
    """One attempt at one task. Its methods raise `LeaseLostError` if the task is done, or in other hands."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self.ledger, self.key, self.token = ledger, key, os.urandom(8).hex()
        self.was_last = False
        """Whether its commit left nothing to do but the finish. No job is made for that: its holder goes on to it."""

    @classmethod
    def seize(cls, store: Store, site: str) -> "tuple[Lease, str] | None":
        """Stop the site's run, and take the site for a removal. Gives the stopped run's id, if any, with the lease.

        None while another removal has the site.
        """
        lease = cls(Ledger(store, site, os.urandom(8).hex()), FINISH)
        match lease._call("seize", codec.encode_plan(Plan(Site(site, discover=False), Options()))):
            case [b"seized", stopped]:
                return lease, stopped.decode()
        return None

    def claim(self) -> Claim:
        of_run, task, stored, (home, sources, schedule, last_sweep), now_ms = self._call("claim")
        plan, deaths, full, size, added, visit = of_run
        if plan.startswith(b"!"):
            raise UnreadableRecordError(plan[1:].decode())
        record = codec.decode(Record, stored or b"{}")
        schedule = schedule and codec.decode(Schedule, schedule)
        return Claim(
            codec.decode_plan(self.ledger.site, plan),
            codec.decode(Task, task) if task else record.task(self.key),
            record,
            codec.decode(Home, home) if home else Home(self.ledger.site),
            codec.decode(Sources, sources or b"{}"),
            int(deaths or 0),
            bool(full),
            int(size) + int(added or 0),
            RunKind.VISIT if visit else RunKind.SWEEP,
            size == b"0",
            schedule if schedule and schedule.is_auto else None,
            codec.decode(LastSweep, last_sweep or b"{}"),
            now_ms / 1000,
        )

    def renew(self) -> None:
        self._call("renew")

    def downloaded(self) -> None:
        """Let another of the site's downloads start, while this task parses."""
        self.ledger.enqueue(self._call("downloaded"))

    def defer(self, task: Task | None, wait: Wait) -> None:
        """Give the task back, as it now stands or else as it was claimed."""
        json = codec.encode(task) if task else ""
        self.ledger.enqueue(self._call("defer", json, int(wait.seconds * 1000), int(wait.host_busy)))

    def add(self, tasks: Sequence[Task]) -> bool:
        """Gives whether the run now has other tasks to do."""
        return self._each("add", tasks)

    def again(self, tasks: Sequence[Task]) -> bool:
        """Have tasks done once more, but not without end. Gives whether the run now has other tasks to do."""
        return self._each("again", tasks)

    def commit(
        self,
        record: Record | None = None,
        tasks: Sequence[Task] = (),
        home: Home | None = None,
        effects: Effects | None = None,
    ) -> None:
        if len(tasks) > _TASKS_AT_ONCE:
            self.add(tasks)
            tasks = ()
        kept = (codec.encode(one) if one else "" for one in (record, home))
        self.ledger.enqueue(reply := self._call("commit", *kept, _tasks(tasks), codec.encode(effects or {})))
        self.was_last = reply[-1] == b"finish"

    def _each(self, op: str, tasks: Sequence[Task]) -> bool:
        starts = range(0, len(tasks), _TASKS_AT_ONCE)
        return max((self._call(op, _tasks(tasks[at : at + _TASKS_AT_ONCE])) for at in starts), default=0) > 0

    def _call(self, op: str, *args: Arg) -> Any:
        return self.ledger.call(op, *args, task=self.key, token=self.token)


def _tasks(tasks: Sequence[Task]) -> bytes:
    return codec.encode([(task.key, codec.encode(task).decode(), task.counts) for task in tasks])
