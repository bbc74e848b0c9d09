"""What a worker is told with a task."""

import time
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from harvester.core.errors import UnreadableRecordError
from harvester.core.model import RunKind
from harvester.crawl.records import Home, Plan, Record, RobotsCopy, Sources, Task
from harvester.crawl.schedule import Schedule
from harvester.crawl.visits import LastSweep
from harvester.store import codec


class RunState(msgspec.Struct):
    """The part of a run's state that its tasks need."""

    id: str
    kind: RunKind
    began: float
    """In milliseconds."""
    size: int
    """The site's URLs when the run began."""
    added: int
    changed: int
    removed: int
    unread: int
    """Sitemaps that this pass has left out for --max-sitemaps."""
    deaths: dict[str, int]
    pass_number: int = msgspec.field(name="pass")
    is_lone: bool = False
    """Whether it is a visit that has had no task but this one."""
    # Tasks set these flags as they commit.
    is_full: bool = False
    """The site has reached --max-urls."""
    was_mended: bool = False
    """An earlier pass found that batches were lost."""
    has_moves: bool = False
    """In this pass, an index has changed its children or a URL has moved between files."""
    has_new_snapshots: bool = False
    has_new_problems: bool = False
    """A visit has found a file in another condition than its last read did."""
    needs_sweep: bool = False
    """A visit has seen something that only a sweep can settle."""
    is_checking: bool = False
    """A command's sweep has been settled, and its pages are being checked."""
    checks: dict[str, int] = {}
    """How many have had each outcome, and how many have `spared` an event."""

    @classmethod
    def of(cls, claim: list[Any]) -> Self:
        """From a claim whose other parts may be unreadable."""
        return codec.decode(cls, claim[1])

    def pass_id(self) -> str:
        """To the crawl's rules, each pass of a sweep is a run of its own."""
        return self.id if self.pass_number == 1 else f"{self.id}.{self.pass_number}"


@dataclass
class Claim:
    run: RunState
    now: float
    """By the server's clock."""
    plan: Plan
    task: Task
    record: Record
    home: Home
    sources: Sources
    schedule: Schedule | None
    """Only if the site has visits: to its files under `auto`, or to its pages under --verify."""
    last_sweep: LastSweep
    was_doubted: bool
    """Whether the last sweep held back a mass removal, for this one to confirm."""
    robots: dict[str, RobotsCopy | None]
    """The stored copy for the task's origin, unless the worker has it already."""
    _received: float = field(default_factory=time.monotonic)

    @classmethod
    def decode(cls, site: str, reply: list[Any]) -> Self:
        """Raises `UnreadableRecordError`."""
        key, state, now_ms, meta, plan, task, stored_record, robots = reply
        home, sources, schedule, last_sweep, doubted, plan_of_visits = meta
        plan = plan or plan_of_visits
        if plan.startswith(b"!"):
            raise UnreadableRecordError(plan[1:].decode())
        record = codec.decode(Record, stored_record or b"{}")
        return cls(
            codec.decode(RunState, state),
            now_ms / 1000,
            codec.decode_plan(site, plan),
            codec.decode(Task, task) if task else record.task(key.decode()),
            record,
            codec.decode(Home, home) if home else Home(site),
            codec.decode(Sources, sources or b"{}"),
            codec.decode(Schedule, schedule) if schedule else None,
            codec.decode(LastSweep, last_sweep or b"{}"),
            doubted == b"1",
            {robots[0].decode(): robots[1] and codec.decompress(RobotsCopy, robots[1])} if robots else {},
        )

    @property
    def auto(self) -> Schedule | None:
        """The site's schedule, if it gives each file a pace."""
        return self.schedule if self.schedule and self.schedule.is_auto else None

    def clock(self) -> float:
        """The server's time as the task goes on."""
        return self.now + time.monotonic() - self._received

    @property
    def seconds(self) -> float:
        """Since the run began."""
        return round(self.clock() - self.run.began / 1000, 3)

    @property
    def is_visit(self) -> bool:
        return self.run.kind is RunKind.VISIT
