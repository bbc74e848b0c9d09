"""Races, lost replies and deaths, played step by step on a fleet that has no workers."""

import os
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from unittest.mock import patch

import pytest

from harvester.admin.add import add
from harvester.admin.remove import remove_site, remove_start
from harvester.core.errors import LeaseLostError, StoreFullError
from harvester.core.model import Code, Reason, failure
from harvester.core.settings import Options
from harvester.crawl.limits import limits_of
from harvester.crawl.records import ROBOTS, SETTLE, Plan, Task
from harvester.crawl.roots import parse_root
from harvester.engine import begin
from harvester.engine.driver import RedisDriver
from harvester.engine.follow import Follower
from harvester.engine.schedule import tick
from harvester.engine.work import work
from harvester.formats.batch import Batch
from harvester.inputs import overrides
from harvester.snapshots.stored import BatchRef
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.runs import brakes, dispatch, hosts, queue, run
from harvester.store.runs import lease as lease_module
from harvester.store.runs.claim import RunState
from harvester.store.runs.lease import Commit, Ending, Lease
from harvester.store.runs.run import Run
from harvester.store.sites import contents, listing, registry, steps
from harvester.web.transport import Transport
from tests.rig.events import Events
from tests.rig.fleet import Fleet
from tests.rig.servers import until
from tests.rig.web import urlset

SITE = "http://a.test"
PLAN = Plan(parse_root(SITE), Options())
BATCH = Batch({"url": [f"{SITE}/a"]})
KEPT = steps.to_keep(*BatchRef.of(SITE, BATCH), steps.joined_urls(BATCH))
CHILDREN = [Task(f"{SITE}/{name}.xml") for name in "ab"]
RUN_SCRIPTS = run.BEGIN, lease_module._COMMIT, lease_module._SETTLE
ENDING = Ending(failure(SITE, Code.CRASHED, ""), {})


@pytest.fixture(scope="module", params=["", "redis"], ids=["one server", "two servers"])
def shared_fleet(request, web):
    with Fleet(web, store=request.param and (os.environ.get("TEST_STORE") or request.param)) as fleet:
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    """Emptied, which is quicker than starting its servers anew."""
    for server in (shared_fleet.redis, *shared_fleet.nodes):
        server.client.flushall()
    shared_fleet.store = Store.connect(shared_fleet.redis.url, shared_fleet.store.at or None)
    with patch.dict(os.environ, shared_fleet.env):
        yield shared_fleet
    shared_fleet.store.close()


@pytest.fixture
def short_leases(monkeypatch):
    for module in (run, dispatch, hosts):
        monkeypatch.setattr(module, "LEASE_MS", 100)


def reading(fleet, plan=PLAN):
    """The lease of a new run's first task."""
    lease = Lease(begin.sweep(fleet.store, plan))
    lease.take(ROBOTS)
    assert lease.task == ROBOTS
    return lease


def settling(fleet):
    """The lease of a new run's last task."""
    lease = reading(fleet)
    lease.commit(Commit())
    assert lease.task == SETTLE
    return lease


def do_jobs(fleet):
    """As a worker would, but in this thread."""
    for job in map(queue.decode, queue.take(fleet.store, 100) or []):
        site, run_id, detail = job.args
        if job.function == "workers.jobs.start":
            lease = begin.scheduled(Run(fleet.store, site, run_id), detail)
        else:
            lease = Lease(Run(fleet.store, site, run_id))
            lease.take(detail)
        work(lease, Transport(), lambda: True)


def work_until_idle(fleet):
    """Until no run is active and no site is due within a minute."""

    def is_idle():
        with suppress(KilledError):
            tick(fleet.store)
            do_jobs(fleet)
        is_due = fleet.redis.client.zcount(keys.DUE, 0, time.time() * 1000 + 60_000)
        return not (is_due or fleet.redis.client.exists(keys.ACTIVE))

    until(is_idle, 20)


def ops(fleet):
    return [event["op"] for event in Events(fleet, "g").read()]


@contextmanager
def lost_replies(*lost):
    """Each call of these operations is made twice, as when the connection breaks before the reply has come."""

    def twice(store, script, subject, op, *args, once=Store.run, **options):
        if op in lost:
            repeated.add(op)
            once(store, script, subject, op, *args, **options)
        return once(store, script, subject, op, *args, **options)

    repeated = set()
    with patch.object(Store, "run", twice):
        yield repeated


class KilledError(BaseException):
    """Nothing in a job catches it."""


