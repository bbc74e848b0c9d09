import json
import os
import random
import socket
import subprocess

import pytest
import redis
import zstandard

from harvester import Client, InputError
from harvester.admin.consume import Consumer, Selection
from harvester.admin.remove import remove_site
from harvester.store import keys
from harvester.store.events import stream
from tests.rig.events import Events, applied, stored
from tests.rig.fleet import HARVESTER, kill, rows
from tests.rig.servers import until
from tests.rig.web import urlset


@pytest.fixture
def fleet(new_fleet):
    fleet = new_fleet()
    fleet.worker()
    return fleet


def large(web, count=10_000):
    return web.site({"/sitemap.xml": urlset(*(f"/{n}" for n in range(count)))})


def changes(fleet, group, *args):
    return rows(fleet.command("changes", "--group", group, *args).stdout)


def lags(fleet):
    return {
        lag["group"]: (lag["unread"], lag["dropped"])
        for lag in rows(fleet.command("status", "--json").stdout)[0]["groups"]
    }


def test_each_group_gets_each_event_once_with_the_same_id(fleet, web):
    site = web.site().shards(a=urlset("/a 2026-01-01"))
    fleet.harvest(site)
    (event,) = changes(fleet, "one")
    entry = {"site": site.root, "sitemap": f"{site.root}/a.xml", "url": f"{site.root}/a"}
    assert event == {
        "op": "added",
        "id": event["id"],
        "seen": event["seen"],
        "lastmod": "2026-01-01T00:00:00Z",
        **entry,
    }
    fleet.harvest(site.shards(a=urlset("/b")))
    assert lags(fleet) == {"one": (2, 0)}
    assert [event, *changes(fleet, "one")] == changes(fleet, "two")
    assert fleet.command("changes", "--group", "one", "--delete").returncode == 0
    assert lags(fleet) == {"two": (0, 0)}
    assert fleet.command("changes", "--group", "one", "--delete").returncode == 2


def test_stream_can_be_read_as_documented_by_another_program(fleet, web):
    fleet.harvest(web.site().shards(a=urlset("/a", "/b 2026-01-01"), b=urlset("/b", "/c")))
    client, events = redis.Redis.from_url(fleet.redis.url, protocol=2), []
    client.xgroup_create("harvester:changes", "foreign", 0)
    for _, fields in client.xreadgroup("foreign", "me", {"harvester:changes": ">"})[0][1]:
        columns = json.loads(zstandard.decompress(fields[b"entries"]))
        events += [(f"{fields[b'batch'].decode()}-{offset}", url) for offset, url in enumerate(columns["url"])]
    assert events == [(event["id"], event["url"]) for event in changes(fleet, "own")]
    assert lags(fleet) == {"foreign": (3, 0), "own": (0, 0)}


def test_consumer_killed_before_acknowledging_gets_the_same_events_again(fleet, web):
    fleet.harvest(large(web))
    doomed = fleet.spawn(HARVESTER, "changes", "--group", "g", stdout=subprocess.PIPE)
    seen = [json.loads(doomed.stdout.readline()) for _ in range(100)]  # it is now stuck on the full pipe
    kill(doomed)
    again = changes(fleet, "g")
    assert (again[:100], len({event["id"] for event in again})) == (seen, 10_000)


def test_follower_gets_events_as_they_come_and_is_the_groups_only_consumer(fleet, web):
    follower = fleet.spawn(HARVESTER, "changes", "--group", "g", "--follow", stdout=subprocess.PIPE)
    for page in ("/a", "/b"):
        fleet.harvest(web.site().shards(a=urlset(page)))
        assert json.loads(follower.stdout.readline())["url"].endswith(page)
    second = fleet.command("changes", "--group", "g")
    assert second.returncode == 2 and "has a consumer already" in second.stderr


def test_what_is_filtered_out_is_acknowledged(fleet, web):
    sites = [web.site().shards(a=urlset("/a")) for _ in range(12)]
    fleet.harvest_all(sites)
    fleet.harvest(sites[0].shards(a=urlset()))
    assert [event["op"] for event in changes(fleet, "ops", "--op", "removed")] == ["removed"]
    assert [event["site"] for event in changes(fleet, "site", "--site", sites[1].root)] == [sites[1].root]
    shares = [{event["site"] for event in changes(fleet, f"s{n}", "--shard", f"{n}/2")} for n in (1, 2)]
    assert all(shares) and sorted([*shares[0], *shares[1]]) == sorted(site.root for site in sites)
    assert set(lags(fleet).values()) == {(0, 0)}


