import csv
import gzip
import io
import json
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.audit import inputs
from harvester.audit.difference import Comparison, Side
from harvester.core.errors import InputError
from harvester.export import source
from harvester.formats.batch import Batch
from harvester.snapshots import compare, cut
from harvester.snapshots.stored import BatchFile
from tests.rig.fleet import harvester, rows
from tests.rig.web import PAGE, index, urlset

SITE = "https://example.com"
JAN, FEB = "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"
A, B = f"{SITE}/a", f"{SITE}/b?x=1,2"

LISTINGS = st.lists(
    st.tuples(
        st.builds("{}/{}".format, st.sampled_from([SITE, "http://b.test:81"]), st.integers(0, 25)),
        st.sampled_from([None, JAN, FEB]),
    ),
    max_size=40,
)


def latest(listings, by_path):
    found = {}
    for url, date in listings:
        key = url.rpartition("/")[2] if by_path else url
        if key not in found or (date or "") > (found[key][1] or ""):
            found[key] = url, date
    return found


def batches(listings):
    some = (listings[at : at + 7] for at in range(0, len(listings), 7))
    return [Batch({"url": [url for url, _ in one], "lastmod": [date for _, date in one]}) for one in some]


def compared(old, new, **options):
    with closing(BatchFile()) as file:
        return [row for some in Comparison(old, new, file, **options).rows() for row in some]


@given(LISTINGS, LISTINGS, LISTINGS, st.booleans(), st.sampled_from([2000, compare.MEMORY]))
def test_a_diff_equals_a_comparison_of_sets(common, old, new, by_path, memory):
    old, new = common + old, common + new
    before, after = latest(old, by_path), latest(new, by_path)
    expected = [("added", after[key][0], None, after[key][1]) for key in after.keys() - before.keys()]
    expected += [("removed", *before[key], None) for key in before.keys() - after.keys()]
    both = ((after[key][0], before[key][1], after[key][1]) for key in before.keys() & after.keys())
    expected += [("changed", url, was, now) for url, was, now in both if was and now and was != now]
    with patch.object(compare, "MEMORY", memory), patch.object(cut, "_LARGEST", 5):
        found = compared(Side(batches(old)), Side(batches(new)), by_path=by_path)
    assert sorted(found, key=str) == sorted(expected, key=str)


def read(body, path=Path("old")):
    told = []
    file = io.BytesIO(body.encode() if isinstance(body, str) else body)
    found = inputs.side(file, path, told.append).batches
    return [row for batch in found for row in zip(batch.urls, batch.lastmods, strict=True)], told


@pytest.mark.parametrize(
    "body",
    [
        f'url,lastmod\r\n{A},{JAN}\r\n"{B}",\r\n',
        f"Week 12\n\nLast Modified;Address\n1 Jan 2026; {A}\n;\n;{B}\n".encode("utf-16"),
        gzip.compress(f"URL\tlastmod\tpriority\n{A}#top\t2026-01-01\thigh\n{B}".encode()),
        f'{{"url": "{A}", "lastmod": "2026-01-01T01:00+01:00"}}\n{{"url": "{B}"}}\n',
        urlset(f"{A} 2026-01-01", B),
        gzip.compress(f'Warning: x\n<?xml version="1.0"?>{urlset(f"{A} 2026-01-01", B)}'.encode()),
    ],
)
def test_every_form_of_a_list_gives_the_same_pages(body):
    assert read(body) == ([(A, JAN), (B, None)], [])


CELLS = st.sampled_from(
    [A, f'"{B}"', f" {A}", f"{SITE}/é", "", "url", "/a", JAN, "2026-02-30", "13/2/2026", '"', "a b"]
)
VALUES = st.sampled_from([A, B, JAN, "2026-01-01", "", None, 0, 7, [], {}, "x"])


@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=3).map(",".join), max_size=3).map(lambda s: ["url,lastmod", *s])
    | st.lists(st.lists(CELLS, min_size=1, max_size=2).map(",".join), max_size=3)
    | st.lists(st.fixed_dictionaries({"url": VALUES, "lastmod": VALUES}).map(json.dumps), max_size=2)
)
def test_the_quick_reading_of_a_table_equals_the_careful_one(lines):
    file, quick, careful = io.BytesIO("\n".join(lines).encode()), [], []
    found = source.dated_urls(file, "", lambda *told: quick.append(told), set())
    quick += [row for batch in found for row in batch.rows()]
    with patch.object(source, "_at_once", return_value=None):
        careful += [row for _, row in source.entries(file, "", None, lambda *warning: careful.append(warning))]
    assert quick == careful


