"""Sweep and visit changing sites while faults strike, then check that nothing was lost. Uses the tests' rig."""

import json
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.chaos.consumers import Follower, Held, Receiver
from benchmarks.chaos.faults import Faults, RoughFaults
from benchmarks.chaos.sites import Change, ChangingSite
from benchmarks.chaos.size import Size
from harvester.store import counters
from tests.rig.fleet import Fleet, kill
from tests.rig.servers import until
from tests.rig.web import Web
from tests.sinks.hook import Hook

_SCHEDULES = [["--every", "1s"], ["--every", "auto", "--min-every", "1s", "--max-every", "20s"]]


def run(size: Size, seed: int) -> dict[str, object]:
    """Raises AssertionError if anything was lost, doubled or left behind."""
    durable = "--appendonly", "yes", "--appendfsync", "always"
    with ExitStack() as stack:
        web, folder = stack.enter_context(Web()), Path(stack.enter_context(TemporaryDirectory()))
        fleet = stack.enter_context(Fleet(web, *durable, store=size.store, HARVESTER_LEASE_SECONDS=str(size.lease)))
        fleet.store.wait_out_outages(120)
        sites = [ChangingSite(fleet, web, size.pages, f"{seed} {number}") for number in range(size.sites)]
        for half, schedule in enumerate(_SCHEDULES):
            roots = "\n".join(one.site.root for one in sites[half::2])
            assert fleet.command("add", "--roots", "-", *schedule, input=roots).returncode == 0
        follower = Follower(fleet, folder)
        receiver = Receiver(fleet, stack.enter_context(Hook())) if size.consumers == "rough" else None
        until(lambda: len(_status(fleet)["groups"]) == 1 + bool(receiver))
        if receiver:
            faults: Faults = RoughFaults(fleet, size, seed, follower, receiver, sites, folder)
        else:
            faults = Faults(fleet, size, seed, follower)
        struck = faults.strike()

        stored = _settled(fleet, sites, faults)
        follower.stop()
        follower.start(follow=False)
        assert follower.process.wait() == 0
        held, announced, counts = follower.outcome()
        _assert_equal("the follower", held, stored)
        if receiver:
            receiver.take_the_rest()
            _assert_equal("the receiver", receiver.held, stored)
            counts["refused"] = receiver.refusals
        else:
            assert max(faults.outages, default=0) <= 30, f"failovers took {faults.outages} s"
            counts |= _audit([change for one in sites for change in one.expected], announced, size)
        totals = {field: int(count) for field, count in counters.read(fleet.store).items()}
    return {
        "faults": dict(struck),
        "urls": len(stored),
        "editions": sum(one.editions for one in sites),
        **{
            name: {field.split()[1]: count for field, count in totals.items() if field.startswith(f"{name} ")}
            for name in ("runs", "requests")
        },
        "problems": dict(Counter(message for one in sites for message in one.problems)),
        "events": dict(Counter(op for op, _, _ in announced.elements())),
        **counts,
        "failover seconds": faults.outages,
    }


def _status(fleet: Fleet) -> dict:
    return json.loads(fleet.command("status", "--json").stdout)


def _settled(fleet: Fleet, sites: list[ChangingSite], faults: Faults) -> Held:
    """Stop the sites' changes and, once they are swept, the schedulers. Gives what is stored, which must be exact."""
    for one in sites:
        one.frozen = True
    for one in sites:
        until(one.is_settled, 600)
    for scheduler in faults.schedulers:
        kill(scheduler)
    with suppress(AssertionError):
        until(lambda: not fleet.leftovers(), 120)
    assert not (left := fleet.leftovers()), f"left behind: {left}"
    stored = {entry["url"]: entry["lastmod"] for one in sites for entry in fleet.entries(one.site)}
    _assert_equal("the store", stored, {url: date for one in sites for url, date in one.pages.items()})
    for one in sites:
        assert fleet.pages(one.site) == one.site.paths(one.pages), f"the set of {one.site.root} is not exact"
    status = _status(fleet)
    assert (status["urls"], status["waiting_sitemaps"]) == (len(stored), 0), status
    return stored


def _assert_equal(who: str, held: Held, right: Held) -> None:
    wrong = sorted({url for url, _ in held.items() ^ right.items()})
    examples = [(url, held.get(url), right.get(url)) for url in wrong[:5]]
    assert not wrong, f"{who} is wrong about {len(wrong)} URLs, such as {examples}"


def _audit(expected: list[Change], announced: Counter[Change], size: Size) -> dict[str, int]:
    """Each change has one event. But a failover can undo a sweep, and the page can change again before the next.

    The earlier change is then overtaken. So is the later one, if it takes the page back to what consumers hold.
    """
    lost, extra = Counter(expected) - announced, announced - Counter(expected)
    if not size.fails_over:
        assert not lost, f"{len(lost)} not announced, such as {next(iter(lost))}"
        assert not extra, f"{len(extra)} doubled or false, such as {next(iter(extra))}"
    by_url: dict[str, list[Change]] = defaultdict(list)
    for change in expected:
        by_url[change[1]].append(change)
    fates: Counter[str] = Counter()
    for change in lost:
        story = by_url[change[1]]
        assert len(story) > 1, f"{change} was not announced, though nothing overtook it"
        later = story[story.index(change) + 1 :]
        fates[f"{change[0]}, overtaken by {later[0][0]}" if later else f"{change[0]}, after an overtaken change"] += 1
    return {"announced again": extra.total(), "not announced": lost.total(), **fates}
