"""For how long a stored robots.txt is obeyed."""

import time
from dataclasses import asdict

import pytest
from harvester.admin.driver import RedisDriver
from harvester.store.runs.ledger import Lease

from harvester.admin import begin
from harvester.core.settings import Options
from harvester.crawl import robots
from harvester.crawl.driver import Step
from harvester.crawl.records import ROBOTS, Plan
from harvester.crawl.roots import parse_root
from harvester.store import codec, keys
from harvester.store.sites import contents
from harvester.web.fetch import FetchError
from harvester.web.transport import Transport
from tests.rig.fleet import codes, kill
from tests.rig.servers import until
from tests.rig.web import Reply, in_turn, urlset

AGES = [(23, True), (25, False), (None, False)]
"""Hours, and whether the copy is obeyed. Format 1 has no time."""


def age(fleet, site, hours):
    copy = asdict(contents.robots(fleet.store, site.root, site.root))
    del copy["at"]
    copy |= {"at": time.time() - hours * 3600} if hours else {}
    fleet.store.sites.call("HSET", keys.site(site.root, "robots"), site.root, codec.compress(copy))


@pytest.mark.parametrize(("hours", "is_obeyed"), AGES)
def test_resumed_run(new_fleet, web, hours, is_obeyed):
    fleet = new_fleet(HARVESTER_LEASE_SECONDS="2")
    site = web.site().shards(a=in_turn(Reply(delay=30), urlset("/a")), b=urlset("/b"))
    worker = fleet.worker()
    fleet.standing("add", site.root, "--per-host", 1)
    until(lambda: "/a.xml" in site.asked)
    kill(worker)
    age(fleet, site, hours)
    site.files["/robots.txt"] = "User-agent: *\nDisallow: /b.xml"
    fleet.worker()
    until(lambda: not fleet.leftovers())
    assert (fleet.pages(site), site.asked.count("/robots.txt")) == ((["/a", "/b"], 1) if is_obeyed else (["/a"], 2))


@pytest.mark.parametrize("hours", [25, None])
def test_last_good_copy_of_any_age_counts_while_the_file_is_unreachable(fleet, web, hours):
    site = web.site({"/robots.txt": in_turn("User-agent: *\nAllow: /", 503), "/sitemap.xml": urlset("/a")})
    fleet.harvest(site)
    age(fleet, site, hours)
    for _ in range(2):
        summary = fleet.harvest(site)
        assert (codes(summary), summary.urls) == (["robots-unavailable"], 1)
    assert site.asked.count("/sitemap.xml") == site.asked.count("/robots.txt") == 3


@pytest.mark.parametrize("reuses", [True, False])
@pytest.mark.parametrize(("hours", "is_obeyed"), AGES)
def test_later_run(new_fleet, loopback, hours, is_obeyed, reuses):
    fleet, site = new_fleet(), loopback({"/sitemap.xml": urlset("/a")})
    fleet.command("harvest", site.root, "--workers", 1)
    age(fleet, site, hours)
    site.files["/robots.txt"] = "User-agent: *\nDisallow: /"
    ledger = begin.start(fleet.store, plan := Plan(parse_root(site.root), Options()))
    with RedisDriver(Lease(ledger, ROBOTS)) as driver:
        claim = driver.lease.claim()
        step = Step(ledger.run, plan.site, plan.options, claim.home, claim.task, driver, Transport())
        step.reuses_robots = reuses
        if reuses and is_obeyed:
            assert robots.permit(step, f"{site.root}/sitemap.xml") == 0
        else:
            with pytest.raises(FetchError, match="disallows"):
                robots.permit(step, f"{site.root}/sitemap.xml")
    assert site.asked.count("/robots.txt") == (1 if reuses and is_obeyed else 2)
