"""A removal needs two passes over all a site's files, and more if pages are moving."""

import itertools

import pytest

from tests.rig.events import Events
from tests.rig.fleet import codes
from tests.rig.web import feed, in_turn, index, urlset


def numbered(count, start=0):
    return [f"/{number}" for number in range(start, start + count)]


def removed(fleet, site):
    events = Events(fleet, site.root.removeprefix("http://"), site).read()
    return site.paths(event["url"] for event in events if event["op"] == "removed")


def passes(site):
    return site.asked.count("/robots.txt")


def editions(site, *files):
    """Serve each edition of the files for one pass, and then the last for good."""
    site.requests.clear()
    site.shards(**{name: lambda _, n=name: urlset(*files[min(passes(site), len(files)) - 1][n]) for name in files[0]})


def test_file_that_is_split_after_its_index_was_read_loses_no_page(fleet, web):
    posts, others = numbered(40), urlset(*numbered(60, start=40))
    fleet.harvest(site := web.site().shards(post=urlset(*posts), page=others))
    old_index = site.files["/sitemap.xml"]
    site.shards(post=urlset(*posts[:20]), post2=urlset(*posts[20:]), page=others)
    site.files["/sitemap.xml"] = in_turn(old_index, site.files["/sitemap.xml"])
    summary = fleet.harvest(site)
    assert (summary.state, summary.problems, summary.urls, summary.added) == ("complete", [], 100, 0)
    assert removed(fleet, site) == []


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations("ace", 2)))
def test_page_that_moves_between_any_two_files_is_not_removed(fleet, web, source, target):
    neither = {name: [f"/{name}"] for name in "abcde"}
    editions(site := web.site(), neither | {source: [f"/{source}", "/moving"]})
    fleet.harvest(site)
    editions(site, neither, neither | {target: [f"/{target}", "/moving"]})
    summary = fleet.harvest(site)
    assert (summary.problems, summary.added, removed(fleet, site), passes(site)) == ([], 0, [], 2)


def test_page_that_several_passes_miss_while_others_move_is_not_removed(fleet, web):
    left, right = {"a": ["/a", "/restless"], "b": ["/b"]}, {"a": ["/a"], "b": ["/b", "/restless"]}
    editions(site := web.site(), left | {"b": ["/b", "/missed", "/deleted"]})
    fleet.harvest(site)
    editions(site, right, left, right, left, right, left | {"b": ["/b", "/missed"]})
    assert (fleet.harvest(site).problems, removed(fleet, site), passes(site)) == ([], ["/deleted"], 6)


def test_page_that_only_the_second_pass_lacks_waits_for_the_next_sweep(fleet, web):
    editions(site := web.site(), {"a": ["/a", "/early", "/late"]})
    fleet.harvest(site)
    editions(site, {"a": ["/a", "/late"]}, {"a": ["/a"]})
    assert (codes(fleet.harvest(site)), removed(fleet, site)) == (["removals-waiting"], ["/early"])
    assert (codes(fleet.harvest(site)), removed(fleet, site)) == ([], ["/late"])


def test_second_pass_is_conditional_and_starts_again_from_robots(fleet, web):
    files = {name: urlset(f"/{name}") for name in "abc"}
    fleet.harvest(site := web.site().shards(**files | {"b": urlset("/b", "/deleted")}))
    site.shards(**files).requests.clear()
    assert fleet.harvest(site).removed == 1
    second = site.asked.index("/robots.txt", 1)
    assert sorted(site.asked[:second]) == sorted(site.asked[second:])
    assert {one.status for one in site.requests[second:] if one.url.removeprefix(site.root) in site.files} == {304}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"one": urlset("/a 2026-01-02", "/b", "/new")},
        {"one": urlset("/a 2026-01-01", "/b")},
        {"one": urlset("/a 2026-01-02"), "two": urlset("/b", "/c")},
        {"feed": feed("/newer")},
        {"one": urlset("/a 2026-01-02"), "two": 500},
    ],
    ids=["nothing", "an addition", "an earlier date", "a move", "an expiry", "a removal that is held"],
)
def test_there_is_no_second_pass_without_something_to_remove(fleet, web, change):
    files = {"one": urlset("/a 2026-01-02", "/b"), "two": urlset("/c"), "feed": feed("/older")}
    fleet.harvest(site := web.site().shards(**files))
    site.shards(**files | change).requests.clear()
    assert (fleet.harvest(site).removed, passes(site)) == ("feed" in change, 1)


