import pytest

from tests.formats.files import SITE, A, B, C, atom, read, rss


def test_rss_gives_its_items_and_not_its_channel():
    body = rss(f"<link>{A}</link><guid>{C}</guid><pubDate>Wed, 01 Jul 2026 08:00:00 EDT</pubDate>", f"<guid>{B}</guid>")
    assert read(body) == ("rss", [{"url": A, "lastmod": "2026-07-01T12:00:00Z"}, {"url": B}], [], set(), True)


def test_guid_that_is_no_permalink_is_not_a_page():
    assert read(rss(f'<guid isPermaLink="false">{A}</guid>', "<guid>1/2</guid>"))[1:4] == ([], [], {"bad-url"})


def test_rss_1_has_its_items_beside_the_channel():
    body = f"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
        xmlns:dc="http://purl.org/dc/elements/1.1/">
        <channel><link>{C}</link><items><rdf:Seq><rdf:li rdf:resource="{A}"/></rdf:Seq></items></channel>
        <item rdf:about="{A}"><link>{A}</link><dc:date>2026-05-10</dc:date></item></rdf:RDF>"""
    assert read(body) == ("rss", [{"url": A, "lastmod": "2026-05-10T00:00:00Z"}], [], set(), True)


@pytest.mark.parametrize(
    "body",
    [
        rss(f"<description>a<br>b & <img src=x></description><link>{A}</link>", f"<link>{B}</link>"),
        rss(f"<link>{A}</link>") + rss(f"<link>{B}</link>"),
        rss(f"<link>{A}</link>", f"<link>{B}</link>").replace("</item>", ""),
    ],
    ids=["unescaped HTML", "two documents", "unclosed items"],
)
def test_broken_rss_is_repaired(body):
    assert read(body) == ("rss", [{"url": A}, {"url": B}], [], {"repaired"}, True)


def test_feed_with_no_entries_is_empty():
    assert read(rss()) == ("rss", [], [], set(), True)


def test_atom_entry_is_its_web_page_at_its_best_date():
    links = f'<link rel="edit" href="{C}"/><link type="application/pdf" href="{B}"/><link href="{A}"/>'
    dated = f"<entry>{links}<published>2020-01-01</published><updated>2026-01-01</updated></entry>"
    blank = f"<entry>{links}<published>2020-01-01</published><updated/></entry>"
    assert read(atom(dated, blank)).entries == [
        {"url": A, "lastmod": "2026-01-01T00:00:00Z"},
        {"url": A, "lastmod": "2020-01-01T00:00:00Z"},
    ]


@pytest.mark.parametrize("flaw", ["", "<br>"])
@pytest.mark.parametrize(
    ("outer", "inner", "href", "path"),
    [
        (f"{SITE}/blog/", "", "post", "/blog/post"),
        ("blog/", "2026/", "post", "/maps/blog/2026/post"),
        ("/x/y/", "z/", "../../post", "/x/post"),
        ("", "/news/", "post", "/news/post"),
    ],
)
def test_atom_link_follows_xml_base(outer, inner, href, path, flaw):
    body = atom(f'<entry xml:base="{inner}">{flaw}<link href="{href}"/></entry>', attributes=f'xml:base="{outer}"')
    assert read(body).urls == [SITE + path]
