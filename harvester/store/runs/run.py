"""A site's run. RQ delivers jobs; the run decides whether a job's work counts. run.lua has the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import orjson

from harvester.core.errors import UnreadableRecordError
from harvester.core.settings import Options, lease_seconds
from harvester.crawl.records import ROBOTS, Plan, Task
from harvester.crawl.schedule import Schedule
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.events.relay import relay
from harvester.store.runs import queue
from harvester.store.servers.script import Script, named

LEASE_SECONDS = lease_seconds()
LEASE_MS = int(LEASE_SECONDS * 1000)
SCHEDULED = "s"
"""Begins the id of a run whose end sets its site's next."""

BEGIN = Script(__file__, "begin")
_DISPATCH = Script(__file__, "dispatch")


class Busy(msgspec.Struct):
    """The run that a site already has."""

    id: str
    kind: str
    has_same_plan: bool = False
    """Whether it is a sweep with the plan that was asked for."""
    owners: str = ""
    """The commands that wait for it, or did, with spaces between."""
    signature: str = ""
    """That of the site's options, if it is a scheduled sweep."""


class Applied(msgspec.Struct):
    """What the fleet did with a run's update."""

    woken: list[str] = []
    has_slots: bool = False
    silences: int = 0
    """With those slots: the timeouts in a row that the run has had at their host."""


class ScriptAnswer(msgspec.Struct):
    """Each operation of the scripts says which of these it sets."""

    update: str = ""
    applied: Applied = msgspec.field(default_factory=Applied)
    has_events: bool = False
    busy: Busy | None = None
    needs_plan: bool = False
    stopped: str = ""
    is_granted: bool = False
    has_waiting: bool = False
    added: int = 0
    known: str = ""
    room: float = 0


class Scheduling(NamedTuple):
    """How a scheduled run stands to its site's options."""

    signature: str
    """Differs whenever the site's options do."""
    version: str
    """A cheaper mark of the same, which may also differ when they do not."""
    schedule: Schedule | None
    """Only if the site has visits."""


@dataclass(frozen=True)
class Run:
    store: Store
    site: str
    id: str

    @property
    def is_scheduled(self) -> bool:
        return self.id.startswith(SCHEDULED)

    def open(self, plan: Plan, owner: str = "", replacing: str = "", *, is_urgent: bool = False) -> Busy | None:
        """Begin a sweep, unless the site has a run other than the one that this is `replacing`.

        `owner` names the command that waits for it. Only an urgent one begins on a full server.
        """
        return self.call(BEGIN, "open", owner=owner, is_urgent=is_urgent, **opening(plan, replacing))[0].busy

    def join(self, owner: str = "") -> None:
        """Wait for this run too, and see that it is active and that its jobs are really in the queue."""
        self.call(BEGIN, "join", owner=owner or None)

    def advance(self) -> None:
        """Enqueue what is due or was lost. If the run is over, conclude it."""
        self.call(BEGIN, "advance", is_scheduled=self.is_scheduled)

    def stop(self) -> None:
        self.call(BEGIN, "stop")

    def forget(self) -> None:
        """Conclude a run that has no part in its site's schedule, since another scheduled run has taken its place."""
        self._carry_over(orjson.dumps({"site": self.site, "run": self.id, "ending": {}}))

    def is_open(self) -> bool:
        state = self.store.sites.call("HGET", keys.site(self.site, "run"), "state")
        return bool(state) and orjson.loads(state)["id"] == self.id

    def call(
        self, script: Script, op: str, *, replicated: bool = False, **given: object
    ) -> tuple[ScriptAnswer, list[Any]]:
        """Run an operation, and do what it leaves to its caller. Gives its answer and the rest of its reply."""
        arguments = named(site=self.site, run=self.id, lease=LEASE_MS, stamp=queue.stamp(), **given)
        # A full server must refuse a batch, and it would not after another call's write in the same script.
        alone = given.get("batch") is not None
        encoded, *rest = self.store.run(script, self.site, op, *arguments, replicated=replicated, alone=alone)
        answer = codec.decode(ScriptAnswer, encoded)
        # A run stays active until its last events are in the stream, so that someone will see to them.
        if answer.has_events:
            relay(self.store, self.site)
        if answer.update:
            answer.applied = self._carry_over(answer.update.encode())
        wake(self.store, answer.applied.woken)
        return answer, rest

    def _carry_over(self, update: bytes) -> Applied:
        return codec.decode(Applied, self.store.run(_DISPATCH, "", "apply", *named(update=update)))


def wake(store: Store, waiters: Sequence[str]) -> None:
    """Make parked tasks due, as their turn for a slot has come."""
    for waiter in waiters:
        site, run_id, task = waiter.split(" ", 2)
        Run(store, site, run_id).call(BEGIN, "wake", wanted=task)


def opening(plan: Plan | UnreadableRecordError, replacing: str) -> dict[str, Any]:
    """What begin.lua's `open` takes. In place of a plan that cannot be read, its first task gets the error."""
    options = plan.options if isinstance(plan, Plan) else Options()
    return {
        "plan": codec.encode_plan(plan) if isinstance(plan, Plan) else f"!{plan}".encode(),
        "caps": {"window": options.per_host, "max_sitemaps": options.max_sitemaps, "max_urls": options.max_urls},
        "tasks": encoded_tasks([Task(ROBOTS, guess=True)]),
        "replacing": replacing,
    }


def encoded_tasks(tasks: Sequence[Task]) -> list[dict[str, object]]:
    return [{"key": task.key, "json": codec.encode(task).decode(), "counts": task.counts} for task in tasks]
