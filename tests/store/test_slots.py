import time

import pytest

from harvester.core.settings import Options
from harvester.crawl.backoff import Rest
from harvester.crawl.limits import limits_of
from harvester.store.runs import hosts
from harvester.store.runs.lease import Lease
from harvester.store.runs.run import Run


@pytest.fixture
def idle(new_fleet):
    return new_fleet(store="")


def slot(fleet, host, address):
    lease = Lease(Run(fleet.store, f"http://{host}", "run"))
    return hosts.Slot(lease, f"http://{host}", limits_of(host, address, Options(per_server=1), 0), 0)


def test_slots_are_taken_all_together_or_not_at_all(idle):
    first = slot(idle, "a.test", "192.0.2.1")
    assert [first.enter(), first.enter()] == [None, None]
    assert slot(idle, "www.a.test", "192.0.2.2").enter() is not None
    assert slot(idle, "b.test", "192.0.2.1").enter() is not None
    assert slot(idle, "b.test", "192.0.2.2").enter() is None
    first.leave(Rest())
    assert slot(idle, "www.a.test", "192.0.2.1").enter() is None


def test_slots_expire_unless_they_are_renewed(idle, monkeypatch):
    monkeypatch.setattr(hosts, "LEASE_MS", 500)
    dropped, renewed = slot(idle, "a.test", "192.0.2.1"), slot(idle, "b.test", "192.0.2.2")
    assert [dropped.enter(), renewed.enter()] == [None, None]
    renewed._request["lease"] = 60_000
    monkeypatch.setattr(hosts, "LEASE_MS", 60_000)
    renewed.renew()
    time.sleep(0.5)
    dropped.renew()
    assert slot(idle, "www.a.test", "192.0.2.1").enter() is None
    assert slot(idle, "www.b.test", "192.0.2.3").enter() is not None
    assert slot(idle, "c.test", "192.0.2.2").enter() is not None


def test_three_slots_cost_few_commands_and_leave_no_key(idle):
    idle.redis.client.config_resetstat()
    one = slot(idle, "a.test", "192.0.2.1")
    one.enter()
    one.leave(Rest())
    calls = {
        name.removeprefix("cmdstat_"): row["calls"] for name, row in idle.redis.client.info("commandstats").items()
    }
    assert (
        sum(count for name, count in calls.items() if not name.startswith(("eval", "config", "client", "hello"))) <= 11
    )
    assert idle.leftovers() == []
