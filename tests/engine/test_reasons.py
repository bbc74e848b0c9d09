import itertools
from unittest.mock import patch

import pytest

from harvester.admin.remove import remove_site
from harvester.formats.batch import Batch
from harvester.store.events.shared import Holders
from harvester.store.migrations import old_stream
from tests.rig.events import Events
from tests.rig.fleet import rows
from tests.rig.web import feed, in_turn, index, news, redirect, urlset

_groups = itertools.count()


def removals(fleet, site):
    events = Events(fleet, f"reasons{next(_groups)}", site).read()
    return {event["url"].removeprefix(site.root): event["reason"] for event in events if event["op"] == "removed"}


@pytest.mark.parametrize("fleeting", [feed, news])
@pytest.mark.parametrize("order", [sorted, lambda names: sorted(names, reverse=True)], ids=["first", "last"])
def test_url_has_expired_if_only_a_feed_or_news_sitemap_listed_it(fleet, web, fleeting, order):
    site = web.site()
    for one, two in [(["/both", "/only"], ["/both", "/plain"]), (["/new"], ["/other"])]:
        files = {"one": fleeting(*one), "two": urlset(*two)}
        fleet.harvest(site.shards(**{name: files[name] for name in order(files)}))
    assert removals(fleet, site) == {"/only": "expired", "/both": "unlisted", "/plain": "unlisted"}


def test_feed_and_sitemap_with_the_same_entries_are_told_apart(fleet, web):
    site = web.site()
    for page in ("/a", "/b"):
        fleet.harvest(site.shards(one=feed(page), two=urlset(page)))
    assert removals(fleet, site) == {"/a": "unlisted"}


@pytest.mark.parametrize("fleeting", [feed, news])
def test_reason_outlasts_a_wait_and_the_file_itself(fleet, web, fleeting):
    site = web.site()
    fleet.paced(site.shards(one=fleeting("/a"), two=urlset("/c")))
    fleet.paced(site.shards(one=fleeting("/b"), two=urlset("/c")), "/one.xml")
    fleet.harvest(site.shards(two=500))
    fleet.harvest(site.shards(two=urlset("/c")))
    assert removals(fleet, site) == {"/a": "expired", "/b": "expired"}


@pytest.mark.parametrize("options", [{"exclude": ["tag"]}, {"include": ["/in/[a-c]"]}, {"scope": "directory"}], ids=str)
def test_url_that_a_narrowed_filter_drops_is_withdrawn(fleet, web, options):
    site = web.site({"/sitemap.xml": index("/in/one.xml"), "/in/one.xml": urlset("/in/a", "/in/b", "/in/c", "/tag")})
    fleet.harvest(site)
    site.files["/in/one.xml"] = urlset("/in/a", "/in/c", "/tag")
    fleet.harvest(site, **options)
    assert removals(fleet, site) == {"/tag": "withdrawn", "/in/b": "unlisted"}


def test_url_past_a_lowered_limit_is_withdrawn(fleet, web):
    fleet.harvest(site := web.site({"/sitemap.xml": urlset("/a", "/" + "b" * 200)}))
    fleet.harvest(site, max_url_length=150)
    assert [*removals(fleet, site).values()] == ["withdrawn"]


def test_reason_chooses_among_removals_and_leaves_other_events(fleet, web):
    site = web.site()
    fleet.harvest(site.shards(one=feed("/a"), two=urlset("/b")))
    fleet.harvest(site.shards(one=feed(), two=urlset("/c")))
    remove_site(fleet.store, site.root, announce=True)
    printed = fleet.command("changes", "--group", "why", "--site", site.root, "--reason", "Unlisted,withdrawn").stdout
    said = sorted((event["url"][-2:], event.get("reason", event["op"])) for event in rows(printed))
    assert [page for page, what in said if what == "added"] == ["/a", "/b", "/c"]
    # /a had expired, which is left out, and was then withdrawn with its site.
    assert [one for one in said if one[1] != "added"] == [("/a", "withdrawn"), ("/b", "unlisted"), ("/c", "withdrawn")]
    assert "not 'gone'" in fleet.command("changes", "--group", "why", "--reason", "gone").stderr


def test_removal_that_format_1_stored_without_a_reason_is_unlisted(new_fleet):
    fleet, fields = new_fleet(), {"site": "http://a.test", "op": "removed", "sitemap": "s", "count": 1, "first": 0}
    entries = Batch({"url": ["http://a.test/"]}).pack()
    fleet.redis.client.xadd("harvester:changes", fields | {"batch": "5f1d-1778405610000000", "entries": entries})
    list(old_stream.steps(fleet.store))
    (event,) = rows(fleet.command("changes", "--group", "g", "--reason", "unlisted").stdout)
    assert (event["reason"], event["seen"]) == ("unlisted", "2026-05-10T09:33:30Z")


