"""Line breaks, encoded schemes and routes in URLs, and feeds in web pages, each beside its look-alike."""

import pytest

from harvester.crawl.roots import parse_root
from tests.formats.files import SITE, A, B, atom, index, read, rss, url, urlset


@pytest.mark.parametrize(
    ("written", "stored", "code"),
    [
        (f"{SITE}/lo\nng", f"{SITE}/long", "repaired-url"),
        (f"\n  {SITE}/lo  \r\n    ng\n  ", f"{SITE}/long", "repaired-url"),
        (f"{SITE}/lo&#13;ng", f"{SITE}/long", "repaired-url"),
        (f"\n  {A}\n", A, None),
        (f"{A}\nThe first page", None, "bad-url"),
        (f"{A}\n{B}", None, "bad-url"),
        ("https%3A//shop.test/a", A, "repaired-url"),
        ("HTTPS%3a%2f%2fshop.test%2Fa%3Fq%3D%2520%26r%3D%C3%A9", f"{A}?q=%20&r=%C3%A9", "repaired-url"),
        ("https:%2F%2Fshop.test/a", A, "repaired-url"),
        ("https%253A%252F%252Fshop.test/a", None, "bad-url"),
        ("https%253A/shop.test/a", None, "bad-url"),
        (f"{A}?to=https%3A%2F%2Fb.test%2F", f"{A}?to=https%3A%2F%2Fb.test%2F", None),
        (f"{A}#/one?x=é", f"{A}#/one?x=%C3%A9", None),
        ("/#!one", f"{SITE}/#!one", None),
        (f"{A}#/one?a&amp;amp;b", f"{A}#/one?a&b", "escaped-twice"),
        (f"{A}#one/two", A, None),
        (f"{A}#", A, None),
    ],
)
def test_url(written, stored, code):
    found = read(urlset(url(written)))
    assert (found.urls, found.codes) == ([stored] if stored else [], {code} if code else set())


@pytest.mark.parametrize("written", [f"{SITE}/\r\n18\r\nb", f"{SITE}/b\r\n1F;x=1\r\n"])
def test_chunk_size_in_a_url_loses_the_entry_and_keeps_the_file_from_being_whole(written):
    found = read(urlset(url(A), url(written)))
    assert (found.urls, found.whole) == ([A], False)


def test_encoded_scheme_in_text_an_index_and_a_feed():
    encoded = "https%3A%2F%2Fshop.test%2Fa"
    assert read(encoded).urls == read(rss(f"<link>{encoded}</link>")).urls == [A]
    assert read(index(encoded)).children == [(A, None)]


def test_route_is_no_part_of_a_root_or_of_a_sitemaps_address():
    assert parse_root(f"{SITE}/#/home") == parse_root(SITE)
    assert read(index(f"{A}#/one")).children == [(A, None)]


LICENCE = '<rdf:RDF><Work rdf:about=""><license rdf:resource="x"/></Work></rdf:RDF>'


@pytest.mark.parametrize("feed", [rss(f"<link>{A}</link>"), atom(f'<entry><link href="{A}"/></entry>')])
def test_feed_in_a_web_page_is_read(feed):
    found = read(f"<!DOCTYPE html><html><head><link href=a.css></head><body>{LICENCE}{feed}</body></html>")
    assert (found.urls, found.codes, found.whole) == ([A], {"repaired"}, True)


@pytest.mark.parametrize(
    "inside",
    [LICENCE, "<feed><item>News</item></feed><link href=a.css>", f"<script>'{rss(f'<link>{A}</link>')}'</script>"],
)
def test_web_page_with_an_element_named_like_a_feed_is_a_web_page(inside):
    assert read(f"<html><body>{inside}</body></html>").codes == {"web-page"}
