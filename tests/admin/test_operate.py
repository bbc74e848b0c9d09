import json
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from harvester import Client, InputError
from harvester.admin import operate
from harvester.crawl.roots import parse_root
from harvester.engine.schedule import tick
from harvester.inputs.overrides import untrusted
from harvester.store.runs import dispatch, queue
from harvester.store.sites import contents, registry
from tests.rig.events import Events
from tests.rig.fleet import HARVESTER, codes, kill, rows
from tests.rig.servers import until
from tests.rig.web import BOT_CHECKS, Reply, index, redirect, urlset


@pytest.fixture
def own(new_fleet):
    return new_fleet(HARVESTER_LEASE_SECONDS="3")


@pytest.fixture
def client(own):
    with Client(own.redis.url) as client:
        yield client


def status(fleet, *args):
    return json.loads(fleet.command("status", "--json", *args).stdout)


def slow_site(web, files=30):
    return web.site().shards(**{f"s{n}": Reply(urlset(f"/{n}"), delay=0.1) for n in range(files)})


def quiet(site, seconds=2.5):
    """Whether no request comes for longer than a paused task waits."""
    time.sleep(0.3)
    asked = len(site.requests)
    time.sleep(seconds)
    return len(site.requests) == asked


@pytest.mark.parametrize("how", ["site", "fleet", "rq"])
def test_pause_in_mid_run_and_a_restart_of_everything_lose_nothing(new_fleet, web, how):
    fleet = new_fleet("--appendonly", "yes", "--appendfsync", "always", HARVESTER_LEASE_SECONDS="3")
    fleet.store.wait_out_outages(30)
    site, later = slow_site(web, 60), web.site({"/sitemap.xml": urlset("/a")})
    rq = Path(sys.executable).with_name("rq")

    def switch(command):
        if how == "rq":
            assert fleet.spawn(rq, command.replace("pause", "suspend"), "--url", fleet.redis.url).wait() == 0
        else:
            assert fleet.command(command, *[site.root] * (how == "site")).returncode == 0

    processes = [fleet.worker(), fleet.standing("add", site.root, "--every", "1h", "--per-host", 1)]
    until(lambda: len(site.requests) > 3)
    switch("pause")
    assert quiet(site) and len(site.requests) < 60
    list(map(kill, processes))
    fleet.redis.kill()
    fleet.redis.start()
    fleet.worker()
    fleet.standing("add", later.root)
    assert quiet(site, 4)
    until(lambda: bool(later.requests) == (how == "site"))
    assert (status(fleet)["paused"], status(fleet, site.root)["paused"]) == (how != "site", how == "site")
    assert "until `" in fleet.command("harvest", site.root).stderr
    switch("resume")
    (ended,) = until(lambda: list(contents.history(fleet.store, site.root)), 60)
    assert (ended.summary.state, ended.summary.urls, ended.summary.problems) == ("complete", 60, [])
    until(lambda: later.requests)
    assert len(Events(fleet, "g", site).read()) == 60


def test_site_that_fell_due_while_paused_runs_on_resume(own, client, web):
    site = web.site({"/sitemap.xml": urlset("/a")})
    client.add(site.root, every="1h")
    client.pause(site.root)
    tick(own.store)
    assert (queue.depth(own.store), status(own)["overdue"], status(own)["paused_sites"]) == (0, 0, 1)
    client.resume(site.root)
    tick(own.store)
    assert queue.depth(own.store) == 1


def test_block_in_mid_run_withdraws_the_domains_sites_and_sources(own, client, web):
    shop = web.site(root="http://shop.owner.test").shards(
        **{f"s{n}": Reply(urlset(f"/{n}"), delay=0.1) for n in range(99)}
    )
    other, alike = web.site(), web.site({"/sitemap.xml": urlset("/a")}, root="http://notowner.test")
    cdn = web.site({"/i.xml": index("/c.xml"), "/c.xml": urlset(f"{other.root}/theirs")}, root="http://cdn.owner.test")
    other.files = {"/sitemap.xml": index("/own.xml", f"{cdn.root}/i.xml", "/hop.xml"), "/own.xml": urlset("/own")}
    other.files["/hop.xml"] = redirect(f"{cdn.root}/c.xml")
    own.worker()
    own.harvest_all([other, alike])
    own.standing("add", shop.root, "--per-host", 1, "--label", "customer=7")
    until(lambda: len(shop.requests) > 6)
    assert client.block("https://Owner.test/") == [shop.root]
    assert quiet(shop, 1)
    cdn.requests.clear()
    summary = own.harvest(other)
    assert (summary.state, codes(summary), own.pages(other), cdn.requests) == ("complete", ["blocked"], ["/own"], [])
    assert own.harvest(alike).state == "complete"
    events = Events(own, "g").read()
    assert {event["reason"] for event in events if event["op"] == "removed"} == {"withdrawn"}
    of_shop = [event for event in events if event["site"] == shop.root]
    assert set(Counter(event["url"] for event in of_shop).values()) == {2}
    assert all(event["labels"] == {"customer": "7"} for event in of_shop)

    assert "skipped, as its domain is blocked" in own.command("add", shop.root, alike.root).stderr
    assert (own.command("block").stdout, status(own)["added"]) == ("owner.test\n", 1)
    assert client.lookup(f"{shop.root}/1")["reason"] == "owner.test is blocked"
    assert "as part of owner.test" in own.command("unblock", "cdn.owner.test").stderr
    assert own.command("unblock", "owner.test").returncode == 0
    assert own.harvest(other).added == 1