def test_what_is_left_out_is_told():
    pages, told = read(f"url,lastmod\n{A},soon\n" + "/b,\n" * 11)
    assert pages == [(A, None)]
    assert "line 2" in told[0] and "soon" in told[0] and told[1].endswith("'/b' is not a web URL")
    assert told[10:] == ["old: 2 more values were left out"]
    assert read("") == ([], ["old lists no URL"])
    assert read(urlset(A, "b/c"))[1] == ["old: bad-url (1): dropped what is not a web URL, such as 'b/c'"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (urlset(A, B)[:-30], "whole"),
        (gzip.compress(f"{A}\n".encode() * 9)[:-9], "ends early"),
        (PAGE, "a web page"),
        ("name,price\ncup,3\n", "no URL"),
        (index(f"{SITE}/gone.xml"), "gone.xml"),
    ],
)
def test_a_file_that_would_give_false_removals_is_refused(body, cause):
    with pytest.raises(InputError, match=cause):
        read(body)


def test_an_index_is_read_with_its_children(tmp_path):
    (tmp_path / "a.xml").write_text(index(f"{SITE}/a.xml", f"{SITE}/b.xml"))
    (tmp_path / "b.xml").write_text(urlset(A))
    assert read(index(f"{SITE}/a.xml"), tmp_path / "index.xml") == ([(A, None)], [])
    with pytest.raises(InputError, match=r"fr/b\.xml"):
        read(index(f"{SITE}/en/b.xml", f"{SITE}/fr/b.xml"), tmp_path / "index.xml")


def test_last_weeks_file_in_each_format_against_the_stored_site(fleet, web, tmp_path):
    site = web.site({"/sitemap.xml": urlset("/same 2026-01-01", "/edited 2026-01-01", "/old 2026-01-01", "/bare")})
    fleet.harvest(site)
    names = ["old.csv", "old.jsonl", "old.parquet", "old.txt"]
    for name in names:
        fleet.command("urls", site.root, "-o", tmp_path / name)
    same = fleet.command("diff", tmp_path / "old.csv", site.root)
    assert (same.returncode, same.stdout, same.stderr) == (0, "", "0 added, 0 changed, 0 removed.\n")
    site.files["/sitemap.xml"] = urlset("/new;=1 2026-02-01", "/same 2026-01-01", "/edited 2026-02-01", "/bare 2026")
    fleet.harvest(site)
    for name in names:
        done = fleet.command("diff", tmp_path / name, site.root, "--format", "jsonl")
        found = [tuple(row.values()) for row in rows(done.stdout.replace(site.root, ""))]
        dated = [("changed", "/edited", JAN, FEB), ("removed", "/old", JAN)]
        assert found == [("added", "/new;=1", FEB), *(dated if name != "old.txt" else [("removed", "/old")])]
        assert done.returncode == 1
    for name in ("diff.csv", "diff.parquet"):
        fleet.command("diff", "old.csv", site.root, "-o", name, cwd=tmp_path)
    assert list(csv.reader((tmp_path / "diff.csv").read_text().replace(site.root, "").splitlines())) == [
        ["op", "url", "old_lastmod", "new_lastmod"],
        ["added", "/new%3B=1", "", FEB],
        ["changed", "/edited", JAN, FEB],
        ["removed", "/old", JAN, ""],
    ]
    assert pandas.read_parquet(tmp_path / "diff.parquet").old_lastmod[1] == pandas.Timestamp(JAN)
    assert "not in the store" in fleet.command("diff", site.root, "never.test").stderr


def test_removals_that_wait_in_the_store_are_told(fleet, web):
    fleet.harvest(site := web.site().shards(a=urlset("/1", "/2"), b=urlset("/3")))
    fleet.harvest(site.shards(a=urlset("/1"), b=500))
    told = fleet.command("diff", site.root, site.root).stderr
    assert "ended partial" in told and "removal waits: 1\n" in told
    assert "still count: 1." in fleet.command("profile", site.root).stdout


def test_a_migration_is_compared_by_path(tmp_path):
    (tmp_path / "old.xml").write_text(urlset("http://old.test/a", "http://old.test/lost 2026-01-01"))
    done = harvester("diff", "old.xml", "-", "--by-path", input=A, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, f"removed\thttp://old.test/lost\t{JAN}\n")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["a.txt", "missing.csv"], "cannot read missing.csv"),
        (["-", "-"], "standard input"),
        (["a.txt", "-", "-o", "a.txt"], "overwrite"),
        (["a.txt", "a.txt", "-o", "out.xlsx"], ".csv"),
    ],
)
def test_bad_input_gets_one_line(args, cause, tmp_path):
    (tmp_path / "a.txt").write_text(A)
    done = harvester("diff", *args, cwd=tmp_path, input="")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr and [path.read_text() for path in tmp_path.iterdir()] == [A]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"url,Date\n{A},2026-01-01\n", "dates under 'Date'"),
        (f"Adresse;Stand\n{A};1.2.2026\n", "dates under 'Stand'"),
        (f"url,Datum\n{A},46152\n", "dates under 'Datum'"),
        ("url,When\n" + f"{A},\n" * 5000 + f"{A},1 May 2026\n", "dates under 'When'"),
        (f"{A}\t2026-01-01\n", "under 'column 2'"),
        (json.dumps({"url": A, "date": JAN}), "under 'date'"),
        (f"url,lastmod\n{A},01/02/2026\n", "'01/02/2026' is ambiguous"),
    ],
    ids=range(7),
)
def test_dates_that_cannot_be_placed_are_refused(body, cause):
    with pytest.raises(InputError, match=cause):
        read(body)


