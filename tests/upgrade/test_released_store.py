"""A store or a backup that a release wrote opens whole. `record.py` made them, and recorded that release's answers."""

import base64
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import count, pairwise
from unittest.mock import patch

import orjson
import pytest

from harvester import StoreError
from harvester.admin import describe
from harvester.admin.lookup import lookup
from harvester.cli.terminal import json_line
from harvester.core.masking import all_masked
from harvester.store import keys, migrations
from harvester.store.backup.file import read as read_backup
from harvester.store.backup.load import restore
from harvester.store.connect import Store
from harvester.store.events import history
from harvester.store.migrations import to_3
from harvester.store.servers.server import Server
from harvester.store.sites import registry
from tests.rig.events import Events, applied
from tests.rig.fleet import HARVESTER, rows
from tests.rig.servers import until
from tests.rig.web import urlset
from tests.upgrade.dump import fixture, load
from tests.upgrade.sites import BULK, FORMATS, NOW, REST, SECOND, root, second_sites, serve

RELEASES = {commit: fixture(commit) | {"commit": commit} for commit in FORMATS}
LATEST = RELEASES["431ba89"]
LEASES_OVER = 120  # seconds after the dump
HOUR = 3600
WRITES = {"HSET", "HDEL", "SADD", "ZADD", "RPUSH", "LPUSH", "XADD", "XDEL", "RENAME", "DEL", "UNLINK"}

ENDS_OF_RUNS = [
    ("finishing", "changed", "/redated"),
    ("finishing", "removed", "/gone"),
    ("first-run", "added", "/b"),
    ("first-run", "added", "/c"),
    ("queued-discover", "added", "/a"),
    ("queued-read", "added", "/a"),
    ("second-run", "added", "/c"),
    ("second-run", "changed", "/b"),
    ("second-run", "changed", "/redated"),
    ("second-run", "removed", "/gone"),
]
"""What the runs under way have yet to put in the stream."""

LEFT_BY_VISITS = [("visited", "changed", "/back"), ("visited", "changed", "/moved"), ("visited", "removed", "/gone")]
"""What the visits of format 2 have seen, and left for a sweep to announce."""

UNANNOUNCED = {
    "9f75b89": {root("second-run") + "/redated": "/read.xml"},
    "431ba89": {
        root("second-run") + "/redated": "/read.xml",
        root("finishing") + "/redated": "/sitemap.xml",
        root("visited") + "/moved": "/one.xml",
    },
}
"""The pages whose new lastmod each release had read, and showed, but had not announced. Today they keep the announced
one until their `changed` event, with the sitemap that gave it."""

JOBS = {"9f75b89": {"queued": 5, "waiting_sitemaps": 6}, "431ba89": {"queued": 4, "waiting_sitemaps": 5}}
"""Each run begins again with one task. A command's has a job for it, and that of the added `first-run` is due again."""

PAGES = {
    "auto": ["/a", "/b", "/c", "/caf%C3%A9"],
    "big": sorted([*(f"/{number}" for number in range(2000)), "/last"]),
    "daily": ["/a"],
    "failed": [],
    "feed": ["/post"],
    "finishing": ["/redated", "/same"],
    "first-run": ["/a", "/b", "/c"],
    "fixed": ["/a"],
    "halved": sorted(BULK + REST),
    "held": ["/a", "/b", "/gone"],
    "queued-discover": ["/a"],
    "queued-finish": ["/a"],
    "queued-read": ["/a"],
    "second-run": ["/b", "/c", "/moved", "/new", "/redated", "/same"],
    "start": ["/news/a"],
}
"""Once those runs have ended."""


@pytest.fixture
def fleet(new_fleet):
    return new_fleet(HARVESTER_LEASE_SECONDS="4")


@pytest.fixture(params=FORMATS)
def released(request):
    return RELEASES[request.param]


@pytest.fixture
def sites(web):
    second_sites(web, 1)
    return serve(web, NOW)


def ask(fleet, *args, exit_status=0):
    done = fleet.command(*args)
    assert done.returncode == exit_status, done.stderr
    return rows(done.stdout)


