"""Statuses and dates that cannot be taken at their word, and sites that have only feeds."""

import time
from dataclasses import replace
from email.utils import formatdate

import pytest

import harvester
from harvester.crawl import retry, validation
from harvester.crawl.records import Validators
from harvester.store import codec, keys
from harvester.store.sites import contents
from tests.rig.fleet import codes
from tests.rig.web import Reply, feed, in_turn, redirect, urlset

DAY = 86_400
FEED_LINK = '<link rel="alternate" type="application/rss+xml" href="/feed">'


@pytest.fixture
def read(web, monkeypatch):
    """Gives a site's pages and the codes of its problems, with no wait before a retry."""
    monkeypatch.setattr(retry, "backoff", lambda _: 0.01)

    def read(site):
        problems = []
        try:
            urls = harvester.urls(site.root, proxy=web.address, on_problem=problems.append)
        except harvester.ReadError as error:
            urls, problems = [], error.problems
        return site.paths(urls), sorted({problem.code for problem in problems})

    return read


@pytest.mark.parametrize("status", [202, 304])
def test_status_that_gives_no_file_is_retried(web, read, status):
    site = web.site({"/robots.txt": in_turn(status, "Sitemap: ROOT/s.xml"), "/s.xml": in_turn(status, urlset("/a"))})
    assert read(site) == (["/a"], ["wrong-status"])
    site.files["/s.xml"], site.requests = status, []
    assert (read(site), site.asked.count("/s.xml")) == (([], ["http-error"]), 4)


def test_bot_check_under_202_is_not_retried(web, read):
    site = web.site({"/sitemap.xml": Reply(status=202, headers={"x-amzn-waf-action": "challenge"})})
    assert (read(site), site.asked.count("/sitemap.xml")) == (([], ["bot-check"]), 1)


def test_304_for_a_file_that_has_no_validators_is_not_believed(fleet, web):
    site = web.site({"/sitemap.xml": in_turn(Reply(urlset("/a"), etag=False), 304)})
    assert [fleet.harvest(site).state for _ in range(2)] == ["complete", "failed"]
    assert fleet.pages(site) == ["/a"]


def test_retry_after_delays_the_next_hop_on_another_host(web, read):
    cdn = web.site({"/s.xml": lambda _: urlset(f"{site.root}/a")})
    site = web.site({"/robots.txt": "Sitemap: ROOT/s.xml"})
    site.files["/s.xml"] = redirect(f"{cdn.root}/s.xml", **{"Retry-After": "0.3"})
    assert read(site) == (["/a"], [])
    (moved,) = (request for request in site.requests if request.status == 302)
    assert cdn.requests[0].began - moved.ended >= 0.3

    site.files["/s.xml"], cdn.requests = redirect(f"{cdn.root}/s.xml", **{"Retry-After": "3600"}), []
    assert (read(site), cdn.requests) == (([], ["refused"]), [])


def stuck(body, modified):
    """It answers 304 to any conditional request."""

    def route(request):
        is_conditional = {"If-None-Match", "If-Modified-Since"} & request.headers.keys()
        headers = {"ETag": '"1"', "Last-Modified": formatdate(time.time() + modified, usegmt=True)}
        return Reply("" if is_conditional else body, 304 if is_conditional else 200, headers)

    return route


@pytest.mark.parametrize(
    ("first", "then", "pages"),
    [(DAY, DAY, ["/a", "/b"]), (-DAY, DAY, ["/a", "/b"]), (-DAY, -DAY, ["/a"]), (20, 20, ["/a"])],
    ids=["in the future", "in the future on a 304", "in the past", "a clock that is a little ahead"],
)
def test_last_modified_in_the_future_voids_the_validators(fleet, web, first, then, pages):
    site = web.site({"/sitemap.xml": stuck(urlset("/a"), first)})
    fleet.harvest(site)
    site.files["/sitemap.xml"] = stuck(urlset("/a", "/b"), then)
    assert ("modified-in-future" in codes(fleet.harvest(site)), fleet.pages(site)) == (then == DAY, pages)


