import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harvester import InputError, StoreError
from harvester.admin.remove import remove_site
from harvester.core.model import Reason
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.events import relay, stream
from harvester.store.events.groups import Group, Place
from harvester.store.runs.lease import Lease
from harvester.store.runs.run import Run
from harvester.store.servers import replicas
from harvester.store.servers.server import Server
from harvester.store.sites.steps import Steps
from tests.rig.events import Events
from tests.rig.fleet import HARVESTER, environment, harvester, rows
from tests.rig.servers import Redis, Sentinel, until
from tests.rig.web import urlset


class Address(threading.Thread):
    """One address whose new connections go to `port`."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.port, self.listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        self.start()

    def run(self):
        with suppress(OSError):
            while near := self.listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", self.port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def replica_of(primary):
    primary.client.config_set("repl-diskless-sync-delay", 0)
    return Redis("--replicaof", "127.0.0.1", primary.port)


def in_step(primary):
    until(lambda: primary.client.info().get("slave0", {}).get("state") == "online")
    until(lambda: primary.client.pipeline(transaction=False).set("x", 1).wait(1, 100).execute()[1])


def test_work_goes_on_after_a_planned_failover_behind_one_address(new_fleet, web, tmp_path):
    fleet, site = new_fleet(store="", HARVESTER_LEASE_SECONDS="2"), web.site({"/sitemap.xml": urlset("/a")})
    with replica_of(fleet.redis) as replica, (tmp_path / "events").open("w") as events:
        in_step(fleet.redis)
        address = Address(fleet.redis.port)
        fleet.env |= {"HARVESTER_REDIS": address.url}
        follower = fleet.spawn(HARVESTER, "changes", "--group", "g", "--follow", stdout=events)
        fleet.worker()
        fleet.standing("add", site.root, "--every", "1s")
        until(lambda: "/a" in Path(events.name).read_text())
        fleet.redis.client.execute_command("FAILOVER")
        until(lambda: replica.client.info()["role"] == "master")
        address.port = replica.port
        site.files["/sitemap.xml"] = urlset("/a", "/b")
        until(lambda: "/b" in Path(events.name).read_text())
        assert follower.poll() is None
        address.listener.close()


def test_consumer_gets_no_event_that_the_replica_lacks(new_fleet, web):
    fleet, site, got = new_fleet(store=""), web.site({"/sitemap.xml": urlset("/a")}), []
    fleet.worker()
    with replica_of(fleet.redis) as replica:
        in_step(fleet.redis)
        assert Events(fleet, "g").read() == []
        replica.process.send_signal(signal.SIGSTOP)
        fleet.harvest(site)
        reader = threading.Thread(target=lambda: got.extend(Events(fleet, "g").read()))
        reader.start()
        reader.join(3)
        assert got == []
        replica.process.send_signal(signal.SIGCONT)
        reader.join()
    assert [event["op"] for event in got] == ["added"]


def test_consumer_that_never_saw_the_replica_waits_for_it_too(new_fleet, web, monkeypatch):
    fleet, site, got = new_fleet(store=""), web.site({"/sitemap.xml": urlset("/a")}), []
    fleet.worker()
    with replica_of(fleet.redis):
        in_step(fleet.redis)
        until(lambda: "1" in fleet.redis.client.hvals(keys.REPLICAS))  # the worker notes it
    until(lambda: not fleet.redis.client.info()["connected_slaves"])
    fleet.harvest(site)
    with Group(Store.connect(fleet.redis.url), "g") as group:
        group.lock(stand_by=True)
        reader = threading.Thread(target=lambda: got.extend(group.read(Place(b"0-0", 0))[0]))
        reader.start()
        reader.join(3)
        assert got == []
        monkeypatch.setattr(replicas, "_PATIENCE", 0)
        reader.join()
    assert [batch.op for batch in got] == ["added"]
    assert fleet.redis.client.hget(keys.REPLICAS, fleet.redis.client.info()["master_replid"]) == "0"


def test_process_with_connections_to_both_primaries_relays_nothing_from_the_old_one(new_fleet, monkeypatch):
    fleet, site = new_fleet(store="redis"), "http://a.test"
    with replica_of(old := fleet.nodes[0]) as new:
        in_step(old)
        address = Address(old.port)
        store = Store(fleet.store.queue, Server.connect(address.url), fleet.store.at)
        lease = Lease(Run(store, site, "removal"))
        lease.seize()
        old.client.sadd(keys.site(site, "urls"), f"{site}/a", f"{site}/b")

        def withdraw(path):
            with Steps(lease) as steps:
                steps.remove(site, Batch({"url": [site + path]}), [Reason.WITHDRAWN])

        withdraw("/a")
        in_step(old)
        new.client.replicaof("NO", "ONE")
        address.port = new.port

        def relay_over_a_new_connection(*args):
            store.sites.client.connection_pool.disconnect()
            relay.relay(*args)

        monkeypatch.setattr("harvester.store.runs.run.relay", relay_over_a_new_connection)
        withdraw("/b")
        assert [server.client.scard(keys.site(site, "urls")) for server in (old, new)] == [0, 1]
        assert fleet.redis.client.xlen(keys.CHANGES) == 1
        address.listener.close()


def test_sentinel_url_with_passwords_and_a_database(web):
    site = web.site({"/sitemap.xml": urlset("/a")})
    with Redis("--requirepass", "p@ss") as primary, Sentinel(primary) as sentinel:
        sentinel.client.execute_command("SENTINEL", "SET", "main", "auth-pass", "p@ss")
        until(lambda: sentinel.client.sentinel_master("main")["flags"] == "master")
        sentinel.client.execute_command("ACL", "SETUSER", "default", "resetpass", ">other")
        url = f"redis+sentinel://:p%40ss@127.0.0.1:{primary.port},127.0.0.1:{sentinel.port}/main/3?sentinel_password=other"
        assert harvester("add", "a.test", "--redis", url).returncode == 0
        assert Store.connect(f"redis://:p%40ss@127.0.0.1:{primary.port}/3").queue.call("HLEN", keys.ADDED) == 1
        env = environment(http_proxy=web.address)
        assert harvester("harvest", site.root, "--workers", 1, "--redis", url, env=env).returncode == 0
        with pytest.raises(StoreError, match="No master found for 'other'") as raised:
            Store.connect(url.replace("/main", "/other"))
        assert "p@ss" not in str(raised.value) and "p%40ss" not in str(raised.value)
        with pytest.raises(InputError, match="SERVICE"):
            Store.connect(f"redis+sentinel://127.0.0.1:{sentinel.port}")


@pytest.mark.parametrize(
    "command", [["scheduler"], ["worker", "--workers", 1], ["changes", "--group", "g", "--follow"]]
)
def test_standing_process_waits_for_redis_and_its_health_follows_its_work(new_fleet, tmp_path, command):
    file = tmp_path / "health"
    fleet = new_fleet(store="", HARVESTER_HEALTH_FILE=str(file))
    fleet.redis.kill()
    process = fleet.spawn(HARVESTER, *command, stderr=subprocess.PIPE)
    assert "waiting" in process.stderr.readline()
    assert fleet.command("health").returncode == 1
    fleet.redis.start()
    until(file.exists)
    assert fleet.command("health").returncode == 0
    with Redis() as other:
        fleet.redis.client.replicaof("127.0.0.1", other.port)
        time.sleep(1)
        os.utime(file, (0, time.time() - 60))
        time.sleep(2)
        assert "no work for" in fleet.command("health").stderr
        fleet.redis.client.replicaof("NO", "ONE")
        until(lambda: fleet.command("health").returncode == 0)


@pytest.mark.parametrize("then", ["nothing", "another run"])
def test_queue_server_that_loses_its_last_writes_loses_no_event(new_fleet, web, then):
    fleet, site, gone = new_fleet(store="redis"), web.site(), web.site({"/sitemap.xml": urlset("/x")})
    fleet.store.wait_out_outages(30)
    fleet.worker()
    fleet.harvest_all([site.shards(one=urlset("/a 2026-01-01", "/b")), gone])
    fleet.redis.client.save()
    fleet.harvest(site.shards(one=urlset("/a 2026-02-02", "/c")))
    remove_site(fleet.store, gone.root, announce=True)
    before = Events(fleet, "early").read()
    fleet.redis.client.config_set("save", "")
    fleet.redis.kill()
    fleet.redis.start()
    if then == "another run":
        fleet.redis.client.hset(keys.TOTALS, "upkeep", 10**14)  # so that only the run's own relay can notice
        fleet.harvest(site.shards(one=urlset("/a 2026-02-02", "/b")))
    after = rows(fleet.command("changes", "--group", "late").stdout)
    for root in (site.root, gone.root):
        mine = [event for event in before if event["site"] == root]
        assert [event for event in after if event["site"] == root][: len(mine)] == mine
    assert (len(before), len(after)) == (7, 9 if then == "another run" else 7)


def test_sent_events_are_kept_only_for_a_while(new_fleet, web, monkeypatch):
    fleet, site = new_fleet(store="redis"), web.site({"/sitemap.xml": urlset("/a")})
    fleet.command("harvest", site.root, "--workers", 1)
    remove_site(fleet.store, site.root, announce=True)
    assert fleet.nodes[0].client.xlen(keys.site(site.root, "sent")) == 2
    monkeypatch.setattr(relay, "KEPT_SECONDS", 0)
    relay.recover(fleet.store)
    assert (fleet.nodes[0].client.keys(), fleet.redis.client.exists(keys.RELAYED)) == ([keys.FORMAT], 0)


@pytest.mark.parametrize("undone", ["the move", "the change too"])
def test_failover_amid_a_relay_on_one_server_leaves_the_stream_equal_to_the_set(new_fleet, monkeypatch, undone):
    """The server goes back to an earlier state at the worst moment: when its reply to a relay's call has arrived."""
    fleet, site = new_fleet(store=""), "http://a.test"
    client, outbox, calls = fleet.redis.client, keys.site(site, "outbox"), []
    fleet.store.wait_out_outages(30)
    packed = Batch({"url": [f"{site}/a"]}).pack()
    client.save()
    for sequence in range(1, 21):
        client.xadd(outbox, {"op": "added", "sitemap": "", "count": 1, "entries": packed}, f"{sequence}-0")
    if undone == "the move":
        client.save()

    def run_and_fail_over(store, *args, run=Store.run, **options):
        reply = run(store, *args, **options)
        calls.append(args)
        if len(calls) == (2 if undone == "the move" else 1):
            fleet.redis.kill()
            fleet.redis.start()
        return reply

    monkeypatch.setattr(Store, "run", run_and_fail_over)
    relay.relay(fleet.store, site)
    published = [
        int(fields[b"batch"].partition(b"-")[2]) for _, fields in stream.entries(fleet.store.queue, keys.CHANGES)
    ]
    assert published == (list(range(1, 21)) if undone == "the move" else [])


def test_replay_gives_no_page_that_the_stores_replica_lacks(new_fleet, web):
    fleet, site, got = new_fleet(store="redis"), web.site({"/sitemap.xml": urlset("/a")}), []
    fleet.command("harvest", site.root, "--workers", 1)
    with replica_of(fleet.nodes[0]) as replica:
        in_step(fleet.nodes[0])
        assert len(Events(fleet, "g").read(replay=True)) == 1
        replica.process.send_signal(signal.SIGSTOP)
        reader = threading.Thread(target=lambda: got.extend(Events(fleet, "g").read(replay=True)))
        reader.start()
        reader.join(1)
        assert got == []
        replica.process.send_signal(signal.SIGCONT)
        reader.join()
    assert len(got) == 1