EMPTIED = {"a file": {"/big.xml": urlset()}, "an index": {"/inner.xml": index()}}


@pytest.fixture
def nested(fleet, web):
    site = web.site().shards(inner=index("/big.xml"), other=urlset("/other", "/deleted"))
    site.files["/big.xml"] = urlset(*numbered(10))
    fleet.harvest(site)
    return site


@pytest.mark.parametrize("what", EMPTIED)
def test_emptied_file_holds_its_own_removals_until_the_next_sweep_agrees(fleet, nested, what):
    nested.files |= EMPTIED[what] | {"/other.xml": urlset("/other")}
    (problem,) = fleet.harvest(nested).problems
    assert (problem.code, problem.count, removed(fleet, nested)) == ("removals-waiting", 10, ["/deleted"])
    assert "suddenly lists nothing" in problem.message
    assert (fleet.harvest(nested).problems, removed(fleet, nested)) == ([], numbered(10))


@pytest.mark.parametrize("what", EMPTIED)
def test_file_that_is_empty_for_one_sweep_makes_no_event(fleet, nested, what):
    whole = nested.files
    for nested.files in (whole | EMPTIED[what], whole, whole | EMPTIED[what], whole):
        summary = fleet.harvest(nested)
        assert (summary.added, summary.changed, summary.removed, summary.urls) == (0, 0, 0, 12)


@pytest.mark.parametrize(("entries", "at_once"), [(9, 9), (10, 0)])
def test_sites_only_file_is_believed_at_once_if_it_had_few_entries(fleet, web, entries, at_once):
    fleet.harvest(site := web.site({"/sitemap.xml": urlset(*numbered(entries))}))
    site.files["/sitemap.xml"] = urlset()
    assert [fleet.harvest(site).removed for _ in range(2)] == [at_once, entries - at_once]


def test_run_from_a_start_sitemap_reads_the_sites_other_sources_only_before_it_removes(fleet, web):
    fleet.harvest(site := web.site().shards(one=urlset("/a", "/moved", "/deleted"), two=urlset("/b")))
    site.requests.clear()
    fleet.harvest(f"{site.root}/one.xml")
    assert "/two.xml" not in site.asked
    site.shards(one=urlset("/a"), two=urlset("/b", "/moved"))
    assert (codes(fleet.harvest(f"{site.root}/one.xml")), removed(fleet, site)) == ([], ["/deleted"])


def test_run_from_a_start_sitemap_with_other_filters_never_removes(fleet, web):
    fleet.harvest(site := web.site().shards(one=urlset("/a", "/moved", "/deleted"), two=urlset("/b")))
    site.shards(one=urlset("/a"), two=urlset("/b", "/moved"))
    for _ in range(7):
        assert codes(fleet.harvest(f"{site.root}/one.xml", include=["/a"])) == ["removals-waiting"]
    assert removed(fleet, site) == []
    assert (codes(fleet.harvest(site)), removed(fleet, site)) == ([], ["/deleted"])


def test_earlier_date_waits_while_a_file_that_may_have_the_later_one_fails(fleet, web):
    """Another file still gives the page an earlier date, so it is never unlisted."""
    neither = {"a": ["/a"], "b": ["/b"], "old": ["/page 2026-01-01"]}
    editions(site := web.site(), neither | {"a": ["/a", "/page 2026-02-02"]})
    fleet.harvest(site)
    for then, changed in [({"b": ["/b", "/page 2026-02-02"]}, 0), ({}, 1)]:
        editions(site, neither)
        site.files["/b.xml" if then else "/a.xml"] = 503
        assert fleet.harvest(site).changed == 0
        editions(site, neither | then)
        assert [fleet.harvest(site).changed for _ in range(2)] == [changed, 0]