@contextmanager
def death_at(number):
    """The process dies once a site's script has run so many times, before it can act on the reply."""

    def dying(store, script, *args, alive=Store.run, **options):
        reply = alive(store, script, *args, **options)
        if script in RUN_SCRIPTS and next(calls) == number:
            deaths.append(args[1])
            raise KilledError
        return reply

    calls, deaths = count(1), []
    with patch.object(Store, "run", dying):
        yield deaths


@contextmanager
def full(fleet):
    if fleet.kind == "kvrocks":
        pytest.skip("Kvrocks has no maxmemory")
    clients = [server.client for server in (fleet.redis, *fleet.nodes)]
    for client in clients:
        client.config_set("maxmemory", 1)
    try:
        yield
    finally:
        for client in clients:
            client.config_set("maxmemory", 0)


def live_through_changes(fleet, web):
    """A first sweep, a quiet visit, a visit that finds changes, and a sweep that removes. Checks what they leave."""
    site = web.site().shards(one=urlset("/a 2026-01-01", "/gone"), two=urlset("/b"))
    add(fleet.store, [(parse_root(site.root), overrides.parse({"every": "auto", "min_every": 3600}))])
    work_until_idle(fleet)

    for page in ("/a 2026-01-01", "/gone"), ("/a 2026-02-02", "/new"):
        site.files["/one.xml"] = urlset(*page)
        fleet.store.sites.call("ZADD", keys.site(site.root, "visits"), "XX", 1, f"{site.root}/one.xml")
        registry.make_due(fleet.store, [site.root])
        work_until_idle(fleet)
    fleet.store.sites.call("HDEL", keys.site(site.root, "meta"), "sweep_due")
    registry.make_due(fleet.store, [site.root])
    work_until_idle(fleet)

    events = [
        (event["op"], event["url"].removeprefix(site.root))
        for event in Events(fleet, site.root.removeprefix("http://"), site).read()
    ]
    added = [("added", path) for path in ("/a", "/b", "/gone", "/new")]
    assert sorted(events) == [*added, ("changed", "/a"), ("removed", "/gone")]
    assert fleet.pages(site) == ["/a", "/b", "/new"]
    assert [(row.state, row.urls) for row in listing.rows(fleet.store) if row.site == site.root] == [("complete", 3)]
    assert registry.due(fleet.store, site.root) > time.time()
    until(lambda: not fleet.leftovers())
    return site


@pytest.mark.parametrize("op", ["start", "open", "take_task", "keep", "commit", "holdings", "steps", "close"])
def test_lost_replies_lose_and_repeat_nothing(fleet, web, short_leases, op):
    with lost_replies(op, "apply") as repeated, patch("harvester.engine.driver._MOST_IN_A_ROW", 2):
        site = live_through_changes(fleet, web)
    assert op in repeated
    sweeps = [one.summary for one in contents.history(fleet.store, site.root) if one.summary.kind == "sweep"]
    assert [(one.added, one.removed) for one in sweeps] == [(0, 1), (3, 0)]


def test_death_after_any_script_strands_neither_the_run_nor_the_schedule(fleet, web, short_leases):
    died_after = set()
    for number in count(1):
        with death_at(number) as deaths:
            site = live_through_changes(fleet, web)
        if not deaths:
            break
        died_after.update(deaths)
        remove_site(fleet.store, site.root, announce=False)
    assert died_after >= {"start", "open", "keep", "commit", "holdings", "steps", "close"}


def test_site_is_listed_though_the_reply_that_opened_its_first_run_was_lost(fleet, web, short_leases):
    site = web.site({"/sitemap.xml": urlset("/a")})
    with lost_replies("open"), Follower(fleet.store, [Plan(parse_root(site.root), Options())]) as follower:
        (summary,) = until(lambda: do_jobs(fleet) or follower.poll())
    assert [(row.site, row.state, row.urls) for row in listing.rows(fleet.store)] == [(site.root, "complete", 1)]
    assert summary.added == 1


def test_repeated_commit_gives_the_same_next_task(fleet):
    lease = reading(fleet)
    with lost_replies("commit"):
        lease.commit(Commit(tasks=CHILDREN), batch=KEPT, takes_next=True)
        assert lease.task == CHILDREN[0].key
        lease.commit(Commit(), takes_next=True)
        assert lease.task == CHILDREN[1].key
        lease.commit(Commit(), takes_next=True)
    assert (lease.task, RunState.of(lease.claim).added) == (SETTLE, 1)


def test_repeated_commit_that_takes_no_task_finds_its_lease_gone(fleet, short_leases):
    lease = reading(fleet)
    queue.take(fleet.store, 100)
    with lost_replies("commit"), pytest.raises(LeaseLostError):
        lease.commit(Commit(tasks=CHILDREN))
    until(lambda: tick(fleet.store) is None or queue.depth(fleet.store))
    assert [queue.decode(job).args[2] for job in queue.take(fleet.store, 100)] == [task.key for task in CHILDREN]


