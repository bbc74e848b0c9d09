"""--verify in a standing fleet, which checks pages in visits of their own, within a budget."""

import time

import pytest

from harvester import Client
from harvester.admin.add import add
from harvester.crawl.records import CHECKS
from harvester.crawl.roots import parse_root
from harvester.engine.schedule import tick
from harvester.inputs import overrides
from harvester.store import keys
from harvester.store.sites import contents, pages, registry
from tests.rig.fleet import kill
from tests.rig.pages import FEB, JAN, MAR, Published, page
from tests.rig.servers import until
from tests.rig.web import redirect


class Standing(Published):
    """Its bounds are so long that nothing but checks falls due by itself."""

    def add(self, **options):
        given = overrides.parse({"verify": True, "every": "auto", "min_every": 3600, "retries": 0} | options)
        add(self.fleet.store, [(parse_root(self.site.root), given)])
        return self.settle()

    def visit(self, task="/sitemap.xml"):
        self.make_due(task)
        return self.settle()

    def make_due(self, task="/sitemap.xml"):
        self.site.requests.clear()
        self.call("ZADD", "visits", 1, task if task == CHECKS else self.site.root + task)
        registry.make_due(self.fleet.store, [self.site.root])

    def scan(self, hours_later=0):
        for path in self.dates:
            url = self.site.root + path
            (state,) = pages.states(self.fleet.store, self.site.root, [pages.key_of(url)])
            older = pages.to_store(url, state._replace(checked_at=state.checked_at - 3600 * hours_later))
            self.call("HSET", "pages", older["key"], older["state"])
        self.call("HDEL", "meta", "scan_at")
        return self.visit(CHECKS)

    def schedule_until(self, condition):
        until(lambda: (tick(self.fleet.store), condition())[1], 60)

    def settle(self):
        self.schedule_until(lambda: (registry.due(self.fleet.store, self.site.root) or 0) > time.time() + 5)
        return self.changes()

    def call(self, command, key, *args):
        return self.fleet.store.sites.call(command, keys.site(self.site.root, key), *args)


@pytest.fixture
def site(fleet, web):
    site = Standing(fleet, web.site())
    yield site
    with Client(fleet.redis.url) as client:
        client.remove(site.site.root)


def test_own_dates_have_only_their_moved_pages_checked(site):
    assert site.add() == {} and site.pages_asked == sorted(site.dates)
    site.dates |= {"/1": FEB, "/2": FEB}
    site.texts["/1"] = "Edited."
    site.deploy()
    assert site.visit() == {"/1": "content"}
    assert site.pages_asked == ["/1", "/1", "/2"]
    assert (site.status["fingerprints"], site.status["page_requests_today"]) == (12, 15)


def test_date_that_moved_ahead_of_a_cached_page_gets_a_second_look(site):
    site.add()
    site.dates["/2"] = FEB
    site.deploy()
    assert site.visit() == {}
    assert site.scan() == {} and site.pages_asked == []
    site.texts["/2"] = "The cache has let the edit through."
    site.deploy()
    assert site.scan(hours_later=1) == {"/2": "content"} and site.pages_asked == ["/2", "/2"]
    assert (site.events[0]["previous_lastmod"], site.verdict) == (JAN, "own")


def test_budget_is_kept_and_what_it_leaves_unchecked_is_announced(site):
    site.add(verify_budget=17)
    site.deploy("2", stamp=FEB)
    said = site.visit()
    assert len(site.pages_asked) == 5 and said == dict.fromkeys(site.dates.keys() - site.pages_asked, "rebuild")
    site.deploy("3", stamp=MAR)
    assert site.visit() == dict.fromkeys(site.dates, "rebuild") and site.pages_asked == []

    site.call("HINCRBY", "meta", "checks_day", -1)  # the next day
    assert site.scan(hours_later=1) == {} and site.pages_asked == sorted(site.dates)


def test_second_looks_count_against_the_budget(site):
    site.add(verify_budget=15, per_host=1)
    site.dates |= {"/1": FEB, "/2": FEB}
    site.texts |= {"/1": "Edited.", "/2": "Edited too."}
    site.deploy()
    assert sorted(site.visit().values()) == ["content", "lastmod"] and len(site.pages_asked) == 3


def hold_a_rebuild(site):
    """Runs the visit that reads a rebuild, and no other."""
    site.add()
    site.deploy("2", stamp=FEB)
    site.fleet.paced(site.site, "/sitemap.xml", verify=True)
    site.site.requests.clear()
    assert site.changes() == {} and site.call("ZCARD", "checks") == 12


def test_moved_lastmod_that_has_waited_an_hour_is_announced(site):
    hold_a_rebuild(site)
    for key in site.call("ZRANGE", "checks", 0, 3):
        site.call("ZINCRBY", "checks", -3_600_000, key)
    said = site.settle()
    assert list(said.values()) == ["rebuild"] * 4 and len(site.pages_asked) == 8


def test_turning_verify_off_announces_what_was_held(site):
    hold_a_rebuild(site)
    assert site.add(verify=False) == dict.fromkeys(site.dates, "rebuild") and site.pages_asked == []