def statuses(fleet, names):
    """As `status ROOT --json` gives them, without a process for each."""
    return {name: orjson.loads(json_line(all_masked(describe.site(fleet.store, root(name))))) for name in names}


def as_released(now, then):
    """`now`, without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_released(now[name], then[name]) for name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


def assert_same(now, then):
    assert as_released(now, then) == all_masked(then)


def shifted(status, shift):
    """A site's status, with the times that are yet to come moved."""

    def moved(time):
        return time and f"{datetime.fromisoformat(time) + shift:%Y-%m-%dT%H:%M:%SZ}"

    files = [file | {"next_visit": moved(file["next_visit"])} for file in status["sitemaps"]]
    return status | {"due": moved(status["due"]), "sitemaps": files}


def in_order(entries):
    return sorted(entries, key=lambda entry: (entry["url"], entry.get("id")))


def as_announced(released, entries):
    """The entries or replayed events that a release gave, as they are to be now."""
    unannounced = UNANNOUNCED[released["commit"]]

    def announced(entry):
        return entry | {"lastmod": "2026-01-01T00:00:00Z", "sitemap": entry["site"] + unannounced[entry["url"]]}

    return [announced(entry) if entry["url"] in unannounced else entry for entry in entries]


def assert_has_the_entries(fleet, released):
    entries = ask(fleet, "urls", "--all", "--format", "jsonl")
    assert_same(in_order(entries), in_order(as_announced(released, released["answers"]["entries"])))


def assert_groups_go_on(fleet, released):
    """A replay gives the sites in the same order. Within a site, it follows the batches, which may have changed."""
    groups = released["answers"]["groups"]
    for name in ("part-way", "new"):
        assert_same(ask(fleet, "changes", "--group", name), groups[name])
    replayed, then = ask(fleet, "changes", "--group", "replaying"), as_announced(released, groups["replaying"])
    assert [event["site"] for event in replayed] == [event["site"] for event in then]
    assert len({event["id"] for event in replayed}) == len(replayed)
    assert_same(in_order(replayed), in_order(then))


def brief(events):
    names = {root(name): name for name in NOW | SECOND}
    return sorted((names[event["site"]], event["op"], event["url"].removeprefix(event["site"])) for event in events)


def leftovers(fleet):
    return [key for key in fleet.leftovers() if key != keys.site(root("visited"), "unjudged")]


def work(fleet, log):
    """Run a worker and a scheduler until nothing is under way or overdue."""
    with log.open("a") as file:
        fleet.worker(stderr=file)
        fleet.spawn(HARVESTER, "scheduler", stderr=file)
    until(lambda: fleet.redis.client.get(keys.FORMAT) == "3")
    until(lambda: not (leftovers(fleet) or registry.overdue(fleet.store)[0] or leftovers(fleet)))
    assert [(row["running"], row["overdue"]) for row in ask(fleet, "status", "--json")] == [(0, 0)]
    assert [
        line for line in rows(log.read_text()) if line["level"] != "info" and "upgrading" not in line["message"]
    ] == []


def test_commands_answer_as_the_release_did(fleet, released):
    shift, answers = timedelta(seconds=load(fleet, released["store"], LEASES_OVER)), released["answers"]
    assert_has_the_entries(fleet, released)
    assert fleet.redis.client.get(keys.FORMAT) == "3"
    assert_same(listed := ask(fleet, "status", "--state", "all", "--json"), answers["listing"])
    (failed,) = (row for row in listed if row["state"] == "failed")
    assert fleet.redis.client.zscore(keys.PROBLEMS, f"{failed['problem']} {root('failed')}") == 0
    assert_same(
        ask(fleet, "status", "--json")[0] | {"workers": 0}, answers["fleet"] | {"workers": 0} | JOBS[released["commit"]]
    )
    for name, status in statuses(fleet, answers["sites"]).items():
        differences = {"from_defaults": []} if released is LATEST else {}
        differences |= {"running": False} if name == "first-run" else {}
        assert_same(shifted(status, -shift), answers["sites"][name] | differences)
    assert "--exclude /private/ --header ..." in fleet.command("status", root("fixed")).stdout
    assert_groups_go_on(fleet, released)


