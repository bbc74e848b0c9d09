import itertools
import os
import pty
import subprocess
import threading
import time
from unittest.mock import patch

import pytest

from harvester.admin.remove import remove_start
from harvester.engine.schedule import tick
from harvester.store.runs import queue
from harvester.store.runs.dispatch import SHORT_QUEUE
from harvester.store.runs.lease import Lease
from harvester.store.sites import contents, registry
from tests.rig.events import Events
from tests.rig.fleet import HARVESTER, rows
from tests.rig.servers import until
from tests.rig.web import index, news, urlset


@pytest.fixture
def fleet(new_fleet):
    return new_fleet()


def ended(fleet, site):
    return list(contents.history(fleet.store, site.root))


def listed(fleet, state="all"):
    return [row["site"] for row in rows(fleet.command("status", "--state", state, "--json").stdout)]


def test_added_site_runs_at_once_and_then_on_its_schedule(fleet, web):
    often, nightly, down = (
        web.site().shards(a=urlset("/a")),
        web.site().shards(a=urlset()),
        web.site({"/robots.txt": 403}),
    )
    fleet.worker()
    fleet.standing("add", often.root, "--every", "1s")
    fleet.command("add", nightly.root, down.root, "--at", "02:00")
    until(lambda: len(ended(fleet, often)) >= 3 and all(registry.due(fleet.store, s.root) for s in (nightly, down)))
    until(lambda: listed(fleet, "failed") == [down.root])
    assert len(ended(fleet, nightly)) == 1
    assert "T02:0" in rows(fleet.command("status", nightly.root, "--json").stdout)[0]["due"]


def test_adding_again_updates_options_and_keeps_the_schedule(fleet, web):
    site = web.site().shards(a=urlset("/a", "/b"))
    fleet.worker()
    fleet.standing("add", site.root, "--every", "6h")
    due = until(lambda: ended(fleet, site) and registry.due(fleet.store, site.root))
    assert due - time.time() == pytest.approx(6 * 3600, abs=400)
    assert "1 updated" in fleet.command("add", site.root, "--exclude", "/b", "--header", "X-Key: k").stderr
    due = until(lambda: len(ended(fleet, site)) == 2 and registry.due(fleet.store, site.root))
    assert (due - time.time(), fleet.pages(site)) == (pytest.approx(6 * 3600, abs=400), ["/a"])

    for other in (["--exclude", "/a"], ["--scope", "any"]):
        refused = fleet.command("harvest", site.root, *other)
        assert refused.returncode == 2 and f"added with another {other[0]}" in refused.stderr
    assert fleet.command("harvest", site.root, "--workers", 0, "--force").returncode == 0
    assert (fleet.pages(site), site.requests[-1].headers["X-Key"]) == (["/a"], "k")

    fleet.command("add", site.root, "--every", "1s")
    until(lambda: fleet.store.sites.call("SCARD", f"harvester:{{{site.root}}}:urls") == 2)


def test_two_schedulers_do_not_double_work(fleet, web):
    many = [web.site({"/sitemap.xml": urlset("/a")}) for _ in range(150)]
    fleet.worker()
    for _ in range(2):
        scheduler = fleet.spawn(HARVESTER, "scheduler", stderr=subprocess.PIPE)
        assert "scheduler started" in scheduler.stderr.readline()
    fleet.command("add", "--roots", "-", input="\n".join(site.root for site in many))
    until(lambda: len(listed(fleet, "complete")) == len(many))
    assert {site.asked.count("/robots.txt") for site in many} == {1}
    until(lambda: not fleet.leftovers())


def test_queue_stays_short_however_many_sites_are_due(fleet):
    fleet.command("add", "--roots", "-", input="".join(f"s{n}.test\n" for n in range(3000)))
    for _ in range(20):
        tick(fleet.store)
    (status,) = rows(fleet.command("status", "--json").stdout)
    assert (queue.depth(fleet.store), status["overdue"]) == (SHORT_QUEUE, 3000 - SHORT_QUEUE)


