"""Sweep sites whose files split, merge, shift and are renamed while they are read, and kill workers meanwhile.

It fails if a page that stayed listed is announced as removed, if a deleted page is still stored once the sites have
come to rest, or if the consumer differs from the store. Uses the tests' rig. A seed fixes each site's sequence of
changes and that of the kills, but not how they interleave with the reads.
"""

import argparse
import itertools
import json
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

from harvester.core.model import utc
from harvester.store.sites import contents
from tests.rig.events import Events, applied, stored
from tests.rig.fleet import HARVESTER, Fleet, kill
from tests.rig.servers import until
from tests.rig.web import Reply, Request, Site, Web, urlset

_SCHEDULES = [["--every", "1s"], ["--every", "auto", "--min-every", "1s", "--max-every", "3s"]]
_FEWEST_FILES, _MOST_FILES = 3, 10
_SWEEPS_AT_REST = 3
"""The first may have begun before the rest did, and the second may hold a removal for the third to confirm."""


class Size(NamedTuple):
    seconds: float = 60
    sites: int = 8
    pages: int = 300
    """Of each site, at the start."""
    changes: float = 6
    """For each site, a second."""
    latency: float = 0.02
    """The mean seconds that an answer takes."""
    kill_every: float = 5
    """Seconds, on average."""
    lease: float = 2
    moves: str = "split,merge,shift,rename,hop"
    """The ways in which pages move. A renamed or merged file fails to be read, and that alone holds removals."""


