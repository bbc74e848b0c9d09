"""For how long a stored robots.txt is obeyed."""

import time
from dataclasses import asdict

import pytest

from harvester.store import codec, keys
from harvester.store.sites import contents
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


@pytest.mark.parametrize("kind", ["visit", "sweep"])
@pytest.mark.parametrize(("hours", "is_obeyed"), AGES)
def test_later_run(fleet, web, hours, is_obeyed, kind):
    site = web.site({"/sitemap.xml": urlset("/a")})
    fleet.paced(site)
    age(fleet, site, hours)
    site.files["/robots.txt"] = "User-agent: *\nDisallow: /"
    site.requests.clear()
    summary = fleet.paced(site, "/sitemap.xml", sweep=kind == "sweep")
    reuses_copy = kind == "visit" and is_obeyed
    assert (summary.kind, site.asked) == (kind, ["/sitemap.xml"] if reuses_copy else ["/robots.txt"])
    assert codes(summary) == ([] if reuses_copy else ["disallowed"])
