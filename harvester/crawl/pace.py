"""When each sitemap file is visited next, and when its site is swept. Pure; all times are epoch seconds.

For a given number of requests, new pages wait least if a file's interval goes with the square root of the time between
its new pages. So each file keeps an estimate of that time, its gap. Its interval is the geometric mean of that and the
shortest interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

_HOUR = 3600
_DAY = 24 * _HOUR
_FEWEST_IN_A_REBUILD = 10

# These were tuned with benchmarks/pace.py.
_MEMORY = 20  # the gap is the mean over at most so many pages
_GUESS = 0.1  # a gap that no dates bear out weighs as much as so many pages
_PATIENCE = 5  # a silence of more gaps than this is hardly chance: the file may be closed
_CLOSED = 30  # yet a silence adds at most so many times its length to the gap
_FORGET = 60  # a gain after a silence of so many gaps leaves the earlier pages a quarter of their weight
_SURPRISE = 3  # a gain is a surprise if it is more than so many times what was expected
_SECOND_LOOK = 8  # a new or surprising file is visited again within so many shortest intervals
_OVERDUE = 3  # after a silence of so many gaps, a file wakes its index

# Sites overstate changefreq, and it speaks of edits to each page, so it is only a mild hint.
_GAP_BY_CHANGEFREQ = {
    "always": _DAY / 2,
    "hourly": _DAY / 2,
    "monthly": 3 * _DAY,
    "yearly": 7 * _DAY,
    "never": 30 * _DAY,
}


@dataclass(frozen=True)
class Signs:
    """What a file shows of how often it gains pages."""

    lastmods: Sequence[str] = ()
    """Its newest 20 or so, in UTC; its children's for an index. Empty if they are only the time of the request."""
    is_feed: bool = False
    is_news: bool = False
    is_index: bool = False
    changefreq: str | None = None
    """The commonest."""

    @property
    def gap(self) -> float:
        """A guess for when the dates do not tell."""
        if self.is_news:
            return _HOUR
        return _DAY / 4 if self.is_feed else _GAP_BY_CHANGEFREQ.get(self.changefreq or "", _DAY)


@dataclass(frozen=True)
class FilePace:
    """What a file's reads have shown. It holds for any bounds on the interval."""

    read_at: float | None = None
    """Its last successful read."""
    changed_at: float | None = None
    """The last read that found a gain."""
    gap: float = _DAY
    """The mean seconds between its new pages, up to `quiet_since`."""
    pages: float = 1
    """How many pages that mean rests on."""
    quiet_since: float = 0
    unsure: bool = True
    """Whether it may be much busier than `gap` says, and so gets an early second look."""
    failures: int = 0
    """In a row, the last of them at `failed_at`."""
    failed_at: float = 0

    @classmethod
    def first(cls, signs: Signs, now: float) -> "FilePace":
        """After a file's first successful read."""
        # Equal dates are one build or one day. A date can be a time zone ahead; a later one is wrong.
        moments = (datetime.fromisoformat(lastmod).timestamp() for lastmod in signs.lastmods)
        dates = sorted({min(moment, now) for moment in moments if moment < now + _DAY})
        if len(dates) < 3:
            return cls(now, gap=signs.gap, pages=_GUESS, quiet_since=now)
        if signs.is_index:  # its dates tell when its children changed, not when it gained them
            return cls(now, gap=signs.gap, pages=_GUESS, quiet_since=dates[-1])
        gaps = len(dates) - 1
        return cls(now, gap=(dates[-1] - dates[0]) / gaps, pages=min(gaps, _MEMORY), quiet_since=dates[-1])

    def after(self, now: float, gained: int) -> "FilePace":
        """After a later successful read. `gained` counts new pages and lastmods that moved forward, or new children."""
        if self.read_at is None:
            return self.first(Signs(), now)
        if not gained:
            return FilePace(now, self.changed_at, self.gap, self.pages, self.quiet_since, unsure=False)
        elapsed = max(now - self.read_at, 0.001)
        # A rebuild or an import gains much at once and then nothing. So a surprise is believed only if it goes on.
        plausible = _SURPRISE * elapsed / self.gap
        if self.unsure and gained > plausible:
            return FilePace(now, now, elapsed / gained, min(gained, _MEMORY) / 2, now, unsure=False)
        kept = self.pages / (1 + self._quiet / (_FORGET * self.gap)) ** 2
        pages = kept + min(gained, plausible + 1)
        gap = (self.gap * kept + self._quiet + elapsed) / pages
        return FilePace(now, now, gap, min(pages, _MEMORY), now, unsure=gained > plausible + 2)

    def failed(self, now: float) -> "FilePace":
        return replace(self, failures=self.failures + 1, failed_at=now)

    def due(self, shortest: float, longest: float) -> float:
        """The time of its next visit. Each failure after the first doubles the wait."""
        if self.read_at is None and not self.failures:
            return 0
        quiet = self._quiet
        # The silence counts as part of the mean, and then, the longer it lasts, as a sign that the file is closed.
        gap = self.gap + quiet / self.pages + quiet * min(quiet / (_PATIENCE * self.gap), _CLOSED)
        interval = max(math.sqrt(shortest * gap), shortest)
        if self.unsure:
            interval = min(interval, _SECOND_LOOK * shortest)
        if self.failures:
            return self.failed_at + min(math.ldexp(interval, min(self.failures - 1, 30)), longest)
        return (self.read_at or 0) + min(interval, longest)

    def wakes_index(self, index: "FilePace") -> bool:
        """Whether to visit its index now. A busy file that falls silent may have a successor that is listed there."""
        quiet = self._quiet
        is_overdue = self.changed_at is not None and quiet > _OVERDUE * self.gap
        return is_overdue and not index.failures and (index.read_at or 0) < self.quiet_since + quiet / 2

    @property
    def _quiet(self) -> float:
        return max((self.read_at or 0) - self.quiet_since, 0)


def gain(added: int, redated: int, entries: int, *, verifies: bool = False) -> int:
    """What a read of a file of so many entries gained.

    A rebuild's dates are no gain. Under --verify a rebuild counts once, as its checks may find edits.
    """
    return added + (int(verifies) if is_rebuild(redated, entries) else redated)


def is_rebuild(moved: int, entries: int) -> bool:
    """Whether so many of a file's dates moved at once that they tell of a build, and not of edits."""
    return moved >= _FEWEST_IN_A_REBUILD and moved > entries / 2


def next_sweep(
    swept_at: float, longest: float, sweep_requests: int, visit_requests: int, waiting_since: float | None, now: float
) -> float:
    """When a site's next sweep is due. Removals wait until the visits since the last have cost as much as it will."""
    if waiting_since is None:
        return swept_at + longest
    return min(swept_at + longest, waiting_since + _DAY, now if visit_requests >= sweep_requests else math.inf)
