"""What `lookup` tells of a URL's past."""

import json
import random

import pytest

from harvester import Client
from harvester.admin.history import in_words
from harvester.admin.lookup import lookup
from harvester.admin.remove import remove_site
from harvester.core.model import Op
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.backup import load, save
from harvester.store.events import history, stream
from tests.rig.events import Events
from tests.rig.pages import Published, page
from tests.rig.web import feed, urlset
from tests.service.programs import Api


def told(fleet, url):
    return [one.get("reason") or one.get("evidence") or one["op"] for one in lookup(fleet.store, url)["history"]]


def sweep(fleet, site, *pages, **options):
    site.files["/sitemap.xml"] = urlset("/stays", *pages)
    return fleet.harvest(site, **options)


def items(fleet, site, name="history"):
    return list(history.items(fleet.store, site.root, name))


def test_a_removed_url_has_its_story_in_the_command_the_client_and_the_api_after_the_stream_is_gone(new_fleet, web):
    fleet, site = new_fleet(), web.site()
    fleet.worker()
    for pages in (["/a 2026-01-01"], ["/a 2026-01-02"], [], ["/a"], []):
        sweep(fleet, site, *pages)
    url = f"{site.root}/a"
    events = [event for event in Events(fleet, "g").read() if event["url"] == url]
    wanted = [
        {name: one[name] for name in ("op", "seen", "site", "reason", "evidence") if name in one} for one in events
    ]
    wanted[0]["first_sweep"] = True
    stream.bound(fleet.store, 1)

    assert told(fleet, url) == ["added", "lastmod", "unlisted", "added", "unlisted"]
    with Client(fleet.redis.url) as client:
        assert client.lookup(url)["history"] == wanted
    assert json.loads(fleet.command("lookup", url, "--json").stdout)["history"] == wanted
    assert Api(fleet)("GET", "lookup", fields={"url": url})["history"] == wanted
    done = fleet.command("lookup", url)
    assert done.returncode == 1 and f"{wanted[2]['seen']}  removed, because the site's sitemaps stopped" in done.stdout
    assert told(fleet, f"{site.root}/never") == [] and "no event" in fleet.command("lookup", f"{url}x").stdout
    assert f"another spelling, {url}," in lookup(fleet.store, url.removeprefix("http://") + "/")["reason"]

    remove_site(fleet.store, site.root, announce=True)
    assert told(fleet, url) == [] and not [key for key in fleet.all_keys() if site.root in key]


def test_every_urls_history_is_its_events(fleet, web):
    chance, site = random.Random(1), web.site()
    for _ in range(6):
        files = {name: chance.sample(range(20), 6) for name in "ab"}
        site.shards(
            **{name: urlset(*(f"/{n} 2026-01-0{chance.randint(1, 2)}" for n in some)) for name, some in files.items()}
        )
        fleet.harvest(site)
    events = Events(fleet, "whole-history", site).read()
    assert {event["op"] for event in events} == set(Op)
    for url in (f"{site.root}/{n}" for n in range(21)):
        own = [one.get("reason") or one.get("evidence") or one["op"] for one in events if one["url"] == url]
        assert told(fleet, url) == own


def test_a_page_that_only_left_a_feed_is_said_to(fleet, web):
    site = web.site({"/sitemap.xml": feed("/old")})
    fleet.harvest(site)
    site.files["/sitemap.xml"] = feed("/new")
    fleet.harvest(site)
    assert told(fleet, f"{site.root}/old") == ["added", "expired"]
    assert "only left a feed" in fleet.command("lookup", f"{site.root}/old").stdout


def test_a_removal_is_shared_while_another_site_holds_the_url(fleet, web):
    one, other = web.site(), web.site()
    url = f"{one.root}/page"
    for site, pages in ((one, [url]), (other, [url]), (one, []), (other, [])):
        sweep(fleet, site, *pages, scope="any")
    assert told(fleet, url) == ["added", "added", "shared", "unlisted"]
    assert in_words(lookup(fleet.store, url)["history"])[2][1].endswith(f"({one.root})")


