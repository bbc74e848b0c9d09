"""The release 431ba89 cut hash routes off. Its stores are read afresh once, and only that difference is announced.

To write the fixture, with that commit installed elsewhere:
python -m tests.upgrade.test_hash_routes PATH/TO/.venv/bin/harvester
"""

import sys

from harvester.store.connect import Store
from tests.rig.events import Events
from tests.rig.fleet import Fleet
from tests.rig.web import Web, urlset
from tests.upgrade import dump
from tests.upgrade.record import Release
from tests.upgrade.sites import root, serve

FIXTURE = "431ba89-routes"
SITES = {
    "routes": {"/sitemap.xml": urlset("/kept 2026-01-01", "/app#/one 2026-01-02", "/app#!two 2026-01-03")},
    "listed-too": {"/sitemap.xml": urlset("/ 2026-01-02", "/#/one 2026-01-01")},
    "anchors": {"/sitemap.xml": urlset("/a#one", "/a#two", "/b 2026-01-01")},
}
DIFFERENCE = [
    ("added", "http://listed-too.test/#/one"),
    ("added", "http://routes.test/app#!two"),
    ("added", "http://routes.test/app#/one"),
    ("removed", "http://routes.test/app"),
]


def test_routes_are_added_and_what_stood_for_them_is_removed(new_fleet, web):
    fleet = new_fleet()
    dump.load(fleet, dump.fixture(FIXTURE), 3600)
    Store.connect(fleet.redis.url)
    fleet.worker()
    for difference in (DIFFERENCE, []):
        assert {summary.state for summary in fleet.harvest_all(serve(web, SITES).values())} == {"complete"}
        assert sorted((event["op"], event["url"]) for event in Events(fleet, "reader").read()) == difference


if __name__ == "__main__":
    with Web() as web, Fleet(web) as fleet:
        fleet.redis.client.flushall()  # today's code has marked it with its own format
        release = Release(sys.argv[1], fleet)
        serve(web, SITES)
        release.run("harvest", *map(root, SITES))
        release.run("changes", "--group", "reader")
        dump.write_fixture(FIXTURE, dump.dump(fleet.redis.url))
