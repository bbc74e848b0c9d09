"""Publishers' mistakes that take more than one file's bytes to see, each beside what only looks like it.

The fleet, the library and `check` must agree on every one.
"""

import json
import re
import shlex
import ssl
from gzip import compress
from pathlib import Path

import brotli
import pytest
import requests
import trustme
import zstandard

import harvester
from harvester.audit.database import open_database
from harvester.audit.site import audit_site
from harvester.core.settings import Options
from harvester.crawl.records import Plan
from harvester.crawl.roots import parse_root
from tests.rig.fleet import codes
from tests.rig.web import BOT_CHECKS, PAGE, Reply, in_turn, index, redirect, urlset

AB = ["/a", "/b"]
PLAIN = urlset(*AB)
LOCAL = urlset("http://localhost:8080/a", "http://0.0.0.0/b")
ACT = "<?xml version='1.0'?><act>One</act>"
LINKING = '<html><head><link rel="sitemap" href="{}"></head><body>Hello</body></html>'
RELATIVE = b"<urlset><url><loc>/a</loc></url><url><loc>/b</loc></url></urlset>"


def listed(reply, **others):
    files = {f"/{name}.xml": body for name, body in others.items()}
    return {"/robots.txt": "Sitemap: ROOT/m.xml", "/m.xml": reply, **files}


def coded(coding, data, status=200):
    return Reply(data, status, {"Content-Encoding": coding})


# Each is what the site serves, and the state, the pages and the codes that it gives.
CASES = {
    "local pages": (listed(LOCAL), "complete", AB, ["local-address"]),
    "local child": (listed(index("http://127.0.0.1:9/p.xml"), p=PLAIN), "complete", AB, ["local-address"]),
    "local Sitemap line": (
        listed(PLAIN) | {"/robots.txt": "Sitemap: http://localhost:9/m.xml"},
        *("complete", AB, ["local-address"]),
    ),
    "escaped child": (
        listed(index("/p?a&amp;amp;b")) | {"/p?a&b": PLAIN},
        *("complete", AB, ["escaped-twice"]),
    ),
    "escaped Sitemap line": (
        {"/robots.txt": "Sitemap: ROOT/p?a&amp;b&#038;c # ours", "/p?a&b&c": PLAIN},
        *("complete", AB, ["escaped-twice"]),
    ),
    "page in an index": (
        listed(index("/p.xml").replace("<sitemap>", "<url><loc>ROOT/a</loc></url><sitemap>"), p=urlset("/b")),
        *("complete", AB, ["wrong-element"]),
    ),
    "index of url elements": (
        listed(urlset("/p.xml").replace("urlset", "sitemapindex"), p=PLAIN),
        *("complete", AB, ["wrong-element"]),
    ),
    "urlset of sitemaps": (
        listed(urlset("/p.xml.gz", "/q.XML?page=2")) | {"/p.xml.gz": compress(RELATIVE), "/q.XML?page=2": urlset("/c")},
        *("complete", [*AB, "/c"], ["wrong-element"]),
    ),
    "text of sitemaps": (listed("ROOT/p.xml\n", p=PLAIN), "complete", AB, ["wrong-element"]),
    "urlset of sitemaps, one of them dead": (
        listed(urlset("/p.xml", "/gone.xml"), p=PLAIN),
        *("partial", AB, ["not-found", "wrong-element"]),
    ),
    "urlset of documents": (listed(urlset("/p.xml", "/q.xml"), p=ACT, q=PLAIN), "complete", ["/p.xml", "/q.xml"], []),
    "urlset of a sitemap and a page": (listed(urlset("/p.xml", "/c"), p=PLAIN), "complete", ["/c", "/p.xml"], []),
    "sitemap under 404": (listed(Reply(PLAIN, 404)), "complete", AB, ["wrong-status"]),
    "index and long child under 404": (
        listed(Reply(index("/p.xml"), 404), p=Reply(PLAIN.replace("\n", " " * 99_999), 404)),
        *("complete", AB, ["wrong-status"]),
    ),
    "empty sitemap under 404": (listed(Reply(urlset(), 404)), "failed", [], ["not-found"]),
    "cut sitemap under 404": (listed(Reply(PLAIN[:-9], 404)), "failed", [], ["not-found"]),
    "cut text under 404": (listed(Reply("ROOT/a\n", 404, {"Content-Length": "999"})), "failed", [], ["not-found"]),
    "prose under 404": (listed(Reply("Not found. See\nROOT/help\n", 404)), "failed", [], ["not-found"]),
    "sitemap under 410": (listed(Reply(PLAIN, 410)), "failed", [], ["not-found"]),
    "guess under 404": ({"/sitemap.xml": Reply(PLAIN, 404)}, "no-sitemap", [], []),
    "linked by the home page": (
        {"/": redirect("/en/"), "/en/": LINKING.format("all.xml"), "/en/all.xml": urlset("/en/a")},
        *("complete", ["/en/a"], ["linked-only"]),
    ),
    "local link": ({"/": LINKING.format("http://localhost/m.xml"), "/m.xml": PLAIN}, "complete", AB, ["linked-only"]),
    "dead link": ({"/": LINKING.format("/m.xml")}, "no-sitemap", [], []),
    "link that is not needed": (listed(PLAIN, p=urlset("/c")) | {"/": LINKING.format("/p.xml")}, "complete", AB, []),
    "home page that is refused": ({"/": 403}, "no-sitemap", [], []),
    "home page of plain text": ({"/": "ROOT/a\n"}, "no-sitemap", [], []),
    "bot check on the home page": ({"/": BOT_CHECKS["Anubis"]}, "failed", [], ["bot-check"]),
    "bot check on robots.txt": (
        {"/robots.txt": BOT_CHECKS["Anubis"], "/sitemap.xml": PLAIN},
        *("complete", AB, ["bot-check"]),
    ),
    "bot check on a child": (
        listed(index("/p.xml", "/q.xml"), p=PLAIN, q=coded("gzip", compress(BOT_CHECKS["DataDome"].encode()), 404)),
        *("partial", AB, ["bot-check"]),
    ),
    "Cloudflare's header": (listed(Reply("", 403, {"CF-Mitigated": "challenge"})), "failed", [], ["bot-check"]),
    "AWS's header": (listed(Reply("", 202, {"x-amzn-waf-action": "challenge"})), "failed", [], ["bot-check"]),
    "group of a shorter name": (
        {"/robots.txt": "User-agent: Harvest\nDisallow: /", "/sitemap.xml": PLAIN},
        *("complete", AB, []),
    ),
    "Brotli": (
        {"/robots.txt": coded("br", brotli.compress(b"Sitemap: /m")), "/m": coded("BR", brotli.compress(RELATIVE))},
        *("complete", AB, []),
    ),
    "Zstandard": (listed(coded("zstd", zstandard.compress(RELATIVE))), "complete", AB, []),
}