class Index:
    """A consumer that skips `shared`."""

    def __init__(self, fleet):
        self._events, self._urls = Events(fleet, "index"), set()

    def urls(self):
        for event in self._events.read():
            if event.get("reason") != "shared":
                (self._urls.discard if event["op"] == "removed" else self._urls.add)(event["url"])
        return self._urls


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2], ids=str)
def test_page_of_several_sites_is_deleted_when_the_last_drops_it(new_fleet, web, order):
    fleet, sites = new_fleet(), [web.site() for _ in range(3)]
    fleet.worker()
    page, consumer = f"{sites[0].root}/page", Index(fleet)
    fleet.harvest_all([site.shards(one=urlset(page, "/own")) for site in sites], scope="any")
    for number in order:
        assert page in consumer.urls()
        fleet.harvest(sites[number].shards(one=urlset("/own")), scope="any")
    assert consumer.urls() == {f"{site.root}/own" for site in sites}


def test_www_twin_that_format_1_stored_counts_as_a_holder(new_fleet, web):
    fleet, bare, www = new_fleet(), web.site(root="http://twin.test"), web.site(root="http://www.twin.test")
    fleet.worker()
    fleet.harvest_all([site.shards(one=urlset(f"{www.root}/a")) for site in (bare, www)])
    fleet.redis.client.delete("harvester:holders")
    remove_site(fleet.store, www.root, announce=True)
    assert removals(fleet, www) == {"/a": "shared"}


def test_site_that_moved_is_removed_without_its_pages(new_fleet, web):
    fleet, old, new = new_fleet(), web.site().shards(one=urlset("/a")), web.site().shards(one=urlset("/a", "/b"))
    fleet.worker()
    consumer = Index(fleet)
    fleet.harvest(old)
    old.files = {path: redirect(new.root + path) for path in ("/robots.txt", "/sitemap.xml", "/one.xml")}
    fleet.harvest_all([old, new])
    assert consumer.urls() == {f"{new.root}/a", f"{new.root}/b"}
    assert fleet.command("remove", old.root, "--announce").returncode == 0
    assert consumer.urls() == {f"{new.root}/a", f"{new.root}/b"}
    assert fleet.command("remove", new.root, "--announce").returncode == 0
    assert consumer.urls() == set() and "harvester:holders" not in fleet.all_keys()


@pytest.mark.parametrize("meanwhile", ["adds", "drops"])
def test_other_site_acts_between_the_question_and_the_event(new_fleet, web, meanwhile):
    fleet, one, two = new_fleet(), web.site(), web.site()
    fleet.worker()
    page, consumer, witness = f"{one.root}/page", Index(fleet), Holders.witness
    fleet.harvest(one.shards(one=urlset(page)))
    fleet.harvest(two.shards(one=urlset("/own", *[page] * (meanwhile == "drops"))), scope="any")

    def late(holders):
        fleet.harvest(two.shards(one=urlset("/own", *[page] * (meanwhile == "adds"))), scope="any")
        return witness(holders)

    with patch.object(Holders, "witness", late):
        remove_site(fleet.store, one.root, announce=True)
    assert (page in consumer.urls()) == (meanwhile == "adds")


def shards(pages, size=2):
    return {f"s{at // size}": urlset(*pages[at : at + size]) for at in range(0, len(pages), size)}


@pytest.mark.parametrize("options", [{}, {"force": True}], ids=str)
@pytest.mark.parametrize("change", ["deleted", "inserted"])
def test_url_that_shifts_into_a_file_already_read_is_not_removed(fleet, web, change, options):
    pages = [f"/{number}" for number in range(16)]
    site, after = web.site().shards(**shards(pages)), pages[:4] + pages[5:] if change == "deleted" else ["/new", *pages]
    fleet.harvest(site)
    old, new = shards(pages), shards(after)
    # A deletion tears where the earlier files were read before it, and an insertion where the index was.
    stale = ["s0", "s1", "s2", "s3", "s4"] if change == "deleted" else []
    site.shards(**{name: in_turn(old[name], body) if name in stale else body for name, body in new.items()})
    site.files["/sitemap.xml"] = in_turn(index(*(f"/{name}.xml" for name in old)), site.files["/sitemap.xml"])
    site.requests.clear()
    assert fleet.harvest(site, **options).state == "complete"
    assert removals(fleet, site) == ({"/4": "unlisted"} if change == "deleted" else {})
    assert fleet.pages(site) == sorted(after)
    # Only the first pass is forced, so a file that has not changed is downloaded once at most.
    downloads = [one for one in site.requests if one.url.endswith("/s0.xml") and one.status == 200]
    assert change == "inserted" or len(downloads) == len(options)
