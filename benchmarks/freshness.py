"""How soon a standing fleet announces a new page, and what a visit costs. Uses the tests' rig."""

import argparse
import json
import statistics
import subprocess
import threading
import time
from functools import partial

import psutil

from harvester.core.model import utc
from tests.rig.fleet import HARVESTER, Fleet
from tests.rig.servers import until
from tests.rig.web import Site, Web, index, urlset

_DAY = 86_400
_SETTLE, _WATCH, _GAP = 30, 60, 2  # seconds


class Publisher:
    """A site with 200 archive files, and one that gains a page every two seconds."""

    def __init__(self, web: Web, *, hints: bool, page_dates: bool) -> None:
        self._hints, self._page_dates = hints, page_dates
        self.site, self._pages = web.site(), list[str]()
        self.published: dict[str, float] = {}
        self._children = {}
        for number in range(200):
            dates = [utc(time.time() - (230 - number) * 7 * _DAY + page * _DAY / 3) for page in range(20)]
            pages = (f"/archive/{number}/{page} {date * page_dates}" for page, date in enumerate(dates))
            self.site.files[f"/sitemap-{number}.xml"] = urlset(*pages)
            self._children[f"/sitemap-{number}.xml"] = dates[-1]
        self._busy = "/latest.xml" if hints else "/sitemap-100.xml"
        self.publish()

    def publish(self) -> None:
        path, now = f"/new/{len(self._pages)}", time.time()
        self._pages.append(f"{path} {utc(now) * self._page_dates}")
        self._children[self._busy] = utc(now)
        self.site.files[self._busy] = urlset(*self._pages)
        self.site.files["/sitemap.xml"] = index(
            *(f"{url} {date * self._hints}" for url, date in self._children.items())
        )
        self.published[self.site.root + path] = now


def delay(web: Web, *, hints: bool, page_dates: bool = True) -> str:
    publishers = [Publisher(web, hints=hints, page_dates=page_dates) for _ in range(5)]
    events: list[tuple[float, dict[str, str]]] = []
    with Fleet(web) as fleet:
        fleet.worker()
        follower = fleet.spawn(HARVESTER, "changes", "--group", "g", "--follow", stdout=subprocess.PIPE)
        lines = ((time.time(), json.loads(line)) for line in follower.stdout)
        threading.Thread(target=events.extend, args=[lines], daemon=True).start()
        roots = (one.site.root for one in publishers)
        fleet.standing("add", *roots, "--every", "auto", "--min-every", "1s", "--max-every", "20m")

        def publish_for(seconds: int) -> int:
            """Gives the requests meanwhile."""
            before, began = sum(len(one.site.requests) for one in publishers), time.time()
            for turn in range(seconds // _GAP * len(publishers)):
                time.sleep(max(0, began + turn * _GAP / len(publishers) - time.time()))
                publishers[turn % len(publishers)].publish()
            return sum(len(one.site.requests) for one in publishers) - before

        publish_for(_SETTLE)
        settled_at = time.time()
        requests = publish_for(_WATCH)
        time.sleep(10)
    heard = {event["url"]: at for at, event in events}
    new = {url: at for one in publishers for url, at in one.published.items() if at > settled_at}
    waits = sorted(heard[url] - at for url, at in new.items() if url in heard)
    false = len(events) - len(heard) + sum(event["op"] != "added" for _, event in events)
    return (
        f"{'an index with dates' if hints else 'no dates in the index'}{'' if page_dates else ' or on pages'}: "
        f"{len(new)} new pages, {len(new) - len(waits)} missed, {false} false events; median wait "
        f"{statistics.median(waits):.1f} s, longest {waits[-1]:.1f} s; {requests / len(new):.1f} requests a page"
    )


def visit_cost(web: Web) -> str:
    """Each visit finds one page added to a file of 1,000, and one redated. The two sites take turns."""
    sizes, visits, rounds = (10_000, 1_000_000), 20, 7
    with Fleet(web) as fleet:
        worker = fleet.worker()
        sites = [_archive(web, urls) for urls in sizes]
        pages = [f"/busy/{number} 2020-01-01" for number in range(1000)]
        for site in sites:
            site.files["/busy.xml"] = urlset(*pages)
            fleet.paced(site)
        until(lambda: psutil.Process(worker.pid).children())
        costs: list[list[tuple[float, float, float]]] = [[] for _ in sites]
        for turn in range(rounds):
            for site, own in zip(sites, costs, strict=True):
                before = _spent(fleet, worker.pid)
                for number in range(turn * visits, (turn + 1) * visits):
                    added = (f"/busy/new/{new} 2021-01-01" for new in range(number + 1))
                    redated = (page.replace("2020", "2021") for page in pages[: number + 1])
                    site.files["/busy.xml"] = urlset(*added, *redated, *pages[number + 1 :])
                    summary = fleet.paced(site, "/busy.xml")
                    assert (summary.kind, summary.added, summary.changed) == ("visit", 1, 1), summary
                own.append(tuple((b - a) / visits for a, b in zip(before, _spent(fleet, worker.pid), strict=True)))
    lines, medians = [], [list(map(statistics.median, zip(*own, strict=True))) for own in costs]
    for name, small, large in zip(("Redis commands", "Redis CPU ms", "worker CPU ms"), *medians, strict=True):
        lines.append(
            f"{name} a visit: {small:.1f} with 10,000 URLs, {large:.1f} with 1,000,000; {large / small:.2f} times"
        )
    return "\n".join(lines)


def _archive(web: Web, urls: int) -> Site:
    """In files of 1,000, each newer than the busy file's pages, so that any might hold a later lastmod for one."""
    files = {f"f{at}": urlset(*(f"/{n} 2025-01-01" for n in range(at, at + 1000))) for at in range(1000, urls, 1000)}
    return web.site().shards(**files, busy="")


def _spent(fleet: Fleet, supervisor: int) -> tuple[float, float, float]:
    """Commands count those inside scripts, and those with which the benchmark waits."""
    info = fleet.redis.client.info()
    worker = sum(sum(child.cpu_times()[:2]) for child in psutil.Process(supervisor).children())
    return info["total_commands_processed"], (info["used_cpu_sys"] + info["used_cpu_user"]) * 1000, worker * 1000


if __name__ == "__main__":
    known = {
        "dated": partial(delay, hints=True),
        "undated": partial(delay, hints=False),
        "no-dates": partial(delay, hints=False, page_dates=False),
        "visit-cost": visit_cost,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.freshness", description=__doc__)
    parser.add_argument("--only", choices=known, action="append")
    with Web() as loopback:
        for name in parser.parse_args().only or known:
            print(known[name](loopback), flush=True)
