"""A site's script beside the queue enqueues and relays by itself. That does not change the result."""

from contextlib import suppress
from itertools import count

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.core.settings import Options
from harvester.crawl.backoff import Rest
from harvester.crawl.driver import Wait
from harvester.crawl.limits import Limit
from harvester.crawl.records import ROBOTS, Plan, Task
from harvester.crawl.roots import parse_root
from harvester.engine.driver import RedisDriver
from harvester.engine.keeper import Keeper
from harvester.formats.batch import Batch
from harvester.store import counters, keys
from harvester.store.connect import Store
from harvester.store.runs import hosts, queue
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Commit, Lease
from harvester.store.runs.run import Run
from harvester.store.sites import contents
from tests.rig.servers import Redis

NUMBERS = count()
PAGES = st.lists(st.sampled_from("abcdefgh").map("http://a.test/{}".format), min_size=1, max_size=4, unique=True)


@pytest.fixture(scope="module")
def stores():
    with Redis() as one, Redis() as first, Redis() as second:
        yield Store.connect(one.url), Store.connect(first.url, second.url)


def played(store, site, files, most_urls):
    """Everything that a run leaves for others to see, after a task has kept some batches and named some children."""
    run = Run(store, site, "run")
    run.open(Plan(parse_root(site), Options(max_urls=most_urls)))
    lease, parts = Lease(run), []
    lease.take(ROBOTS)
    for batches in files:
        keeper = Keeper(lease, Claim.decode(site, lease.claim), resends_all=False)
        kept = keeper.keep("file", (Batch({"url": pages}) for pages in batches))
        if held_back := keeper.batch_for_commit(kept):
            with suppress(Wait):  # there was room for only some of it
                keeper.after_commit(lease.keep(held_back))
        parts += kept
    lease.commit(Commit(tasks=[Task(f'{site}/"{number}') for number in range(len(files))]))
    stream = [fields for _, fields in store.queue.call("XRANGE", keys.CHANGES, "-", "+")]
    store.queue.call("DEL", keys.CHANGES)
    return {
        "parts": parts,
        "set": {url.decode() for url in store.sites.call("SMEMBERS", keys.site(site, "urls"))},
        "events": [(one[b"site"], one[b"first"], Batch.unpack(one[b"entries"]).urls) for one in stream],
        "jobs": list(map(orjson.loads, queue.take(store, 10))),
        "counters": counters.read(store),
    }


@settings(max_examples=60)
@given(st.lists(st.lists(PAGES, max_size=4), max_size=3), st.integers(1, 12))
def test_one_server_comes_to_the_same_as_two(stores, files, most_urls):
    site = f"http://{next(NUMBERS)}.test"
    together, apart = (played(store, site, files, most_urls) for store in stores)
    assert together == apart
    listed = list(dict.fromkeys(page for batches in files for pages in batches for page in pages))[:most_urls]
    assert [url for *_, urls in together["events"] for url in urls] == listed
    assert together["set"] == set(listed)
    assert len(together["jobs"]) == 1 + min(2, len(files))


def test_call_is_made_again_if_its_connection_was_cut(stores):
    server = stores[0].queue
    server.patience = 5
    server.call("SADD", keys.site("cut", "urls"), "a")
    assert contents.progress(stores[0], "cut").urls == 1
    server.call("CLIENT", "KILL", "TYPE", "normal")
    server.call("SCRIPT", "FLUSH")
    assert contents.progress(stores[0], "cut").urls == 1


def test_pause_is_in_force_when_its_host_is_left_though_the_connection_was_cut(stores):
    server = stores[0].queue
    server.patience = 5
    driver = RedisDriver(Lease(Run(stores[0], "http://paused.test", "run")))
    limits = [Limit("host:paused.test", 2)]
    assert driver.enter_host("http://paused.test", limits, 0) is None
    server.call("CLIENT", "KILL", "TYPE", "normal")
    driver.leave_host("http://paused.test", Rest(60), None)
    assert hosts.Slot(Lease(driver.lease.run), "http://paused.test", limits, 0).enter() > 50
