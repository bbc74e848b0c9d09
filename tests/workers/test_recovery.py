import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import psutil
import pytest

from benchmarks import chaos
from harvester.core.settings import Options
from harvester.crawl.records import Plan
from harvester.crawl.roots import parse_root
from harvester.engine import begin
from harvester.engine.work import work
from harvester.store.runs import queue, workers
from harvester.store.runs.lease import Lease
from harvester.store.runs.run import Run
from harvester.store.sites import contents
from harvester.web.transport import Transport
from tests.rig.events import Events
from tests.rig.fleet import codes, rows
from tests.rig.servers import until
from tests.rig.web import Reply, in_turn, urlset

SHORT_LEASE = {"HARVESTER_LEASE_SECONDS": "1.5"}
needs_maxmemory = pytest.mark.skipif(os.environ.get("TEST_STORE") == "kvrocks", reason="Kvrocks has no maxmemory")


def summary(fleet, site):
    return until(lambda: next(contents.history(fleet.store, site.root), None)).summary


def test_frozen_worker_loses_its_task_and_its_late_work_is_harmless(new_fleet, web):
    fleet, go = new_fleet(**SHORT_LEASE), threading.Event()
    turns = iter([lambda: go.wait(60) and urlset("/stale"), lambda: urlset("/a")])
    site = web.site({"/sitemap.xml": lambda _: next(turns)()})
    frozen = fleet.worker()
    fleet.standing("add", site.root)
    until(lambda: "/sitemap.xml" in site.asked)
    os.killpg(frozen.pid, signal.SIGSTOP)
    go.set()
    fleet.worker()
    assert summary(fleet, site).state == "complete"
    os.killpg(frozen.pid, signal.SIGCONT)
    frozen.terminate()
    frozen.wait()
    assert (fleet.pages(site), len(Events(fleet, "g").read())) == (["/a"], 1)
    until(lambda: not fleet.leftovers())


def test_slow_download_keeps_its_lease(new_fleet, web):
    fleet, site = new_fleet(**SHORT_LEASE), web.site({"/sitemap.xml": Reply(urlset("/a"), delay=3.5)})
    fleet.worker()
    fleet.standing("add", site.root)
    assert (summary(fleet, site).urls, site.asked.count("/sitemap.xml")) == (1, 1)


def test_job_that_keeps_killing_its_worker_becomes_a_problem(new_fleet, web):
    def poison(_request):
        for child in psutil.Process(worker.pid).children():
            child.kill()
        return 500

    fleet = new_fleet(**SHORT_LEASE)
    worker, site = fleet.worker(), web.site().shards(poison=poison, innocent=Reply(urlset("/a"), delay=0.5))
    fleet.standing("add", site.root)
    ended = summary(fleet, site)
    assert (ended.state, codes(ended), fleet.pages(site)) == ("partial", ["crashed"], ["/a"])
    assert site.asked.count("/poison.xml") == 5


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux can pin a process")
def test_process_for_each_core_keeps_to_its_own_and_so_does_its_successor(new_fleet):
    fleet, cores = new_fleet(), sorted(os.sched_getaffinity(0))

    def placed(worker):
        return sorted(child.cpu_affinity() for child in worker.children() if child.num_threads() > 1)

    even, odd = (psutil.Process(fleet.worker("--workers", len(cores) + more).pid) for more in (0, 1))
    until(lambda: placed(even) == [[core] for core in cores] and placed(odd) == [cores] * (len(cores) + 1))
    (first := even.children()[0]).kill()
    first.wait(30)
    until(lambda: placed(even) == [[core] for core in cores])


