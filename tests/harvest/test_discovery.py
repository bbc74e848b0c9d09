import pytest

from harvester.crawl.discover import FURTHER_GUESSES
from tests.rig.fleet import codes
from tests.rig.web import PAGE, Reply, index, redirect, urlset


def test_robots_lines_and_both_guesses_are_read(fleet, web):
    site = web.site(
        {
            "/robots.txt": "Sitemap: ROOT/named.xml\nSitemap: ROOT/robots.txt",
            "/named.xml": urlset("/a"),
            "/sitemap.xml": urlset("/b"),
            "/sitemap_index.xml": index("/child.xml", "/named.xml", "/sitemap_index.xml"),
            "/child.xml": urlset("/c"),
            "/wp-sitemap.xml": urlset("/unasked"),
        }
    )
    summary = fleet.harvest(site)
    assert (summary.state, summary.urls, summary.sitemaps, summary.problems) == ("complete", 3, 4, [])
    assert fleet.pages(site) == ["/a", "/b", "/c"]
    assert sorted(site.asked) == ["/child.xml", "/named.xml", "/robots.txt", "/sitemap.xml", "/sitemap_index.xml"]


@pytest.mark.parametrize("path", FURTHER_GUESSES)
def test_further_paths_are_tried_when_nothing_else_is_a_sitemap(fleet, web, path):
    site = web.site({"/sitemap.xml": PAGE, path: "ROOT/a\n"})
    assert fleet.harvest(site).state == "complete"
    assert fleet.pages(site) == ["/a"]


def test_path_replaces_the_guesses_and_no_guess_drops_them(fleet, web):
    files = {"/sitemap.xml": urlset("/a"), "/own.xml": urlset("/b")}
    site, unguessed = web.site(files), web.site(files)
    fleet.harvest(site, path=["own.xml"])
    assert fleet.pages(site) == ["/b"]
    assert fleet.harvest(unguessed, no_guess=True).state == "no-sitemap"
    assert unguessed.asked == ["/robots.txt"]


@pytest.mark.parametrize("answer", [404, 410, PAGE])
def test_site_with_no_sitemap(fleet, web, answer):
    site = web.site()
    site.otherwise = answer
    summary = fleet.harvest(site)
    assert (summary.state, summary.problems) == ("no-sitemap", [])


@pytest.mark.parametrize("status", [401, 403, 429, 503])
@pytest.mark.parametrize("path", ["/robots.txt", "/sitemap.xml"])
def test_refused_site_is_never_said_to_have_no_sitemap(fleet, web, path, status):
    summary = fleet.harvest(web.site({path: status}))
    assert (summary.state, codes(summary)) == ("failed", ["refused"])


def test_broken_guess_is_silent_when_something_else_is_found(fleet, web):
    summary = fleet.harvest(web.site({"/robots.txt": 403, "/sitemap.xml": urlset("/a"), "/sitemap_index.xml": 500}))
    assert (summary.state, summary.problems) == ("complete", [])


def test_guess_that_an_index_also_lists_is_no_silent_miss(fleet, web):
    summary = fleet.harvest(web.site({"/sitemap.xml": index("/sitemap_index.xml")}))
    assert (summary.state, codes(summary)) == ("partial", ["not-found"])


def test_page_named_like_a_sitemap_is_a_guess(fleet, web):
    listing = urlset("/a", "/news-sitemap.xml.gz", "/old-sitemap.xml", "/sitemap/prices.xml", "/sitemap.html")
    site = web.site({"/sitemap.xml": listing, "/news-sitemap.xml.gz": urlset("/b")})
    assert fleet.harvest(site).problems == []
    assert fleet.pages(site) == ["/a", "/b", "/sitemap.html", "/sitemap/prices.xml"]


def test_start_sitemaps_make_one_run_with_no_discovery(fleet, web):
    site = web.site({"/one.xml": urlset("/a"), "/two.xml": urlset("/b"), "/sitemap.xml": urlset("/c")})
    assert fleet.harvest(f"{site.root}/one.xml", f"{site.root}/two.xml").sitemaps == 2
    assert fleet.pages(site) == ["/a", "/b"]
    fleet.harvest(f"{site.root}/one.xml", site.root)
    assert fleet.pages(site) == ["/a", "/b", "/c"]


