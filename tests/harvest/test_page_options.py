"""--strip-param and --alternates, turned on and off for a stored site."""

import pytest

from harvester import InputError
from harvester.core.settings import Options
from harvester.formats.parameters import stripped
from tests.rig.events import Events
from tests.rig.fleet import codes
from tests.rig.web import index, urlset


def harvest(fleet, site, **options):
    """Gives what the run announced."""
    fleet.harvest(site, **options)
    events = Events(fleet, site.root.removeprefix("http://"), site).read()
    return sorted(f"{one['op']} {one['url'].removeprefix(site.root)} {one.get('reason', '')}".strip() for one in events)


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("?utm_source=a&id=1&utm_=b", "?id=1"),
        ("?sid=1&", ""),
        ("?sid", ""),
        ("?utm%5Fa=1&f%5Bx%5D=2&fx=3", "?fx=3"),
        ("?sid=1#/route?sid=2", "#/route?sid=2"),
        ("#/route?sid=2", None),
        ("?SID=1&&sids=2&x=sid&my_utm_a=%20+", None),
        ("?", None),
    ],
)
def test_only_the_named_parameters_are_stripped(written, stored):
    page = "https://a.test/sid=1"
    assert stripped(page + written, ("utm_*", "sid", "f[x]")) == page + (written if stored is None else stored)


@pytest.mark.parametrize("name", ["", "a=1", "a,b", "?a", "a b"])
def test_what_is_no_single_name_is_refused(name):
    with pytest.raises(InputError, match="the name of one query parameter"):
        Options(strip_param=(name,))


def test_strip_param_announces_exactly_the_difference(fleet, web):
    pages = urlset("/plain 2026-01-01", "/a?utm_x=1&amp;id=1", "/b 2026-01-02", "/b?utm_x=1 2026-01-01", "/c?utm_x=1")
    files = {"/sitemap.xml": index("/s.xml?utm_x=1", "/t.xml"), "/s.xml?utm_x=1": pages, "/t.xml": urlset("/c?utm_y=2")}
    site = web.site(files)
    assert len(harvest(fleet, site)) == 6
    old = ["/a?utm_x=1&id=1", "/b?utm_x=1", "/c?utm_x=1", "/c?utm_y=2"]
    new = ["/a?id=1", "/c"]
    on = [*(f"added {path}" for path in new), *(f"removed {path} withdrawn" for path in old)]
    assert [harvest(fleet, site, strip_param=["utm_*"]) for _ in range(2)] == [on, []]
    assert fleet.pages(site) == ["/a?id=1", "/b", "/c", "/plain"]
    assert harvest(fleet, site) == [*(f"added {path}" for path in old), *(f"removed {path} unlisted" for path in new)]


def test_harvest_warns_before_it_strips_a_stored_site(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a?s=1", "/b?s=1", "/b", "/c")})
    fleet.harvest(site)
    assert "this removes 2 of" in fleet.command("harvest", site.root, "--workers", 0, "--strip-param", "s").stderr


def with_alternates(page, **links):
    tags = "".join(f'<xhtml:link rel="alternate" hreflang="{name}" href="{url}"/>' for name, url in links.items())
    return urlset(page).replace("</url>", f"{tags}</url>").replace("<urlset", '<urlset xmlns:xhtml="urn:xhtml"')


def test_alternates_announce_exactly_the_difference(fleet, web):
    english = with_alternates("/en 2026-02-01", en="ROOT/en", de="ROOT/de", fr="/fr", it="http://elsewhere.test/it")
    site = web.site().shards(en=english, de=with_alternates("/de 2026-01-01", en="ROOT/en", fr="ROOT/fr"))
    assert harvest(fleet, site) == ["added /de", "added /en"]
    assert [harvest(fleet, site, alternates=True) for _ in range(2)] == [["added /fr"], []]
    assert codes(fleet.harvest(site, alternates=True)) == ["out-of-scope"]
    lastmods = {entry["url"].removeprefix(site.root): entry.get("lastmod", "")[:10] for entry in fleet.entries(site)}
    assert lastmods == {"/en": "2026-02-01", "/de": "2026-01-01", "/fr": ""}
    assert harvest(fleet, site) == ["removed /fr unlisted"]


def test_alternates_are_stripped_and_filtered_by_their_own_urls(fleet, web):
    site = web.site({"/sitemap.xml": with_alternates("/en", de="ROOT/de?s=1", fr="ROOT/fr")})
    assert harvest(fleet, site, alternates=True, strip_param=["s"], include=["/de$"]) == ["added /de"]
