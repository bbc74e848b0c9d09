"""Sites that the release 9f75b89 misread are read afresh once, and only the real difference is announced.

To write the fixture, with that commit installed elsewhere:
python -m tests.upgrade.test_corrected_reading PATH/TO/.venv/bin/harvester
"""

import sys

from harvester.store.connect import Store
from tests.rig.fleet import Fleet, rows
from tests.rig.web import Reply, Web, index, urlset
from tests.upgrade import dump
from tests.upgrade.record import Release
from tests.upgrade.sites import root, serve

FIXTURE = "9f75b89-misread"
KEPT = "/kept 2026-01-01"
SITES = {
    "sound": {"/sitemap.xml": index("/p.xml"), "/p.xml": urlset(KEPT, *(f"/{number}" for number in range(50)))},
    "dated": {"/sitemap.xml": urlset(KEPT, "/a 2026-05-08 08:53:11 PM")},
    "escaped": {"/sitemap.xml": urlset(KEPT, "/p?a&amp;amp;b")},
    "local": {
        "/sitemap.xml": index("/p.xml", "http://localhost/q.xml"),
        "/p.xml": urlset(KEPT, "http://localhost/a"),
        "/q.xml": urlset("/b"),
    },
    "mixed": {
        "/sitemap.xml": index("/p.xml").replace("<sitemap>", "<url><loc>ROOT/a</loc></url><sitemap>"),
        "/p.xml": urlset(KEPT),
    },
    "disguised": {"/sitemap.xml": urlset("/p.xml"), "/p.xml": urlset("/a")},
    "missing": {"/sitemap.xml": index("/p.xml", "/q.xml"), "/p.xml": urlset(KEPT), "/q.xml": Reply(urlset("/a"), 404)},
}
DIFFERENCE = [
    ("added", "http://disguised.test/a"),
    ("added", "http://escaped.test/p?a&b"),
    ("added", "http://local.test/a"),
    ("added", "http://local.test/b"),
    ("added", "http://missing.test/a"),
    ("added", "http://mixed.test/a"),
    ("removed", "http://disguised.test/p.xml"),
    ("removed", "http://escaped.test/p?a&amp;b"),
]


def test_misread_sites_are_read_afresh_once(new_fleet, web):
    fleet = new_fleet()
    dump.load(fleet, dump.fixture(FIXTURE), 3600)
    Store.connect(fleet.redis.url)
    fleet.worker()
    for difference, status in [(DIFFERENCE, 200), ([], 304)]:
        sites = serve(web, SITES)
        assert {summary.state for summary in fleet.harvest_all(sites.values())} == {"complete"}
        events = rows(fleet.command("changes", "--group", "reader").stdout)
        assert sorted((event["op"], event["url"]) for event in events) == difference
        for site in sites.values():
            removes = any(op == "removed" and url.startswith(site.root) for op, url in difference)
            passes = []
            for request in site.requests:
                if request.url.endswith("/robots.txt"):
                    passes.append(set())
                elif request.status != 404:
                    passes[-1].add(request.status)
            assert passes == ([{status}, {304}] if removes else [{status}]), "only a removal needs a second pass"
    assert [entry["lastmod"] for entry in fleet.entries(sites["dated"])].count("2026-05-08T20:53:11Z") == 1


if __name__ == "__main__":
    with Web() as web, Fleet(web) as fleet:
        fleet.redis.client.flushall()  # today's code has marked it with its own format
        release = Release(sys.argv[1], fleet)
        serve(web, SITES)
        release.run("harvest", *map(root, SITES))
        release.run("changes", "--group", "reader")
        dump.write_fixture(FIXTURE, dump.dump(fleet.redis.url))