def test_group_that_loses_events_gets_its_removals_and_then_a_replay(fleet, web):
    early, leaving = (web.site().shards(a=urlset("/a 2026-01-01", "/b", "/back")) for _ in range(2))
    fleet.harvest_all([early, leaving])
    held = applied(changes(fleet, "late", "--max-stream-bytes", 20_000))
    fleet.harvest(early.shards(a=urlset("/a 2026-02-02")))
    fleet.harvest(early.shards(a=urlset("/a 2026-02-02", "/back")))
    remove_site(fleet.store, leaving.root, announce=True)
    fleet.harvest_all(others := [large(web, 1000) for _ in range(20)])
    assert fleet.redis.client.memory_usage("harvester:changes", samples=0) < 30_000
    unread, dropped = lags(fleet)["late"]
    assert unread and dropped and unread + dropped == 20_007

    late = fleet.command("changes", "--group", "late")
    assert (late.returncode, "missed" in late.stderr, "replay" in late.stderr) == (0, True, True)
    assert [event["op"] for event in rows(late.stdout)] == ["removed"] * 5 + ["added"] * 20_002
    assert applied(rows(late.stdout), held) == stored(fleet, early, *others)
    assert lags(fleet) == {"late": (0, 0)} and not fleet.redis.client.exists(keys.MISSED)
    assert applied(Events(fleet, "new").read()) == held


def test_replay_delivers_the_unread_removals_even_if_it_is_interrupted(fleet, web):
    site = web.site().shards(a=urlset(*(f"/{n}" for n in range(9000))))
    fleet.harvest(site)
    held = applied(Events(fleet, "g").read())
    fleet.harvest(site.shards(a=urlset(*(f"/{n}" for n in range(4500, 9500)))))
    deliveries = Consumer(fleet.store, "g", Selection()).deliveries(replay=True)
    applied(next(deliveries), held)
    next(deliveries)
    deliveries.close()
    rest = Events(fleet, "g").read()
    assert applied(rest, held) == stored(fleet, site)
    assert all(event["id"].startswith("replay-") for event in rest if event["op"] == "added")


def test_stream_takes_a_quarter_of_maxmemory_and_only_its_unread_events_when_memory_is_short(fleet, web):
    client = fleet.redis.client

    def stream_under(maxmemory):
        client.config_set("maxmemory", maxmemory)
        client.hdel(keys.TOTALS, "upkeep")
        stream.keep_up(fleet.store)
        until(lambda: client.hget(keys.TOTALS, "maxmemory") == str(maxmemory))
        return int(client.hget(keys.TOTALS, "stream_bytes"))

    site = web.site({"/sitemap.xml": urlset(*(f"/{random.Random(n).randbytes(900).hex()}" for n in range(1000)))})
    for _ in range(8):
        fleet.harvest(site)
        remove_site(fleet.store, site.root, announce=False)
    whole = stream_under(10**9)
    assert whole > 7_000_000
    assert 0 < stream_under(20_000_000) <= 5_000_000

    Events(fleet, "g").read()
    fleet.harvest(small := web.site().shards(a=urlset("/a")))
    assert stream_under(20_000_000) > 1_000_000
    client.config_set("maxmemory", 0)
    client.set("ballast", "x" * 16_000_000)
    assert stream_under(20_000_000) < 1000
    assert [event["site"] for event in Events(fleet, "g").read()] == [small.root]


def test_site_that_leaves_withdraws_the_pages_that_had_only_left_its_feeds(fleet, web):
    def feed(*numbers):
        return f"<rss><channel>{''.join(f'<item><link>ROOT/{n}</link></item>' for n in numbers)}</channel></rss>"

    site = web.site({"/one": feed(1, 2, 3), "/two": feed(7, 8)})
    starts = [site.root + "/one", site.root + "/two"]
    for one, two in [((1, 2, 3), (7, 8)), ((3, 4), (8,)), ((1, 2), (8,)), ((2, 5), (8,))]:
        site.files |= {"/one": feed(*one), "/two": feed(*two)}
        fleet.harvest(*starts)
    events = Events(fleet, "g")
    assert {event["reason"] for event in events.read() if event["op"] == "removed"} == {"expired"}
    for root, withdrawn in [(starts[1], ["/7", "/8"]), (site.root, ["/1", "/2", "/3", "/4", "/5"])]:
        fleet.command("remove", root, "--announce")
        got = events.read()
        assert (site.paths(one["url"] for one in got), {one["reason"] for one in got}) == (withdrawn, {"withdrawn"})
    assert not [key for key in fleet.all_keys() if site.root in key]


def test_no_event_shows_a_secret_in_its_sitemaps_address(fleet, web):
    site = web.site({"/map.xml?token=S3CRET": urlset("/a 2026-01-01", "/b")})
    fleet.harvest(f"{site.root}/map.xml?token=S3CRET")
    site.files["/map.xml?token=S3CRET"] = urlset("/a 2026-02-02", "/c")
    fleet.harvest(f"{site.root}/map.xml?token=S3CRET")
    events = Events(fleet, "g").read() + Events(fleet, "g").read(replay=True)
    raw = [fields[b"sitemap"].decode() for _, fields in fleet.store.queue.call("XRANGE", keys.CHANGES, "-", "+")]
    assert len(events) == 7 and {*raw, *(event["sitemap"] for event in events)} == {f"{site.root}/map.xml?token=***"}


