"""Batches that are lost, and records that a later release wrote or that are damaged."""

import json
import os

import pytest

from harvester.store import keys
from harvester.store.sites import contents
from tests.rig.events import Events
from tests.rig.fleet import HARVESTER, codes, rows
from tests.rig.servers import until
from tests.rig.web import urlset


@pytest.fixture
def site(fleet, web):
    site = web.site().shards(one=urlset("/a 2026-01-01", "/b"), two=urlset("/c"))
    fleet.harvest(site)
    site.events = Events(fleet, os.urandom(8).hex(), site)
    site.events.read()
    return site


def announced(site):
    return sorted(f"{event['op']} {event['url'].removeprefix(site.root)}" for event in site.events.read())


def edit(server, key, field, change):
    server.call("HSET", key, field, change(server.call("HGET", key, field).decode()))


def test_lost_batches_of_unchanged_files_are_read_again(fleet, site):
    entries = fleet.entries(site)
    fleet.store.sites.call("DEL", keys.site(site.root, "batches"))
    assert "next run mends that" in fleet.command("urls", site.root).stderr
    summary = fleet.harvest(site)
    assert (summary.state, summary.problems, announced(site), fleet.entries(site)) == ("complete", [], [], entries)


@pytest.mark.parametrize("lost", [["batches"], ["files"], ["batches", "files", "meta"]], ids=str)
def test_site_that_changed_after_losing_keys_comes_to_the_right_set(fleet, site, lost):
    fleet.store.sites.call("DEL", *(keys.site(site.root, name) for name in lost))
    site.shards(one=urlset("/a 2026-01-01", "/new"), two=urlset("/c"))
    assert (codes(fleet.harvest(site)), announced(site)) == (["store-mended"], ["added /new", "removed /b"])
    assert (fleet.harvest(site).problems, announced(site), fleet.pages(site)) == ([], [], ["/a", "/c", "/new"])


def test_site_that_lost_only_its_sources_and_counts_loses_no_event(fleet, site):
    fleet.store.sites.call("DEL", keys.site(site.root, "meta"))
    site.shards(one=urlset("/a 2026-02-02", "/new"), two=urlset("/c"))
    assert (codes(fleet.harvest(site)), announced(site)) == ([], ["added /new", "changed /a", "removed /b"])
    assert (fleet.harvest(site).problems, announced(site), fleet.pages(site)) == ([], [], ["/a", "/c", "/new"])


def test_site_that_lost_its_batches_can_be_removed_and_announced(fleet, site):
    fleet.store.sites.call("DEL", keys.site(site.root, "batches"))
    assert fleet.command("remove", site.root, "--announce").returncode == 0
    assert announced(site) == ["removed /a", "removed /b", "removed /c"]


def test_later_releases_fields_and_codes_are_passed_over(fleet, site):
    def later(text):
        record, problem = json.loads(text), {"sitemap": "s", "code": "later-code", "message": "m", "count": 1, "x": 1}
        record["validators"] |= {"problems": [problem], "x": 1}
        return json.dumps(record | {"problems": [problem], "parts": [[*record["parts"][0], *[0] * 9]], "x": 1})

    server = fleet.store.sites
    edit(server, keys.site(site.root, "files"), f"{site.root}/one.xml", later)
    for field in ("home", "sources"):
        edit(server, keys.site(site.root, "meta"), field, lambda text: text.replace("{", '{"x":1,', 1))
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), announced(site)) == ("complete", ["later-code"], [])
    assert rows(fleet.command("status", site.root, "--json").stdout)[0]["problems"][0]["code"] == "later-code"


@pytest.mark.parametrize(
    ("key", "field"), [("files", "ROOT/one.xml"), ("left", "batch"), ("meta", "sources"), ("meta", "home")]
)
def test_damaged_record_stops_its_site_with_a_problem_and_changes_nothing(fleet, site, key, field):
    fleet.store.sites.call("HSET", keys.site(site.root, key), field.replace("ROOT", site.root), "{]")
    summary = fleet.harvest(site)
    assert (summary.state, codes(summary), summary.urls, announced(site)) == ("failed", ["unreadable-record"], 3, [])
    assert "unreadable-record" in fleet.command("status", site.root).stdout
    assert fleet.command("remove", site.root, "--announce").returncode == 0
    assert (len(announced(site)), fleet.harvest(site).state) == (3, "complete")


def test_one_sites_bad_records_stop_neither_the_scheduler_nor_other_sites(new_fleet, web):
    fleet = new_fleet()
    option, field, broken, sound = sites = [web.site().shards(a=urlset("/a")) for _ in range(4)]
    fleet.command("add", *(site.root for site in sites), "--every", "1s", "--retries", 1)
    queue = fleet.store.queue
    edit(queue, keys.ADDED, option.root, lambda text: text.replace("retries", "later_option"))
    edit(queue, keys.ADDED, field.root, lambda text: text.replace("{", '{"x":1,', 1).replace(",}", "}"))
    queue.call("HSET", keys.FAILURES, field.root, '{"x":1}', sound.root, "[")
    fleet.store.sites.call("LPUSH", keys.site(field.root, "runs"), 'old 1 {"state":"later-state"}')
    fleet.store.sites.call("SET", keys.site(broken.root, "run"), "of the wrong type")
    queue.call("ZADD", keys.ACTIVE, 0, f"lost {broken.root}", 0, "nonsense")
    fleet.worker()
    scheduler = fleet.spawn(HARVESTER, "scheduler")

    def states(site):
        return [ended.summary.state for ended in contents.history(fleet.store, site.root)]

    until(lambda: all(states(site).count("complete") >= 2 for site in (field, sound)) and states(option))
    (status,) = rows(fleet.command("status", option.root, "--json").stdout)
    assert (status["state"], option.asked, scheduler.poll()) == ("failed", [], None)
    assert status["problems"][0]["code"] == "unreadable-record" and "later_option" in status["problems"][0]["message"]
    assert fleet.command("add", option.root).returncode == 0
    assert fleet.command("harvest", option.root, "--workers", 0).returncode == 0
