import json
import time

import pytest

from harvester import Client, InputError
from harvester.core.model import utc
from harvester.store import keys
from harvester.store.sites import contents, listing, registry
from tests.rig.events import Events
from tests.rig.fleet import codes
from tests.rig.servers import until
from tests.rig.web import index, news, urlset

JAN, FEB, MAR, APR = (f"2026-0{month}-01T00:00:00Z" for month in (1, 2, 3, 4))


class Paced:
    """A site under `auto`. Each run gives its events, and leaves its summary and what it asked for."""

    def __init__(self, fleet, site):
        self.fleet, self.site = fleet, site
        self._events = Events(fleet, site.root.removeprefix("http://"), site)

    def visit(self, *names, **options):
        said = self._run(*(f"/{name}.xml" for name in names), **options)
        assert self.summary.kind == "visit"
        return said

    def sweep(self, **options):
        said = self._run(sweep=True, **options)
        assert self.summary.kind == "sweep"
        return said

    def next_kind(self, **options):
        self._run(**options)
        return self.summary and self.summary.kind

    def key(self, command, name):
        return self.fleet.store.sites.call(command, keys.site(self.site.root, name))

    def _run(self, *due, **options):
        self.site.requests.clear()
        self.summary = self.fleet.paced(self.site, *due, **options)
        self.events = self._events.read()
        return sorted(f"{event['op']} {event['url'].removeprefix(self.site.root)}" for event in self.events)


@pytest.fixture
def site(web):
    return web.site()


@pytest.fixture
def run(fleet, site):
    return Paced(fleet, site)


def padded(site, **files):
    """With so many other files that a few visits do not bring a sweep forward."""
    site.shards(**files, **{f"pad{number}": urlset(f"/pad{number}") for number in range(12)})


def test_visit_asks_only_for_the_files_that_are_due(site, run):
    site.shards(one=urlset("/a"), two=urlset("/b"))
    assert run.next_kind() == "sweep"
    site.shards(one=urlset("/a", "/c"), two=urlset("/b", "/d"))
    assert run.visit("one") == ["added /c"]
    assert site.asked == ["/one.xml"]
    assert (run.summary.state, run.summary.urls, run.summary.added, run.summary.sitemaps) == ("complete", 3, 1, 1)
    assert run.sweep() == ["added /d"]


def test_lastmod_that_moved_forward_is_announced_at_once_and_only_once(site, run):
    site.shards(one=urlset(f"/a {JAN}"), two=urlset(f"/a {JAN}", f"/b {MAR}"))
    run.sweep()
    site.shards(one=urlset(f"/a {FEB}"), two=urlset(f"/a {FEB}", f"/b {FEB}"))
    assert run.visit("one", "two") == ["changed /a"]
    assert (run.events[0]["previous_lastmod"], run.events[0]["lastmod"], run.summary.changed) == (JAN, FEB, 1)
    assert run.sweep() == ["changed /b"]
    assert run.events[0]["previous_lastmod"] == MAR


def test_date_that_flaps_between_two_copies_of_a_file_is_no_change(site, run):
    for date in (FEB, JAN, FEB, JAN, FEB):
        site.shards(one=urlset(f"/a {date}"))
        assert (run.visit("one") if site.requests else run.sweep()[1:]) == []
    assert run.sweep() == []


def test_later_listing_in_a_file_that_was_not_visited_still_counts(site, run):
    site.shards(one=urlset(f"/a {JAN}"), two=urlset(f"/a {MAR}"))
    run.sweep()
    site.shards(one=urlset(f"/a {FEB}"), two=urlset(f"/a {MAR}"))
    assert run.visit("one") == []
    site.shards(one=urlset(f"/a {APR}"), two=urlset(f"/a {MAR}"))
    assert run.visit("one") == ["changed /a"]
    assert run.sweep() == []


def test_newer_pages_in_many_other_files_do_not_hold_a_change_back(site, run):
    others = {f"f{number}": urlset(f"/p{number} {APR}") for number in range(20)}
    site.shards(one=urlset(f"/a {JAN}"), **others)
    run.sweep()
    site.shards(one=urlset(f"/a {FEB}"), **others)
    assert run.visit("one") == ["changed /a"]


