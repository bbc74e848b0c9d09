"""A month of --verify on a virtual clock, beside trusting every lastmod and beside recrawling every page daily.

The sites are made up. The rules are the product's own, from crawl/trust.py and crawl/pace.py.
"""

import argparse
import heapq
import math
import random
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from harvester.core.settings import Options
from harvester.crawl import pace as pace_rules
from harvester.crawl import trust
from harvester.crawl.pace import FilePace, Signs, gain
from harvester.crawl.schedule import DAY, Schedule
from harvester.crawl.trust import CheckOutcome, Look, PageState

START = 20_000 * DAY
MONTH_END = START + 30 * DAY
END = MONTH_END + 14 * DAY
"""The month's edits may be found until then."""

SCHEDULE = Schedule()
# Bing found that 16% of hosts give no lastmod, and that 18% of the others give wrong ones, mostly the build's time.
SHARES = {"right": 69, "stamped": 12, "absent": 16, "incomplete": 3}


@dataclass
class Site:
    dates: str
    edits: list[list[float]] = field(default_factory=list)
    """For each page, the deploys that edited it."""
    moves: dict[float, list[int]] = field(default_factory=dict)
    """For each deploy, in order, the pages whose lastmods it moved."""
    growth: list[float] = field(default_factory=list)
    """The deploys that added a page. The new pages themselves are left out of the model."""

    @classmethod
    def made_up(cls, dates: str, chance: random.Random) -> "Site":
        def between(least: float, most: float) -> float:
            return math.exp(chance.uniform(math.log(least), math.log(most)))

        def moments(gap: float) -> list[float]:
            found, moment = [], START + chance.expovariate(1 / gap)
            while moment < END:
                found.append(moment)
                moment += chance.expovariate(1 / gap)
            return found

        site, pages = cls(dates), round(between(30, 3000))
        deploys, edit_gap = moments(between(DAY / 3, 14 * DAY)), between(30 * DAY, 365 * DAY)
        site.moves = {deploy: list(range(pages)) if dates == "stamped" else [] for deploy in deploys}
        site.growth = [deploy for deploy in deploys if chance.random() < 0.3]
        for page in range(pages):
            # A few pages get most of the edits, and an edit is published by the next deploy.
            places = {bisect(deploys, moment) for moment in moments(edit_gap / chance.lognormvariate(-1.125, 1.5))}
            site.edits.append([deploys[place] for place in sorted(places) if place < len(deploys)])
            for deploy in site.edits[-1]:
                if dates == "right" or (dates == "incomplete" and chance.random() < 0.5):
                    site.moves[deploy].append(page)
        return site

    def reads(self, *, verifies: bool) -> list[tuple[float, set[int], bool]]:
        """When its sitemap is found changed: the time, the pages whose dates have moved, and whether it has grown."""
        found, pace, before = [], FilePace.first(Signs(), START), START
        while (now := pace.due(SCHEDULE.shortest, SCHEDULE.longest)) < END:
            moved = {page for deploy, pages in self.moves.items() if before < deploy <= now for page in pages}
            added = bisect(self.growth, now) - bisect(self.growth, before)
            if moved or added:
                found.append((now, moved, bool(added)))
            pace, before = pace.after(now, gain(added, len(moved), len(self.edits), verifies=verifies)), now
        return found


@dataclass
class Tally:
    edits: int = 0
    found: int = 0
    delay: float = 0
    """An edit that is never found counts as found at `END`."""
    events: int = 0
    false: int = 0
    requests: int = 0

    def add(self, site: Site, events: dict[int, list[float]], requests: int) -> None:
        self.requests += requests
        for page, edits in enumerate(site.edits):
            told = events.get(page, [])
            for edit in edits[: bisect(edits, MONTH_END)]:
                later = [moment for moment in told if moment >= edit]
                self.edits, self.found = self.edits + 1, self.found + bool(later)
                self.delay += min(later, default=END) - edit
            for before, moment in zip([START, *told], told[: bisect(told, MONTH_END)], strict=False):
                self.events += 1
                self.false += bisect(edits, before) == bisect(edits, moment)

    def row(self) -> str:
        found, hours = self.found / self.edits, self.delay / self.edits / 3600
        return f"{found:.1%} | {self.false:,} of {self.events:,} | {hours:.1f} | {self.requests:,}"


def trusting(site: Site, _: random.Random) -> tuple[dict[int, list[float]], int]:
    events = defaultdict(list)
    for now, moved, _grown in site.reads(verifies=False):
        for page in moved:
            events[page].append(now)
    return events, 0


