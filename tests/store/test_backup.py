import gzip
import json
import stat
from itertools import islice

import pytest

from harvester.store import keys
from harvester.store.backup import file, load, save
from harvester.store.events import stream
from tests.rig.events import Events, applied, stored
from tests.rig.fleet import HARVESTER, Fleet, rows
from tests.rig.servers import until
from tests.rig.web import Reply, urlset


def said(fleet, sites):
    """All that the commands tell of a store at rest."""
    commands = [["status", "--json"], ["status", "--json", "--state", "all"], ["defaults", "--json"], ["block"]]
    commands += [["urls", "--all", "--format", "jsonl"], *(["status", "--json", site.root] for site in sites)]
    return [fleet.command(*command).stdout for command in commands]


@pytest.fixture(scope="module")
def saved(web, tmp_path_factory):
    """A backup of a store at rest, with what it held."""
    path = tmp_path_factory.mktemp("backup") / "fleet.backup"
    sites = [web.site().shards(one=urlset("/a 2026-01-01", "http://shared.test/"), two=500) for _ in range(2)]
    with Fleet(web) as fleet:
        fleet.command("defaults", "--retries", 0, "--scope", "any")
        fleet.command("block", "blocked.test")
        fleet.command("add", sites[0].root, "--every", "6h", "--auth", "me:x", "--priority", "high", "--label", "a=b")
        fleet.command("harvest", sites[0].root, "--workers", 1)
        Events(fleet, "part-way").read()
        fleet.redis.client.xgroup_create(keys.CHANGES, "foreign", 0)
        fleet.redis.client.execute_command(
            "XREADGROUP", "GROUP", "foreign", "me", "STREAMS", keys.CHANGES, ">", NEVER_DECODE=True
        )
        fleet.command("harvest", sites[1].root, "--workers", 1)
        fleet.command("pause", sites[0].root)
        assert fleet.command("backup", path).returncode == 0
        return path, sites, said(fleet, sites), Events(fleet, "part-way").read()


@pytest.mark.parametrize("store", ["", "cluster", "kvrocks"])
def test_restored_store_answers_as_the_first_did(new_fleet, saved, store):
    (path, sites, answers, unread), fleet = saved, new_fleet(store=store)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert fleet.command("restore", path, "--no-replay").stderr == "Restored 2 sites with 4 URLs.\n"
    assert said(fleet, sites) == answers
    assert Events(fleet, "part-way").read() == unread != []
    assert "not empty" in fleet.command("restore", path).stderr

    fleet.command("resume", sites[0].root)
    sites[0].requests.clear()
    summary = json.loads(fleet.command("harvest", sites[0].root, "--json", "--workers", 1).stdout)
    assert (summary["added"], summary["changed"], summary["removed"]) == (0, 0, 0)
    assert [(one.status, "Authorization" in one.headers) for one in sites[0].requests if "one" in one.url] == [
        (304, True)
    ]
    fleet.command("remove", sites[0].root, "--announce")
    assert sorted(event["reason"] for event in Events(fleet, "part-way").read()) == ["shared", "withdrawn"]


def test_restore_that_was_cut_off_can_be_run_again(new_fleet, saved):
    (path, sites, answers, unread), fleet = saved, new_fleet()

    def cut(items):
        yield from islice(file.read(path), items)
        raise KeyboardInterrupt

    for items in range(len(list(file.read(path))) + 1):
        with pytest.raises(KeyboardInterrupt):
            load.restore(fleet.store, iter([file.read(path), cut(items)]).__next__)
        assert fleet.redis.client.hexists(keys.PAUSED, "")
    assert fleet.command("restore", path, "--no-replay").returncode == 0
    assert (said(fleet, sites), Events(fleet, "part-way").read()) == (answers, unread)


def test_damaged_file_is_refused_before_anything_is_written(new_fleet, saved, tmp_path):
    fleet, whole, path = new_fleet(), saved[0].read_bytes(), tmp_path / "bad"
    flipped = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    for data in (
        whole[:-1],
        whole[: len(whole) // 2],
        flipped,
        b"",
        b"REDIS0011",
        gzip.compress(gzip.decompress(whole)[:-9]),
    ):
        path.write_bytes(data)
        done = fleet.command("restore", path)
        assert (done.returncode, "damaged" in done.stderr) == (2, True)
    assert set(fleet.all_keys()) <= {keys.FORMAT, keys.STORE, keys.STORE_NODES}


def test_backup_during_a_harvest_has_each_site_and_its_events_as_at_one_moment(new_fleet, web, tmp_path):
    first, second, path = new_fleet(), new_fleet(), tmp_path / "file"
    files = {f"s{n}": Reply(urlset(*(f"/{n}/{page}" for page in range(50))), delay=0.1) for n in range(60)}
    site = web.site().shards(**files)
    first.worker()
    first.standing("add", site.root, "--every", "1d", "--per-host", 1)
    until(lambda: len(site.requests) > 10)

    def slowly():
        for item in save.items(first.store):
            yield item
            if isinstance(item, file.SavedSite):  # the stream goes on meanwhile
                until(lambda asked=len(site.requests): len(site.requests) > asked + 3)  # noqa: B008

    file.write(path, slowly())
    assert second.command("restore", path).returncode == 0
    events = Events(second, "g")
    announced = [event["url"] for event in events.read()]
    assert 0 < len(announced) < 3000 and site.paths(announced) == second.pages(site)
    second.worker()
    second.spawn(HARVESTER, "scheduler")
    until(lambda: rows(second.command("status", "--json").stdout)[0]["urls"] == 3000)
    rest = second.command("changes", "--group", "g")
    assert (rest.returncode, site.paths(announced + [one["url"] for one in rows(rest.stdout)])) == (
        0,
        second.pages(site),
    )


def test_consumer_that_has_read_on_since_the_backup_ends_up_equal_to_the_restored_store(new_fleet, web, tmp_path):
    first, second, path = new_fleet(), new_fleet(), tmp_path / "file"
    first.worker()
    first.harvest(site := web.site().shards(a=urlset("/a 2026-01-01", "/b", "/c")))
    held = applied(Events(first, "g").read())
    first.harvest(site.shards(a=urlset("/a 2026-01-01", "/b", "/unread")))
    file.write(path, save.items(first.store))
    first.harvest(site.shards(a=urlset("/a 2026-02-02")))
    unread = Events(first, "g").read()
    applied(unread, held)

    load.restore(second.store, lambda: file.read(path))
    second.worker()
    second.harvest(site.shards(a=urlset("/a 2026-01-01", "/b")))
    events = Events(second, "g").read()
    assert events[:2] == unread[:2] and applied(events, held) == stored(second, site)


def test_removals_that_leave_the_stream_while_it_is_saved_are_restored(new_fleet, web, tmp_path):
    first, second, path = new_fleet(), new_fleet(), tmp_path / "file"
    first.worker()
    sites = [web.site().shards(a=urlset("/a", "/b")) for _ in range(40)]
    first.harvest_all(sites)
    held = applied(Events(first, "g").read())
    first.harvest_all([site.shards(a=urlset("/a")) for site in sites])

    def overtaken():
        for item in save.items(first.store):
            yield item
            if isinstance(item, file.SavedEvents):
                stream.bound(first.store, 2000)

    file.write(path, overtaken())
    load.restore(second.store, lambda: file.read(path), replay=False)
    assert applied(Events(second, "g").read(), held) == stored(second, *sites) == applied(Events(second, "new").read())