@pytest.mark.parametrize("reader", ["sweep", "visit"])
def test_edit_of_a_page_that_a_news_sitemap_listed_first_is_announced_once(site, run, reader):
    padded(site, news=news("/old"), main=urlset(f"/old {JAN}"))
    run.sweep()
    padded(site, news=news("/old", "/story"), main=urlset(f"/old {JAN}"))
    assert run.visit("news") == ["added /story"]
    padded(site, news=news("/old", "/story"), main=urlset(f"/old {JAN}", f"/story {FEB}"))
    assert run.visit("main") == []
    padded(site, news=news("/old", "/story"), main=urlset(f"/old {JAN}", f"/story {MAR}"))
    assert (run.sweep() if reader == "sweep" else run.visit("main")) == ["changed /story"]
    assert (run.events[0]["previous_lastmod"], run.events[0]["lastmod"]) == (FEB, MAR)
    assert run.visit("main", "news") == run.sweep() == []


@pytest.mark.parametrize("reader", ["sweep", "visit"])
def test_first_lastmod_is_a_change_if_it_is_later_than_the_files_previous_read(site, run, reader):
    padded(site, one=urlset("/old", "/edited"))
    run.sweep()
    padded(site, one=urlset(f"/old {JAN}", f"/edited {utc(time.time() + 2)}"))
    assert (run.sweep() if reader == "sweep" else run.visit("one")) == ["changed /edited"]
    assert "previous_lastmod" not in run.events[0] and run.sweep() == []


@pytest.mark.parametrize("rest", [JAN, APR], ids=["the other files are older", "they have newer pages"])
def test_each_edit_is_announced_once_when_more_files_list_the_page_than_a_visit_reads(site, run, rest):
    dates = dict.fromkeys((f"f{number}" for number in range(20)), JAN)

    def publish():
        site.shards(**{name: urlset(f"/a {date}", f"/b {JAN}", f"/{name} {rest}") for name, date in dates.items()})

    publish()
    run.sweep()
    for edit, names in [(FEB, ["f0", "f19", "f7"]), (MAR, ["f7", "f3", "f0"])]:
        by_visit = []
        for name in names:  # the edit reaches one file after another
            dates[name] = edit
            publish()
            by_visit += run.visit(name)
        # Where an unread file may already have had the date, a visit leaves the edit to the sweep.
        assert (by_visit, run.sweep()) == ((["changed /a"], []) if rest == JAN else ([], ["changed /a"]))
    assert run.sweep() == []


def test_first_lastmod_that_visits_leave_to_the_sweep_outlasts_later_reads_of_its_file(site, run):
    others = {f"f{number}": urlset("/shared", f"/{number} 2099-01-01") for number in range(20)}
    site.shards(one=urlset("/edited", "/shared"), **others)
    run.sweep()
    edited = f"/edited {utc(time.time() + 1)}"
    site.shards(one=urlset(edited, "/shared"), **others)
    assert run.visit("one") == []
    until(lambda: utc(time.time()) > edited.split()[1])
    assert run.visit("one") == []
    site.shards(one=urlset(edited, "/shared", "/new"), **others)
    assert run.visit("one") + run.sweep() == ["added /new", "changed /edited"]


def test_page_that_comes_and_goes_between_sweeps_is_removed_with_its_last_entry(site, run, fleet):
    padded(site, one=urlset("/a"))
    run.sweep()
    for page, said in [(f"/b {JAN}", ["added /b"]), (f"/b {FEB}", ["changed /b"]), ("/c", ["added /c"])]:
        padded(site, one=urlset("/a", page))
        assert run.visit("one") == said
    assert "/b" in fleet.pages(site)
    assert (run.sweep(), run.events[0]["lastmod"]) == (["removed /b"], FEB)
    assert not run.key("EXISTS", "left") and not run.key("EXISTS", "unjudged")


