import gzip
import io
from datetime import date, datetime

import pyarrow
import pyarrow.parquet
import pytest

from harvester.core.errors import InputError
from harvester.export import source
from tests.export.folder import pages

A, B = pages(["a", "b,1'"])
ENTRIES = [
    {"url": A, "lastmod": "2026-03-14T00:00:00Z", "priority": 0.5},
    {"url": B, "lastmod": "2026-04-20T00:00:00Z"},
]
CLEAN = f'url,lastmod,priority\n{A},2026-03-14,0.5\n"{B}",2026-04-20,\n'


def read(saved, row_filter=None):
    said = []
    file = io.BytesIO(saved.encode() if isinstance(saved, str) else saved)
    rows = source.entries(file, "input", None, lambda *warning: said.append(warning), said.append, row_filter)
    return [row for checked in rows for _, row in source.one_by_one(checked)], said


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


TABLES = {
    "clean": CLEAN,
    "UTF-16, gzipped": gzip.compress(CLEAN.encode("utf-16")),
    "German Excel": f"\ufeffsep=;\r\nURL;Last modified;Priority\r\n{A};14.03.2026;0,5\r\n{B};20.04.2026;\r\n;;\r\n",
    "title": f"Our pages,,\nSite:,{A},\n,,\n# a comment\n{CLEAN}",
    **{f"title {title}": f"{title}\n{CLEAN}" for title in ("Pages", "URL", "Links,,", "Page,1 of 3", "url,export", A)},
    "unknown heading": "Pages\n" + CLEAN.replace("url", "Osoite"),
    "serials": CLEAN.replace("2026-03-14", "46095").replace("2026-04-20", "46132.0"),
    "tabs in another order": f"Priority\tLast-Modified (UTC)\tAddress\n.5\t3/14/2026\t{A}\n\t20-Apr-26\t{B}\n",
    "Markdown": f"| loc | lastmod | priority |\n|--|--|--|\n| {A} | 2026-03-14 | 0.5 |\n| {B} | 2026-04-20 | |\n",
    "header twice, short row": CLEAN.replace('\n"', '\nurl,lastmod,priority\n"').removesuffix(",\n"),
    "Parquet of dates": parquet(url=[A, B], lastmod=[date(2026, 3, 14), date(2026, 4, 20)], priority=[0.5, None]),
    "Parquet of zoned times": parquet(
        url=pyarrow.array([A, B]).dictionary_encode(),
        lastmod=pyarrow.array([datetime(2026, 3, 14), datetime(2026, 4, 20)], pyarrow.timestamp("ns", "+02:00")),
        priority=[0.5, None],
    ),
}


@pytest.mark.parametrize("saved", TABLES.values(), ids=TABLES)
def test_table_is_read_as_people_save_it(saved):
    assert read(saved) == (ENTRIES, [])


def test_other_columns_are_named_once_and_may_hold_anything():
    entries, said = read(f'#,note,url,site\n1,"two\nlines, ""quoted""",{A},x\n2,{"x" * 200_000},"{B}",x\n')
    assert (entries, said) == ([{"url": A}, {"url": B}], ["ignored the columns '#', 'note'"])
    assert read(parquet(photo=[b"\xff"], url=[A], images=[[{"loc": B}]]))[0] == [{"url": A, "images": [{"loc": B}]}]


def test_row_that_does_not_fit_its_header_is_left_out():
    entries, said = read(f"url,priority\n{B},0.5\n,0.5\n{A},1\n")
    assert entries == [{"url": A, "priority": 1}]
    assert [line for line, _ in said] == [2, 3]
    assert "more cells than the header" in said[0][1]


def test_date_that_could_be_either_way_round_is_named():
    ((line, message),) = read(f"url,lastmod\n{A},03/04/2026\n")[1]
    assert line == 2
    assert "'03/04/2026'" in message and "YYYY-MM-DD" in message


@pytest.mark.parametrize("rest", [",2026-03-14,0.5", ";14.03.2026", ",weekly", ",,", "|0.5"])
def test_columns_with_no_header_are_not_taken_for_part_of_the_url(rest):
    entries, ((_, message),) = read(f"{A}{rest}\n{B}\n")
    assert (entries, "need a header" in message) == ([{"url": B}], True)
    assert read(f"url\n{A}{rest}\n") == ([{"url": A + rest}], [])


def test_cut_parquet_is_refused():
    with pytest.raises(InputError, match="Parquet file that cannot be read"):
        read(parquet(url=[A])[:-10])


