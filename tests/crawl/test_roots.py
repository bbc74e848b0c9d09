import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.core.errors import InputError
from harvester.crawl.roots import _PLAIN_ROOT, Site, merge, parse_root, read_roots

BOTH = ["https://a.test", "https://b.test"]


def read(data):
    """Each site's start sitemap or name, and each error up to its cause."""
    found = read_roots(io.BytesIO(data.encode() if isinstance(data, str) else data), "roots")
    return [
        str(one).partition(":")[0] if isinstance(one, InputError) else (*one.site.starts, one.site.name)[0]
        for one in found
    ]


@pytest.mark.parametrize(
    ("text", "site"),
    [
        ("a.test", Site("https://a.test", bare=True)),
        (" WWW.A.test/ ", Site("https://www.a.test", bare=True)),
        ("bücher.test", Site("https://xn--bcher-kva.test", bare=True)),
        ("localhost:8000", Site("https://localhost:8000", bare=True)),
        ("HTTP://a.test:80/#top", Site("http://a.test")),
        ("http://[::1]:81/robots.txt", Site("http://[::1]:81")),
        ("a.test/s.xml?p=1", Site("https://a.test", True, False, ("https://a.test/s.xml?p=1",))),
        ("https://me:p%40ss@a.test", Site("https://a.test", auth="me:p@ss")),
    ],
)
def test_root_names_a_site(text, site):
    assert parse_root(text) == site


@pytest.mark.parametrize(
    "text",
    ["", "shop", "12", "1.5", "a..test", "a .test", "*.a.test", "me@a.test", "ftp://a.test", "http://", "./a.xml"],
)
def test_what_is_no_root_is_refused(text):
    with pytest.raises(InputError, match="is not a root"):
        parse_root(text)


@pytest.mark.parametrize(
    "text", ["ftp://me:secret@a.test", "http://me:x@secret@a b", "http://secret@a b", "me:/secret@a b"]
)
def test_refusal_hides_credentials(text):
    with pytest.raises(InputError) as refusal:
        parse_root(text)
    assert "secret" not in str(refusal.value)


def test_site_named_several_ways_is_one_site():
    sites = merge(map(parse_root, ["https://a.test/1.xml", "https://b.test", "a.test", "a.test/1.xml"]))
    assert sites == [Site("https://a.test", True, True, ("https://a.test/1.xml",)), Site("https://b.test")]


FILES = {
    "comments": "# mine\n\na.test # not c.test, d.test\n// old\n  b.test  \n\x1a",
    "old Mac lines": "a.test\rb.test",
    "UTF-16": "a.test\r\nb.test\r\n".encode("utf-16"),
    "gzip": gzip.compress(b"1,a.test\n2,b.test\n"),
    "bullets": "My sites\n- a.test\n2. b.test\n",
    "one line": "a.test, b.test\n",
    "Markdown fence": "```csv\nrank,domain\n1,a.test\n2,b.test\n```\n",
    "Markdown table": "| Name | Domain |\n|---|:--|\n| A | a.test |\n| B | `b.test` |\n",
    "Excel": '\ufeffsep=;\r\nTop sites;;\r\n;;\r\n"Rank";"Domain";"Share"\r\n1;"a.test";0,5\r\n2;b.test;0,2\r\n',
    "Windows-1252": "name,url\nCafé,a.test\nB,b.test\n".encode("cp1252"),
    "decimal comma before the root": "share;domain\n0,5;a.test\n0,25;b.test\n",
    "comma in a tabbed cell": 'name\tdomain\nA, Inc.\ta.test\n\t"b.test"\n',
    "name that looks like a domain": "Site name,URL\nBooking.com,a.test\nB,b.test\n",
    "names in the site column": "site,url\nShop,a.test\nBlog,b.test\n",
    "other domains in other columns": "referrer,domain\nc.test,a.test\nd.test,b.test\n",
    "no header": "Booking.com,https://a.test\nShop #2,b.test\n",
    "first row with a header's word": "a.test,Homepage\nb.test,Blog\n",
    "row of units": "rank,domain,share\n-,,%\n1,a.test,5\n2,b.test,4\n",
    "header twice": "rank,domain\n1,a.test\nrank,domain\n2,b.test\n",
    "cell of several lines": 'note,domain\n"see\nc.test",a.test\n,b.test\n',
    "inch marks": 'a.test,12" vinyl\nb.test,7" vinyl\n',
    "NUL in another cell": "name,domain\nA\0,a.test\nB,b.test\n",
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_file_is_read_as_people_save_it(data):
    assert read(data) == BOTH


def test_comma_in_a_query_is_a_delimiter_only_under_a_header():
    assert read("https://a.test/s?ids=1,2\n") == ["https://a.test/s?ids=1,2"]
    assert read("url,rank\nhttps://a.test/s?ids=1,2\n") == ["https://a.test/s?ids=1"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a..test\na.test\nb.test", 1),
        ("c.test d.test\na.test\nb.test", 1),
        ("rank,domain\n\n1,oops\n2,a.test\n3,b.test", 3),
    ],
)
def test_bad_line_is_reported_by_number_and_the_rest_run(text, line):
    assert read(text) == [f"roots, line {line}", *BOTH]


def test_row_with_an_empty_root_is_reported():
    assert read("rank,domain\n1,a.test\n2,\n") == ["https://a.test", "roots, line 3"]


def test_workbook_is_refused_with_advice():
    with pytest.raises(InputError, match="save it as a list or as CSV"):
        read(b"PK\x03\x04\x14" + bytes(20) + b"[Content_Types].xml")


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "#DIV/0!", '"#NAME?"'])
def test_row_that_starts_with_a_spreadsheet_error_is_no_comment(cell):
    assert read(f"rank,domain\n{cell},a.test\n#2,b.test\n") == ["https://a.test"]


@given(st.from_regex(_PLAIN_ROOT, fullmatch=True))
def test_plain_root_equals_a_full_parse(text):
    assert parse_root(text) == parse_root(text.upper())  # capitals take the long way
