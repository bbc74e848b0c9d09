"""Waiting for the replicas of Redis, Kvrocks and a cluster, and getting into a cluster that has lost a node."""

import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
import redis
from redis.crc import key_slot

from harvester.admin import add
from harvester.core.errors import StoreDownError
from harvester.crawl.roots import parse_root
from harvester.engine.schedule import reconcile
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.servers import nodes, replicas, server
from harvester.store.servers.script import Program
from harvester.store.servers.server import Server
from harvester.store.sites import registry
from tests.rig.servers import SLOTS, ClusterNode, Kvrocks, Redis, cluster, free_port, until
from workers import jobs

QUICK = "--repl-diskless-sync-delay", 0
WRITE = Program("return redis.call('SET', META, ARGV[1])", ["META"], [], is_beside_queue=False)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(server, "WAIT_MILLISECONDS", 20)
    monkeypatch.setattr(replicas, "_PATIENCE", 3000)


def write(to, value, site="http://a.test"):
    return to.replicated(*WRITE.head(site), value, script=WRITE)


def site_on(node_number):
    sites = (f"http://slot{number}.test" for number in count())
    return next(site for site in sites if key_slot(site.encode()) in SLOTS[node_number])


@contextmanager
def frozen(replica):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.process.send_signal(signal.SIGCONT)


def assert_write_waits_for(replica, to, site="http://a.test"):
    with ThreadPoolExecutor(1) as thread:
        with frozen(replica):
            writing = thread.submit(write, to, "held back", site)
            assert not wait([writing], 0.3).done
        assert writing.result()


def until_in_step(primary):
    def is_in_step():
        info = primary.client.info("replication")
        replica = info.get("slave0", {})
        return replica.get("state", "online") == "online" and replica.get("offset") == info["master_repl_offset"]

    until(is_in_step)


@contextmanager
def pair(kind):
    with ExitStack() as stack:
        primary, replica = (stack.enter_context(Redis(*QUICK) if kind is Redis else kind()) for _ in range(2))
        replica.client.execute_command("SLAVEOF", "127.0.0.1", primary.port)
        until_in_step(primary)
        yield primary, replica


@pytest.mark.parametrize("kind", [Redis, Kvrocks])
def test_replica_that_lags_when_it_is_first_seen_is_waited_for(kind):
    with pair(kind) as (primary, replica), ThreadPoolExecutor(1) as thread:
        with frozen(replica):
            for number in range(29):
                primary.client.set("x", number)
            until(lambda: primary.client.info("replication")["slave0"]["lag"] > 1)
            writing = thread.submit(write, Server.connect(primary.url), "new")
            assert not wait([writing], 0.3).done
        assert writing.result()
        assert replica.client.get(keys.site("http://a.test", "meta")) == "new"


@pytest.mark.parametrize("kind", [Redis, Kvrocks])
def test_silent_replica_is_given_up_on_once_for_all_processes_until_it_catches_up(kind, monkeypatch):
    with pair(kind) as (primary, replica):
        with frozen(replica):
            with monkeypatch.context() as patch:
                patch.setattr(replicas, "_PATIENCE", 2)
                write(Server.connect(primary.url), "waits")
            waits = primary.client.info("commandstats")["cmdstat_wait"]["calls"]
            write(Server.connect(primary.url), "does not wait")
            assert primary.client.info("commandstats")["cmdstat_wait"]["calls"] == waits
        until_in_step(primary)
        assert_write_waits_for(replica, Server.connect(primary.url))


def test_operators_commands_wait_for_the_replica():
    site = parse_root("http://a.test")
    with pair(Redis) as (primary, replica), ThreadPoolExecutor(1) as thread:
        store = Store.connect(primary.url)
        for change in (
            lambda: add.add(store, [(site, {})]),
            lambda: add.set_defaults(store, {"retries": 1}),
            lambda: registry.update(store, site, {"retries": 2}),
            lambda: brakes.pause(store, site.name),
            lambda: brakes.resume(store, site.name),
            lambda: brakes.block(store, "b.test"),
            lambda: brakes.unblock(store, "b.test"),
            lambda: registry.unschedule(store, site.name),
            lambda: registry.forget(store, site.name),
        ):
            with frozen(replica):
                changing = thread.submit(change)
                assert not wait([changing], 0.1).done
            changing.result()


def test_full_server_takes_a_note():
    with Redis("--maxmemory", 1) as full:
        Server.connect(full.url).even_if_full("HSET", keys.REPLICAS, "primary", 1)
        assert full.client.hgetall(keys.REPLICAS) == {"primary": "1"}


def test_stock_worker_waits_for_replicas(monkeypatch):
    with pair(Redis) as (primary, replica):
        job = SimpleNamespace(connection=redis.Redis.from_url(primary.url))  # as `rq worker` makes it
        monkeypatch.setattr(jobs.rq, "get_current_job", lambda: job)
        monkeypatch.setattr(jobs, "_store", None)
        assert_write_waits_for(replica, jobs._stock_workers_store().sites)


@contextmanager
def replica_in_cluster(primary, primaries):
    with ClusterNode(*QUICK) as replica:
        for node in primaries:
            replica.meet(node)
        primary_id = primary.client.execute_command("CLUSTER", "MYID")
        until(lambda: primary_id in replica.client.execute_command("CLUSTER", "NODES"))
        replica.client.execute_command("CLUSTER", "REPLICATE", primary_id)
        until_in_step(primary)
        primary.client.script_flush()  # a replica is listed only once it has been sent something
        until(lambda: all(str(replica.port) in str(slots(node)) for node in primaries))
        yield replica


def slots(node):
    return node.client.execute_command("CLUSTER", "SLOTS")


def take_over(replica, others):
    replica.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
    until(lambda: all(replica.port in [shard[2][1] for shard in slots(node)] for node in others))


def test_cluster_waits_for_the_replica_of_the_node_with_the_keys_and_follows_failovers():
    with cluster(*QUICK) as primaries, replica_in_cluster(primaries[1], primaries) as replica:
        old, site, sites = primaries[1], site_on(1), Server.connect(primaries[0].url)
        assert_write_waits_for(replica, sites, site)
        with frozen(replica):
            assert write(sites, "on a node without replicas", site_on(2))

        take_over(replica, primaries)
        until_in_step(replica)
        assert_write_waits_for(old, sites, site)

        sites.patience = 30
        replica.kill()
        take_over(old, [primaries[0], primaries[2]])
        assert write(sites, "after a crash", site)
        assert old.client.get(keys.site(site, "meta")) == "after a crash"


def test_new_process_gets_into_a_cluster_whose_named_node_is_down(monkeypatch):
    with Redis() as queue, cluster(*QUICK) as primaries:
        named, *others = primaries
        running = Store.connect(queue.url, named.url)
        with replica_in_cluster(named, primaries) as replica:
            monkeypatch.setattr(nodes, "_REFRESH_SECONDS", 0)
            reconcile(running)
            assert f"127.0.0.1:{replica.port}" in nodes.remembered_nodes(running.queue, named.url)
            named.kill()
            take_over(replica, others)
            with pytest.raises(StoreDownError):
                Server.connect(named.url)

            assert write(Store.connect(queue.url).sites, "remembered", site_on(0))
            several = f"{named.url},127.0.0.1:{free_port()},127.0.0.1:{others[0].port}"
            assert write(Server.connect(several), "named", site_on(0))
            running.wait_out_outages(30)
            running.check()  # --store has not changed
