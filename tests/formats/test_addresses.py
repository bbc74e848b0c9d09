"""Addresses that mean something other than they say, each beside what only looks so."""

import pytest

from harvester.core.errors import InputError
from harvester.core.settings import Options
from tests.formats.files import SITE, A, B, atom, index, read, rss, url, urlset

LISTS = {
    "urlset": lambda loc: urlset(url(A), url(loc)),
    "CDATA": lambda loc: urlset(url(A), url(f"<![CDATA[{loc.replace('&amp;', '&')}]]>")),
    "index": lambda loc: index(A, loc),
    "rss": lambda loc: rss(f"<link>{A}</link>", f"<link>{loc}</link>"),
    "atom": lambda loc: atom(*(f'<entry><link href="{one}"/></entry>' for one in (A, loc))),
    "text": lambda loc: f"{A}\n{loc.replace('&amp;', '&')}\n",
}
lists = pytest.mark.parametrize("listing", LISTS.values(), ids=LISTS)


def second(body, **options):
    found = read(body, **options)
    first, other = found.urls + [child for child, _ in found.children]
    assert first == A
    return other, found.codes


@lists
@pytest.mark.parametrize(
    "origin",
    [
        *("http://localhost", "https://LOCALHOST:1313", "http://app.localhost.", "http://me:pw@127.0.0.2:8000"),
        *("http://0.0.0.0:4000", "http://[::]", "http://[::1]:3000", "http://[::ffff:10.0.0.1]", "http://0x7f.1"),
        *("http://10.1.2.3", "http://172.31.0.1", "http://192.168.0.9", "http://[fd00::1]"),
    ],
)
def test_local_address_is_a_path_on_the_site(listing, origin):
    assert second(listing(f"{origin}/b?x=1")) == (f"{B}?x=1", {"local-address"})


@pytest.mark.parametrize("loc", ["localhost:3000/b", "localhost/b", "127.0.0.1:8000/b", "//localhost/b"])
def test_local_address_with_no_scheme(loc):
    assert second(urlset(url(A), url(loc))) == (B, {"local-address"})


@pytest.mark.parametrize(
    "loc", ["http://localhost.example/b", "http://mylocalhost/b", "http://172.32.0.1/b", "http://169.254.1.1/b"]
)
def test_address_that_only_looks_local_stays(loc):
    assert second(urlset(url(A), url(loc))) == (loc, set())


def test_folder_named_like_an_address_stays():
    assert read(urlset(url("10.2.0.1/notes"))).urls == [f"{SITE}/maps/10.2.0.1/notes"]


@pytest.mark.parametrize("address", ["http://localhost:8000/s.xml", "http://10.0.0.1/s.xml", None])
def test_local_site_keeps_its_local_addresses(address):
    found = read(urlset(url("http://127.0.0.1:9/b")), address)
    assert (found.urls, found.codes) == (["http://127.0.0.1:9/b"], set())


@pytest.mark.parametrize("by_pattern", [True, False])
def test_links_and_images_are_corrected_too(by_pattern):
    more = '<xhtml:link rel="alternate" hreflang="de" href="http://localhost/b"/>'
    more += "<image:image><image:loc>http://old.test/i</image:loc></image:image>" + "<other/>" * (not by_pattern)
    found = read(urlset(url(A, more)), map_host=("old.test=shop.test",))
    assert found.entries == [{"url": A, "alternates": {"de": B}, "images": [{"loc": f"{SITE}/i"}]}]


@lists
@pytest.mark.parametrize(
    ("pair", "written", "meant"),
    [
        ("old.test=shop.test", "http://old.test:81/b", B),
        (" OLD.test = new.test:8080 ", "http://old.test/b", "http://new.test:8080/b"),
        ("https://old.test/=http://new.test/", "https://old.test/b", "http://new.test/b"),
        ("bücher.test:443=[::1]:80", "https://xn--bcher-kva.test/b", "https://[::1]:80/b"),
        ("localhost=new.test", "http://localhost:3000/b", "http://new.test/b"),
        ("old.test=shop.test", "http://www.old.test/b", None),
        ("old.test:81=shop.test", "http://old.test/b", None),
        ("10.0.0.5=10.0.0.5", "http://10.0.0.5/b", None),
    ],
)
def test_map_host(listing, pair, written, meant):
    assert second(listing(written), map_host=(pair,)) == (meant or written, {"mapped-host"} if meant else set())


@pytest.mark.parametrize("pair", ["a.test", "a.test=", "a=b=c", "a.test/x=b.test", "a.test=b.test:99999", "a=ftp://b"])
def test_map_host_that_cannot_be_used(pair):
    with pytest.raises(InputError, match=r"--map-host cannot use .*: write two hosts"):
        Options(map_host=(pair,))


@lists
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("?a=1&amp;amp;b=2&amp;amp;c", "?a=1&b=2&c"),
        ("?a=1&amp;#038;b=2", "?a=1&b=2"),
        ("?a=1&amp;amp;amp;b=2", "?a=1&amp;b=2"),
    ],
)
def test_escape_left_in_a_query_is_undone_once(listing, written, meant):
    assert second(listing(B + written)) == (B + meant, {"escaped-twice"})


@lists
@pytest.mark.parametrize("rest", ["?a=1&amp;amp=1", "?a=1&amp;amp", "/this&amp;amp;that?a=1", "?q=%26amp;"])
def test_what_only_looks_escaped_stays(listing, rest):
    assert second(listing(B + rest)) == (B + rest.replace("&amp;", "&"), set())


def test_url_in_an_index_is_a_page():
    pages = url(A, "<priority>1</priority>") + "<loc>/bare.xml</loc>"
    found = read(index("/child.xml").replace("<sitemap>", f"{pages}<sitemap>"))
    assert (found.entries, found.codes) == ([{"url": A, "priority": 1}], {"wrong-element", "repaired"})
    assert found.children == [(f"{SITE}/bare.xml", None), (f"{SITE}/child.xml", None)]
