"""What a run is asked to do, and what it remembers of each sitemap. store/codec.py stores all of it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import msgspec

from harvester.core.model import Child, Code, Problem
from harvester.core.settings import Options
from harvester.crawl.pace import FilePace
from harvester.crawl.roots import Site
from harvester.snapshots.stored import BatchRef
from harvester.web.redirects import Trail

ROBOTS = "robots"
"""The key of a run's first task and of its record. Every other record's key is a sitemap's URL."""
SETTLE = "settle"
"""The key of the task that follows when no other is left."""
CHECKS = "checks"
"""The key of the task that makes a round of page checks. Those of the round's own tasks begin with it."""


@dataclass(frozen=True)
class Plan:
    """A site, as it is to be harvested."""

    site: Site
    options: Options

    @classmethod
    def of(cls, site: Site, options: Options) -> "Plan":
        return cls(replace(site, auth=""), replace(options, auth=site.auth)) if site.auth else cls(site, options)


@dataclass
class Task:
    """One step of a run. It carries what it needs to go on after a wait."""

    key: str
    depth: int = 0
    guess: bool = False
    lastmod: str | None = None
    attempts: int = 0
    robots_attempts: int = 0
    """Those at other origins' robots.txt, which do not use up the sitemap's own."""
    robots_origins: list[str] = field(default_factory=list)
    """Those whose robots.txt it has asked for in its latest download of one, redirects included."""
    waits: int = 0
    """Times in a row that its host was busy."""
    origins_tried: int = 0
    trails: dict[str, Trail] = field(default_factory=dict)
    parent: str | None = None
    """The index that lists it."""
    over_https: list[str] = field(default_factory=list)
    """The addresses that gave no answer over http."""
    odd_status: int = 0
    """A 202, or a 304 that cannot be believed, which an earlier attempt got. Later attempts are unconditional."""
    lists_sitemaps: bool | None = None
    """Whether the file's pages are really sitemaps. None until that is decided."""
    sample: str = ""
    """The page that would decide it, until that has been read."""
    pages: list[bytes] = field(default_factory=list)
    """For a task that checks pages: their keys in the site's queue."""
    until: float = 0
    """After this time it begins no further page."""
    first_looks: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)
    """By page, a fingerprint and its sketch, which a second request is to confirm."""

    @property
    def counts(self) -> bool:
        """Towards --max-sitemaps. The few guesses at a site's root do not."""
        return self.depth > 0 or not self.guess


class Outcome(StrEnum):
    READ = "read"
    UNCHANGED = "unchanged"
    CUT = "cut"
    FAILED = "failed"
    DISALLOWED = "disallowed"
    BEYOND_LIMIT = "beyond-limit"

    @property
    def is_whole(self) -> bool:
        return self in (Outcome.READ, Outcome.UNCHANGED)


@dataclass(frozen=True)
class Validators:
    """How to tell that a sitemap is as it was when last read whole, and the problems that it had then."""

    rules: str
    address: str
    digest: str
    etag: str | None
    modified: str | None
    lastmod: str | None
    problems: list[Problem]
    downloaded_at: float = 0
    """When the server last sent the whole file."""


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A sitemap, as of the last run that came to it."""

    run: str = ""
    """The id of the run that came to it and, after a dot, the number of the pass if that was not the first."""
    outcome: Outcome = Outcome.FAILED
    problems: list[Problem] = msgspec.field(default_factory=list)
    kind: str | None = None
    """Its format. None until it has proved to be a sitemap, and again once it is retired."""
    address: str | None = None
    """Where its redirects led."""
    batches: list[BatchRef] = msgspec.field(default_factory=list, name="parts")
    """Its snapshot."""
    children: list[Child] = msgspec.field(default_factory=list)
    feeds: list[str] = msgspec.field(default_factory=list)
    """Only of a web page: those that it links."""
    validators: Validators | None = None
    failures: int = 0
    """Sweeps in a row in which it failed or was cut."""
    absences: int = 0
    """Sweeps in a row in which it answered 404 or 410."""
    filtered: int = 0
    """Entries that --include and --exclude dropped."""
    depth: int = 0
    is_guess: bool = False
    parent: str | None = None
    read_at: float | None = None
    changed_at: float | None = None
    pace: FilePace | None = None
    """Only on a site whose schedule is `auto`."""

    @property
    def entries(self) -> int:
        return sum(ref.entries for ref in self.batches)

    def task(self, sitemap: str) -> Task:
        """To read it as its last run did."""
        return Task(sitemap, self.depth, self.is_guess, parent=self.parent)

    @property
    def is_feed(self) -> bool:
        return self.kind in ("rss", "atom")

    @property
    def is_news(self) -> bool:
        return sum(ref.entries for ref in self.batches if ref.fleeting) * 2 > self.entries

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def has(self, *codes: Code) -> bool:
        return any(problem.code in codes for problem in self.problems)


@dataclass(frozen=True)
class Home:
    """What robots.txt showed of where a site lives."""

    base: str
    """The origin at which it is fetched."""
    moved_to: str | None = None
    """The origin that its robots.txt redirects to."""
    named: list[str] = field(default_factory=list)
    """Other origins on which its robots.txt names sitemaps."""

    @property
    def page(self) -> str:
        return f"{self.base}/"


@dataclass(frozen=True)
class Sources:
    """The sitemaps from which all of a site's others are reached, as of its last run."""

    listed: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    starts: list[str] = field(default_factory=list)
    tried: list[str] = field(default_factory=list, compare=False)
    """Only if it has no sitemap: where that run looked for one."""
    feeds: list[str] = field(default_factory=list)
    """The guesses that a page links as its feeds. They are read only while the site has no sitemap."""


@dataclass(frozen=True)
class RobotsCopy:
    """The last good robots.txt of an origin, and what happened when `run` asked for it."""

    run: str
    text: str | None
    failure: tuple[Code, str] | None = None
    at: float = 0
    """When it was asked for."""

    def is_fresh(self, now: float) -> bool:
        """Only then is it obeyed (RFC 9309, 2.4)."""
        return now - self.at < 24 * 3600
