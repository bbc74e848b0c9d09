"""What a step needs from whoever runs it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from harvester.core.settings import Options
from harvester.crawl.backoff import Rest
from harvester.crawl.limits import Limit
from harvester.crawl.records import ROBOTS, Home, RobotsCopy, Task
from harvester.crawl.roots import Site
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.snapshots.stored import BatchRef
from harvester.web.transport import Transport


class Wait(Exception):
    """The task cannot go on for now. Run it again, as it now stands, after `seconds`."""

    def __init__(self, seconds: float, *, host_busy: bool = False) -> None:
        self.seconds, self.host_busy = seconds, host_busy


class Exchange(NamedTuple):
    """One request, for the record."""

    outcome: str
    """`ok` for a whole response of any status, else the code of what went wrong."""
    status: int
    size: int
    seconds: float


class Driver(Protocol):
    def enter_host(self, origin: str, limits: Sequence[Limit], delay: float) -> float | None:
        """Take a slot of every limit, and give None. Or take none, and give the seconds to wait: 0 if not known.

        Raises an error of backoff.py if the origin may not be asked at all.
        """

    def leave_host(self, origin: str, rest: Rest, exchange: Exchange | None) -> None:
        """The request is over. Unless it calls for a rest, the driver may keep the slots until the task ends."""

    def robots(self, origin: str) -> RobotsCopy | None: ...

    def claim_robots(self, task: Task) -> bool:
        """Make it the run's one task that may fetch a robots.txt, until it keeps one or ends. False if another is."""

    def keep_robots(self, copies: Mapping[str, RobotsCopy]) -> None:
        """Store them by origin, and end the claim."""

    def downloaded(self) -> None:
        """Told when a long parse is ahead, during which another of the site's downloads can start."""

    def parsed(self, entries: int, seconds: float) -> None: ...

    def keep(self, sitemap: str, batches: Iterable[Batch]) -> list[BatchRef]:
        """Store the entries, or as many as the site has room for. `batches` must not be kept waiting for a server."""

    def load(self, ref: BatchRef) -> Batch: ...


@dataclass
class Step:
    """One task of one run, in the hands of a driver."""

    run: str
    """As `Record.run`. To the crawl's rules, each pass of a sweep is a run of its own."""
    site: Site
    options: Options
    home: Home
    task: Task
    driver: Driver
    transport: Transport
    document: Callable[..., Document] = Document
    is_stored: bool = True
    """Whether the entries become a snapshot, whose batches are cut by URL and list each URL once."""
    reuses_robots: bool = False
    """Whether to go by an earlier run's copy of a robots.txt while that is fresh. Such a run has no `ROBOTS` task."""

    @property
    def address(self) -> str:
        """That of the task's file."""
        return f"{self.home.base}/robots.txt" if self.task.key == ROBOTS else self.task.key
