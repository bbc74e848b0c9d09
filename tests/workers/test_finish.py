"""A finish that dies after it has announced its changes, with the jobs run here one by one."""

import pytest
from rq.utils import import_attribute

from harvester.crawl.records import FINISH, Plan
from harvester.crawl.roots import parse_root
from harvester.settings import Options
from harvester.store import keys, queue, runs, sites
from harvester.store.ledger import Lease, LeaseLostError, Ledger
from tests.rig.events import Events
from tests.rig.fleet import codes
from tests.rig.web import urlset
from workers import jobs


@pytest.fixture
def fleet(new_fleet, monkeypatch):
    fleet = new_fleet()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(jobs, "_store", fleet.store)
    return fleet


def harvest(fleet, site, deaths=0):
    """Gives the summary, and how often the finish died just before it could close the run."""
    run, close, died = runs.start(fleet.store, Plan(parse_root(site.root), Options())), Lease.close, []

    def dying(lease, summary, settlement):
        if settlement and len(died) < deaths:
            died.append(lease)
            fleet.store.sites.call("ZADD", keys.site(site.root, "leased"), 0, FINISH)
            Ledger(fleet.store, site.root, run).advance()
            raise LeaseLostError
        return close(lease, summary, settlement)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lease, "close", dying)
        while taken := queue.take(fleet.store, 1):
            job = queue.decode(taken[0])
            import_attribute(job.function)(*job.args)
    return sites.ended(fleet.store.sites, site.root, run).summary, len(died)


def test_finish_that_has_announced_is_not_given_up_so_the_next_run_repeats_nothing(fleet, loopback):
    site = loopback({"/sitemap.xml": urlset("/a 2026-01-01")})
    harvest(fleet, site)
    site.files["/sitemap.xml"] = urlset("/a 2026-02-02")
    summary, _ = harvest(fleet, site, deaths=10)
    harvest(fleet, site)
    assert ([event["op"] for event in Events(fleet, "g").read()], summary.state) == (["added", "changed"], "complete")


@pytest.mark.parametrize(("page", "most"), [("/a 2026-01-01", 5), ("/a 2026-02-02", 25)])
def test_finish_that_always_dies_becomes_a_problem(fleet, loopback, page, most):
    site = loopback({"/sitemap.xml": urlset("/a 2026-01-01")})
    harvest(fleet, site)
    site.files["/sitemap.xml"] = urlset(page)
    summary, died = harvest(fleet, site, deaths=100)
    assert (summary.state, codes(summary), died, fleet.pages(site)) == ("failed", ["crashed"], most, ["/a"])
