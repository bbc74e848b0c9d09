"""How a standing fleet scales, shares and recovers. Uses the tests' rig. Each figure is printed as it is measured."""

import argparse
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable

from harvester.engine.schedule import tick
from harvester.store.status import overview
from tests.rig.fleet import HARVESTER, Fleet
from tests.rig.servers import until
from tests.rig.web import Reply, Web, in_turn, urlset


def scale_out(web: Web) -> str:
    seconds = {}
    for workers in (1, 4):
        with Fleet(web) as fleet:
            for _ in range(workers):
                fleet.worker("--slots", 8)
            until(lambda: overview(fleet.store).workers == workers)  # noqa: B023
            slow = [web.site({"/sitemap.xml": Reply(urlset("/a"), delay=0.5)}) for _ in range(200)]
            for site in slow:
                site.otherwise = Reply(status=404, delay=0.5)
            began = time.perf_counter()
            assert sum(summary.urls for summary in fleet.harvest_all(slow)) == len(slow)
            seconds[workers] = time.perf_counter() - began
    one, four = seconds.values()
    return f"200 slow sites, 8 slots a worker: {one:.1f} s with one, {four:.1f} s with four; {one / four:.2f} times"


def fairness(web: Web) -> str:
    def small_site_takes() -> float:
        site = web.site().shards(**{f"s{n}": Reply(urlset(f"/{n}"), delay=0.1) for n in range(4)})
        began = time.perf_counter()
        assert fleet.harvest(site).urls == 4
        return time.perf_counter() - began

    with Fleet(web) as fleet:
        fleet.worker("--slots", 8)
        alone = statistics.median(small_site_takes() for _ in range(5))
        huge = web.site().shards(**{f"s{n}": Reply(urlset(f"/{n}"), delay=0.1) for n in range(5000)})
        fleet.spawn(HARVESTER, "harvest", huge.root, "--workers", 0)
        until(lambda: len(huge.requests) > 10)
        behind = statistics.median(small_site_takes() for _ in range(5))
        assert len(huge.requests) < 5000
    return f"a small site: {alone:.2f} s alone, {behind:.2f} s behind one of 5,000 sitemaps"


def priority(web: Web) -> str:
    """Every site wants a run each ten seconds, and all of them together twice what four slots can do."""
    every, watched, slots, delay = 10, 60, 4, 0.25
    count = int(2 * every * slots / (2 * delay))  # a run asks for robots.txt and one sitemap
    with Fleet(web) as fleet:
        sites = [
            web.site({"/robots.txt": Reply(delay=delay), "/s.xml": Reply(urlset("/a"), delay=delay)})
            for _ in range(count)
        ]
        levels = {"low": sites[: count // 4], "normal": sites[count // 4 : -count // 8], "high": sites[-count // 8 :]}
        for level, own in levels.items():
            roots = (f"{site.root}/s.xml" for site in own)
            assert fleet.command("add", *roots, "--every", f"{every}s", "--priority", level).returncode == 0
        fleet.worker("--slots", slots)
        fleet.spawn(HARVESTER, "scheduler")
        time.sleep(2 * every)
        for site in sites:
            site.requests.clear()
        time.sleep(watched)
        runs = {level: statistics.mean(site.asked.count("/s.xml") for site in own) for level, own in levels.items()}
    return "share of the runs that were due, with twice the work due: " + ", ".join(
        f"{level} {mean * every / watched:.0%}" for level, mean in runs.items()
    )


def recovery(web: Web) -> str:
    seconds = {}
    for number in (signal.SIGKILL, signal.SIGSTOP):
        with Fleet(web) as fleet:
            site = web.site({"/sitemap.xml": in_turn(Reply(delay=100), urlset("/a"))})
            victim = fleet.worker()
            command = fleet.spawn(HARVESTER, "harvest", site.root, "--workers", 0, stdout=subprocess.DEVNULL)
            until(lambda: "/sitemap.xml" in site.asked)  # noqa: B023
            os.killpg(victim.pid, number)
            began = time.monotonic()
            fleet.worker()
            assert (command.wait(), fleet.pages(site)) == (0, ["/a"])
            seconds[number.name] = max(r.began for r in site.requests if r.url.endswith("/sitemap.xml")) - began
    return "a held job runs again " + ", ".join(f"{took:.1f} s after {name}" for name, took in seconds.items())


def million(web: Web) -> str:
    lines = []
    for count in (1000, 1_000_000):
        with Fleet(web) as fleet:  # it has no workers, so none of these sites is asked anything
            empty = fleet.redis.client.info("memory")["used_memory"]
            roots = "".join(f"{rank},site-{rank}.test\n" for rank in range(count))
            adding = _seconds(lambda: fleet.command("add", "--roots", "-", input=roots))  # noqa: B023
            assert overview(fleet.store).added == count
            each = (fleet.redis.client.info("memory")["used_memory"] - empty) / count
            status = statistics.median(_seconds(lambda: fleet.command("status")) for _ in range(5))
            ticks = statistics.median(_seconds(lambda: tick(fleet.store)) for _ in range(3))
            lines.append(
                f"{count:,} roots: add {adding:.1f} s, {each:.0f} bytes each; status {status:.2f} s; "
                f"a tick that starts 100 runs {ticks * 1000:.0f} ms"
            )
    return "\n".join(lines)


def site_size(web: Web) -> str:
    with Fleet(web) as fleet:
        fleet.worker()
        fleet.harvest(web.site())  # so that the scripts and connections are there already
        empty = fleet.redis.client.info("memory")["used_memory"]
        small = [web.site().shards(**{f"s{n}": urlset(f"/{n}") for n in range(3)}) for _ in range(1000)]
        for _ in range(10):
            fleet.harvest_all(small)
        each = (fleet.redis.client.info("memory")["used_memory"] - empty) / len(small)
    return f"a site with an index, three sitemaps of one URL, and ten runs behind it: {each:,.0f} bytes"


def _seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


if __name__ == "__main__":
    known = {
        one.__name__.replace("_", "-"): one for one in (scale_out, fairness, priority, recovery, million, site_size)
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("--only", choices=known, action="append")
    with Web() as loopback:
        for name in parser.parse_args().only or known:
            print(known[name](loopback), flush=True)