@pytest.mark.parametrize("gap", [0.01, 1, 6, 7, 11, 16, 29])
def test_a_full_download_is_at_most_30_days_from_the_last(monkeypatch, gap):
    now = last_download = 1e9
    monkeypatch.setattr(validation, "time", type("Clock", (), {"time": lambda: now}))
    intervals = []
    while len(intervals) < 3:
        last_read, now = now, now + gap * DAY
        if validation.are_stale(Validators("", "", "", None, None, None, [], last_download), last_read):
            intervals.append((now - last_download) / DAY)
            last_download = now
    assert all(15 <= days <= 30 for days in intervals)


def test_server_that_always_answers_304_is_found_out_within_30_days(fleet, web):
    site = web.site({"/sitemap.xml": stuck(urlset("/a"), -DAY)})
    fleet.harvest(site)
    site.files["/sitemap.xml"], sitemap = stuck(urlset("/a", "/b"), -DAY), f"{site.root}/sitemap.xml"
    for days, urls in [(10, 1), (15, 2)]:  # the 304 after ten days renews nothing
        record = contents.record(fleet.store, site.root, sitemap)
        older = replace(record.validators, downloaded_at=record.validators.downloaded_at - days * DAY)
        fleet.store.sites.call(
            "HSET", keys.site(site.root, "files"), sitemap, codec.encode(record.but(validators=older))
        )
        assert fleet.harvest(site).urls == urls


def home(*links):
    return f"<!doctype html><html><head>{''.join(links)}</head><body>Welcome</body></html>"


@pytest.mark.parametrize(
    ("files", "pages", "problems"),
    [
        ({}, ["/a"], ["feed-only"]),
        ({"/": redirect("/en/"), "/en/": home(FEED_LINK.replace("/feed", "../feed"))}, ["/a"], ["feed-only"]),
        ({"/": home(FEED_LINK.replace("/feed", "feed"))}, ["/a"], ["feed-only"]),
        ({"/sitemap.xml": 403, "/sitemap.txt": ""}, ["/a"], ["feed-only"]),
        ({"/robots.txt": "Sitemap: ROOT/gone.xml"}, ["/a"], ["feed-only", "not-found"]),
        ({"/": home(FEED_LINK, "<link rel=sitemap href=dead.xml>")}, ["/a"], ["feed-only"]),
        ({"/sitemap.xml": urlset("/b")}, ["/b"], []),
        ({"/": home(FEED_LINK, "<link rel=sitemap href=s.xml>"), "/s.xml": urlset("/b")}, ["/b"], ["linked-only"]),
        ({"/sitemap.xml": 503}, [], ["refused"]),
        ({"/robots.txt": "Sitemap: ROOT/s.xml", "/s.xml": 403}, [], ["refused"]),
        ({"/robots.txt": "User-agent: *\nDisallow: /feed"}, [], ["disallowed"]),
    ],
    ids=range(11),
)
def test_feeds_are_read_only_where_there_is_no_sitemap(web, read, files, pages, problems):
    site = web.site({"/": home(FEED_LINK), "/feed": feed("/a")} | files)
    assert (read(site), "/feed" in site.asked) == ((pages, problems), pages == ["/a"])


def test_feeds_outlast_an_outage_and_give_way_to_a_sitemap(fleet, web):
    site = web.site({"/": home(FEED_LINK), "/feed": feed("/a", "/old")})
    assert fleet.harvest(site).urls == 2
    site.files |= {"/": 500, "/sitemap.xml": 500, "/feed": feed("/a", "/b", "/old")}
    assert (codes(fleet.harvest(site)), fleet.pages(site)) == (["feed-only"], ["/a", "/b", "/old"])

    site.files |= {"/sitemap.xml": 404, "/wp-sitemap.xml": urlset("/a", "/b", "/c")}
    site.requests.clear()
    for changes in [(1, 1), (0, 0)]:
        summary = fleet.harvest(site)
        assert ((summary.added, summary.removed), codes(summary)) == (changes, [])
    assert (fleet.pages(site), "/feed" in site.asked) == (["/a", "/b", "/c"], False)