def test_when_all_are_due_each_priority_gets_its_share(own, client):
    for priority in ("low", "normal", "high"):
        client.add(*(f"{priority}-{number}.test" for number in range(60)), priority=priority)
    taken = []
    for _ in range(42):
        dispatch.dispatch(own.store, 1)
        taken += [queue.decode(job).args[0] for job in queue.take(own.store, 1)]
    assert Counter(site[8:].partition("-")[0] for site in taken) == {"high": 32, "normal": 8, "low": 2}


def test_jobs_of_a_high_site_pass_those_that_are_queued_and_starve_none(own, client):
    for priority in ("low", "normal", "high"):
        client.add(*(f"{priority}-{number}.test" for number in range(40)), priority=priority)
        tick(own.store)
    jobs = [queue.decode(job).args[0][8:].partition("-")[0] for job in queue.take(own.store, 200)]
    assert (len(jobs), Counter(jobs[:42])) == (120, {"high": 32, "normal": 8, "low": 2})
    client.add("high-0.test", update=True, priority="low")
    assert status(own, "high-0.test")["priority"] == "low"


def test_update_changes_only_what_is_given_and_a_plain_add_says_what_it_drops(own):
    def add(*args):
        done = own.command("add", "a.test", *args)
        assert done.returncode == 0 and "hunter2" not in done.stdout + done.stderr, done.stderr
        return done

    add("--every", "6h", "--auth", "me:hunter2", "--exclude", "/tag/", "--label", "a=1", "--label", "b=2", "--force")
    add("--update", "--per-host", 1, "--label", "a=", "--label", "c=3", "--unset", "force", "--max-every", "2d")
    site = status(own, "a.test")
    assert site["options"] == {"every": "6h", "max_every": "2d", "exclude": ["/tag/"], "auth": "***", "per_host": 1}
    assert site["labels"] == {"b": "2", "c": "3"}

    dry = add("b.test", "--dry-run", "--at", "02:00")
    assert (
        dry.stdout
        == "add https://b.test\nchange https://a.test: every, at, max_every, label, exclude, auth, per_host\n"
    )
    assert (status(own, "a.test"), status(own)["added"]) == (site, 1)
    assert "dropped its --auth, --exclude" in add().stderr
    assert status(own, "a.test")["options"] == {"every": "6h", "max_every": "2d"}
    assert "must not be above" in own.command("add", "a.test", "--update", "--min-every", "3d").stderr


CLEAN = """domain,name,auth,exclude,exclude,every,per_host,insecure,label,priority
a.test,"A, Inc.",me:x,/tag/,\\?page=,6h,1000,yes,tier=gold;team=x,high
b.test,B,,,,,,,,
"""
SAVED = """Customers, May
Domain;Name;Auth;Exclude;Exclude;Every;Per Host;--insecure;Labels;PRIORITY

a.test;A, Inc.;me:x;/tag/;\\?page=;6 H;1,000;TRUE;"tier=gold
team=x";High
b.test;B
"""