def recrawling(site: Site, chance: random.Random) -> tuple[dict[int, list[float]], int]:
    events = {}
    for page, edits in enumerate(site.edits):
        hour = chance.random()
        events[page] = sorted({(math.ceil(edit / DAY - hour) + hour) * DAY for edit in edits})
    return events, 30 * len(site.edits)


class Verifier:
    """One site under --verify. A request takes no time, and never fails."""

    def __init__(self, site: Site, chance: random.Random) -> None:
        self.site, self.events = site, defaultdict[int, list[float]](list)
        self.spent: Counter[float] = Counter()
        self._pages = [PageState() for _ in site.edits]
        self._phases = [chance.random() for _ in site.edits]
        self._are_own, self._deployed_at = site.dates != "absent", 0.0
        self._queue: list[tuple[float, int, float]] = []
        self._is_stale = True

    def run(self) -> None:
        reads = self.site.reads(verifies=True)[::-1]
        for now in range(START, END, int(SCHEDULE.shortest)):
            while reads and reads[-1][0] <= now:
                self._read(*reads.pop())
            self._scan(now)

    def _read(self, now: float, moved: set[int], has_grown: bool) -> None:
        is_rebuild = pace_rules.is_rebuild(len(moved), len(self._pages))
        if is_rebuild:
            self._are_own, self._is_stale = False, True
        elif not self._are_own:
            self._deployed_at, self._is_stale = now, True
        for page in moved:
            if self._pages[page].fingerprint and self._can_spend(now):
                self._check(page, now, has_moved=True, is_rebuild=is_rebuild)
            else:
                self.events[page].append(now)
                self._pages[page] = self._pages[page].announced_unchecked()
        if now < MONTH_END:
            self.spent[now // DAY] += has_grown

    def _scan(self, now: float) -> None:
        if self._is_stale:
            self._queue, self._is_stale = sorted(map(self._place, range(len(self._pages)))), False
        due = []
        while self._queue and self._queue[0][0] < now + SCHEDULE.shortest:
            due.append(heapq.heappop(self._queue))
        for place in due:
            _, page, checked_at = place
            if not self._can_spend(now):
                heapq.heappush(self._queue, place)
            elif checked_at == self._pages[page].checked_at:
                self._check(page, now, has_moved=False, is_rebuild=False)

    def _check(self, page: int, now: float, *, has_moved: bool, is_rebuild: bool) -> None:
        state, look = self._pages[page], Look(b"edition %d" % bisect(self.site.edits[page], now))
        found = trust.outcome(state, look)
        self.spent[now // DAY] += 2 if found is CheckOutcome.EDITED else 1
        if found is CheckOutcome.EDITED:
            self.events[page].append(now)
        if not has_moved and trust.is_unshown_edit(state, found):
            # On a site whose dates are right, the product takes this verdict back when the date follows.
            self._are_own &= self.site.dates == "right"
            self._deployed_at, self._is_stale = now, True
        self._pages[page] = trust.after_check(state, look, now, has_moved=has_moved, is_rebuild=is_rebuild)
        heapq.heappush(self._queue, self._place(page))

    def _place(self, page: int) -> tuple[float, int, float]:
        state, phase = self._pages[page], self._phases[page]
        due = trust.due(state, phase, SCHEDULE, has_own_date=self._are_own, deployed_at=self._deployed_at)
        return due, page, state.checked_at

    def _can_spend(self, now: float) -> bool:
        return self.spent[now // DAY] < Options.verify_budget


def verifying(site: Site, chance: random.Random) -> tuple[dict[int, list[float]], int]:
    verifier = Verifier(site, chance)
    verifier.run()
    return verifier.events, sum(spent for day, spent in verifier.spent.items() if day < MONTH_END // DAY)


POLICIES = {"Trust every lastmod": trusting, "Recrawl everything daily": recrawling, "`--verify`": verifying}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.month", description=__doc__)
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--hundreds", type=int, default=10, help="how many hundred sites")
    arguments = parser.parse_args()
    chance, tallies = random.Random(arguments.seed), defaultdict[tuple[str, str], Tally](Tally)
    for dates in [dates for dates, share in SHARES.items() for _ in range(share * arguments.hundreds)]:
        site = Site.made_up(dates, chance)
        for name, policy in POLICIES.items():
            events, requests = policy(site, random.Random(len(site.edits)))
            for kind in (dates, "all"):
                tallies[kind, name].add(site, events, requests)

    print("| Dates | Policy | Edits found | False events | Mean delay, h | Page requests |\n|---|---|--:|--:|--:|--:|")
    for kind in ("all", *SHARES):
        for name in POLICIES:
            print(f"| {kind} | {name} | {tallies[kind, name].row()} |")


if __name__ == "__main__":
    main()
