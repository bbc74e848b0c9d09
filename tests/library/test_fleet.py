"""The client, the library beside the fleet, and the manual's examples."""

import gzip
import re
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import harvester
from harvester.inputs.keywords import flags_as_keywords
from tests.rig.fleet import HARVESTER, Fleet, environment
from tests.rig.web import XMLNS, index, urlset

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/library.md").read_text(), re.S)
RICH = f"""<urlset {XMLNS} xmlns:x="http://www.w3.org/1999/xhtml" xmlns:image="urn:image"><url><loc>ROOT/rich</loc>
<changefreq>daily</changefreq><priority>0.5</priority><x:link rel="alternate" hreflang="de" href="ROOT/de"/>
<image:image><image:loc>ROOT/i.png</image:loc></image:image></url></urlset>"""
SITES = {
    "formats": {
        "/robots.txt": "Disallow: /no\nSitemap: ROOT/feed\nSitemap: ROOT/maps/index.xml",
        "/feed": "<rss><channel><item><link>ROOT/post</link></item></channel></rss>",
        "/maps/index.xml": index("/rich.xml", "/list.txt", "/packed.gz", "/maps/index.xml"),
        "/rich.xml": RICH,
        "/list.txt": "ROOT/t1\nROOT/t2\n",
        "/packed.gz": gzip.compress(urlset("relative/page 2026-01-01").encode()),
    },
    "duplicates": {
        "/sitemap.xml": index("/a.xml", "/b.xml"),
        "/a.xml": urlset("/1 2025-01-01", "/2", "/2 2024-01-01", "/more-sitemap.xml"),
        "/b.xml": urlset("/1 2026-01-01"),
        "/more-sitemap.xml": urlset("/3"),
    },
    "broken": {
        "/sitemap.xml": index("/cut.xml", "/gone.xml", "/odd.xml"),
        "/cut.xml": urlset("/1", "/2")[:-22],
        "/odd.xml": urlset("/?a=1&b=2", "http://elsewhere.test/", "/3 never"),
    },
    "further guess": {"/wp-sitemap.xml": urlset("/1")},
}


@pytest.fixture(scope="module")
def standing(web):
    with Fleet(web) as fleet:
        fleet.worker()
        fleet.spawn(HARVESTER, "scheduler")
        yield fleet


@pytest.fixture
def client(standing):
    with harvester.Client(standing.redis.url) as client:
        yield client


@pytest.mark.parametrize("name", SITES)
def test_the_library_and_the_fleet_agree(standing, client, loopback, name):
    site, problems = loopback(SITES[name]), []
    summary = standing.harvest(site)
    listings = sorted(harvester.entries(site.root, on_problem=problems.append), key=lambda entry: entry.lastmod or "")
    assert listings
    assert {entry.url: entry for entry in listings} == {entry.url: entry for entry in client.entries(site.root)}
    assert problems == [replace(one, message=flags_as_keywords(one.message)) for one in summary.problems]


def test_a_site_from_adding_to_removal(client, loopback):
    site = loopback({"/sitemap.xml": urlset("/1 2025-01-01", "/2", "/skip")})

    def changes():
        return sorted((event.op, *site.paths([event.entry.url])) for event in client.changes("life", site=site.root))

    client.add(site.root, every=3600, exclude="skip")
    summary = client.wait(site.root, timeout=60)
    assert (summary.state, summary.added) == ("complete", 2)
    assert client.wait(site.root, timeout=60) == summary
    assert site.paths(client.urls(site.root)) == ["/1", "/2"]
    with closing(client.changes("life", site=site.root)) as unfinished:
        next(unfinished)
    assert changes() == [("added", "/1"), ("added", "/2")]
    site.files["/sitemap.xml"] = urlset("/1 2026-01-01", "/skip")
    assert client.harvest(site.root, timeout=60).urls == 1
    assert changes() == [("changed", "/1"), ("removed", "/2")]
    client.remove(site.root, announce=True)
    assert changes() == [("removed", "/1")]
    with pytest.raises(harvester.InputError, match="not in the store"):
        client.urls(site.root)


def test_none_stands_for_an_option_that_is_not_given(new_fleet, loopback):
    root = loopback().root
    with harvester.Client(new_fleet().redis.url) as client:
        assert client.defaults(retries=1, timeout=None) == client.defaults(retries=None) == {"retries": 1}
        assert client.add(root, exclude="/tag/", auth=None).new == [root]
        assert client.add(root, update=True, exclude=None).unchanged == 1
        assert client.add(root, exclude=None).dropped == {root: ["exclude"]}


def test_waiting_for_a_fleet_with_no_workers_times_out(new_fleet, loopback):
    root = loopback().root
    with harvester.Client(new_fleet().redis.url) as client:
        client.add(root, at="02:00")
        for wait in (client.wait, client.harvest):
            with pytest.raises(harvester.WaitError, match="worker"):
                wait(root, timeout=0.1)
        for keywords in ({"every": "often"}, {"at": "25:00"}, {"every": 60, "at": "02:00"}, {"deadline": 1}):
            with pytest.raises(harvester.InputError, match=next(iter(keywords))):
                client.add(root, **keywords)


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_the_manuals_examples_run(standing, loopback, tmp_path, number):
    site = loopback().shards(pages=urlset("/1 2026-02-01"))
    (tmp_path / "sitemap.xml").write_text(index(f"{site.root}/pages.xml"))
    code = EXAMPLES[number].replace('"example.com"', repr(site.root)).replace("redis://localhost", standing.redis.url)
    code = code.replace('base="https://example.com', f'base="{site.root}')
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert site.root in done.stdout or done.stdout == "1 []\n"