@pytest.mark.parametrize("channel", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]])
def test_events_that_a_reader_leaves_in_its_pipe_stay_unread(fleet, web, channel):
    fleet.harvest(large(web, 20))
    for taken, status, left in [(100, 2, 20), (1 << 16, 0, 0)]:
        reading, writing = channel()
        process = fleet.spawn(HARVESTER, "changes", "--group", "g", stdout=writing)
        os.close(writing)
        os.read(reading, taken)
        os.close(reading)
        assert (process.wait(), lags(fleet)["g"]) == (status, (left, 0))


@pytest.mark.parametrize("trim", [("XTRIM", "MAXLEN", 0), ("XTRIM", "MAXLEN", 2), ("DEL",)])
def test_stream_that_another_program_has_trimmed_fills_to_its_bound_again(fleet, web, trim):
    changes(fleet, "g", "--max-stream-bytes", 20_000)
    fleet.harvest_all([large(web, 1000) for _ in range(20)])
    assert len(changes(fleet, "g")) == 20_000
    fleet.redis.client.execute_command(trim[0], "harvester:changes", *trim[1:])
    fleet.harvest_all([large(web, 1000) for _ in range(4)])
    later = fleet.command("changes", "--group", "g")
    assert (later.returncode, len(rows(later.stdout))) == (0, 4000)


def test_replay_of_one_site_leaves_a_wider_groups_backlog(fleet, web):
    assert changes(fleet, "g") == []
    one, other = (web.site().shards(a=urlset("/a")) for _ in range(2))
    fleet.harvest_all([one, other])
    refused = fleet.command("changes", "--group", "g", "--replay", "--site", one.root, "--follow")
    assert refused.returncode == 2 and "other unread events" in refused.stderr
    replayed = fleet.command("changes", "--group", "g", "--replay", "--site", one.root)
    assert [event["site"] for event in rows(replayed.stdout)] == [one.root] and "stay unread" in replayed.stderr
    assert {event["site"] for event in changes(fleet, "g")} == {one.root, other.root}


def test_replay_moves_a_group_that_has_always_had_that_filter(fleet, web):
    one, other = (web.site().shards(a=urlset("/a")) for _ in range(2))
    fleet.harvest(one)
    changes(fleet, "g", "--site", one.root)
    fleet.harvest_all([one.shards(a=urlset("/b")), other])
    replayed = changes(fleet, "g", "--site", one.root, "--replay")
    assert [(event["op"], event["url"]) for event in replayed] == [
        ("removed", f"{one.root}/a"),
        ("added", f"{one.root}/b"),
    ]
    assert lags(fleet) == {"g": (0, 0)}


def test_mistyped_site_acknowledges_nothing_but_a_removed_one_can_be_read(fleet, web):
    assert changes(fleet, "g") == []
    fleet.harvest(site := web.site().shards(a=urlset("/a")))
    for more in ([], ["--replay"], ["--site", site.root]):
        refused = fleet.command("changes", "--group", "g", "--site", "typo.test", *more)
        assert refused.returncode == 2 and "typo.test is not in the store" in refused.stderr
    with pytest.raises(InputError, match="not in the store"):
        list(Client(fleet.redis.url).changes("g", site="typo.test"))
    follow = "changes", "--group", "g", "--site", "late.test", "--follow"
    follower = fleet.spawn(HARVESTER, *follow, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert "not in the store yet" in follower.stderr.readline()
    fleet.command("remove", site.root, "--announce")
    assert [event["op"] for event in changes(fleet, "g", "--site", site.root)] == ["added", "removed"]
    fleet.harvest(web.site(root="http://late.test").shards(a=urlset("/a")))
    assert json.loads(follower.stdout.readline())["url"] == "http://late.test/a"


def test_replay_sends_what_is_stored_and_goes_on_from_where_the_stream_stood(fleet, web):
    small, big = web.site(root="http://a.test").shards(a=urlset("/old")), large(web)
    fleet.harvest_all([small, big])
    fleet.harvest(small.shards(a=urlset("/kept")))
    deliveries = Consumer(fleet.store, "g", Selection()).deliveries(replay=True)
    acknowledged, interrupted = next(deliveries), next(deliveries)
    deliveries.close()
    fleet.harvest(small.shards(a=urlset("/kept", "/new")))

    rest = Events(fleet, "g").read()
    assert rest[: len(interrupted)] == interrupted
    events = acknowledged + rest
    assert {event["op"] for event in events} == {"added"}
    assert sorted(e["url"] for e in events) == sorted(
        row["url"] for site in (small, big) for row in fleet.entries(site)
    )
    assert events[-1]["url"] == "http://a.test/new"
    assert len(changes(fleet, "g", "--replay", "--site", "a.test")) == 2