@pytest.mark.parametrize(
    "saved",
    [
        f"Pages\n{A}\n{B}",
        f"Pages, as of May\n\nURL\n{A}\n{B}",
        f"Pages, as of May\n{A}\n{B}\n{A}",
        f'Pages,\n{A},\n"{B}",',
        f"Adresse;Statuscode\n{A};200\n{B};200",
        f"Pages\nSite:;{A}\nStatus;Osoite\n200;{A}\n200;{B}",
        f'Pages\n{{"url": "{A}"}}\n{{"url": "{B}"}}',
    ],
)
def test_the_pages_are_found_under_any_title_and_heading(saved):
    entries, said = read(saved)
    assert (entries[:2], said) == ([{"url": A}, {"url": B}], [])


def test_a_title_does_not_pass_columns_off_as_part_of_the_url():
    entries, ((_, message),) = read(f"Pages\n{A},2026-03-14\n")
    assert not entries and "need a header" in message


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["5/10/2026", "11/23/2026"], "2026-05-10T00:00:00Z"),
        (["10.05.2026", "soon", "99.99.2026", "23.11.2026"], "2026-05-10T00:00:00Z"),
        (["5/10/26 2:30 PM", "11/23/26 1:00 AM"], "2026-05-10T14:30:00Z"),
        (["10-05-2026 14:30", *["2026-01-01"] * 30_000, "23-11-2026"], "2026-05-10T14:30:00Z"),
        (["46152"], "2026-05-10T00:00:00Z"),
        (["46152,604166667"], "2026-05-10T14:30:00Z"),
        (["5/10/2026", "11/23/2026", "23/11/2026"], None),
        (["10/05/26", "23/11/26"], None),
    ],
    ids=range(8),
)
def test_a_column_of_dates_is_read_as_a_column(cells, first):
    entries, _ = read(gzip.compress("\n".join(["url;lastmod", *(f"{A};{cell}" for cell in cells)]).encode(), 0))
    assert (entries[0].get("lastmod"), len(entries)) == (first, len(cells))


@pytest.mark.parametrize(
    ("heading", "live", "dead", "reason"),
    [
        ("Status Code", "200", "404", "with status 404"),
        ("HTTP status", "200 OK", "301 Moved", "with status 301"),
        ("Response code", "200.0", "4.04E+02", "with status 404"),
        ("Statuscode", "", "0", "with status 0"),
        ("status", "publish", "Draft", "with status draft"),
        ("Indexability", "Indexable", "Non-Indexable", "not indexable"),
        ("Is indexable page", "TRUE", "FALSE", "not indexable"),
        ("noindex", "no", "yes", "with noindex"),
        ("Meta Robots 1", "max-image-preview:none", "follow, NOINDEX", "with noindex"),
        ("Canonical Link Element 1", "/page/a#top", A, "with another canonical"),
        ("Redirect URL", "-", "/new", "redirected"),
        ("Content Type", "application/pdf", "image/png", "not of a page's type"),
        ("problem", "duplicate: also listed", "duplicate: x | page-noindex: y", "with page-noindex"),
        ("op", "added", "removed", "removed"),
    ],
)
def test_rows_that_say_they_are_not_live_are_counted_and_left_out(heading, live, dead, reason):
    row_filter = source.RowFilter()
    assert read(f"Address;{heading}\n{A};{live}\n{B};{dead}\n", row_filter) == ([{"url": A}], [])
    assert +row_filter.left_out == {reason: 1}


def test_json_lines_can_say_so_too():
    assert read(f'{{"url": "{A}", "status": 200}}\n{{"url": "{B}", "status": 404}}') == ([{"url": A}], [])


@pytest.mark.parametrize("date", ["2026-04-20", "never"])
def test_filters_leave_out_pages_with_whatever_is_wrong_in_them(date):
    row_filter = source.RowFilter(("/page/",), ("/b",))
    assert read(CLEAN.replace("2026-04-20", date) + "https://example.com/,,", row_filter) == (ENTRIES[:1], [])
    assert row_filter.left_out == {"by the filters": 2}


def test_a_table_that_lacks_a_sitemaps_pages_is_warned_of():
    ((_, message),) = read(f"url,sitemap,problem\n{A},{A},\n,{A},refused: HTTP 503\n")[1]
    assert "could not be read" in message


@pytest.mark.parametrize(
    "typed", ["htp://example.com/c", "example.com/c", "www.example.com", "1. https://example.com/c"]
)
def test_a_mistyped_first_url_is_no_title(typed):
    entries, ((line, _),) = read(f"{typed}\n{A}")
    assert (entries, line) == ([{"url": A}], 1)


def test_the_lastmods_of_json_lines_are_a_column_too():
    entries, _ = read(f'{{"url": "{A}", "lastmod": "5/10/2026"}}\n{{"url": "{B}", "lastmod": "11/23/2026"}}')
    assert entries[0]["lastmod"] == "2026-05-10T00:00:00Z"


def test_a_heading_may_look_like_an_address():
    assert read(f"url,schema.org/Product\n{A},2\n") == ([{"url": A}], ["ignored the columns 'schema.org/Product'"])