def test_repeated_tasks_are_counted_once_against_the_limit(fleet):
    lease = reading(fleet, Plan(PLAN.site, Options(max_sitemaps=1)))
    with lost_replies("add_tasks"):
        assert lease.add_tasks(CHILDREN)
    lease.commit(Commit(), takes_next=True)
    assert (lease.task, RunState.of(lease.claim).unread) == (CHILDREN[0].key, 1)


def test_second_job_for_a_task_can_do_nothing(fleet):
    first = reading(fleet)
    rival = Lease(first.run)
    rival.take(ROBOTS)
    assert rival.task is None
    rival.task = ROBOTS
    with pytest.raises(LeaseLostError):
        rival.keep(KEPT)
    first.commit(Commit())
    rival.take(ROBOTS)
    assert (rival.task, first.task, ops(fleet)) == (None, SETTLE, [])


def test_lease_that_has_expired_is_void_once_its_task_is_offered_again(fleet, short_leases):
    late = reading(fleet)
    queue.take(fleet.store, 100)
    until(lambda: tick(fleet.store) is None or queue.depth(fleet.store))
    with pytest.raises(LeaseLostError):
        late.commit(Commit())
    successor = Lease(late.run)
    successor.take(ROBOTS)
    assert RunState.of(successor.claim).deaths == {ROBOTS: 1}


@pytest.mark.parametrize("is_renewed", [False, True])
def test_lease_that_has_lost_a_write_can_make_no_other(fleet, is_renewed):
    lease, key = settling(fleet), keys.site(SITE, "run")
    before = fleet.store.sites.call("HGET", key, "state")
    lease.do_steps([])
    fleet.store.sites.call("HSET", key, "state", before)  # as a failover would
    if is_renewed:
        lease.renew()
    with pytest.raises(LeaseLostError):
        lease.close(ENDING)


@pytest.mark.parametrize("lost", ["", "open"])
@pytest.mark.parametrize("visit_is_at", ["its file", "its end"])
def test_start_job_that_comes_after_its_run_was_given_up_does_not_strand_the_schedule(
    fleet, web, short_leases, visit_is_at, lost
):
    def start_job():
        until(lambda: tick(fleet.store) is None or queue.depth(fleet.store))
        ((_, run_id, version),) = (queue.decode(job).args for job in queue.take(fleet.store, 100))
        return Run(fleet.store, site.root, run_id), version

    site = web.site().shards(one=urlset("/a"))
    add(fleet.store, [(parse_root(site.root), overrides.parse({"every": "auto", "min_every": 3600}))])
    work_until_idle(fleet)
    fleet.store.sites.call("ZADD", keys.site(site.root, "visits"), "XX", 1, f"{site.root}/one.xml")
    registry.make_due(fleet.store, [site.root])
    late, visit = start_job(), begin.scheduled(*start_job())
    if visit_is_at == "its end":
        visit.commit(Commit(visit_at=time.time() + 3600))
    with lost_replies(lost):
        work(begin.scheduled(*late), Transport(), lambda: True)
    work(visit, Transport(), lambda: True)
    work_until_idle(fleet)
    assert registry.due(fleet.store, site.root)
    kinds = [ended.summary.kind for ended in contents.history(fleet.store, site.root)]
    assert kinds.count("sweep") == 2, "only a sweep judges what the visit that was cut off has stored"


def test_download_keeps_its_slot_after_its_run_was_stopped(fleet, monkeypatch):
    monkeypatch.setattr(hosts, "LEASE_MS", 60_000)
    driver = RedisDriver(reading(fleet))
    assert driver.enter_host(SITE, limits_of("a.test", None, Options(), 0), 0) is None
    driver.lease.run.stop()
    key = keys.SLOTS.format(limits_of("a.test", None, Options(), 0)[0].name)
    fleet.redis.client.pexpire(key, 5000)
    with pytest.raises(LeaseLostError):
        driver.renew()
    assert fleet.redis.client.pttl(key) > 5000


def test_run_does_not_leave_the_schedule_to_another_that_has_just_ended_unheard(fleet):
    def end_first(other, join=Run.join):
        other.stop()
        join(other)

    add(fleet.store, [(PLAN.site, {})])
    unheard = begin.scheduled(Run(fleet.store, SITE, "s-unheard"), "").run
    unheard.forget()  # as if it had been given up while it began
    tick(fleet.store)
    with patch.object(Run, "join", end_first):
        do_jobs(fleet)
    assert registry.due(fleet.store, SITE)


