"""Kill the feeder and then the receiver amid a million events, and check them all. Uses the tests' rig, and Java."""

import argparse
import re
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.sinks import WebhookLog
from harvester.admin.consume import Consumer, Selection
from harvester.core.model import Row
from harvester.store.events.groups import lags
from tests.rig.fleet import HARVESTER, Fleet, kill
from tests.rig.servers import until
from tests.rig.web import Web, urlset
from tests.sinks.receivers.programs import Broker, Program

PAGES = 2000
FAULTS = ("feeder", "feeder", "feeder", "receiver", "feeder", "receiver", "freeze")
FREEZE_SECONDS = 35  # longer than a webhook may take

Histories = dict[str, list[bytes]]
"""Each URL's events, in order."""


def announce(fleet: Fleet, web: Web, sites: int) -> Histories:
    """Each site's pages are added and changed, and half are removed, so close together that they share batches."""
    for _ in range(sites):
        site = web.site()
        for pages, date in ((PAGES, "2026-01-01"), (PAGES, "2026-02-02"), (PAGES // 2, "2026-02-02")):
            site.files["/sitemap.xml"] = urlset(*(f"/item-{number} {date}" for number in range(pages)))
            fleet.harvest(site)
    histories: Histories = defaultdict(list)
    for events in Consumer(fleet.store, "expected", Selection()).deliveries():
        for event in events:
            histories[event["url"]].append(orjson.dumps(event))
    assert sum(map(len, histories.values())) == sites * PAGES * 5 // 2
    return histories


def feed_through_faults(fleet: Fleet, sink: Sequence[str], receiver: Program, total: int) -> str:
    def start():
        return fleet.spawn(HARVESTER, "feed", *sink, "--group", sink[0], "--follow")

    def unread() -> int:
        assert feeder.poll() is None, "the feeder gave up"
        return next((lag.unread for lag in lags(fleet.store) if lag.group == sink[0]), total)

    feeder, began = start(), time.monotonic()
    for number, fault in enumerate(FAULTS, 1):
        mark = min(total * (1 - number / (len(FAULTS) + 2)), unread() - 1)
        until(lambda: unread() <= mark, 600)  # noqa: B023
        assert unread(), f"the events ran out before fault {number}"
        if fault == "feeder":
            kill(feeder)
            feeder = start()
        elif fault == "receiver":
            receiver.kill()
            time.sleep(3)
            receiver.start()
        else:
            receiver.process.send_signal(signal.SIGSTOP)
            before = _peak_megabytes(feeder.pid)
            time.sleep(FREEZE_SECONDS)
            held = f"{unread():,} events behind, its peak went from {before} to {_peak_megabytes(feeder.pid)} MB"
            receiver.process.send_signal(signal.SIGCONT)
    until(lambda: not unread(), 600)
    kill(feeder)
    return f"{time.monotonic() - began:.0f} s; frozen out for {FREEZE_SECONDS} s and {held}"


def repeats(arrived: Iterable[Row], expected: Histories) -> int:
    """How many events came again. A repeat must equal its first copy, id and all, or it counts as a stray."""
    firsts: Histories = defaultdict(list)
    lasts, count = {}, 0
    for event in arrived:
        lasts[event["url"]] = text = orjson.dumps(event)
        if text in firsts[event["url"]]:
            count += 1
        else:
            firsts[event["url"]].append(text)
    wrong = [url for url in firsts.keys() | expected.keys() if firsts.get(url) != expected.get(url)]
    assert not wrong, f"{len(wrong):,} URLs have lost, stray or misplaced events, such as {wrong[0]}"
    assert all(lasts[url] == history[-1] for url, history in expected.items()), "a stale repeat had the last word"
    return count


def _peak_megabytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sink_kills", description=__doc__)
    parser.add_argument("--sites", type=int, default=200, metavar="N", help="of 5,000 events each (default: 200)")
    sites = parser.parse_args().sites
    with Web() as web, Fleet(web) as fleet, TemporaryDirectory() as folder:
        worker = fleet.worker()
        expected = announce(fleet, web, sites)
        kill(worker)
        total = sum(map(len, expected.values()))

        def run(sink: Sequence[str], receiver: Program, arrived: Callable[[], Iterable[Row]]) -> None:
            how = feed_through_faults(fleet, sink, receiver, total)
            print(f"{sink[0]}: all {total:,} in order, and {repeats(arrived(), expected):,} repeats; {how}", flush=True)

        with WebhookLog(Path(folder)) as hook:
            run(hook.sink, hook, hook.events)
        with Broker(Path(folder)) as broker:
            run(
                broker.topic("events"), broker, lambda: (orjson.loads(one.value()) for one in broker.messages("events"))
            )


if __name__ == "__main__":
    main()