def test_runs_under_way_end_exact_and_later_ones_announce_only_the_difference(fleet, released, sites, tmp_path):
    load(fleet, released["store"], LEASES_OVER)
    work(fleet, tmp_path / "log")
    unread = released["answers"]["groups"]["part-way"]
    events = ask(fleet, "changes", "--group", "part-way")
    assert_same(events[: len(unread)], unread)
    assert brief(events[len(unread) :]) == ENDS_OF_RUNS
    assert len({event["id"] for event in events}) == len(events)
    assert {name: fleet.pages(site) for name, site in sites.items()} == PAGES
    states = {row["site"]: row["state"] for row in ask(fleet, "status", "--state", "all", "--json")}
    assert states == dict.fromkeys(map(root, released["answers"]["sites"]), "complete") | {
        root("held"): "partial",
        root("failed"): "failed",
    }
    for site in (sites["first-run"], sites["second-run"]):
        assert site.asked[0] == "/robots.txt"
        # This file had been read. But both releases read files by other rules, so its validators are void.
        first, *later = (one.status for one in site.requests if one.url.endswith("/read.xml"))
        assert first == 200 and set(later) <= {304}

    starts = {"start": "/news/map.xml", "queued-finish": "/map.xml"}
    harvest = [
        "harvest",
        "--json",
        "--workers",
        0,
        *(root(name) + starts.get(name, "") for name in NOW if name != "failed"),
    ]
    ask(fleet, *harvest)
    waited = [("halved", "removed", path) for path in sorted(BULK)] + [("held", "removed", "/gone")]
    assert brief(ask(fleet, "changes", "--group", "part-way")) == waited

    sites["auto"].files["/plain.xml"] = urlset("/new", "/a 2026-01-01", "/b 2026-03-03")
    sites["big"].files["/one.xml"] = urlset("/first", *(f"/{number}" for number in range(1999)))
    ask(fleet, *harvest)
    assert brief(ask(fleet, "changes", "--group", "part-way")) == [
        ("auto", "added", "/new"),
        ("auto", "changed", "/b"),
        ("auto", "removed", "/c"),
        ("big", "added", "/first"),
        ("big", "removed", "/1999"),
    ]
    until(lambda: not leftovers(fleet))


def test_added_sites_keep_their_schedules_and_options(fleet, released, sites, tmp_path):
    """The store has lain idle for a week, so every added site is due."""
    load(fleet, released["store"], 7 * 24 * HOUR)
    sites["fixed"].files["/sitemap.xml"] = urlset("/a", "/new", "/private/b", "/private/new")
    sites["start"].files["/news/map.xml"] = urlset("/news/a", "/news/new")
    work(fleet, tmp_path / "log")
    events = ask(fleet, "changes", "--group", "part-way")[len(released["answers"]["groups"]["part-way"]) :]
    new = [("fixed", "added", "/new"), ("start", "added", "/news/new")]
    assert brief(events) == sorted([*ENDS_OF_RUNS, *new, *(LEFT_BY_VISITS if released is LATEST else [])])
    assert {request.headers["X-Key"] for request in sites["fixed"].requests} == {"secret"}
    assert sites["start"].asked == ["/robots.txt", "/news/map.xml"]
    assert sites["failed"].asked == ["/robots.txt"], "--retries 0"
    assert sites["big"].asked == [], "it was harvested, never added"

    due, waits = {}, {}
    for name, status in statuses(fleet, ["auto", "feed", "daily", "fixed", "failed"]).items():
        due[name] = datetime.fromisoformat(status["due"])
        waits[name] = (due[name] - datetime.fromisoformat(status["ended"])).total_seconds()
    assert "02:00" <= f"{due['daily']:%H:%M}" <= "02:05"
    assert waits["fixed"] == pytest.approx(6 * HOUR, abs=360)
    assert waits["failed"] == pytest.approx(12 * HOUR, abs=360), "its second failure doubles the wait"
    assert all(HOUR / 2 - 360 <= waits[name] <= 72 * HOUR + 360 for name in ("auto", "feed"))


