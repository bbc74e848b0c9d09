"""Races and lost replies, played step by step on a fleet that has no workers."""

from unittest.mock import patch

import pytest
from harvester.admin.follow import Follower
from harvester.admin.schedule import tick
from harvester.store.runs.ledger import Lease, Ledger
from harvester.store.sites.writes import Settlement, SiteWriter

from harvester.admin import begin
from harvester.admin.add import add
from harvester.admin.remove import remove_site, remove_start
from harvester.core.errors import LeaseLostError
from harvester.core.model import Code, failure
from harvester.core.settings import Options
from harvester.crawl.records import FINISH, ROBOTS, Plan, Sources, Task
from harvester.crawl.roots import parse_root
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.runs import queue
from harvester.store.sites import registry
from tests.rig.events import Events

SITE = "http://a.test"
PLAN = Plan(parse_root(SITE), Options())
BATCH = Batch({"url": [f"{SITE}/a"]})


@pytest.fixture
def fleet(new_fleet):
    return new_fleet()


def finishing(fleet):
    """The lease of a new run's last task."""
    ledger = begin.start(fleet.store, PLAN)
    first, last = Lease(ledger, ROBOTS), Lease(ledger, FINISH)
    assert first.claim()
    first.commit()
    assert last.claim()
    return last


def test_second_job_for_a_task_can_do_nothing(fleet):
    rival = Lease(finishing(fleet).ledger, FINISH)
    with pytest.raises(LeaseLostError):
        rival.claim()
    with pytest.raises(LeaseLostError):
        SiteWriter(rival).keep(SITE, [BATCH])


def test_repeated_calls_come_to_the_same(fleet):
    lease = finishing(fleet)
    assert [lease.add([Task(f"{SITE}/s.xml")]) for _ in range(2)] == [True, True]
    writer = SiteWriter(lease)
    (ref,) = {writer.keep(SITE, [BATCH])[0] for _ in range(2)}
    for _ in range(2):
        writer.withdraw(SITE, BATCH, ["unlisted"] * len(BATCH))
    for attempt in (writer, writer := SiteWriter(lease)):
        attempt.stage_changed(ref, BATCH)
        attempt.stage_changed(ref, BATCH)
    writer._staged -= 1  # its reply was lost
    writer.stage_changed(ref, BATCH)
    totals = writer.totals()
    assert (totals.urls, totals.added, totals.removed) == (0, 1, 1)
    writer.close(failure(SITE, Code.CRASHED, ""), Settlement([], Sources(), False, [], [], []))
    assert [event["op"] for event in Events(fleet, "g").read()] == ["added", "removed", "changed", "changed"]


def test_url_that_has_left_the_set_is_not_announced_as_removed_again(fleet):
    for first in (True, False):
        writer = SiteWriter(lease := finishing(fleet))
        if first:
            writer.keep(SITE, [BATCH])
        writer.withdraw(SITE, BATCH, ["unlisted"] * len(BATCH))
        writer.relay()
        lease.ledger.stop()
    assert [event["op"] for event in Events(fleet, "g").read()] == ["added", "removed"]


def test_run_is_not_replaced_while_any_command_waits_for_it(fleet):
    other = Plan(PLAN.site, Options(force=True))
    with Follower(fleet.store, [PLAN]) as first:
        first.poll()
        for _ in range(2):
            with Follower(fleet.store, [other]) as second:
                second.poll()
        assert first.running[0].is_open()


def test_site_removed_while_the_scheduler_starts_it_leaves_no_key(fleet):
    def open_late(*args, **keywords):
        remove_site(fleet.store, SITE, announce=False)
        return open_now(*args, **keywords)

    add(fleet.store, [(PLAN.site, {})])
    open_now = Ledger.open
    with patch.object(Ledger, "open", open_late):
        tick(fleet.store)
    assert [key for key in fleet.all_keys() if SITE in key or key == "harvester:active"] == []


def test_start_sitemap_removed_while_the_scheduler_starts_its_site_is_not_read(fleet):
    def open_late(*args, **keywords):
        remove_start(fleet.store, SITE, f"{SITE}/old.xml", announce=False)
        return open_now(*args, **keywords)

    add(fleet.store, [(parse_root(f"{SITE}/old.xml"), {})])
    add(fleet.store, [(PLAN.site, {})])
    open_now = Ledger.open
    with patch.object(Ledger, "open", open_late):
        tick(fleet.store)
    assert [key for key in fleet.all_keys() if key.endswith(":run")] == []
    assert registry.due(fleet.store, SITE)


def test_removal_takes_the_lease_from_a_finish_and_keeps_other_runs_out(fleet):
    finish = finishing(fleet)
    removal, stopped = Lease.seize(fleet.store, SITE)
    assert (stopped, Lease.seize(fleet.store, SITE)) == (finish.ledger.run, None)
    with pytest.raises(LeaseLostError):
        SiteWriter(finish).close(failure(SITE, Code.CRASHED, ""), None)
    assert begin.start(fleet.store, PLAN).run == removal.ledger.run
    queue.take(fleet.store, 100)
    assert (removal.ledger.advance(), queue.depth(fleet.store)) == (True, 0)
    assert fleet.store.sites.call("PTTL", keys.site(SITE, "run")) > 0  # so a command that is killed lets go
