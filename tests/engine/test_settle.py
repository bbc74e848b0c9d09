"""Settling that is cut off, with the jobs run here one by one."""

import itertools
import json
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from harvester.admin.add import add
from harvester.admin.remove import remove_site
from harvester.core.errors import LeaseLostError
from harvester.core.settings import Options
from harvester.crawl.records import SETTLE, Plan
from harvester.crawl.roots import parse_root
from harvester.engine import begin
from harvester.inputs import overrides
from harvester.store import keys
from harvester.store.runs import dispatch
from harvester.store.runs.lease import Lease
from harvester.store.sites import contents, registry
from tests.rig.events import Events, applied, stored
from tests.rig.fleet import codes
from tests.rig.web import urlset
from workers import jobs

JAN, FEB, MAR, APR = (f"2026-0{month}-01T00:00:00Z" for month in (1, 2, 3, 4))


@pytest.fixture
def fleet(new_fleet, monkeypatch):
    fleet = new_fleet()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(jobs, "_store", fleet.store)
    return fleet


def work_off(fleet, site):
    """Gives the summary of the site's last run."""
    fleet.do_jobs_here()
    return next(contents.history(fleet.store, site.root)).summary


def sweep(fleet, site):
    begin.sweep(fleet.store, Plan(parse_root(site.root), Options()))
    return work_off(fleet, site)


def paced(fleet, site, *due):
    """A site's first sweep under `auto`, and after that a visit to the files at the paths `due`."""
    add(fleet.store, [(parse_root(site.root), overrides.parse({"every": "auto"}))])
    for path in due:
        fleet.store.sites.call("ZADD", keys.site(site.root, "visits"), 1, site.root + path)
    registry.make_due(fleet.store, [site.root])
    dispatch.dispatch(fleet.store, 1)
    return work_off(fleet, site)


def die(lease, death):
    """After `LeaseLostError` another worker settles the same run. Any other error ends the run."""
    if death is LeaseLostError:
        server, key = lease.run.store.sites, keys.site(lease.run.site, "run")
        state = json.loads(server.call("HGET", key, "state"))
        state["leases"][SETTLE]["expires"] = 0
        server.call("HSET", key, "state", json.dumps(state))
        lease.run.advance()
    raise death


@contextmanager
def dying_before_the_close(times, death):
    """Gives a list with an item for each death."""
    close, died = Lease.close, []

    def dying(lease, ending, sources=None, garbage=None):
        if garbage and len(died) < times:
            died.append(lease)
            die(lease, death)
        close(lease, ending, sources, garbage)

    with patch.object(Lease, "close", dying):
        yield died


@contextmanager
def dying_after_step(number, death):
    """Gives a list, which has an item if the settling had so many steps."""
    do_steps, numbers, died = Lease.do_steps, itertools.count(1), []

    def one_by_one(lease, steps):
        for step in steps:
            do_steps(lease, [step])
            if next(numbers) == number:
                died.append(lease)
                die(lease, death)

    with patch.object(Lease, "do_steps", one_by_one):
        yield died


@pytest.mark.parametrize(
    ("times", "death", "deaths", "problems"),
    [(3, LeaseLostError, 3, []), (100, LeaseLostError, 5, ["crashed"]), (1, MemoryError, 1, ["crashed"])],
    ids=["done again", "given up", "an error"],
)
def test_each_change_is_announced_once_however_settling_dies(fleet, loopback, times, death, deaths, problems):
    site = loopback({"/sitemap.xml": urlset("/a 2026-01-01", "/b")})
    sweep(fleet, site)
    site.files["/sitemap.xml"] = urlset("/a 2026-02-02", "/c")
    with dying_before_the_close(times, death) as died:
        summary = sweep(fleet, site)
    assert (len(died), codes(summary), fleet.pages(site)) == (deaths, problems, ["/a", "/c"])
    assert sweep(fleet, site).state == "complete"
    events = [f"{event['op']} {event['url'][-2:]}" for event in Events(fleet, "g").read()]
    assert (events, fleet.leftovers()) == (["added /a", "added /b", "added /c", "changed /a", "removed /b"], [])


def test_file_that_comes_back_after_settling_died_brings_its_urls_back(fleet, loopback):
    site = loopback().shards(one=urlset("/a"), two=urlset("/b"))
    sweep(fleet, site)
    with dying_before_the_close(1, MemoryError):
        sweep(fleet, site.shards(one=urlset("/a")))
    assert fleet.pages(site) == ["/a"]
    sweep(fleet, site.shards(one=urlset("/a"), two=urlset("/b")))
    assert fleet.pages(site) == ["/a", "/b"]


BEFORE = {
    "one": [f"/on {JAN}", f"/back {MAR}", f"/gone {JAN}", f"/x {JAN}", f"/y {JAN}", f"/twin {JAN}", f"/less {MAR}"],
    "two": [f"/moved {JAN}", f"/gone {FEB}", f"/x {JAN}", f"/y {JAN}", f"/twin {JAN}", f"/less {FEB}"],
    "three": [f"/retired {JAN}", f"/rescued {JAN}"],
}
# Each file has the later date of one of /x and /y, so there is no order in which to judge them one at a time.
AFTER = {
    "one": [f"/on {FEB}", f"/back {FEB}", f"/moved {FEB}", f"/x {FEB}", f"/y {MAR}", f"/twin {APR}"],
    "two": [f"/new {JAN}", f"/rescued {JAN}", f"/x {MAR}", f"/y {FEB}", f"/twin {APR}", f"/less {FEB}"],
}
EVENTS = [
    ("added", "/new", None, JAN),
    ("changed", "/back", MAR, FEB),
    ("changed", "/less", MAR, FEB),
    ("changed", "/moved", JAN, FEB),
    ("changed", "/on", JAN, FEB),
    ("changed", "/twin", JAN, APR),
    ("changed", "/x", JAN, MAR),
    ("changed", "/y", JAN, MAR),
    ("removed", "/gone", None, FEB),
    ("removed", "/retired", None, JAN),
]


@pytest.mark.parametrize("death", [LeaseLostError, MemoryError], ids=["done again", "left to the next sweep"])
@pytest.mark.parametrize("kind", ["sweep", "visit"])
def test_settling_that_is_cut_off_after_any_step_loses_and_repeats_no_event(fleet, loopback, kind, death):
    site, consumer = loopback(), Events(fleet, "g")
    for step in itertools.count(1):
        paced(fleet, site.shards(**{name: urlset(*pages) for name, pages in BEFORE.items()}))
        held = applied(consumer.read())
        site.shards(**{name: urlset(*pages) for name, pages in AFTER.items()})
        with dying_after_step(step, death) as died:
            summary = sweep(fleet, site) if kind == "sweep" else paced(fleet, site, "/one.xml", "/two.xml")
        assert summary.kind == kind
        events = consumer.read()
        assert applied(events, held) == stored(fleet, site), f"after step {step}"

        assert sweep(fleet, site).problems == []
        events += consumer.read()
        said = [(e["op"], e["url"].removeprefix(site.root), e.get("previous_lastmod"), e["lastmod"]) for e in events]
        assert sorted(said) == EVENTS, f"after step {step}"
        assert fleet.leftovers() == [] and not fleet.store.sites.call("EXISTS", keys.site(site.root, "left"))
        assert fleet.store.sites.call("HLEN", keys.site(site.root, "batches")) == len(AFTER)
        assert int(fleet.store.sites.call("HGET", keys.site(site.root, "meta"), "entries")) == 12
        if not died:
            break
        remove_site(fleet.store, site.root, announce=False)
    assert step > 8