def test_sigterm_drains_within_the_grace_and_hands_back_the_rest(new_fleet, web):
    fleet, go = new_fleet(HARVESTER_LEASE_SECONDS="600"), threading.Event()
    site = web.site().shards(soon=lambda _: go.wait(60) and urlset("/a"), stuck=in_turn(Reply(delay=30), urlset("/b")))
    leaving = fleet.worker("--grace", 2, stderr=subprocess.PIPE)
    fleet.standing("add", site.root, "--auth", "me:secret", "--header", "X-Key: secret")
    until(lambda: {"/soon.xml", "/stuck.xml"} <= set(site.asked))
    leaving.terminate()
    go.set()
    log = leaving.communicate()[1]
    assert (leaving.returncode, fleet.pages(site)) == (0, ["/a"])
    (line,) = [row for row in rows(log) if row.get("sitemap") == f"{site.root}/soon.xml"]
    assert (line["site"], line["message"], bool(line["run"]), "secret" in log) == (site.root, "read", True, False)
    fleet.worker()
    assert (summary(fleet, site).urls, site.asked.count("/soon.xml")) == (2, 1)


@needs_maxmemory
def test_work_pauses_while_redis_is_full_and_then_resumes(new_fleet, web):
    fleet = new_fleet(**SHORT_LEASE)
    shards = {f"s{n}": urlset(*(f"/{n}/{page}" for page in range(5000))) for n in range(12)}
    site, worker = web.site().shards(**shards), fleet.worker(stderr=subprocess.PIPE)
    until(lambda: workers.count(fleet.store))
    servers = [server.client for server in fleet.nodes or [fleet.redis]]
    for client in servers:
        client.config_set("maxmemory", client.info("memory")["used_memory"] + 2**21)
    fleet.standing("add", site.root)
    assert any("is full; raise its maxmemory" in line for line in worker.stderr)
    assert "Sites" in fleet.command("status", "--max-stream-bytes", 10**9).stdout
    for client in servers:
        client.config_set("maxmemory", 0)
    assert (summary(fleet, site).state, len(Events(fleet, "g").read())) == ("complete", 60_000)


@needs_maxmemory
def test_site_can_be_removed_from_a_full_redis(new_fleet, web):
    fleet, site = new_fleet(), web.site().shards(a=urlset("/a"))
    fleet.worker()
    fleet.harvest(site)
    for server in fleet.nodes or [fleet.redis]:
        server.client.config_set("maxmemory", 1)
    assert fleet.command("remove", site.root, "--announce").returncode == 0
    assert [event["op"] for event in Events(fleet, "g").read()] == ["added", "removed"]


def test_chaos():
    result = chaos.run(chaos.Size(sites=10, pages=2000, faults=14, lease=2, pause=0.8), seed=1)
    assert result["events"]["changed"] and result["events"]["removed"] and result["requests"]["visit"]


def test_parse_does_not_wait_behind_another_that_waits_for_redis(new_fleet, web):
    fleet, go = new_fleet(), threading.Event()
    big = urlset(*(f"/{page}" for page in range(20_000)))
    stuck, other = web.site().shards(a=big), web.site().shards(a=big)

    def slow_for_one(lease, batch, keep=Lease.keep):
        if lease.run.site == stuck.root:
            stuck.is_waiting = True
            go.wait(60)
        return keep(lease, batch)

    with (
        patch.dict(os.environ, fleet.env),
        patch.object(Lease, "keep", slow_for_one),
        ThreadPoolExecutor() as pool,
    ):

        def work_until(condition):
            def take_jobs():
                for job in map(queue.decode, queue.take(fleet.store, 10)):
                    site, run, task = job.args
                    lease = Lease(Run(fleet.store, site, run))
                    lease.take(task)
                    pool.submit(work, lease, Transport(), lambda: True)
                return condition()

            return until(take_jobs, 30)

        try:
            begin.sweep(fleet.store, Plan(parse_root(stuck.root), Options()))
            work_until(lambda: hasattr(stuck, "is_waiting"))
            begin.sweep(fleet.store, Plan(parse_root(other.root), Options()))
            assert work_until(lambda: next(contents.history(fleet.store, other.root), None)).summary.urls == 20_000
        finally:
            go.set()
