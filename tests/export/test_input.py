import codecs
import gzip
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from harvester.core.errors import InputError
from harvester.export.checks import EntryChecker
from harvester.formats import write
from tests.export.folder import pages

A, B, C = pages("abc")
LIST = f'# pages\r\n\r\n {A} \r\n"{B}"\r{C}\t200'


@pytest.mark.parametrize(
    "saved", [LIST.encode(), codecs.BOM_UTF8 + LIST.encode(), LIST.encode("utf-16"), gzip.compress(LIST.encode())]
)
def test_lists_as_people_save_them(folder, saved):
    folder.export(saved)
    assert (folder.urls(), folder.warnings) == ([A, B, C], [])


def test_bad_lines_are_numbered_and_the_rest_is_written(folder):
    bad = ["None", '{"url": ', {"loc": B}, "/path", "ftp://example.com/", B + "x" * 2048, B + "x" * 5_000_000]
    folder.export([A, "", *bad, C])
    assert folder.urls() == [A, C]
    assert sorted(line for line, _ in folder.warnings) == list(range(3, 10))


def test_a_bad_value_loses_only_itself(folder):
    folder.export([{"url": A, "lastmod": "soon", "priority": 0, "images": [7, {"loc": B, "a b": "c"}], "news": []}])
    assert [line for line, _ in folder.warnings] == [1] * 4
    kept = f"<loc>{A}</loc><priority>0.0</priority><image:image><image:loc>{B}</image:loc></image:image></url>"
    assert kept.encode() in folder.read("sitemap-1.xml")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (gzip.compress("\n".join(pages(range(1000))).encode())[:-500], "ends early"),
        (gzip.compress(A.encode())[:-8] + bytes(8), "cannot be unpacked"),
        (b"<urlset>", "harvester parse"),
        (b'[{"url": 1}]', "JSON Lines"),
    ],
    ids=["cut", "damaged", "xml", "array"],
)
def test_unreadable_input_writes_nothing(folder, saved, message):
    with pytest.raises(InputError, match=message):
        folder.export(saved)
    assert not folder.path.exists()


def test_a_repeated_url_keeps_its_first_entry_with_the_latest_lastmod(folder):
    listed = [(A, None), (A, "2026-01-02"), (A + "#top", "2026-01-02"), (A, "2026-01-01"), (B, None), (B, None)]
    folder.export({"url": url, "lastmod": lastmod, "priority": at / 10} for at, (url, lastmod) in enumerate(listed))
    assert (folder.urls(), folder.values("priority")) == ([A, B], ["0.1", "0.4"])


def test_characters_that_xml_cannot_hold_are_dropped(folder):
    folder.export([{"url": A, "news": {"title": "a\0\ufffe\x0cb\r<&]]>"}}])
    assert folder.values("news/{*}title") == ["a b\r<&]]>"]


def test_extensions_are_in_their_schemas_order(folder):
    video = {"own": "x", "live": False, "tvshow_video_type": "clip", "tvshow_show_title": "S", "price": 2, "tag": "t"}
    video |= {"player_loc_allow_embed": "yes", "player_loc": B, "description": "D", "title": "T", "thumbnail_loc": C}
    news = {"title": "T", "publication_date": "2026-01-01", "publication": {"language": "en", "name": "N"}}
    folder.export([{"news": news, "videos": [video], "priority": 1e-7, "lastmod": "2026", "url": A}])
    (entry,) = etree.fromstring(folder.read("sitemap-1.xml"))
    assert " ".join(etree.QName(element).localname for element in entry.iter()) == (
        "url loc lastmod priority video thumbnail_loc title description player_loc tag price tvshow show_title"
        " video_type live own news publication name language publication_date title"
    )
    assert entry.find(".//{*}player_loc").attrib == {"allow_embed": "yes"}
    assert folder.values("priority") == ["0.0000001"]


KEYS = st.sampled_from(
    ["loc", "loc_", "loc_xmlns", "loc_a", "title", "tag", "price", "value", "publication", "tvshow", "tvshow_x", "a:b"]
)
JSON = st.recursive(
    st.sampled_from([None, True, 0, -1.5, "", "\0", "<", A, "2026"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS | st.text("aÉ1- ", max_size=2), inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=60)
@given(JSON)
def test_any_json_in_any_field_gives_well_formed_xml(value):
    names = ["lastmod", "changefreq", "priority", "alternates", "images", "videos", "news", "modified"]
    row = EntryChecker(None, lambda _: None).entry({"url": A, **dict.fromkeys(names, value)})
    (entry,) = etree.fromstring(write.xml_entry(row).join(write.XML.frame))
    assert entry[0].text == A


def test_changefreq_follows_the_mean_interval(folder):
    offsets = [(2, 0, 1), (0, 1, 14), (0, 31, 62), (0, 365), (0, 0), ()]
    entries = [
        {"url": url, "modified": [str(date(2020, 1, 1) + timedelta(days)) for days in each]}
        for url, each in zip(pages(range(6)), offsets, strict=True)
    ]
    entries.append(entries[0] | {"url": A, "changefreq": "never"})
    folder.export(entries, estimate_changefreq=True)
    assert folder.values("changefreq") == ["daily", "weekly", "monthly", "yearly", None, None, "never"]
    folder.export(entries)
    assert folder.values("changefreq") == [None] * 6 + ["never"]


def test_default_priority_fills_only_gaps(folder):
    folder.export(["https://example.com", "https://example.com/?p=1", {"url": A, "priority": 0}], default_priority=True)
    assert folder.values("priority") == ["1.0", "0.5", "0.0"]


def test_credentials_and_columns_are_left_out_and_a_sitemaps_name_is_reported(folder):
    named = "https://example.com/my-sitemap.xml"
    folder.export(["https://me:secret@example.com/", f"{B} 2026-01-01", named, f"{A}\tsome words"])
    assert folder.urls() == [named, A]
    assert sorted(line for line, _ in folder.warnings) == [1, 2, 3]
    assert "secret" not in str(folder.warnings)