def test_other_dates_and_numbers_are_no_reason_to_refuse():
    assert read(f"url,lastmod,Crawled\n{A},{JAN},{FEB}\n") == ([(A, JAN)], [])
    assert read(f"url,Words,Year,Score,Title\n{A},46152,2026,1.5,May\n") == ([(A, None)], [])


def audited(*lines):
    """A table as `check -o` writes it."""
    text = "\n".join(["url,sitemap,lastmod,status,final_url,problem", *lines]).replace("/", f"{SITE}/")
    return inputs.side(io.BytesIO(text.encode()), Path("table"), lambda _: None)


@pytest.mark.parametrize(("failed", "unknown"), [("/b.xml", "abc"), ("/index.xml", "abc"), ("/always-broken.xml", "c")])
def test_a_new_failure_makes_any_missing_page_unknown_and_a_lasting_one_does_not(failed, unknown):
    kept = ["/1,/a.xml", "/2,/b.xml", ",/always-broken.xml,,,,refused: 503"]
    whole = [*kept, "/a,/a.xml", "/b,/b.xml", "/c,/c.xml"]
    partial = [*kept, f",{failed},,,,refused: 503"]
    for op, sides in (("removed", (whole, partial)), ("added", (partial, whole))):
        found = {url[-1]: op for op, url, *_ in compared(*(audited(*lines) for lines in sides))}
        assert found == dict.fromkeys("abc", op) | dict.fromkeys(unknown, "unknown")


def test_against_a_plain_list_any_missing_page_is_unknown():
    plain = Side(batches([(A, None)]))
    assert compared(plain, audited("/kept,/a.xml", ",/b.xml,,,,timeout: x"))[-1] == ("unknown", A, None, None)


def test_a_status_that_both_sides_give_is_compared():
    old = audited("/a,,,200", f"/b,,{JAN},200", f"/c,,{JAN},200", "/d,,,200", f"/e,,{JAN},")
    new = audited("/a,,,404", f"/b,,{FEB},200", "/c,,,200", "/d,,,", f"/e,,{JAN},200")
    assert compared(old, new) == [("changed", A, None, None, 200, 404), ("changed", f"{SITE}/b", JAN, FEB, 200, 200)]


@pytest.fixture
def weekly(tmp_path):
    """The manual's weekly job. Gives the rows of its diff."""

    def weekly(site, *args, ending="csv"):
        last, this = tmp_path / f"last.{ending}", tmp_path / f"this.{ending}"
        harvester("check", site.root, "--retries", 0, "-o", this, *args)
        found = harvester("diff", last, this, "--format", "jsonl").stdout if last.exists() else ""
        if this.exists():
            this.replace(last)
        return [tuple(row.values()) for row in rows(found.replace(site.root, ""))]

    return weekly


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_outage_is_neither_a_removal_nor_its_end_an_addition(loopback, weekly, ending):
    weekly(site := loopback().shards(a=urlset("/1", "/2"), b=urlset("/3")), ending=ending)
    # /2 moves into the file that fails.
    during = weekly(site.shards(a=urlset("/1"), b=503), ending=ending)
    assert sorted(during) == [("unknown", "/2"), ("unknown", "/3")]
    after = weekly(site.shards(a=urlset("/1", "/3"), b=urlset("/2")), ending=ending)
    assert sorted(after) == [("unknown", "/2"), ("unknown", "/3")]


def test_a_guessed_sitemaps_outage_counts_too(loopback, weekly):
    site = loopback({"/robots.txt": "Sitemap: ROOT/a.xml", "/a.xml": urlset("/1"), "/sitemap.xml": urlset("/2")})
    site.otherwise = 403
    weekly(site)
    site.files["/sitemap.xml"] = 503
    assert weekly(site) == [("unknown", "/2")]


@pytest.mark.parametrize("path", ["/robots.txt", "/sitemap.xml", "/a.xml"])
def test_a_run_that_read_nothing_writes_no_table(loopback, weekly, tmp_path, path):
    weekly(site := loopback().shards(a=urlset("/1")))
    earlier, site.files[path] = (tmp_path / "last.csv").read_text(), 503
    assert weekly(site) == []
    assert "not written" in harvester("check", site.root, "--retries", 0, "-o", tmp_path / "last.csv").stderr
    assert (tmp_path / "last.csv").read_text() == earlier


def test_a_duplicates_later_date_and_a_new_status_are_changes(loopback, weekly):
    site = loopback({"/sitemap.xml": urlset("/1 2026-01-01", "/1 2026-01-01", "/2"), "/1": PAGE, "/2": PAGE})
    weekly(site, "--pages")
    site.files |= {"/sitemap.xml": urlset("/1 2026-01-01", "/1 2026-02-01", "/2"), "/2": 404}
    assert weekly(site, "--pages") == [("changed", "/1", JAN, FEB, 200, 200), ("changed", "/2", 200, 404)]
