import io

from harvester.cli.output import EntryWriter, OutputFormat
from harvester.core.model import Entry
from harvester.formats.batch import Batch
from harvester.formats.fields import FIELDS
from harvester.library.api import as_entries


def test_url_listed_twice_keeps_its_first_entry_with_the_latest_lastmod():
    batch = Batch({"url": list("abaa"), "lastmod": [None, None, "2026", "2026"], "priority": [0.1, 0.0, 0.3, 0.4]})
    assert list(batch.distinct().rows()) == [
        {"url": "b", "priority": 0.0},
        {"url": "a", "lastmod": "2026", "priority": 0.3},
    ]


def test_other_columns_are_kept_after_the_fields():
    batch = Batch({"reason": ["unlisted", None], "priority": [0.1, 0.2], "none": [None, None], "url": list("ab")})
    kept = Batch.unpack(batch.select([True, False]).pack())
    assert list(kept.columns.items()) == [("url", ["a"]), ("priority", [0.1]), ("reason", ["unlisted"])]


def test_other_columns_reach_neither_csv_nor_an_entry():
    plain = {"url": ["a"], "priority": [0.1]}
    batches = Batch(plain), Batch(plain | {"reason": ["=1"], "site": ["=2"], "sitemap": ["=3"]})
    files = io.BytesIO(), io.BytesIO()
    for batch, file in zip(batches, files, strict=True):
        EntryWriter(file, OutputFormat.CSV).write(batch, sitemap="s")
        assert list(as_entries("s", batch)) == [Entry("a", "s", priority=0.1)]
        assert next(batch.rows(sitemap="s"))["sitemap"] == "s"
        assert batch.known().columns == plain
    assert files[0].getvalue() == files[1].getvalue()


def test_entry_has_the_tables_fields_in_its_order():
    assert Entry._fields == ("url", "sitemap", *FIELDS)
