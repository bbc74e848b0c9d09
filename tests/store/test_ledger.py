"""Races and lost replies, played step by step on a fleet that has no workers."""

from unittest.mock import patch

import pytest

from harvester.crawl.records import FINISH, ROBOTS, Plan, Task
from harvester.crawl.roots import parse_root
from harvester.follow import Follower
from harvester.formats.batch import Batch
from harvester.model import Op
from harvester.scheduler import tick
from harvester.settings import Options
from harvester.store import registry, removal, runs
from harvester.store.ledger import Lease, LeaseLostError, Ledger
from tests.rig.events import Events

SITE = "http://a.test"
PLAN = Plan(parse_root(SITE), Options())
BATCH = Batch({"url": [f"{SITE}/a"]})


@pytest.fixture
def fleet(new_fleet):
    return new_fleet()


def finishing(fleet):
    """The lease of a new run's last task."""
    ledger = Ledger(fleet.store, SITE, runs.start(fleet.store, PLAN))
    first, last = Lease(ledger, ROBOTS), Lease(ledger, FINISH)
    assert first.claim()
    first.commit()
    assert last.claim()
    return last


def test_second_job_for_a_task_can_do_nothing(fleet):
    rival = Lease(finishing(fleet).ledger, FINISH)
    assert rival.claim() is None
    with pytest.raises(LeaseLostError):
        rival.keep(SITE, [BATCH])


def test_repeated_calls_come_to_the_same(fleet):
    lease = finishing(fleet)
    assert [lease.add([Task(f"{SITE}/s.xml")]) for _ in range(2)] == [True, True]
    (part,) = {lease.keep(SITE, [BATCH])[0] for _ in range(2)}
    for op in (Op.CHANGED, Op.CHANGED, Op.REMOVED, Op.REMOVED):
        lease.settle(op, part, BATCH)
    assert lease.totals().counts == (0, 1, 1, 1)


def test_url_that_has_left_the_set_is_not_announced_as_removed_again(fleet):
    for first in (True, False):
        lease = finishing(fleet)
        if first:
            (part,) = lease.keep(SITE, [BATCH])
        lease.settle(Op.REMOVED, part, BATCH)
        removal._stop(fleet.store, SITE)
    assert [event["op"] for event in Events(fleet, "g").read()] == ["added", "removed"]


def test_run_is_not_replaced_while_any_command_waits_for_it(fleet):
    other = Plan(PLAN.site, Options(force=True))
    with Follower(fleet.store, [PLAN]) as first:
        first.poll()
        for _ in range(2):
            with Follower(fleet.store, [other]) as second:
                second.poll()
        assert runs.is_open(fleet.store, *first.running[0])


def test_site_removed_while_the_scheduler_starts_it_leaves_no_key(fleet):
    def open_late(*args):
        removal.remove_site(fleet.store, SITE, announce=False)
        return open_now(*args)

    registry.add(fleet.store.queue, [PLAN], None)
    open_now = Ledger.open
    with patch.object(Ledger, "open", open_late):
        tick(fleet.store)
    assert [key for key in fleet.all_keys() if SITE in key or key == "harvester:active"] == []