@pytest.mark.parametrize(
    "table", [CLEAN.encode(), SAVED.replace("\n", "\r\n").encode("utf-16")], ids=["clean", "saved"]
)
def test_columns_set_their_rows_options(own, tmp_path, table):
    (path := tmp_path / "customers.csv").write_bytes(table)
    done = own.command("add", "--roots", path, "--every", "2d")
    assert "the columns 'name'." in done.stderr.lower()
    one, two = status(own, "a.test"), status(own, "b.test")
    options = {"every": "6h", "exclude": ["/tag/", "\\?page="], "auth": "***", "insecure": True, "per_host": 1000}
    assert (one["options"], one["labels"], one["priority"]) == (options, {"team": "x", "tier": "gold"}, "high")
    assert two["options"] == {"every": "2d"}
    assert [row["site"] for row in rows(own.command("status", "--label", "tier=gold", "--json").stdout)] == [
        one["site"]
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("url,every\na.test,6h\nb.test,often", "line 3: every takes a time"),
        ("url,auth\na.test,hunter2", "line 2: auth must be written USER:PASSWORD"),
        ("url,retries\na.test,1\na.test,2", "line 3: an earlier row gives https://a.test another retries"),
        ("url,force\na.test,maybe", "line 2: force takes yes or no, not 'maybe'"),
        ("url,exclude,auth\na.test,/a{1,3},me:hunter2", "line 2: the row has more cells than the header"),
        ("url,priority\na.test,0.5", "not meant as an option, rename it"),
    ],
)
def test_cell_that_cannot_be_used_changes_nothing(own, table, message):
    done = own.command("add", "--roots", "-", input=table)
    assert (done.returncode, status(own)["added"]) == (2, 0)
    assert message in done.stderr and "hunter2" not in done.stderr


def test_sync_drops_the_start_sitemaps_that_are_no_longer_named(own, client, web, tmp_path):
    site = web.site({"/a.xml": urlset("/a"), "/b.xml": urlset("/b")})
    own.worker()
    client.add(f"{site.root}/a.xml", f"{site.root}/b.xml", "gone.test", retries=0)
    client.harvest(site.root)
    (path := tmp_path / "list").write_text(f"{site.root}/a.xml")
    removed = ["https://gone.test", f"{site.root}/b.xml"]
    assert client.add(file=path, sync=True, dry_run=True).removed == removed
    assert own.pages(site) == ["/a", "/b"]
    report = client.add(file=path, sync=True, update=True, announce=True)
    assert (report.removed, report.unchanged, own.pages(site)) == (removed, 1, ["/a"])
    assert (client.harvest(site.root).urls, status(own, site.root)["options"]) == (1, {"retries": 0})
    with pytest.raises(InputError, match="would remove 1 of 1 sites"):
        client.add("other.test", sync=True)


def test_row_that_names_the_root_in_place_of_a_sitemap_removes_only_what_has_gone(own, client, web):
    site = web.site({"/a.xml": urlset("/a", "/old"), "/sitemap.xml": urlset("/a", "/b")})
    own.worker()
    own.standing("add", f"{site.root}/a.xml", "--every", "1d")
    client.wait(site.root)
    (events := Events(own, "g")).read()
    client.add(site.root, sync=True, announce=True)
    until(lambda: client.lookup(f"{site.root}/b")["stored"] and not client.lookup(f"{site.root}/old")["stored"])
    client.wait(site.root)
    assert [(event["op"], event["url"][-2:]) for event in events.read()] == [("added", "/b"), ("removed", "ld")]


def test_sync_asks_before_it_drops_most_start_sitemaps(client):
    client.add(*(f"a.test/{number}.xml" for number in range(3)))
    with pytest.raises(InputError, match="2 start sitemaps"):
        client.add("a.test/0.xml", sync=True)


def test_variable_does_not_become_a_default(new_fleet):
    fleet = new_fleet(HARVESTER_AUTH="me:x", HARVESTER_EVERY="1h")
    assert fleet.command("defaults", "--per-host", 1).stdout == "--per-host 1\n"


def test_sites_have_the_defaults_unless_they_set_their_own(own, client, web):
    plain, particular, once = (web.site({"/sitemap.xml": urlset("/a")}) for _ in range(3))
    client.add(plain.root)
    client.add(particular.root, per_host=2, user_agent="Own/1", every="auto")
    done = own.command("defaults", "--user-agent", "Acme/1", "--per-host", 1, "--every", "6h", "--header", "From: me")
    assert done.stdout == "--every 6h\n--user-agent Acme/1\n--header ...\n--per-host 1\n"
    own.worker()
    own.spawn(HARVESTER, "scheduler")
    assert own.command("harvest", once.root, "--workers", 0).returncode == 0
    for site, agent in ((plain, "Acme/1"), (particular, "Own/1"), (once, "Acme/1")):
        client.wait(site.root)
        assert {request.headers["User-Agent"] for request in site.requests} == {agent}
    assert registry.due(own.store, plain.root) == pytest.approx(time.time() + 6 * 3600, abs=400)
    assert [status(own, site.root)["options"]["per_host"] for site in (plain, particular)] == [1, 2]
    assert client.defaults(at="02:00", unset=["header", "per_host"]) == {"at": "02:00", "user_agent": "Acme/1"}


