"""A slip in `add`, `defaults` or `harvest` neither leaks a credential nor withdraws a URL."""

import pytest

from harvester import Client, InputError
from harvester.core.settings import Options, flag
from harvester.crawl.one_off import one_off_plan
from harvester.crawl.records import Plan
from harvester.crawl.roots import parse_root
from harvester.store.sites import listing, registry
from tests.rig.fleet import Fleet, harvester, rows
from tests.rig.web import urlset


@pytest.fixture(scope="module")
def own(web):
    with Fleet(web) as fleet:
        fleet.worker()
        yield fleet


@pytest.fixture
def client(own):
    """Each test starts with no site."""
    with Client(own.redis.url) as client:
        yield client
        for site in list(listing.names(own.store)):
            client.remove(site)


def added(fleet):
    """The options that each added site has of its own."""
    return {site: registry.find(fleet.store, site).own for site in registry.all_added(fleet.store)}


@pytest.mark.parametrize("how", [{}, {"dry_run": True}, {"sync": True}, {"sync": True, "yes": True}], ids=str)
def test_update_of_a_site_that_was_never_added_changes_no_site(own, client, how):
    client.add("a.test", "b.test", "c.test", "d.test")
    before = added(own)
    with pytest.raises(InputError, match=r"https://typo\.test has not been added"):
        client.add("a.test", "typo.test", update=True, auth="me:hunter2", **how)
    assert added(own) == before


def test_update_refuses_a_row_whose_site_was_only_harvested(own, client, web):
    own.harvest(site := web.site({"/sitemap.xml": urlset("/a")}))
    client.add("a.test")
    done = own.command("add", "--update", "--roots", "-", input=f"url,retries\na.test,1\n{site.root},1")
    assert done.returncode == 2 and f"{site.root} has not been added" in done.stderr
    assert added(own) == {"https://a.test": {}}


def test_update_skips_a_blocked_site(client):
    client.add("a.test", "optout.test")
    client.block("optout.test")
    report = client.add("a.test", "optout.test", update=True, retries=1)
    assert (report.blocked, report.changed) == (["https://optout.test"], {"https://a.test": ["retries"]})


@pytest.mark.parametrize("how", [{}, {"update": True}, {"sync": True}], ids=str)
def test_bare_name_means_the_added_site(own, client, how):
    client.add("http://shop.test", "http://shop.test/news.xml")
    report = client.add("shop.test", "shop.test/news.xml", retries=1, **how)
    assert (report.new, report.removed, report.changed) == ([], [], {"http://shop.test": ["retries"]})
    assert added(own) == {"http://shop.test": {"retries": 1}}


def test_rows_that_spell_one_site_in_two_ways_are_merged(own, client):
    client.add("http://shop.test")
    table = "url,retries,every\nshop.test,1,\nhttp://shop.test/news.xml,,1h"
    assert own.command("add", "--roots", "-", "--sync", input=table).returncode == 0
    assert added(own) == {"http://shop.test": {"retries": 1, "every": 3600}}
    assert registry.find(own.store, "http://shop.test").plan.site.starts == ("http://shop.test/news.xml",)


def test_bare_name_prefers_an_added_site_to_a_harvested_one(own, client):
    own.harvest("https://both.test")
    own.harvest("http://both.test")
    assert listing.stored(own.store, parse_root("both.test")) == "https://both.test"
    client.add("http://both.test")
    assert listing.stored(own.store, parse_root("both.test")) == "http://both.test"


def test_bare_name_means_a_site_that_was_only_harvested(own, client, web):
    own.harvest(site := web.site({"/sitemap.xml": urlset("/a")}))
    assert client.add(site.root.removeprefix("http://")).new == [site.root]


@pytest.mark.parametrize(
    "secret", [{"auth": "me:hunter2"}, {"header": "Cookie: hunter2"}, {"header": ["From: me", "From-Key: hunter2"]}]
)
def test_defaults_take_no_credential(client, secret):
    with pytest.raises(InputError, match="to each site") as raised:
        client.defaults(retries=1, **secret)
    assert "hunter2" not in str(raised.value) and client.defaults() == {}


def test_default_headers_that_hold_no_secret_reach_a_site(own, client, web):
    site = web.site({"/sitemap.xml": urlset("/a")})
    assert own.command("defaults", "--auth", "me:hunter2").returncode == 2
    client.defaults(header={"From": "bot@acme.test", "accept-language": "de"})
    client.add(site.root)
    client.harvest(site.root)
    client.defaults(unset="header")
    headers = {name.lower(): value for name, value in site.requests[-1].headers.items()}
    assert (headers["from"], headers["accept-language"]) == ("bot@acme.test", "de") and "authorization" not in headers


def test_add_names_every_option_that_it_drops_or_changes_on_any_number_of_sites(own, client):
    many = [f"site{number}.test" for number in range(22)]
    client.add(*many[:-1], auth="me:hunter2", retries=0, max_urls=5, label={"a": "1", "b": "2"})
    client.add(many[-1], no_guess=True)
    said = own.command("add", *many, "--auth", "me:hunter3", "--label", "a=1").stderr
    assert "https://site0.test: changed its --label, --auth; dropped its --retries, --max-urls;" in said
    assert "and 2 more: changed its --label, --auth; dropped its --retries, --max-urls, --no-guess;" in said
    assert "hunter" not in said


@pytest.mark.parametrize(
    "changes",
    [
        {"max_url_length": 80},
        {"max_bytes": 1000},
        {"max_depth": 0},
        {"no_guess": True},
        {"path": ("/other.xml",)},
        {"auth": "me:hunter2"},
        {"header": ("Accept-Language: de",)},
        {"user_agent": "Other/1"},
        {"ignore_robots": True},
        {"trust_lastmod": True},
    ],
    ids=min,
)
def test_one_run_cannot_vary_an_option_that_may_change_what_is_listed(changes):
    site = parse_root("https://a.test")
    with pytest.raises(InputError, match=f"added with another {flag(min(changes))},"):
        one_off_plan(Plan(site, Options()), site, changes)
    stored = Plan(site, Options(**changes))
    assert one_off_plan(stored, site, changes) == stored


def test_harvest_of_an_added_site_removes_only_what_the_site_unlists(own, client, web):
    site = web.site({"/sitemap.xml": urlset("/a", "/b", "/" + "long" * 30)})
    client.add(site.root)
    client.harvest(site.root)
    bare, asked = site.root.removeprefix("http://"), len(site.requests)
    for args, variables in (
        ([site.root, "--max-url-length", 80], {}),
        ([bare], {"HARVESTER_MAX_URLS": "1"}),
        ([site.root.replace("//", "//me:hunter2@")], {}),
    ):
        done = harvester("harvest", "--workers", 0, *args, env=own.env | variables)
        assert done.returncode == 2 and "was added with another" in done.stderr and "hunter2" not in done.stderr
    assert (len(site.requests), len(own.pages(site))) == (asked, 3)

    site.files["/sitemap.xml"] = urlset("/a", "/" + "long" * 30)
    harmless = ["--force", "--since", "7d", "--timeout", 9, "--retries", 0, "--per-host", 1, "--insecure"]
    (summary,) = rows(own.command("harvest", bare, "--workers", 0, "--json", *harmless).stdout)
    assert (summary["site"], summary["urls"], summary["removed"]) == (site.root, 2, 1)
