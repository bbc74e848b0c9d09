"""What a URL's history costs, and how long a lookup takes on a big site: `python -m benchmarks.history [URLS]`.

A real worker harvests a site, and again after each of a few revisions. It exits with 1 if a target is missed.
"""

import sys
import time
from datetime import timedelta
from random import Random
from statistics import median

from benchmarks import sitemaps
from harvester import Client
from harvester.store import keys
from harvester.store.events import history
from tests.rig.fleet import Fleet
from tests.rig.web import Site, Web, urlset

MOST_BYTES, MOST_MS = 60, 300
PER_FILE, REVISIONS, SINGLE_EVENTS, REPEATS = 50_000, 3, 300, 7


def publish(site: Site, files: int, revision: int) -> dict[str, str]:
    """Gives some URLs to look up. Each revision edits 30% of a file's pages, and replaces 2% with new ones."""
    bodies, step = {}, PER_FILE // 50
    for number in range(files):
        start = number * 2 * PER_FILE
        every = sitemaps.pages(Random(number), site.root, range(start, start + PER_FILE + REVISIONS * step))
        for at, page in enumerate(every):
            if at % 10 < 3:
                every[at] = page._replace(modified=page.modified + timedelta(minutes=revision))
        listed = every[revision * step : revision * step + PER_FILE]
        bodies[f"s{number}"] = sitemaps.urlset(listed, 1)
    site.shards(**bodies)
    return {
        "an edited URL, in the last file": listed[-step * REVISIONS - 10].url,
        "a removed URL": every[0].url,
        "a URL that was never seen": f"{site.root}/never",
    }


def history_bytes(fleet: Fleet, site: Site) -> int:
    """With the keys' own overhead."""
    return sum(fleet.redis.client.memory_usage(keys.site(site.root, name), samples=0) or 0 for name in history.LISTS)


def bytes_of_big_batches(fleet: Fleet, site: Site, files: int) -> tuple[float, dict[str, str]]:
    publish(site, files, 0)
    first = fleet.harvest_all([site], seconds=1200)[0]
    assert first.added == files * PER_FILE, first
    print(f"| History after a first sweep of {first.added:,} URLs | {history_bytes(fleet, site)} bytes |")
    events = 0
    for revision in range(1, REVISIONS + 1):
        looked_up = publish(site, files, revision)
        summary = fleet.harvest_all([site], seconds=1200)[0]
        events += summary.added + summary.changed + summary.removed
    each = history_bytes(fleet, site) / events
    print(f"| For each of its next {events:,} events | {each:.1f} bytes |")
    return each, looked_up


def bytes_of_single_events(fleet: Fleet, site: Site) -> float:
    """The worst case: every event is a batch of its own."""
    events = 0
    for number in range(SINGLE_EVENTS // 2 + 1):
        site.files["/sitemap.xml"] = urlset("/stays", f"/{number}")
        summary = fleet.harvest(site)
        events += summary.added + summary.removed if number else 0
    each = history_bytes(fleet, site) / events
    print(f"| For each of {events} events that come one at a time | {each:.1f} bytes |")
    return each


def cpu_seconds(fleet: Fleet) -> float:
    """This process's and Redis's. On a busy machine it says more than the time that has passed."""
    info = fleet.redis.client.info("cpu")
    return time.process_time() + info["used_cpu_user"] + info["used_cpu_sys"]


def lookup_ms(fleet: Fleet, client: Client, name: str, url: str) -> float:
    times, cpu_before = [], cpu_seconds(fleet)
    for _ in range(REPEATS):
        began = time.perf_counter()
        found = client.lookup(url)
        times.append((time.perf_counter() - began) * 1000)
    assert bool(found["history"]) != url.endswith("/never"), found
    cpu_ms = (cpu_seconds(fleet) - cpu_before) * 1000 / REPEATS
    print(f"| Looking up {name} | {median(times):.0f} ms, and {cpu_ms:.0f} ms of CPU |")
    return median(times)


def main() -> None:
    files = max(1, int(sys.argv[1]) // PER_FILE) if sys.argv[1:] else 20
    with Web() as web, Fleet(web, store="") as fleet, Client(fleet.redis.url) as client:
        fleet.worker()
        print("| History | Cost |\n|---|--:|")
        in_batches, looked_up = bytes_of_big_batches(fleet, web.site(), files)
        singly = bytes_of_single_events(fleet, web.site())
        slowest = max(lookup_ms(fleet, client, name, url) for name, url in looked_up.items())
    if max(in_batches, singly) > MOST_BYTES or slowest > MOST_MS:
        sys.exit(f"over {MOST_BYTES} bytes for an event, or over {MOST_MS} ms for a lookup")


if __name__ == "__main__":
    main()
