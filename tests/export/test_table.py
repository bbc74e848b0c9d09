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


def read(saved):
    said = []
    file = io.BytesIO(saved.encode() if isinstance(saved, str) else saved)
    rows = source.entries(file, "input", None, lambda *warning: said.append(warning), said.append)
    return [row for checked in rows for _, row in source.one_by_one(checked)], said


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


TABLES = {
    "clean": CLEAN,
    "UTF-16, gzipped": gzip.compress(CLEAN.encode("utf-16")),
    "German Excel": f"\ufeffsep=;\r\nURL;Last modified;Priority\r\n{A};14.03.2026;0,5\r\n{B};20.04.2026;\r\n;;\r\n",
    "title": f"Our pages,,\nSite:,{A},\n,,\n# a comment\n{CLEAN}",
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