def test_untrusted_caller_opens_no_private_address(own, client, loopback):
    site = loopback({"/sitemap.xml": urlset("/a")})
    own.worker()
    client.defaults(allow_network="127.0.0.0/8")
    operate.add(own.store, [(parse_root(site.root), untrusted({}))])
    assert (codes(client.harvest(site.root)), site.requests) == (["address-blocked"], [])
    operate.add(own.store, [(parse_root(site.root), untrusted({}, ["127.0.0.1/32"]))])
    operate.sweep_now(own.store, site.root)
    until(lambda: contents.progress(own.store, site.root).urls)


def test_credentials_withheld_after_a_redirect_are_named_and_a_correction_makes_the_site_due(own, client, web):
    site, www = web.site(root="http://moved.test"), web.site(root="http://www.moved.test")
    site.otherwise = lambda request: redirect(request.url.replace(site.root, www.root))
    www.otherwise = 401
    own.worker()
    own.standing("add", site.root, "--auth", "me:x", "--every", "1d")
    summary = client.wait(site.root)
    assert summary.problems[0].sitemap == f"{site.root}/robots.txt"
    assert all("credentials were withheld from http://www.moved.test" in one.message for one in summary.problems)
    assert status(own, site.root)["redirects_to"] == www.root
    www.files["/sitemap.xml"] = urlset("/a", "/tag/1", "/tag/2")
    client.add(site.root, update=True, exclude="/tag/")
    until(lambda: status(own, site.root)["state"] == "complete")
    assert status(own, site.root)["filtered"] == 2


def test_bot_check_is_named_though_credentials_were_withheld_from_it(own, web):
    site, other = web.site(), web.site()
    site.files["/sitemap.xml"] = redirect(f"{other.root}/sitemap.xml")
    other.files["/sitemap.xml"] = Reply(BOT_CHECKS["Cloudflare"], 403)
    own.worker()
    assert codes(own.harvest(site, auth="me:x")) == ["bot-check"]


def test_labels_are_carried_in_events_and_choose_among_them(own, client, web):
    gold, plain = (web.site({"/sitemap.xml": urlset("/a")}) for _ in range(2))
    own.worker()
    client.add(gold.root, label={"tier": "gold"})
    own.harvest_all([gold, plain])
    for replay in ([], ["--replay"]):
        (event,) = rows(own.command("changes", "--group", "g", "--label", "tier=gold", *replay).stdout)
        assert (event["site"], event["labels"]) == (gold.root, {"tier": "gold"})
    assert {event.site: event.labels for event in client.changes("all")} == {
        gold.root: {"tier": "gold"},
        plain.root: None,
    }


def test_lookup(own, client, web):
    site = web.site(root="http://look.test").shards(
        one=urlset("/a/ 2026-01-01", "http://www.look.test/w?x=1", "/caf%C3%A9"), two=urlset("/a/ 2026-02-02")
    )
    own.worker()
    client.add(site.root, exclude="/tag/")
    assert client.lookup("look.test/a")["reason"] == "the first sweep of http://look.test has not ended"
    client.harvest(site.root)
    entry = {"sitemap": f"{site.root}/two.xml", "url": f"{site.root}/a/", "lastmod": "2026-02-02T00:00:00Z"}
    assert client.lookup(" HTTP://Look.test/a/#top")["entry"] == entry
    assert client.lookup("http://look.test/café")["stored"] and client.lookup("http://www.look.test/w?x=1")["stored"]
    assert client.lookup("https://www.look.test/a")["near"] == [f"{site.root}/a/"]
    assert client.lookup("look.test/w/?x=1")["near"] == ["http://www.look.test/w?x=1"]
    for url, why in [
        ("look.test/tag/1", "exclude filter"),
        ("blog.look.test", "do not list"),
        ("no.test", "no stored"),
    ]:
        assert why in client.lookup(url)["reason"]
    done = own.command("lookup", f"{site.root}/a")
    assert (done.returncode, done.stdout.splitlines()[1:]) == (1, [f"  {site.root}/a/"])
    assert json.loads(own.command("lookup", f"{site.root}/a/", "--json").stdout)["entry"] == entry
    assert own.command("lookup", "ftp://look.test/").returncode == 2