def test_auto_site_of_format_1_gains_paces(fleet, sites, tmp_path):
    load(fleet, RELEASES["9f75b89"]["store"], 7 * 24 * HOUR)
    work(fleet, tmp_path / "log")
    assert all(file["next_visit"] for file in statuses(fleet, ["auto"])["auto"]["sitemaps"])

    sites["auto"].requests.clear()
    sites["auto"].files["/plain.xml"] = urlset("/new")
    fleet.store.sites.call("ZADD", keys.site(root("auto"), "visits"), 1, f"{root('auto')}/plain.xml")
    fleet.redis.client.zadd(keys.DUE, {root("auto"): 1})
    until(lambda: statuses(fleet, ["auto"])["auto"]["kind"] == "visit")
    assert sites["auto"].asked == ["/plain.xml"] and "/new" in fleet.pages(sites["auto"])


def test_default_credentials_go_to_the_sites_that_had_them_and_to_no_other(fleet, sites, web):
    load(fleet, LATEST["store"], LEASES_OVER)
    assert ask(fleet, "defaults", "--json") == [{"header": ["***"]}]
    stranger = web.site({"/sitemap.xml": urlset("/a")})
    ask(fleet, "harvest", "--json", "--workers", 1, root("daily"), root("fixed"), stranger.root)
    sent = [
        {"From", "X-Fleet", "X-Key", "Authorization"} & site.requests[0].headers.keys()
        for site in (sites["daily"], sites["fixed"], stranger)
    ]
    assert sent == [{"From", "X-Fleet", "Authorization"}, {"X-Key", "Authorization"}, {"From"}]


def test_pages_that_had_expired_are_withdrawn_with_their_site(fleet):
    load(fleet, LATEST["store"], LEASES_OVER)
    ask(fleet, "remove", root("news"), "--announce")
    events = ask(fleet, "changes", "--group", "g", "--reason", "withdrawn", "--op", "removed")
    assert brief(events) == [("news", "removed", path) for path in ("/kept", "/new", "/old")]


def test_history_begins_with_the_events_that_were_kept(fleet, released, monkeypatch):
    monkeypatch.setattr(history, "KEPT_SECONDS", 50 * 365 * 86_400)  # however old the recording is
    load(fleet, released["store"], LEASES_OVER)
    Store.connect(fleet.redis.url)
    events = Events(fleet, "from-the-start").read()
    urls = {event["url"] for event in events if event["op"] != "added"} | {events[0]["url"]}
    assert len(urls) > 2 or released is not LATEST
    for url in urls:
        wanted = [
            (one["op"], one["seen"], one.get("reason") or one.get("evidence")) for one in events if one["url"] == url
        ]
        past = lookup(fleet.store, url)["history"]
        assert [(one["op"], one["seen"], one.get("reason") or one.get("evidence")) for one in past][
            : len(wanted)
        ] == wanted


class CutOffError(Exception):
    pass


def with_cuts(attempt, *names):
    """Make attempts until one ends, and give how many were cut off.

    Each migration is cut off after a write at which no earlier one was: another command, or another key of the fleet
    or of the sites with these names. The idle sites are all converted alike.
    """
    busy_sites, cut_at = [root(name) for name in names], set()

    def call_and_cut(server, *args, call=Server.call, **options):
        reply = call(server, *args, **options)
        words = [arg for arg in args if isinstance(arg, str)]
        command, key = next((pair for pair in pairwise(words) if pair[0] in WRITES), ("", ""))
        if words[0] == "EVALSHA":
            command, key = words[-1], str(args[3])
        is_idle_site = "{" in key and not any(site in key for site in busy_sites)
        if command and not is_idle_site and (command, key) not in cut_at:
            cut_at.add((command, key))
            raise CutOffError
        return reply

    def steps_until_cut(*args, steps=to_3.steps):
        with patch.object(Server, "call", call_and_cut):
            yield from steps(*args)

    with patch.object(to_3, "steps", steps_until_cut):
        for cuts in count():
            with suppress(CutOffError):
                attempt()
                return cuts