def test_sync_removes_what_the_list_lacks_and_asks_when_in_doubt(fleet):
    def sync(lines, *args, **options):
        return fleet.command("add", "--sync", *lines.split(), *args, **options)

    fleet.command("add", *(f"{name}.test" for name in "abcde"))
    assert sync("a.test b.test c.test d.test").returncode == 0
    for refused in (sync("a.test new.test", input=""), sync("--roots -", input="a.test\nb.test\nc.test\nd..test\n")):
        assert refused.returncode == 2 and "--yes" in refused.stderr
    assert listed(fleet) == [f"https://{name}.test" for name in "abcd"]
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    assert "3 of 4 sites" in sync("a.test", stdin=theirs).stderr
    assert listed(fleet) == ["https://a.test"]
    assert sync("b.test", "--yes").returncode == 0
    assert listed(fleet) == ["https://b.test"]


@pytest.mark.parametrize("announce", [False, True])
def test_remove_stops_the_run_and_frees_every_key(fleet, web, announce):
    go = threading.Event()
    site = web.site().shards(a=urlset("/a"), b=lambda _: go.wait(60) and urlset("/b"))
    worker = fleet.worker()
    fleet.standing("add", site.root)
    until(lambda: "/b.xml" in site.asked and fleet.redis.client.exists("harvester:changes"))
    assert fleet.command("remove", site.root, *["--announce"] * announce).returncode == 0
    go.set()
    worker.terminate()
    worker.wait()
    assert [key for key in fleet.all_keys() if site.root in key] == fleet.leftovers() == listed(fleet) == []
    assert [event["op"] for event in Events(fleet, "g").read()] == ["added"] + ["removed"] * announce
    (status,) = rows(fleet.command("status", "--json").stdout)
    assert (status["urls"], status["added"], status["waiting_sitemaps"]) == (0, 0, 0)


def test_remove_one_start_sitemap(fleet, web):
    site = web.site({"/one.xml": index("/child.xml"), "/child.xml": urlset("/a", "/b"), "/two.xml": urlset("/b", "/c")})
    one, two, events = f"{site.root}/one.xml", f"{site.root}/two.xml", Events(fleet, "g")
    fleet.worker()
    fleet.command("add", one)
    fleet.standing("add", two)
    until(lambda: listed(fleet, "complete"))
    assert len(events.read()) == 3
    assert fleet.command("remove", f"{site.root}/child.xml").returncode == 2
    assert fleet.command("remove", one, "--announce").returncode == 0
    assert fleet.pages(site) == ["/b", "/c"]
    assert fleet.harvest(site).urls == 2
    assert [(event["op"], event["url"]) for event in events.read()] == [("removed", f"{site.root}/a")]
    assert fleet.command("remove", two).returncode == 0
    assert listed(fleet) == []


def test_remove_a_large_start_sitemap_while_another_is_harvested_all_the_time(fleet, web):
    numbers = itertools.count()
    shards = {f"/old{n}.xml": urlset(*(f"/old/{n}/{page}" for page in range(10_000))) for n in range(6)}
    site = web.site({"/old.xml": index(*shards), **shards, "/news.xml": lambda _: news("/top", f"/{next(numbers)}")})
    old, busy = f"{site.root}/old.xml", f"{site.root}/news.xml"
    fleet.worker()
    fleet.harvest(old, busy)
    fleet.command("add", busy)
    do_steps = Lease.do_steps

    def slowly(*args, **options):
        fleet.store.queue.call("ZADD", "harvester:due", "XX", 0, site.root)
        tick(fleet.store)
        time.sleep(0.03)
        do_steps(*args, **options)

    with patch.object(Lease, "do_steps", slowly):
        remove_start(fleet.store, site.root, old, announce=True)
    assert len(fleet.command("urls", site.root).stdout.split()) == 2
    assert (fleet.harvest(busy).problems, len(fleet.pages(site))) == ([], 2)
    assert sum("/old/" in event["url"] for event in Events(fleet, "g").read() if event["op"] == "removed") == 60_000


def test_removal_that_was_cut_off_can_be_made_again_or_left(fleet, web):
    site = web.site({"/one.xml": index("/child.xml"), "/child.xml": urlset("/a"), "/two.xml": urlset("/b")})
    one = f"{site.root}/one.xml"
    fleet.worker()
    fleet.harvest(one, f"{site.root}/two.xml")
    for go_on, pages in ((lambda: fleet.harvest(one), ["/a", "/b"]), (lambda: fleet.command("remove", one), ["/b"])):
        with patch.object(Lease, "keep_sources", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            remove_start(fleet.store, site.root, one, announce=True)
        go_on()
        assert fleet.pages(site) == pages
