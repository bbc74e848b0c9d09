import re
import sys
from pathlib import Path

import pytest
import redis
import rq

from harvester.core.settings import Options
from harvester.crawl.records import ROBOTS, Plan
from harvester.crawl.roots import parse_root
from harvester.engine import begin
from tests.rig.servers import until
from tests.rig.web import in_turn, urlset

RQ = Path(sys.executable).with_name("rq")


def documented_line(url):
    text = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    return [RQ, *re.search(r"^rq (worker .*)--url ", text, re.M)[1].split(), "--url", url]


@pytest.mark.parametrize("more", [[], ["--worker-class", "rq.Worker"]], ids=["as documented", "forking"])
def test_stock_worker_comes_to_the_same_result(fleet, new_fleet, web, tmp_path, more):
    stock, site = new_fleet(), web.site()
    stock.spawn(*documented_line(stock.redis.url), *more, cwd=tmp_path)
    results = []
    for one in (fleet, stock):
        site.shards(a=urlset("/a 2026-01-01", "/b"), b=in_turn(503, urlset("/c?x&y")), c=404)
        summary = one.harvest(site, retries=1)
        results.append((summary.state, summary.added, summary.problems, one.entries(site)))
    assert results[0] == results[1]
    assert results[0][:2] == ("partial", 3)
    until(lambda: not stock.leftovers())


def test_stock_worker_does_a_standing_sites_sweeps_and_visits(new_fleet, web, tmp_path):
    stock, site = new_fleet(), web.site().shards(a=urlset("/a 2026-01-01"))
    stock.spawn(*documented_line(stock.redis.url), cwd=tmp_path)
    assert stock.paced(site).added == 1
    site.shards(a=urlset("/a 2026-02-02", "/b"))
    visit = stock.paced(site, "/a.xml")
    assert (visit.kind, visit.added, visit.changed) == ("visit", 1, 1)
    until(lambda: not stock.leftovers())


def test_rq_itself_can_read_the_jobs_and_show_the_workers(new_fleet, web):
    fleet, site = new_fleet(), web.site()
    run = begin.sweep(fleet.store, Plan(parse_root(site.root), Options())).id
    connection = redis.Redis.from_url(fleet.redis.url)
    (queue,) = rq.Queue.all(connection, serializer="json")
    (job,) = queue.jobs
    assert (job.func_name, list(job.args)) == ("workers.jobs.read", [site.root, run, ROBOTS])
    assert job.get_status() == "queued"
    process = fleet.worker()
    (worker,) = until(lambda: rq.Worker.all(queue=queue))
    assert worker.get_state() in ("idle", "busy")
    process.terminate()
    assert (process.wait(), rq.Worker.all(queue=queue)) == (0, [])