def test_busy_file_does_not_pile_up_batches(site, run, fleet):
    for pages in range(1, 12):
        site.shards(one=urlset(*(f"/{number}" for number in range(pages))))
        run.visit("one") if pages > 1 else run.sweep()
    assert run.key("HLEN", "batches") == 1
    assert len(fleet.pages(site)) == 11


def test_batch_that_two_files_share_outlives_the_first_to_drop_it(site, run, fleet):
    padded(site, one=urlset("/a"), two=urlset("/a"))
    run.sweep()
    padded(site, one=urlset("/a", "/b"), two=urlset("/a", "/b"))
    run.visit("one")
    run.visit("two")
    padded(site, one=urlset("/a", "/b", "/c"), two=urlset("/a", "/b"))
    run.visit("one")
    assert (run.sweep(), codes(run.summary)) == ([], [])
    assert [request.status for request in site.requests if "two" in request.url] == [304]


def test_visit_goes_on_to_the_children_that_an_index_newly_lists_or_dates_anew(site, run):
    site.files = {f"/{name}.xml": urlset(f"/{name}") for name in "abcd"}
    site.files["/sitemap.xml"] = index(f"/a.xml {JAN}", f"/b.xml {JAN}", "/c.xml")
    run.sweep()
    site.files["/sitemap.xml"] = index(f"/a.xml {JAN}", f"/b.xml {FEB}", "/c.xml", "/d.xml")
    assert run.visit("sitemap") == ["added /d"]
    assert sorted(site.asked) == ["/b.xml", "/d.xml", "/sitemap.xml"]
    assert run.visit("d") == [] and site.asked == ["/d.xml"]


def test_index_that_dates_every_child_now_has_not_changed(site, run):
    site.files = {f"/{name}.xml": urlset(f"/{name}") for name in "abc"}
    for ago, go in ((5, run.sweep), (0, lambda: run.visit("sitemap"))):
        site.files["/sitemap.xml"] = index(*(f"/{name}.xml {utc(time.time() - ago)}" for name in "abc"))
        go()
    assert site.asked == ["/sitemap.xml"]


def test_file_that_dates_every_page_now_gains_no_pace(site, run, fleet):
    for ago, go in ((8, run.sweep), (4, lambda: run.visit("one"))):
        site.shards(one=urlset(*(f"/{number} {utc(time.time() - ago)}" for number in range(12))))
        said = go()
    record = contents.record(fleet.store, site.root, f"{site.root}/one.xml")
    assert (said, record.pace.changed_at) == ([], None)
    assert record.changed_at < record.read_at


def test_visits_do_not_count_towards_retiring_a_file(site, run):
    padded(site, one=urlset("/a"))
    run.sweep()
    padded(site, one=404)
    for sweeps in (1, 2, 3):
        for _ in range(3):
            assert (run.visit("one"), run.summary.state, codes(run.summary)) == ([], "failed", ["not-found"])
        assert run.sweep() == ["removed /a"] * (sweeps == 3)


def test_waiting_removal_brings_the_sweep_forward_to_when_visits_have_cost_as_much(site, run, fleet):
    site.shards(one=urlset("/a", "/b"))
    run.sweep()
    cost = len(site.requests)
    for _ in range(cost + 1):
        run.visit("one")
    site.shards(one=urlset("/a"))
    assert (run.visit("one"), run.next_kind(), len(run.events)) == ([], "sweep", 1)

    site.shards(one=urlset("/c"))
    for _ in range(cost - 1):
        run.visit("one")
    meta = keys.site(site.root, "meta")
    assert int(fleet.store.sites.call("HGET", meta, "sweep_due")) / 1000 == pytest.approx(time.time() + 86400, abs=600)
    assert (run.visit("one"), run.next_kind()) == ([], "sweep")


def test_other_options_make_the_next_run_a_sweep_and_end_the_visits_that_they_exclude(site, run, fleet):
    site.shards(one=urlset("/a"), two=urlset("/b"))
    run.sweep()
    assert run.next_kind(sitemap_exclude=["two"]) == "sweep"
    run.visit("one", "two", sitemap_exclude=["two"])
    assert site.asked == ["/one.xml"]
    assert site.paths(contents.next_visits(fleet.store, site.root)) == ["/one.xml", "/sitemap.xml"]


