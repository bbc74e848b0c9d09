import signal
import socket
import subprocess
import sys

import pytest
import rq

from harvester.admin.add import add
from harvester.cli.commands.serve import exposure
from harvester.core.model import Code, Op, State
from harvester.crawl.roots import Site
from harvester.service.vitals import Vitals
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.runs import workers
from tests.rig.fleet import environment, harvester, kill
from tests.rig.servers import Redis, cluster, until
from tests.rig.web import urlset
from tests.service.programs import ROOT, request, serve


def test_counters_start_at_zero_and_outlive_their_worker(new_fleet, web):
    fleet = new_fleet()
    served = serve(fleet)
    before = served.metrics()
    for name, labels in (("url_changes_total", Op), ("problems_total", Code), ("runs_total", State)):
        assert [before[f"{name} {label}"] for label in labels] == [0] * len(labels)

    worker = fleet.worker("--slots", 7)
    fleet.harvest(web.site({"/sitemap.xml": urlset("/a", "/b")}))
    until(lambda: served.metrics()["runs_total complete"] and served.metrics()["worker_slots"] == 7)
    kill(worker)
    after = served.metrics()
    assert after["url_changes_total added"] == after["urls"] == 2
    assert after.keys() == before.keys()


def test_it_reports_a_redis_that_is_down_at_the_start_or_later(new_fleet):
    fleet = new_fleet()
    fleet.redis.kill()
    served = serve(fleet, "--redis", fleet.redis.url.replace("//", "//default:hunter2@"))
    for _ in range(2):
        assert served.metrics() == {"redis_up": 0}
        assert [served.get(path).status for path in ("healthz", "readyz", "", "site?root=a.test")] == [200, *[503] * 3]
        assert b"Redis is unreachable" in served.get("").data
        assert b"hunter2" not in served.get("").data + served.get("readyz").data
        fleet.redis.start()
        assert served.metrics()["redis_up"] == 1
        assert served.get("").status == served.get("readyz").status == 200
        fleet.redis.kill()


def test_it_reports_a_redis_that_hangs(new_fleet):
    fleet = new_fleet()
    served = serve(fleet)
    fleet.redis.process.send_signal(signal.SIGSTOP)
    assert b"did not answer within" in served.get("readyz").data
    fleet.redis.process.send_signal(signal.SIGCONT)
    assert served.metrics()["redis_up"] == 1


def test_it_follows_the_sites_to_a_cluster_and_reports_its_fullest_node(new_fleet):
    fleet = new_fleet()
    served = serve(fleet)
    with cluster() as nodes:
        for node, most in zip(nodes, (900_000_000, 50_000_000, 0), strict=True):
            node.client.config_set("maxmemory", most)
        Store.connect(fleet.redis.url, nodes[0].url)
        metrics = served.metrics()
    assert (metrics["redis_memory_max_bytes store"], metrics["redis_memory_max_bytes queue"]) == (50_000_000, 0)
    assert served.metrics() == {"redis_up": 0}


def test_a_user_who_is_denied_info_loses_only_the_memory():
    with Redis("--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info") as redis:
        assert Vitals.of(Store.connect(redis.url)).memory == {}


def test_a_scrape_makes_the_same_calls_for_ten_sites_as_for_thousands(new_fleet):
    fleet = new_fleet()
    served, client = serve(fleet), fleet.redis.client

    def cost(sites):
        add(fleet.store, [(Site(f"http://s{n}.test"), {}) for n in range(sites)])
        served.metrics()
        client.config_resetstat()
        assert served.metrics()["overdue_sites"] == sites
        sent = client.info("stats")["total_net_output_bytes"]
        return {name: stats["calls"] for name, stats in client.info("commandstats").items()}, sent

    (few_calls, few_bytes), (many_calls, many_bytes) = cost(10), cost(2000)
    assert many_calls == few_calls
    assert many_bytes < few_bytes + 500


def test_a_stock_worker_has_one_slot_and_a_dead_one_has_none(new_fleet):
    fleet = new_fleet()
    server = fleet.store.queue
    stock = rq.Worker([keys.QUEUE_NAME], connection=server.client)
    stock.register_birth()
    stock.set_state("busy")
    workers.seen(Store(server, server), "threaded", {"state": "idle", "slots": 10, "busy_slots": 0}, 60)
    assert workers.slots(Store(server, server)) == (11, 1)
    server.call("DEL", stock.key)
    assert workers.slots(Store(server, server)) == (10, 0)


def test_it_listens_on_loopback_changes_nothing_and_stops_cleanly(new_fleet, tmp_path):
    served = serve(new_fleet(), env=environment(HARVESTER_DATA_DIR=str(tmp_path)))
    assert served.url.startswith("http://127.0.0.1:")
    until(lambda: served.metrics()["redis_up"])
    assert request(served.url, "POST").status == 405
    assert request(served.url, "HEAD").status == 200
    for path in ("nothing", "?state=odd", "site", "site?root=%ff%00", "site?root=unknown.test"):
        assert served.get(path).status == 404
    served.process.terminate()
    assert served.process.wait() == 0
    assert not (tmp_path / "redis.sock").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--redis", "ftp://127.0.0.1"], "is not a Redis URL"),
        (["--host", ""], "--host must not be empty"),
        (["--api-token", "two words"], "--api-token must be ASCII without spaces"),
        (["--api-token-file", "/no/such/file"], "cannot read /no/such/file"),
        (["--allow-network", "lan"], "--allow-network cannot use 'lan'"),
    ],
)
def test_a_bad_option_stops_it(args, message):
    done = harvester("serve", "--port", 0, *args)
    assert done.returncode == 2 and message in done.stderr


def test_a_port_in_use_stops_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = harvester("serve", "--data-dir", tmp_path, env=environment(HARVESTER_PORT=str(taken.getsockname()[1])))
    assert done.returncode == 2 and "change --host or --port" in done.stderr


def test_the_manual_lists_every_metric(new_fleet):
    lines = serve(new_fleet()).get("metrics").data.decode().splitlines()
    names = [line.split()[2] for line in lines if line.startswith("# TYPE")]
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert names and [name for name in names if f"`{name}`" not in manual] == []


def test_beyond_loopback_without_a_token_it_says_what_it_exposes():
    for address in ("0.0.0.0", "::", "192.0.2.1"):
        assert "without --api-token" in (said := exposure(address, has_token=False)) and "stored URLs" in said
        assert not exposure(address, has_token=True)
    assert not any(exposure(address, has_token=False) for address in ("127.0.0.1", "127.0.0.2", "::1"))


def test_no_other_command_imports_the_web_framework():
    program = "import sys, harvester.cli, harvester.library.client; harvester.cli.build(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "harvester.cli.commands.serve" in modules
    assert not {"fastapi", "starlette", "uvicorn", "requests"} & set(modules)
