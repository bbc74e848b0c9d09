"""Each of these ends in a named problem, and the site's other file is kept."""

import gzip
import itertools
import threading
import time

import pytest

from harvester.store.sites import contents
from tests.rig.fleet import codes
from tests.rig.web import XMLNS, Reply, index, redirect, urlset

MIB = 2**20


def dripping(start):
    yield start
    while True:
        time.sleep(0.05)
        yield b"x"


def silent(_request):
    return Reply(delay=3)


def gzipped(data, layers):
    return gzipped(gzip.compress(data), layers - 1) if layers else data


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
HOSTILE = {
    "gzip bomb": (gzip.compress(gzip.compress(bytes(10 * MIB)) * 1000), {}, "too-large"),
    "gzip bomb in a urlset": (gzip.compress(b"<urlset>") + gzip.compress(b" " * MIB) * 300, {}, "too-large"),
    "gzip in gzip in gzip in gzip": (gzipped(b"http://a.test/", 4), {}, "too-many-gzip-layers"),
    "entity expansion": (f'<!DOCTYPE u [<!ENTITY e0 "ha">{LAUGHS}]>{urlset("/&e12;")}', {}, "entities"),
    "endless body": (lambda _: Reply(itertools.repeat(b" " * MIB)), {"max_bytes": 20 * MIB}, "too-large"),
    "dripping body": (lambda _: Reply(dripping(b"<urlset>")), {"timeout": 1}, "timeout"),
    "dripping headers": (lambda _: Reply(dripping(b"HTTP/1.1 200 OK\r\nX: "), 0), {"timeout": 1}, "timeout"),
    "dripping error page": (lambda _: Reply(dripping(b"no"), 404), {}, "not-found"),
    "endless redirect body": (
        lambda _: Reply(itertools.repeat(b" " * MIB), 302, {"Location": "/gone.xml"}),
        {},
        "not-found",
    ),
    "silence": (silent, {"idle_timeout": 1}, "timeout"),
    "not HTTP": (lambda _: Reply(iter([b"\x1b[2J\r\n\r\n"]), 0), {}, "connection-lost"),
    "endless redirects": (redirect("/bad.xml"), {}, "too-many-redirects"),
    "redirect to a file": (redirect("file:///etc/passwd"), {}, "http-error"),
    "endless elements": (f"<urlset {XMLNS}><url>{'<a>' * 100_000}</url></urlset>", {}, "entries-lost"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_file(fleet, loopback, name):
    route, options, code = HOSTILE[name]
    site = loopback().shards(bad=route, good=urlset("/a"))
    summary = fleet.harvest(site, **options)
    assert code in codes(summary)
    assert (summary.state, fleet.pages(site)) == ("partial", ["/a"])


def test_external_entity_is_neither_fetched_nor_read(fleet, loopback, tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    entities = f'<!ENTITY file SYSTEM "file://{tmp_path}/secret"><!ENTITY web SYSTEM "ROOT/entity">'
    body = f'<!DOCTYPE urlset SYSTEM "ROOT/dtd" [{entities}]>{urlset("/&file;", "/x&web;", "/b")}'
    site = loopback().shards(bad=body, good=urlset("/a"))
    assert "entities" in codes(fleet.harvest(site))
    assert fleet.pages(site) == ["/a", "/b"]
    assert not {"/dtd", "/entity"} & set(site.asked)


def test_endless_nesting_of_indexes(fleet, loopback):
    site = loopback({"/sitemap.xml": index("/good.xml", "/deep"), "/good.xml": urlset("/a")})
    site.otherwise = lambda request: index(request.url + "er") if "/deep" in request.url else 404
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), fleet.pages(site)) == ("partial", ["too-deep"], ["/a"])
    assert sum("/deep" in path for path in site.asked) == 10


def test_endless_breadth_of_indexes(fleet, loopback):
    site = loopback({"/sitemap.xml": index("/good.xml", "/wide"), "/good.xml": urlset("/a")})
    site.otherwise = lambda r: index(*(f"{r.url}{n}" for n in range(9))) if "/wide" in r.url else 404
    summary = fleet.harvest(site, max_sitemaps=20)
    assert (summary.state, codes(summary), fleet.pages(site)) == ("partial", ["too-many-sitemaps"], ["/a"])
    assert sum("/wide" in path for path in site.asked) == 19


@pytest.mark.parametrize("way", ["child", "redirect", "by name"])
def test_loopback_address_that_nobody_named(fleet, loopback, way):
    inner = loopback({"/s.xml": urlset("/secret")})
    fleet.harvest(inner)  # leaves open connections to it in the workers' pools
    inner.requests.clear()
    target = f"{inner.root}/s.xml".replace("127.0.0.1", "localhost" if way == "by name" else "127.0.0.1")
    children = index("/good.xml", "/r.xml" if way == "redirect" else target)
    site = loopback({"/sitemap.xml": children, "/good.xml": urlset("/a"), "/r.xml": redirect(target)})
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), fleet.pages(site)) == ("partial", ["address-blocked"], ["/a"])
    assert inner.requests == []
    assert fleet.harvest(site, allow_network=["127.0.0.0/8"]).urls == 2


def test_url_limit(fleet, web):
    site = web.site().shards(**{f"s{n}": urlset(*(f"/{n}/{page}" for page in range(10))) for n in range(30)})
    for _ in range(2):
        summary = fleet.harvest(site, max_urls=25)
        assert (summary.state, codes(summary), len(fleet.pages(site))) == ("partial", ["too-many-urls"], 25)
    assert "/s29.xml" not in site.asked
    assert fleet.harvest(site).added == 275


def test_files_that_race_for_the_last_room_store_only_urls_that_a_snapshot_lists(fleet, web):
    everyone_asks = threading.Barrier(4)

    def at_once(pages):
        waits = [everyone_asks.wait]

        def answer(_request):
            if waits:
                waits.pop()(60)
            return urlset(*pages)

        return answer

    site = web.site().shards(**{f"s{n}": at_once([f"/{n}/{page}" for page in range(10)]) for n in range(4)})
    summary = fleet.harvest(site, max_urls=25, per_host=4)
    assert (codes(summary), len(fleet.pages(site))) == (["too-many-urls"], 25)
    assert sum(record.entries for record in contents.records(fleet.store, site.root).values()) == 25


def test_robots_size_limit_keeps_whole_lines(fleet, web):
    site = web.site({"/robots.txt": "Sitemap: /one.xml\nSitemap: /one.xml.old\n", "/one.xml": urlset("/a")})
    summary = fleet.harvest(site, max_robots_bytes=37)
    assert (summary.state, codes(summary), summary.sitemaps) == ("partial", ["too-large"], 1)
    assert "--max-robots-bytes" in summary.problems[0].message


def test_overlong_url_is_dropped(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a", "/" + "x" * 8192)})
    assert (codes(fleet.harvest(site)), fleet.pages(site)) == (["url-too-long"], ["/a"])


def test_only_a_chain_of_redirects_is_told_to_raise_the_limit_and_not_a_loop(fleet, web):
    loop = web.site({"/sitemap.xml": redirect("/a"), "/a": redirect("/sitemap.xml")})
    chain = web.site({"/sitemap.xml": redirect("/0"), **{f"/{n}": redirect(f"/{n + 1}") for n in range(20)}})
    ((of_loop,), (of_chain,)) = (fleet.harvest(f"{site.root}/sitemap.xml").problems for site in (loop, chain))
    assert "in a loop" in of_loop.message and "--max-redirects" not in of_loop.message
    assert "--max-redirects" in of_chain.message