def test_migration_can_be_cut_off_anywhere_and_needs_no_free_memory(fleet, released, sites, tmp_path):
    load(fleet, released["store"], LEASES_OVER)
    fleet.redis.client.xgroup_create(keys.CHANGES, "foreign", 0)
    fleet.store.queue.call("XREADGROUP", "GROUP", "foreign", "me", "COUNT", 2, "STREAMS", keys.CHANGES, ">")
    servers = [fleet.redis] if fleet.kind == "kvrocks" else [fleet.redis, *fleet.nodes]
    for server in servers:
        server.client.config_set("maxmemory", 1)
    with patch("harvester.store.runs.run.LEASE_MS", 4000):
        migrate = partial(migrations.migrate, fleet.store, FORMATS[released["commit"]])
        assert with_cuts(migrate, "finishing", "first-run", "second-run", "visited", "held", "token") > 30
        Store.connect(fleet.redis.url)
    for server in servers:
        server.client.config_set("maxmemory", 0)
    assert not [
        entry for _, entry in fleet.store.queue.call("XRANGE", keys.CHANGES, "-", "+") if b"S3CRET" in entry[b"sitemap"]
    ]
    assert_has_the_entries(fleet, released)
    assert_groups_go_on(fleet, released)
    if released is LATEST:  # its stream was rewritten, so what was pending comes again
        assert len(Events(fleet, "foreign").read()) == len(released["answers"]["groups"]["new"])

    work(fleet, tmp_path / "log")
    assert brief(Events(fleet, "part-way").read()) == ENDS_OF_RUNS
    assert {name: fleet.pages(site) for name, site in sites.items()} == PAGES


def test_store_is_left_alone_while_the_old_workers_run(fleet, monkeypatch):
    load(fleet, LATEST["store"], LEASES_OVER)
    fleet.redis.client.sadd(keys.WORKERS, "rq:worker:old")
    fleet.redis.client.hset("rq:worker:old", "slots", 100)
    monkeypatch.setattr(migrations, "_WORKER_LIFETIME_SECONDS", 0)
    with pytest.raises(StoreError, match="earlier release's workers are running"):
        Store.connect(fleet.redis.url)
    assert fleet.redis.client.get(keys.FORMAT) == "2"


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_backup_of_format_2_is_restored_whole(fleet, sites, tmp_path, is_cut_off):
    """It caught the site `finishing` between its removal and the end of its run."""
    answers = LATEST["answers"]
    (path := tmp_path / "backup").write_bytes(base64.b64decode(LATEST["backup"]))
    if is_cut_off:
        attempt = partial(restore, fleet.store, partial(read_backup, path), replay=False)
        assert with_cuts(attempt, "finishing", "visited") > 15
    else:
        ask(fleet, "restore", path, "--no-replay")
    assert_has_the_entries(fleet, LATEST)
    for name, status in statuses(fleet, ["daily", "fixed", "visited", "paused"]).items():
        kept = ("state", "urls", "labels", "priority", "paused", "options", "due", "sitemaps")
        assert_same(status, {field: answers["sites"][name][field] for field in kept})
    unread = Events(fleet, "part-way").read()
    assert_same(unread[: len(answers["groups"]["part-way"])], answers["groups"]["part-way"])

    starts = {"start": "/news/map.xml", "queued-finish": "/map.xml"}
    roots = [root(name) + starts.get(name, "") for name in [*NOW, "visited"] if name != "failed"]
    ask(fleet, "harvest", "--json", "--workers", 1, *roots)
    events = Events(fleet, "from-the-start").read()
    assert applied(events) == {
        (row["site"], row["url"]): row.get("lastmod") for row in ask(fleet, "urls", "--all", "--format", "jsonl")
    }
    assert len({(one["op"], one["url"], one.get("lastmod")) for one in events}) == len(events)
