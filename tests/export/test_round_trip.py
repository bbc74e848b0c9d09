"""What is exported is read back the same: by the fleet, and by others' readers."""

import json
import subprocess
import sys
from datetime import datetime
from operator import itemgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.cli.commands.check import check
from harvester.core.settings import Options, Signing
from harvester.export.options import ShardBy, ShardFormat
from harvester.formats import fields, urls
from tests.export.folder import Folder
from tests.rig.fleet import environment

ROOT = "http://round-trip.test"

LETTERS = st.sampled_from("<>&\"'\t\r\n ]é") | st.characters(exclude_categories=["Cs", "Cc", "Cn"])
TEXT = st.text(LETTERS, min_size=1, max_size=12).map(str.strip).filter(bool)
URL = st.text("abXY09/?&='é中 +;~", max_size=20).map(lambda path: urls.normalize(f"{ROOT}/{path}"))
MEDIA = URL.map(lambda url: url.replace(ROOT, f"{ROOT}/media"))  # a video may not be its own page
DATE = st.datetimes(datetime(1995, 1, 1), datetime(2025, 1, 1)).map("{:%Y-%m-%dT%H:%M:%SZ}".format)
YES_NO = st.sampled_from(["yes", "no"])
NUMBER = st.integers(1, 5).map(str)


def record(required, optional):
    """Hypothesis leaves most optional keys out, so half of these have every one."""
    return st.fixed_dictionaries(required | optional) | st.fixed_dictionaries(required, optional=optional)


def some(items):
    return st.lists(items, min_size=1, max_size=2)


IMAGE = record({"loc": URL}, {"caption": TEXT, "geo_location": TEXT, "title": TEXT, "license": URL, "own": TEXT})
VIDEO = record(
    {"thumbnail_loc": URL, "title": TEXT, "description": TEXT, "player_loc": MEDIA},
    dict.fromkeys(["content_loc", "content_segment_loc", "gallery_loc", "uploader_info"], MEDIA)
    | dict.fromkeys(["expiration_date", "publication_date", "tvshow_premier_date"], DATE)
    | dict.fromkeys(["player_loc_allow_embed", "family_friendly", "requires_subscription", "live"], YES_NO)
    | dict.fromkeys(["duration", "rating", "view_count", "tvshow_season_number", "tvshow_episode_number"], NUMBER)
    | dict.fromkeys(["category", "gallery_loc_title", "uploader", "tvshow_show_title", "id", "id_type"], TEXT)
    | dict.fromkeys(["restriction_relationship", "platform_relationship"], st.just("allow"))
    | {"restriction": st.just("IE GB"), "platform": st.just("web tv"), "tag": some(TEXT)}
    | {"price": some(record({"value": NUMBER}, {"currency": st.just("EUR"), "type": TEXT}))},
)
NEWS = record(
    {"publication_name": TEXT, "publication_language": st.just("en"), "publication_date": DATE, "title": TEXT},
    dict.fromkeys(["access", "genres", "keywords", "stock_tickers"], TEXT),
)
ENTRY = record(
    {"url": URL},
    {
        "lastmod": DATE,
        "changefreq": st.sampled_from(sorted(fields.CHANGEFREQS)),
        "priority": st.floats(0, 1),
        "alternates": st.dictionaries(st.sampled_from(["de", "en-GB", "x-default"]), URL, min_size=1),
        "images": some(IMAGE),
        "videos": some(VIDEO),
        "news": NEWS,
    },
)
OPTIONS = st.fixed_dictionaries(
    {
        "shard_by": st.sampled_from(ShardBy),
        "gzip": st.booleans(),
        "dated": st.booleans(),
        "max_shard_urls": st.integers(1, 8),
        "max_shard_bytes": st.integers(9000, 12_000),
    }
)


@pytest.mark.parametrize(("format", "examples"), [(ShardFormat.XML, 25), (ShardFormat.TEXT, 6)])
def test_entries_come_back_equal(fleet, web, tmp_path_factory, monkeypatch, capsys, format, examples):
    monkeypatch.setenv("http_proxy", web.address)  # for `check`, which runs in this process to save time
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    @settings(max_examples=examples)
    @given(st.lists(ENTRY, min_size=1, max_size=8, unique_by=itemgetter("url")), OPTIONS)
    def round_trip(entries, options):
        site, folder = web.site(), Folder(tmp_path_factory.mktemp("export"))
        entries = on_site(entries, site.root)
        folder.export(entries, format=format, **options)
        assert folder.warnings == []
        for name, listed in folder.shards().items():
            assert len(listed) <= options["max_shard_urls"]
            assert len(folder.read(name)) <= options["max_shard_bytes"]

        folder.serve(site)
        summary = fleet.harvest(site)
        assert (summary.state, summary.problems) == ("complete", [])
        stored = {entry["url"]: entry for entry in fleet.entries(site) if entry.pop("sitemap")}
        assert stored == {one["url"]: one if format is ShardFormat.XML else {"url": one["url"]} for one in entries}

        status = check(Options(retries=0), Signing(), site.root, json=True)
        audit = json.loads(capsys.readouterr().out)
        assert (status, audit["errors"], audit["urls"]) == (0, 0, len(entries)), audit["problems"]

    round_trip()


def on_site(value, root):
    if isinstance(value, dict):
        return {key: on_site(item, root) for key, item in value.items()}
    if isinstance(value, list):
        return [on_site(item, root) for item in value]
    return value.replace(ROOT, root) if isinstance(value, str) else value


USP = """
import sys
from usp.tree import sitemap_tree_for_homepage
for page in sitemap_tree_for_homepage(sys.argv[1], use_known_paths=False).all_pages():
    print(page.url)
"""
SCRAPY = """
import sys
from scrapy.crawler import CrawlerProcess
from scrapy.spiders import SitemapSpider
class Spider(SitemapSpider):
    name, sitemap_urls = "export", [sys.argv[1] + "/robots.txt"]
    def parse(self, response):
        print(response.url)
process = CrawlerProcess({"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "DOWNLOAD_DELAY": 0})
process.crawl(Spider)
process.start()
"""


@pytest.mark.parametrize(
    ("reader", "formats"), [(USP, list(ShardFormat)), (SCRAPY, [ShardFormat.XML])], ids=["usp", "scrapy"]
)
def test_other_readers_find_the_same_urls(loopback, folder, reader, formats):
    """Scrapy reads no text sitemaps."""
    site, expected, announced = loopback(), [], []
    site.otherwise = "a page"
    rich = {
        "lastmod": "2026-01-02",
        "alternates": {"de": f"{site.root}/de"},
        "images": [f"{site.root}/a.png"],
        "videos": [{"thumbnail_loc": f"{site.root}/v.png", "title": "<&>", "content_loc": f"{site.root}/v.mp4"}],
        "news": {"publication_name": "N", "publication_language": "en", "publication_date": "2026", "title": "T"},
    }
    for format in formats:
        for gzip in (False, True):
            name = f"{format}{'-gz' * gzip}"
            listed = [f"{site.root}/{name}/caf%C3%A9's?a={number}&b=1" for number in range(10)]
            entries = [{"url": url} | rich for url in listed]
            folder.export(entries, name=name, format=format, gzip=gzip, max_shard_urls=4)
            expected, announced = expected + listed, announced + folder.announced
    folder.announced = announced
    folder.serve(site)
    done = subprocess.run([sys.executable, "-c", reader, site.root], capture_output=True, text=True, env=environment())
    assert sorted(done.stdout.split()) == sorted(expected), done.stderr