@pytest.mark.parametrize("page", ["/docs/", "/docs", "/docs/index.html"])
def test_start_that_is_a_web_page_stands_for_its_root_and_folder(fleet, web, page):
    site = web.site({page: PAGE, "/docs/sitemap.xml": urlset("/docs/a"), "/sitemap.xml": urlset("/b")})
    summary = fleet.harvest(site.root + page)
    assert (summary.state, summary.problems) == ("complete", [])
    assert fleet.pages(site) == ["/b", "/docs/a"]


def test_missing_start_sitemap_fails(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a")})
    summary = fleet.harvest(f"{site.root}/typo.xml")
    assert (summary.state, codes(summary)) == ("failed", ["not-found"])


@pytest.mark.parametrize("start", ["", "/sitemap.xml"])
def test_bare_root_falls_back_to_http_and_keeps_its_name(fleet, web, start):
    site = web.site({"/sitemap.xml": urlset("/a")})  # the proxy refuses CONNECT, so https cannot connect
    name = site.root.removeprefix("http://")
    summary = fleet.harvest(name + start, auth="me:secret")
    assert (summary.site, summary.state, summary.urls) == (f"https://{name}", "complete", 1)
    assert not any("Authorization" in request.headers for request in site.requests)


def test_root_with_a_scheme_has_no_fallback(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a")})
    summary = fleet.harvest(site.root.replace("http:", "https:"))
    assert (summary.state, codes(summary), site.asked) == ("failed", ["unreachable"], [])


def test_robots_rules_bind_sitemaps_and_not_pages(fleet, web):
    site = web.site().shards(open=urlset("/private/page"), private=urlset("/b"))
    site.files["/robots.txt"] = "User-agent: harvester\nDisallow: /private\n\nUser-agent: *\nDisallow: /"
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), fleet.pages(site)) == ("complete", ["disallowed"], ["/private/page"])
    assert "/private.xml" not in site.asked
    assert fleet.harvest(site, ignore_robots=True).urls == 2


def test_site_that_disallows_everything_has_failed(fleet, web):
    site = web.site({"/robots.txt": "User-agent: *\nDisallow: /", "/sitemap.xml": urlset("/a")})
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), site.asked) == ("failed", ["disallowed"], ["/robots.txt"])


@pytest.mark.parametrize("by_redirect", [False, True])
@pytest.mark.parametrize(("robots", "code"), [("User-agent: *\nDisallow: /", "disallowed"), (500, "http-error")])
def test_robots_of_another_host_binds_what_is_fetched_there(fleet, web, robots, code, by_redirect):
    cdn = web.site({"/robots.txt": robots, "/s.xml": urlset("/a")})
    elsewhere = f"{cdn.root}/s.xml"
    site = web.site({"/sitemap.xml": index("/r.xml" if by_redirect else elsewhere), "/r.xml": redirect(elsewhere)})
    assert codes(fleet.harvest(site)) == [code]
    assert cdn.asked == ["/robots.txt"]


def test_endless_redirects_of_robots_allow_all(fleet, web):
    site = web.site({"/robots.txt": redirect("/robots.txt"), "/sitemap.xml": urlset("/a")})
    assert fleet.harvest(site).state == "complete"


@pytest.mark.parametrize("trouble", [503, 429, Reply("User-agent: *", headers={"Content-Length": "500"})])
def test_unreachable_robots_means_the_last_good_copy_or_no_fetching(fleet, web, trouble):
    site = web.site({"/robots.txt": trouble, "/named.xml": urlset("/a"), "/sitemap.xml": urlset("/hidden")})
    assert (fleet.harvest(site).state, site.asked) == ("failed", ["/robots.txt"])
    site.files["/robots.txt"] = "User-agent: *\nDisallow: /sitemap.xml\nSitemap: /named.xml"
    fleet.harvest(site)
    site.files |= {"/robots.txt": trouble, "/named.xml": urlset("/a", "/b")}
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), fleet.pages(site)) == ("complete", ["robots-unavailable"], ["/a", "/b"])


def test_last_good_robots_names_its_sitemaps_even_if_no_run_has_read_them(fleet, web):
    site = web.site({"/robots.txt": "Sitemap: /named.xml", "/named.xml": urlset("/a"), "/start.xml": urlset()})
    fleet.harvest(f"{site.root}/start.xml")
    site.files["/robots.txt"] = 503
    assert fleet.harvest(site).urls == 1


def test_root_with_a_scheme_does_not_inherit_a_bare_roots_fallback(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a")})
    fleet.harvest(site.root.removeprefix("http://"))
    site.requests.clear()
    assert (fleet.harvest(site.root.replace("http:", "https:")).state, site.asked) == ("failed", [])