@pytest.fixture
def proxied(fleet, monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.setenv(name, fleet.env[name])


def by_library(root, **options):
    problems = []
    try:
        pages = harvester.urls(root, on_problem=problems.append, retries=0, **options)
    except harvester.ReadError as error:
        pages, problems = [], error.problems
    return sorted(url.removeprefix(root) for url in pages), sorted({one.code for one in problems})


def by_check(root, **options):
    """Less what it says of `RELATIVE`, and of a site with no sitemap."""
    with open_database() as db:
        audit_site(Plan.of(parse_root(root), Options.of(retries=0, **options)), db, lambda: None)
        return db.listings, sorted({one.code for one in db.findings()} - {"no-sitemap", "namespace", "bad-url"})


@pytest.mark.parametrize("case", CASES)
def test_site(fleet, web, proxied, case):
    files, state, pages, reported = CASES[case]
    site = web.site(files)
    summary = fleet.harvest(site)
    assert (summary.state, fleet.pages(site), codes(summary)) == (state, pages, reported)
    again = fleet.harvest(site)
    assert (again.state, again.added, again.changed, again.removed) == (state, 0, 0, 0)
    assert codes(again) == [code for code in reported if code != "linked-only"]
    assert by_library(site.root) == (pages, ["not-found"] if state == "no-sitemap" else reported)
    assert by_check(site.root) == (len(pages), reported)


def test_local_address_is_never_requested_even_if_it_may_be(fleet, web, loopback):
    inner = loopback({"/p.xml": urlset("/secret")})
    files = {"/robots.txt": f"Sitemap: {inner.root}/m.xml", "/m.xml": index(f"{inner.root}/p.xml")}
    site = web.site(files | {"/p.xml": urlset(f"{inner.root}/a")})
    fleet.harvest(site, allow_network=["127.0.0.0/8"])
    site.files["/robots.txt"] = 503
    assert fleet.harvest(site, allow_network=["127.0.0.0/8"]).state == "complete"
    assert fleet.command("check", site.root, "--pages", "--allow-network", "127.0.0.0/8").returncode == 1
    assert (fleet.pages(site), inner.requests) == (["/a"], [])


def test_local_addresses_follow_the_site_to_www(fleet, web):
    site = web.site()
    www = web.site(listed(LOCAL), site.root.replace("//", "//www."))
    site.otherwise = lambda request: redirect(request.url.replace("//", "//www."))
    fleet.harvest(site)
    assert fleet.pages(site) == [www.root + page for page in AB]


def test_documented_staging_copy(fleet, web, proxied):
    live = web.site(root="http://www.example.com")
    staging = web.site(
        {
            "/robots.txt": "Sitemap: https://www.example.com/m.xml",
            "/m.xml": index(f"{live.root}/p.xml"),
            "/p.xml": urlset("https://www.example.com/a", "/b"),
        },
        "http://staging.example.com",
    )
    manual = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    (example,) = re.findall(r"^harvester (.*--map-host.*)", manual, re.M)
    done = fleet.command(*shlex.split(example), "--workers", 0)
    assert (done.returncode, staging.paths(done.stdout.split())) == (0, AB)
    pair = "www.example.com=staging.example.com"
    assert by_library(staging.root, map_host=pair) == (AB, ["mapped-host"])
    assert fleet.command("check", staging.root, "--map-host", pair).returncode == 0
    assert by_check(staging.root, map_host=[pair]) == (2, ["mapped-host"])
    assert live.requests == []


def test_new_map_host_has_the_files_read_again(fleet, web):
    site = web.site(listed(urlset("/a", "http://old.test/b")))
    assert fleet.harvest(site).added == 1
    assert fleet.harvest(site, map_host=[f"old.test={site.root}"]).added == 1


@pytest.fixture
def secure(loopback, tmp_path):
    """An https site. Plain http gets no answer at its port."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return loopback(tls=context)


@pytest.mark.parametrize("ignore_robots", [False, True])
def test_own_http_sitemap_is_tried_over_https(fleet, secure, ignore_robots):
    plain, options = secure.root.replace("https:", "http:"), {"insecure": True, "ignore_robots": ignore_robots}
    children = {f"/{n}.xml": PLAIN for n in range(12)}  # more than the resets in a row that end a host's run
    secure.files = {"/robots.txt": f"Sitemap: {plain}/m.xml", "/m.xml": index(*(plain + path for path in children))}
    secure.files |= children
    for _ in range(2):
        summary = fleet.harvest(secure, **options)
        assert (summary.state, fleet.pages(secure), codes(summary)) == ("complete", AB, ["wrong-scheme"])
    assert secure.requests[-1].status == 304
    assert by_library(secure.root, **options) == (AB, ["wrong-scheme"])


def test_check_reports_the_http_address_of_a_file_that_is_also_guessed(fleet, secure):
    secure.files = {"/robots.txt": f"Sitemap: http{secure.root[5:]}/sitemap.xml", "/sitemap.xml": PLAIN}
    assert by_check(secure.root, insecure=True) == (2, ["wrong-scheme"])


def test_https_is_not_tried_for_a_file_that_answers_nor_for_another_host(fleet, secure, loopback):
    answering, other = loopback(), secure.root.replace("https://127.0.0.1", "http://localhost")
    secure.files = listed(index(f"{answering.root}/p.xml", f"{other}/p.xml"), p=PLAIN)
    summary = fleet.harvest(secure, insecure=True, allow_network=["127.0.0.0/8"])
    assert (summary.urls, "not-found" in codes(summary), "/p.xml" in secure.asked) == (0, True, False)


@pytest.mark.parametrize(("status", "pages"), [(502, AB), (503, AB), (500, []), (403, [])])
def test_proxy_that_cannot_reach_the_http_address(web, secure, monkeypatch, status, pages):
    plain = web.site(root=secure.root.replace("https:", "http:"))
    plain.otherwise, secure.files = status, listed(index(f"{plain.root}/p.xml"), p=PLAIN)
    for name, value in {"http_proxy": web.address, "https_proxy": "", "all_proxy": "", "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
    assert by_library(secure.root, insecure=True)[0] == pages


def test_http_is_never_tried_for_https(fleet, loopback):
    site = loopback()
    site.files = listed(index(f"https{site.root[4:]}/p.xml"), p=PLAIN)
    assert (codes(fleet.harvest(site)), "/p.xml" in site.asked) == (["unreachable"], False)


def test_urlset_of_sitemaps_under_a_crawl_delay(fleet, web):
    site = web.site(listed(urlset("/p.xml", "/q.xml"), p=urlset("/a"), q=urlset("/b")))
    site.files["/robots.txt"] += "\nUser-agent: *\nCrawl-delay: 0.2"
    assert (fleet.harvest(site, no_guess=True).state, fleet.pages(site)) == ("complete", AB)
    assert len(site.asked) <= 6


@pytest.mark.parametrize("first", [404, 500, BOT_CHECKS["Imperva"]])
def test_urlset_of_sitemaps_stays_one_while_its_new_first_child_fails(fleet, web, first):
    site = web.site(listed(urlset("/p.xml"), p=PLAIN))
    fleet.harvest(site)
    site.files |= {"/m.xml": urlset("/new.xml", "/p.xml"), "/new.xml": first}
    assert (fleet.harvest(site).state, fleet.pages(site)) == ("partial", AB)


def test_urlset_whose_first_entry_could_not_be_read_is_asked_again(fleet, web):
    site = web.site(listed(urlset("/p.xml"), p=in_turn(500, PLAIN)))
    fleet.harvest(site)
    fleet.harvest(site)
    assert fleet.pages(site) == AB


def test_one_page_at_the_end_of_many_xml_files_makes_them_pages(fleet, web):
    site = web.site(listed(urlset(*(f"/{n}.xml" for n in range(7000)), "/a")) | {"/0.xml": PLAIN})
    assert (fleet.harvest(site).urls, "/0.xml" in site.asked) == (7001, False)


def test_excluded_sitemap_is_not_fetched_as_a_sample(fleet, web):
    site = web.site(listed(urlset("/p.xml", "/q.xml"), p=urlset("/c"), q=PLAIN))
    fleet.harvest(site, sitemap_exclude=["/p.xml"])
    assert (fleet.pages(site), "/p.xml" in site.asked) == (AB, False)


def test_link_is_followed_to_its_new_address_and_not_under_no_guess(fleet, web):
    site = web.site({"/": LINKING.format("/1.xml"), "/1.xml": urlset("/a")})
    assert (fleet.harvest(site, no_guess=True).state, site.asked) == ("no-sitemap", ["/robots.txt"])
    fleet.harvest(site)
    site.files = {"/": LINKING.format("/2.xml"), "/2.xml": PLAIN}
    assert fleet.harvest(site).added == 1


def test_link_of_a_start_page_is_followed(fleet, web):
    site = web.site({"/docs/": LINKING.format("all.xml"), "/docs/all.xml": PLAIN})
    assert (fleet.harvest(f"{site.root}/docs/").state, fleet.pages(site)) == ("complete", AB)


@pytest.mark.parametrize(("name", "status"), list(zip(BOT_CHECKS, [503, 405, 200, 403, 404], strict=True)))
def test_bot_check_fails_the_site_by_name_and_removes_nothing(fleet, web, name, status):
    fresh, stored = web.site(), web.site(listed(PLAIN))
    fleet.harvest(stored)
    stored.files, fresh.otherwise, stored.otherwise = {}, *[Reply(BOT_CHECKS[name], status)] * 2
    for site in (fresh, *[stored] * 4):
        summary = fleet.harvest(site)
        assert (summary.state, "bot-check" in codes(summary)) == ("failed", True)
        assert all(name in problem.message for problem in summary.problems)
    assert fleet.pages(stored) == AB


def test_bot_check_on_robots_leaves_its_last_rules_in_force(fleet, web):
    site = web.site({"/robots.txt": "User-agent: *\nDisallow: /sitemap", "/sitemap.xml": PLAIN})
    fleet.harvest(site)
    site.files["/robots.txt"] = BOT_CHECKS["Anubis"]
    assert (fleet.harvest(site).urls, "/sitemap.xml" in site.asked) == (0, False)


def test_check_names_a_bot_check_in_place_of_a_page(fleet, web):
    site = web.site(listed(PLAIN) | {"/a": PAGE, "/b": BOT_CHECKS["Anubis"]})
    (problem,) = json.loads(fleet.command("check", site.root, "--pages", "--json").stdout)["problems"]
    assert (problem["url"], problem["code"], "Anubis" in problem["message"]) == (f"{site.root}/b", "page-failed", True)


def test_redirects_of_robots_have_their_own_limit(fleet, web):
    hops = {f"/{n}": redirect(f"/{n + 1}") for n in range(4)}
    site = web.site(hops | {"/robots.txt": redirect("/0"), "/4": "User-agent: *\nDisallow: /", "/sitemap.xml": PLAIN})
    assert codes(fleet.harvest(site, max_redirects=0)) == ["disallowed"]


@pytest.mark.parametrize("reads", [False, True])
def test_brotli_through_a_session(loopback, reads):
    site = loopback(listed(coded("br", brotli.compress(compress(RELATIVE)))))
    with requests.Session() as session:
        session.hooks["response"].append(lambda response, **_: (reads and response.content and None) or response)
        assert by_library(site.root, session=session) == (AB, [])