class RestlessSite:
    """Each change is atomic, so a page that was never deleted is listed at every instant. None comes back."""

    def __init__(self, web: Web, size: Size, seed: str) -> None:
        self._random, self._numbers, self._latency = random.Random(seed), itertools.count(), size.latency
        self._moves = [getattr(self, name) for name in size.moves.split(",")]
        self.site = web.site()
        self.dates: dict[str, str] = {}
        """The lastmod of each page that is listed, by its URL."""
        self.deleted: dict[str, str] = {}
        """When each page that is no longer listed was deleted."""
        self.sweeps: set[str] = set()
        """The ids of those that have been seen to end."""
        self.changes: Counter[str] = Counter()
        self._files = {self._new_name(): [self._new_page() for _ in range(size.pages // 6)] for _ in range(6)}
        self._publish()
        self.site.otherwise = self._answer

    def change(self) -> None:
        change = self._random.choice([*self._moves, self.add, self.delete, self.edit])
        if change():
            self.changes[change.__name__] += 1
            self._publish()

    # Each of these gives whether it has changed anything.

    def split(self) -> bool:
        pages = max(self._files.values(), key=len)
        if len(self._files) == _MOST_FILES:
            return False
        half = len(pages) // 2
        self._files[self._new_name()] = pages[half:]
        del pages[half:]
        return True

    def merge(self) -> bool:
        if len(self._files) == _FEWEST_FILES:
            return False
        source, target = self._random.sample(list(self._files), 2)
        self._files[target] += self._files.pop(source)
        return True

    def shift(self) -> bool:
        """Every file passes some pages to its neighbour, as when a paginated list gains or loses pages at one end."""
        pages = [page for listed in self._files.values() for page in listed]
        offset = self._random.choice([-5, -2, -1, 1, 2, 5])
        shifted = iter(pages[offset:] + pages[:offset])
        self._files = {name: list(itertools.islice(shifted, len(listed))) for name, listed in self._files.items()}
        return True

    def rename(self) -> bool:
        self._files[self._new_name()] = self._files.pop(self._random.choice(list(self._files)))
        return True

    def hop(self) -> bool:
        """A few pages go from any file to any other."""
        source, target = self._random.sample(list(self._files.values()), 2)
        hopping = self._random.sample(source, min(self._random.randint(1, 5), len(source)))
        source[:] = [page for page in source if page not in hopping]
        target += hopping
        return bool(hopping)

    def add(self) -> bool:
        self._any_file().extend(self._new_page() for _ in range(self._random.randint(1, 3)))
        return True

    def delete(self) -> bool:
        pages = self._any_file()
        doomed = self._random.sample(pages, min(self._random.randint(1, 3), len(pages)))
        for page in doomed:
            pages.remove(page)
            del self.dates[page]
            self.deleted[page] = utc(time.time())
        return bool(doomed)

    def edit(self) -> bool:
        pages = self._any_file()
        if pages:
            self.dates[self._random.choice(pages)] = self._new_date()
        return bool(pages)

    def _any_file(self) -> list[str]:
        return self._random.choice(list(self._files.values()))

    def _new_name(self) -> str:
        return f"f{next(self._numbers)}"

    def _new_date(self) -> str:
        return utc(10**9 + next(self._numbers))

    def _new_page(self) -> str:
        page = f"{self.site.root}/page/{next(self._numbers)}"
        self.dates[page] = self._new_date()
        return page

    def _publish(self) -> None:
        bodies = {name: urlset(*(f"{url} {self.dates[url]}" for url in pages)) for name, pages in self._files.items()}
        self._bodies = Site("", {}).shards(**bodies).files

    def _answer(self, request: Request) -> Reply | int:
        body = self._bodies.get(request.url.removeprefix(self.site.root))
        return Reply(body, delay=random.uniform(0, 2 * self._latency)) if body else 404


def run(size: Size, seed: int) -> tuple[dict[str, object], dict[str, list[str]]]:
    """Gives the figures, and the URLs that show each kind of failure."""
    with ExitStack() as stack:
        web = stack.enter_context(Web())
        fleet = stack.enter_context(Fleet(web, HARVESTER_LEASE_SECONDS=str(size.lease)))
        sites = [RestlessSite(web, size, f"{seed} {number}") for number in range(size.sites)]
        for half, schedule in enumerate(_SCHEDULES):
            roots = "\n".join(one.site.root for one in sites[half::2])
            assert fleet.command("add", "--roots", "-", *schedule, input=roots).returncode == 0
        scheduler = fleet.spawn(HARVESTER, "scheduler")

        kills = _shake(fleet, sites, size, random.Random(seed))
        at_rest = fleet.store.clock()
        passes = sum(one.site.asked.count("/robots.txt") for one in sites)
        for one in sites:
            until(lambda site=one.site: len(_sweeps(fleet, site, since=at_rest)) >= _SWEEPS_AT_REST, 120)
        kill(scheduler)
        until(lambda: not fleet.leftovers(), 120)

        events = Events(fleet, "soak").read()
        in_store = stored(fleet, *(one.site for one in sites))
        in_sets = {one.site.root + path for one in sites for path in fleet.pages(one.site)}

    listed = {(one.site.root, url): date for one in sites for url, date in one.dates.items()}
    deleted = {url: moment for one in sites for url, moment in one.deleted.items()}
    removals = [event for event in events if event["op"] == "removed"]
    additions = Counter(event["url"] for event in events if event["op"] == "added")

    def is_false(removal: dict[str, str]) -> bool:
        """Times are in whole seconds, so a second `added` may be the only sign of a page that was soon deleted."""
        url = removal["url"]
        return url not in deleted or removal["seen"] < deleted[url] or additions[url] > 1

    failures = {
        "false removals": [removal["url"] for removal in removals if is_false(removal)],
        "deleted pages still stored": sorted(deleted.keys() & in_sets),
        "pages in which the store differs from the sites": _differing(in_store, listed),
        "pages in which the consumer differs from the store": _differing(applied(events), in_store),
    }
    figures = {
        "sweeps": sum(len(one.sweeps) for one in sites),
        "passes": passes,
        "changes": dict(sum((one.changes for one in sites), Counter())),
        "kills": kills,
        "deleted pages": len(deleted),
        "events": dict(Counter(event["op"] for event in events)),
        "removals before the rest": sum(event["seen"] < utc(at_rest) for event in removals),
    }
    return figures | {name: len(urls) for name, urls in failures.items()}, failures


def _shake(fleet: Fleet, sites: list[RestlessSite], size: Size, chance: random.Random) -> int:
    """Change the sites and kill workers for the soak's length. Gives the number of kills."""
    workers = [fleet.worker("--slots", 20) for _ in range(2)]
    until(lambda: all(_sweeps(fleet, one.site) for one in sites))
    is_over = threading.Event()

    def keep_changing(site: RestlessSite, pauses: random.Random) -> None:
        while not is_over.wait(pauses.expovariate(size.changes)):
            site.change()

    def note_sweeps() -> None:
        while not is_over.wait(1):  # a site's history has only its last ten
            for one in sites:
                one.sweeps |= _sweeps(fleet, one.site)

    threads = [threading.Thread(target=keep_changing, args=[one, random.Random(chance.random())]) for one in sites]
    threads.append(threading.Thread(target=note_sweeps))
    for thread in threads:
        thread.start()
    kills, deadline = 0, time.monotonic() + size.seconds
    try:
        while (pause := chance.uniform(0, 2 * size.kill_every)) < deadline - time.monotonic():
            time.sleep(pause)
            kill(workers.pop(chance.randrange(len(workers))))
            workers.append(fleet.worker("--slots", 20))
            kills += 1
        time.sleep(max(0, deadline - time.monotonic()))
    finally:
        is_over.set()
    for thread in threads:
        thread.join()
    return kills


def _sweeps(fleet: Fleet, site: Site, since: float = 0) -> set[str]:
    history = contents.history(fleet.store, site.root)
    return {ended.run for ended in history if ended.summary.kind == "sweep" and ended.at_ms > since * 1000}


def _differing(one: dict[tuple[str, str], str], other: dict[tuple[str, str], str]) -> list[str]:
    return sorted({url for (_, url), _ in one.items() ^ other.items()})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    for field, default in Size._field_defaults.items():
        parser.add_argument(f"--{field.replace('_', '-')}", type=Size.__annotations__[field], default=default)
    given = vars(parser.parse_args())
    seed = given.pop("seed")
    figures, failures = run(Size(**given), seed)
    print(json.dumps(figures, indent=2))
    complaints = [f"{len(urls)} {name}, such as {urls[0]}" for name, urls in failures.items() if urls]
    if complaints:
        raise SystemExit("\n".join(complaints))


if __name__ == "__main__":
    main()