def test_run_is_not_replaced_while_any_command_waits_for_it(fleet):
    other = Plan(PLAN.site, Options(force=True))
    with Follower(fleet.store, [PLAN]) as first:
        first.poll()
        for _ in range(2):
            with Follower(fleet.store, [other]) as second:
                second.poll()
        assert first.running[0].is_open()


@contextmanager
def just_before_opening(act):
    def open_late(*args, open_now=Lease.open, **keywords):
        act()
        return open_now(*args, **keywords)

    with patch.object(Lease, "open", open_late):
        yield


@pytest.mark.parametrize("when", ["in the queue", "opening"])
def test_site_removed_while_its_run_starts_leaves_no_key(fleet, when):
    def remove():
        remove_site(fleet.store, SITE, announce=False)

    add(fleet.store, [(PLAN.site, {})])
    tick(fleet.store)
    if when == "in the queue":
        remove()
    with just_before_opening(remove):
        do_jobs(fleet)
    assert [key for key in fleet.all_keys() if SITE in key] == fleet.leftovers() == []


def test_start_sitemap_removed_while_its_sites_run_starts_is_not_read(fleet, web):
    site = web.site({"/old.xml": urlset("/a")})
    add(fleet.store, [(parse_root(f"{site.root}/old.xml"), {})])
    add(fleet.store, [(parse_root(site.root), {})])
    tick(fleet.store)
    with just_before_opening(lambda: remove_start(fleet.store, site.root, f"{site.root}/old.xml", announce=False)):
        do_jobs(fleet)
    assert site.asked == fleet.leftovers() == []
    assert registry.due(fleet.store, site.root)


def test_removal_takes_the_lease_from_a_run_and_keeps_other_runs_out(fleet):
    last = settling(fleet)
    removal, rival = (Lease(Run(fleet.store, SITE, name)) for name in ("removal", "rival"))
    assert (removal.seize().stopped, rival.seize().busy.id, rival.task) == (last.run.id, "removal", None)
    with pytest.raises(LeaseLostError):
        last.close(ENDING)
    assert begin.sweep(fleet.store, PLAN).id == "removal"
    queue.take(fleet.store, 100)
    removal.run.advance()
    assert (removal.run.is_open(), queue.depth(fleet.store)) == (True, 0)
    assert fleet.store.sites.call("PTTL", keys.site(SITE, "run")) > 0  # so a command that is killed lets go


def test_removal_whose_replies_are_lost_withdraws_each_url_once(fleet):
    lease = reading(fleet)
    lease.keep(KEPT)
    with lost_replies("seize", "holdings", "steps", "drop_site", "stop"):
        remove_site(fleet.store, SITE, announce=True)
    remove_site(fleet.store, SITE, announce=True)
    assert [(event["op"], event.get("reason")) for event in Events(fleet, "g").read()] == [
        ("added", None),
        ("removed", Reason.WITHDRAWN),
    ]


def test_full_server_refuses_new_runs_and_batches_but_lets_a_run_end(fleet):
    lease = Lease(begin.sweep(fleet.store, PLAN))
    with full(fleet):
        with pytest.raises(StoreFullError):
            begin.sweep(fleet.store, Plan(parse_root("http://b.test"), Options()))
        assert queue.take(fleet.store, 100)
        lease.take(ROBOTS)
        lease.renew()
        lease.commit(Commit(tasks=CHILDREN[:1]), takes_next=True)
        lease.commit(Commit())
        lease.close(ENDING)
    assert [key for key in fleet.all_keys() if "b.test" in key] == fleet.leftovers() == []

    for write in (partial(Lease.keep, batch=KEPT), partial(Lease.commit, commit=Commit(), batch=KEPT)):
        lease = reading(fleet)
        with full(fleet), pytest.raises(StoreFullError):
            write(lease)
        lease.run.stop()
    assert (contents.progress(fleet.store, SITE).urls, ops(fleet)) == (0, [])


@pytest.mark.parametrize("whole_fleet", [False, True])
@pytest.mark.parametrize("when", ["due", "in the queue"])
def test_pause_holds_a_run_back_until_it_is_lifted(fleet, web, short_leases, whole_fleet, when):
    site = web.site({"/sitemap.xml": urlset("/a")})
    paused = brakes.FLEET if whole_fleet else site.root
    add(fleet.store, [(parse_root(site.root), {})])
    if when == "in the queue":
        tick(fleet.store)
    brakes.pause(fleet.store, paused)
    for _ in range(3):
        tick(fleet.store)
        do_jobs(fleet)
        time.sleep(0.06)
    assert site.asked == []
    brakes.resume(fleet.store, paused)
    work_until_idle(fleet)
    assert (fleet.pages(site), len(list(contents.history(fleet.store, site.root)))) == (["/a"], 1)
