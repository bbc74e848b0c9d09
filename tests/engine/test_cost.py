"""What the commonest run costs Redis. Commands are counted, and nothing is timed."""

from collections import Counter

import pytest

from harvester import Client
from harvester.store import keys
from harvester.store.runs import dispatch
from harvester.store.sites import contents, registry
from tests.rig.web import urlset
from workers import jobs


@pytest.mark.parametrize("files", [1, 30])
def test_quiet_visit_takes_few_commands_however_large_its_site(new_fleet, loopback, monkeypatch, files):
    fleet, site = new_fleet(store=""), loopback().shards(**{f"s{n}": urlset(f"/{n}") for n in range(files)})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # As in Harvester's own worker, which sends its counters once for many jobs.
    monkeypatch.setattr(jobs, "_store", fleet.store)
    monkeypatch.setattr(jobs, "_may_go_on", lambda: True)
    with Client(fleet.redis.url) as client:
        client.add(site.root, every="auto")

    for _ in range(3):  # the sweep, a visit that loads the scripts, and the visit that counts
        fleet.store.sites.call("ZADD", keys.site(site.root, "visits"), "XX", 1, f"{site.root}/s0.xml")
        registry.make_due(fleet.store, [site.root])
        site.requests.clear()
        fleet.redis.client.config_resetstat()
        dispatch.dispatch(fleet.store, 100)
        fleet.do_jobs_here()
    stats = fleet.redis.client.info("commandstats")
    calls = Counter({name.removeprefix("cmdstat_"): row["calls"] for name, row in stats.items()})
    del calls["config|resetstat"]

    assert [request.status for request in site.requests] == [304]
    assert next(contents.history(fleet.store, site.root)).summary.kind == "visit"
    # Three of the script calls, with their commands, dispatch and take jobs. A busy fleet shares those among visits.
    assert calls.pop("evalsha") <= 6, calls
    assert calls.total() <= 65, calls