def test_command_that_reads_one_sitemap_does_not_stand_for_the_sweep(site, run, fleet):
    site.shards(one=urlset("/a"), two=urlset("/b"))
    run.sweep()
    fleet.harvest(site)
    assert run.next_kind() is None and run.visit("one") == []
    fleet.harvest(f"{site.root}/one.xml")
    assert run.next_kind() == "sweep"


def test_site_without_a_sitemap_is_asked_again_within_a_day(site, run, fleet):
    run.sweep()
    assert registry.due(fleet.store, site.root) == pytest.approx(time.time() + 86400, abs=600)


def test_failed_sweep_is_followed_by_a_sweep(site, run, fleet):
    site.otherwise = 500
    assert (run.next_kind(), run.summary.state) == ("sweep", "failed")
    assert contents.next_visits(fleet.store, site.root) == {}
    assert run.next_kind() == "sweep"


def test_lost_batch_does_not_stop_visits_and_is_mended_by_the_next_sweep(site, run, fleet):
    site.shards(one=urlset("/a", "/b"))
    run.sweep()
    run.key("DEL", "batches")
    site.shards(one=urlset("/a", "/c"))
    assert run.visit("one") == ["added /c"]
    assert (run.sweep(), fleet.pages(site)) == (["removed /b"], ["/a", "/c"])


def test_status_gives_each_files_times_and_the_state_of_the_last_sweep(site, run, fleet):
    site.shards(one=urlset("/a"), two=500)
    run.sweep()
    run.visit("one")
    status = json.loads(fleet.command("status", site.root, "--json").stdout)
    assert (status["kind"], status["state"], len(status["problems"])) == ("visit", "partial", 1)
    one, _, two = status["sitemaps"]
    assert one["last_change"] <= one["last_read"] <= utc(time.time()) < one["next_visit"]
    assert (two["last_read"], two["last_change"], two["next_visit"] > utc(time.time())) == (None, None, True)
    assert "Next visit" in fleet.command("status", site.root).stdout


def test_file_that_fails_on_a_visit_shows_at_once_and_clears_when_it_is_read_again(site, run, fleet):
    def shown():
        status = json.loads(fleet.command("status", site.root, "--json").stdout)
        assert listing.shelf(fleet.store, status["state"]).holding([site.root]) == [site.root]
        return status["state"], [(problem["code"], problem["sitemap"][-7:]) for problem in status["problems"]]

    padded(site, one=urlset("/a"), two=urlset("/b"))
    run.sweep()
    site.files["/one.xml"] = 403
    for name in ("one", "two"):
        assert (run.visit(name), shown()) == ([], ("partial", [("refused", "one.xml")]))
    site.files["/one.xml"] = urlset("/a")
    assert (run.visit("one"), site.requests[0].status, shown()) == ([], 304, ("complete", []))


def test_standing_fleet_visits_a_busy_file_and_leaves_the_archive_alone(new_fleet, web):
    fleet, pages = new_fleet(), []
    archive = {f"old{n}": urlset(*(f"/old{n}/{day} 2019-01-0{day}" for day in (1, 2, 3))) for n in range(5)}
    site = web.site().shards(**archive, busy=lambda _: pages.append(f"/new{len(pages)}") or urlset(*pages))
    fleet.worker()
    with Client(fleet.redis.url) as client:
        client.add(site.root, every="auto", min_every=1, max_every=1200)
        fleet.standing("status")
        until(lambda: len(pages) >= 4, 60)
        assert client.wait(site.root).kind in ("visit", "sweep") and site.asked.count("/robots.txt") == 1
        assert max(site.asked.count(f"/{name}.xml") for name in archive) <= 2
        assert client.harvest(site.root).kind == "sweep"
        event = next(event for event in client.changes("g") if event.entry.url.endswith("/new2"))
        assert (len(event), event.op, event.reason) == (4, "added", None) and event.seen <= utc(time.time())
        with pytest.raises(InputError, match="min_every must not be above max_every"):
            client.add(site.root, min_every=60, max_every=30)
