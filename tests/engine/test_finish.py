"""A finish that dies just before it would close its run, with the jobs run here one by one."""

import pytest
from harvester.store.sites.writes import SiteWriter
from rq.utils import import_attribute

from harvester.admin import begin
from harvester.core.errors import LeaseLostError
from harvester.core.settings import Options
from harvester.crawl.records import FINISH, Plan
from harvester.crawl.roots import parse_root
from harvester.store import keys
from harvester.store.runs import queue
from harvester.store.sites import contents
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


def harvest(fleet, site, deaths=0, death=LeaseLostError):
    """Gives the summary, and how often the finish died."""
    ledger, close, died = begin.start(fleet.store, Plan(parse_root(site.root), Options())), SiteWriter.close, []

    def dying(writer, summary, settlement, last_sweep):
        if settlement and len(died) < deaths:
            died.append(writer)
            if death is LeaseLostError:
                fleet.store.sites.call("ZADD", keys.site(site.root, "leased"), 0, FINISH)
                ledger.advance()
            raise death
        return close(writer, summary, settlement, last_sweep)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SiteWriter, "close", dying)
        while taken := queue.take(fleet.store, 1):
            job = queue.decode(taken[0])
            import_attribute(job.function)(*job.args)
    return contents.ended(fleet.store, site.root, ledger.run).summary, len(died)


@pytest.mark.parametrize(
    ("deaths", "death", "died", "problems"),
    [(3, LeaseLostError, 3, []), (100, LeaseLostError, 5, ["crashed"]), (1, MemoryError, 1, ["crashed"])],
    ids=["done again", "given up", "an error"],
)
def test_each_change_is_announced_once_however_a_finish_dies(fleet, loopback, deaths, death, died, problems):
    site = loopback({"/sitemap.xml": urlset("/a 2026-01-01", "/b")})
    harvest(fleet, site)
    site.files["/sitemap.xml"] = urlset("/a 2026-02-02", "/c")
    summary, count = harvest(fleet, site, deaths, death)
    assert (count, codes(summary), fleet.pages(site)) == (died, problems, ["/a", "/c"])
    assert harvest(fleet, site)[0].state == "complete"
    events = [f"{event['op']} {event['url'][-2:]}" for event in Events(fleet, "g").read()]
    assert (events, fleet.leftovers()) == (["added /a", "added /b", "added /c", "removed /b", "changed /a"], [])


def test_file_that_comes_back_after_a_finish_died_brings_its_urls_back(fleet, loopback):
    site = loopback().shards(one=urlset("/a"), two=urlset("/b"))
    harvest(fleet, site)
    harvest(fleet, site.shards(one=urlset("/a")), 1, MemoryError)
    assert fleet.pages(site) == ["/a"]
    harvest(fleet, site.shards(one=urlset("/a"), two=urlset("/b")))
    assert fleet.pages(site) == ["/a", "/b"]