def test_failed_sweep_announces_what_was_held(site):
    hold_a_rebuild(site)
    site.site.files["/sitemap.xml"] = 500
    site.call("HDEL", "meta", "sweep_due")
    assert site.settle() == dict.fromkeys(site.dates, "rebuild")


def test_held_page_that_moves_again_or_goes_has_one_event(site):
    hold_a_rebuild(site)
    del site.dates["/0"]
    site.texts["/1"] = "Edited."
    site.deploy("3", stamp=MAR)
    assert site.harvest() == {"/1": "content"} and "/0" not in site.pages_asked
    assert [(e["op"], e.get("previous_lastmod")) for e in site.events] == [("removed", None), ("changed", JAN)]


def test_held_page_that_expires_from_a_feed_is_announced_first(site):
    def publish(*paths, day):
        items = "".join(f"<item><link>ROOT{path}</link><pubDate>{day}</pubDate></item>" for path in paths)
        site.site.files["/sitemap.xml"] = f"<rss><channel>{items}</channel></rss>"

    publish("/0", "/1", day=JAN)
    site.add()
    publish("/0", "/1", day=FEB)
    site.fleet.paced(site.site, "/sitemap.xml", verify=True)
    assert site.changes() == {}
    publish("/1", day=FEB)
    assert site.harvest() == {"/0": "lastmod"}
    assert [(event["op"], event.get("reason")) for event in site.events] == [("changed", None), ("removed", "expired")]


def test_fixed_schedule_checks_pages_between_its_sweeps(fleet, site):
    site.add(every="1d")
    assert site.pages_asked == sorted(site.dates) and site.site.asked.count("/sitemap.xml") == 1
    assert [one.summary.kind for one in contents.history(fleet.store, site.site.root)][-2:] == ["visit", "sweep"]
    assert int(site.call("HGET", "meta", "sweep_due")) / 1000 - time.time() == pytest.approx(86_400, abs=400)


def test_undated_pages_come_due_by_their_own_pace(fleet, site):
    site.dates = dict.fromkeys(site.dates)
    site.deploy()
    with Client(fleet.redis.url) as client:
        client.add(site.site.root, verify=True, every="auto", min_every=1, max_every=2)
    site.schedule_until(lambda: site.status["fingerprints"] == 12)
    site.texts["/3"] = "Edited."
    site.deploy()
    site.schedule_until(lambda: site.changes() == {"/3": "content"})


def test_pause_stops_page_requests(fleet, site):
    hold_a_rebuild(site)
    with Client(fleet.redis.url) as client:
        site.site.files |= dict.fromkeys(site.dates, lambda _: client.pause(site.site.root) or 500)
        site.schedule_until(lambda: site.call("ZCARD", "checks") < 12)  # a task saves its findings as it stops
        assert len(site.pages_asked) <= 2  # those that were under way
        site.deploy("2")
        client.resume(site.site.root)
    assert len(site.settle()) <= 2 and site.pages_asked == sorted(site.dates)


def test_no_page_request_goes_to_a_blocked_domain(fleet, web, site):
    hold_a_rebuild(site)
    other = web.site({"/moved": page("Moved.")})
    site.site.files["/1"] = redirect(f"{other.root}/moved")
    fleet.command("block", other.root.removeprefix("http://"), check=True)
    said = site.settle()
    fleet.command("unblock", other.root.removeprefix("http://"), check=True)
    assert said == {"/1": "rebuild"} and other.requests == []


def test_workers_killed_during_checks_lose_no_change_and_repeat_none(new_fleet, web):
    fleet = new_fleet(HARVESTER_LEASE_SECONDS="1")
    site, workers = Standing(fleet, web.site(), pages=200), [fleet.worker()]
    site.add()
    edited = {f"/{number}" for number in range(0, 200, 3)}
    site.texts |= dict.fromkeys(edited, "Edited.")
    site.deploy("2", stamp=FEB)
    site.site.files |= {path: page(site.texts[path], "2", delay=0.03) for path in site.dates}
    site.make_due()
    for requests in (30, 140, 250):
        site.schedule_until(lambda requests=requests: len(site.site.requests) >= requests)
        kill(workers[-1])
        workers.append(fleet.worker())
    assert site.settle() == dict.fromkeys(edited, "content")
    assert 200 + len(edited) < len(site.pages_asked) <= site.status["page_requests_today"] - 200
    assert fleet.leftovers() == [] and site.call("ZCARD", "checks") == 0


def test_backup_keeps_fingerprints_and_what_is_held(new_fleet, web, tmp_path):
    first, second = new_fleet(), new_fleet()
    first.worker()
    site = Standing(first, web.site())
    hold_a_rebuild(site)
    first.command("backup", tmp_path / "backup", check=True)
    second.command("restore", tmp_path / "backup", check=True)
    second.worker()

    site.move_to(second)
    site.texts["/1"] = "Edited."
    site.deploy("2")
    assert site.changes() == {} and (site.status["fingerprints"], site.verdict) == (12, "rebuild")
    assert site.settle() == {"/1": "content"} and site.events[0]["previous_lastmod"] == JAN