def test_a_first_sweep_is_one_date_even_after_a_sweep_that_failed(fleet, web):
    site = web.site({"/robots.txt": 503})
    assert fleet.harvest(site).state == "failed"
    fleet.harvest(site.shards(a=urlset(*(f"/{n}" for n in range(5000))), b=urlset("/b")))
    assert items(fleet, site) == [] and told(fleet, f"{site.root}/4999") == told(fleet, f"{site.root}/b") == ["added"]


def test_events_are_forgotten_after_thirty_days(fleet, web):
    site, call = web.site(), fleet.store.sites.call
    sweep(fleet, site)
    sweep(fleet, site, "/a")
    key, (item,), too_old = keys.site(site.root, "history"), items(fleet, site), (history.KEPT_SECONDS + 60) * 10**6
    assert history.KEPT_SECONDS - 300 < call("TTL", key) <= history.KEPT_SECONDS
    call("LSET", key, 0, b"%d %b" % (history.sequence(item) - too_old, item.partition(b" ")[2]))
    call("HINCRBY", keys.site(site.root, "meta"), "first_sweep", -too_old)
    assert told(fleet, f"{site.root}/a") == told(fleet, f"{site.root}/stays") == []
    sweep(fleet, site)
    assert told(fleet, f"{site.root}/a") == ["unlisted"] and len(items(fleet, site)) == 1


def test_only_the_latest_rebuilds_are_kept(fleet, web):
    site = web.site()
    for day in range(1, 18):
        sweep(fleet, site, *(f"/{n} 2026-01-{day:02}" for n in range(12)))
    first, *rebuilds = told(fleet, f"{site.root}/0")
    assert first == "added" and set(rebuilds) == {"rebuild"} and 10 < len(rebuilds) < 16 and items(fleet, site) == []


def test_a_checks_evidence_and_status_are_kept_and_told(fleet, web):
    published = Published(fleet, site := web.site(), pages=2)
    published.harvest()
    for answer in (page("Another text altogether."), 404, page("Another text altogether.")):
        site.files["/0"] = answer
        published.harvest()
    _, *changes = lookup(fleet.store, f"{site.root}/0")["history"]
    assert [(one["evidence"], one.get("status")) for one in changes] == [("content", n) for n in (None, 404, 200)]
    for (_, words), part in zip(in_words(changes), ("text differs", "answer 404", "came back"), strict=True):
        assert part in words
    assert told(fleet, f"{site.root}/1") == ["added"]


def test_digits_that_straddle_two_digests_are_no_match(fleet, web):
    site, (item,) = web.site(), history.unnumbered_items(Op.ADDED, Batch({"url": ["a"]}))
    straddling = b"%d added 000000%b000000" % (fleet.store.clock() * 1e6, item.split()[1])
    fleet.store.sites.call("LPUSH", keys.site(site.root, "history"), straddling)
    assert history.of(fleet.store, site.root, ["a"], []) == {"a": []}


@pytest.mark.parametrize("at_once", [2, 200])
def test_history_is_restored_as_of_the_backups_moment(new_fleet, web, monkeypatch, at_once):
    monkeypatch.setattr(history, "_AT_ONCE", at_once)
    fleet, restored, site = new_fleet(), new_fleet(), web.site()
    fleet.worker()
    for pages in (["/a 2026-01-01"], ["/a 2026-01-02"], [], ["/a"]):
        sweep(fleet, site, *pages)
    before, read = lookup(fleet.store, f"{site.root}/a"), save._history
    monkeypatch.setattr(save, "_history", lambda *args: sweep(fleet, site) and read(*args))
    backup = list(save.items(fleet.store))
    load.restore(restored.store, lambda: iter(backup))
    assert len(before["history"]) == 4 and len(told(fleet, f"{site.root}/a")) == 5
    assert lookup(restored.store, f"{site.root}/a") == before
    assert restored.store.sites.call("TTL", keys.site(site.root, "history")) > 0
