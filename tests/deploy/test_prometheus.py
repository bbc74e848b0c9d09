"""A real Prometheus, with the deployed configuration, watching a real fleet."""

import json
import re
import shutil
import threading
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harvester.core.model import utc
from tests.rig.events import Events
from tests.rig.fleet import HARVESTER, Fleet, environment
from tests.rig.servers import free_port, until
from tests.rig.web import Reply, urlset
from tests.service.programs import DEPLOY, ROOT, program, request, run, serve

RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
SCALING = yaml.safe_load((DEPLOY / "kubernetes/scaling.yaml").read_text())["spec"]["triggers"][0]["metadata"]["query"]
PANELS = json.loads((DEPLOY / "grafana/dashboards/harvester.json").read_text())["panels"]
UNIT_TESTS = Path(__file__).with_name("alerts.yml")


class Prometheus:
    """Only the addresses and the intervals differ from what is deployed."""

    def __init__(self, fleet, folder):
        binary, self.served, address = program("prometheus"), serve(fleet), f"127.0.0.1:{free_port()}"
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [self.served.url.split("/")[2]]
        del config["alerting"]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        shutil.copy(DEPLOY / "prometheus/alerts.yml", folder)
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        fleet.spawn(binary, *flags, "--scrape.discovery-reload-interval=100ms", cwd=folder, env=environment())
        self.url = f"http://{address}"
        until(lambda: (answer := request(f"{self.url}/-/ready")) and answer.status == 200)
        until(lambda: self.query("harvester_redis_up"))

    def query(self, expression):
        answer = request(f"{self.url}/api/v1/query", fields={"query": expression}).json()
        assert answer["status"] == "success", (expression, answer)
        return answer["data"]["result"]

    def value(self, expression):
        return next((float(one["value"][1]) for one in self.query(expression)), None)

    def counted(self, name, *labels):
        """The series that are above zero, by their labels' values."""
        found = self.query(f"harvester_{name} > 0")
        return {" ".join(one["metric"][label] for label in labels): float(one["value"][1]) for one in found}


def _size(site):
    bodies = [getattr(file, "body", file) for file in site.files.values()]
    return sum(len(body.replace("ROOT", site.root)) for body in bodies if isinstance(body, str))


@pytest.fixture(scope="module")
def harvested(web, tmp_path_factory):
    """Five runs of four sites, with failures among them, and a group that has read only the first."""
    with Fleet(web, "--maxmemory", "500mb") as fleet:
        prometheus = Prometheus(fleet, tmp_path_factory.mktemp("prometheus"))
        fleet.worker("--slots", 5)
        changing = web.site({"/sitemap.xml": urlset("/a 2026-01-01", "/b", "/c")})
        cut = Reply(urlset("/x", "/y")[:-12], headers={"Content-Length": "9999"})
        ailing = web.site().shards(good=urlset("/1", "/2"), gone=404, broken=500, cut=cut)
        down, bare = web.site({"/robots.txt": 503}), web.site()
        summaries = [fleet.harvest(changing)]
        sent = _size(changing)
        Events(fleet, "crawler").read()
        changing.files["/sitemap.xml"] = urlset("/a 2026-02-02", "/b", f"/d {utc(time.time() - 100)}")
        summaries += fleet.harvest_all([changing, ailing, down, bare])
        until(lambda: prometheus.value("sum(harvester_runs_total)") == 5 and prometheus.value("harvester_workers"))
        until(lambda: prometheus.value("sum(harvester_sites{state='new'}) + sum(harvester_active_runs)") == 0)
        requests = [request for site in (changing, ailing, down, bare) for request in site.requests]
        sent += _size(changing) + _size(ailing)
        yield SimpleNamespace(prometheus=prometheus, summaries=summaries, requests=requests, sent=sent)


def test_the_counters_equal_what_happened(harvested):
    prometheus, summaries = harvested.prometheus, harvested.summaries
    counted, value = prometheus.counted, prometheus.value
    assert counted("url_changes_total", "op") == {"added": 7, "changed": 1, "removed": 1}
    assert counted("runs_total", "state") == {"complete": 2, "partial": 1, "failed": 1, "no-sitemap": 1}
    problems = Counter(problem.code for summary in summaries for problem in summary.problems)
    assert counted("problems_total", "code") == problems
    assert {"not-found", "http-error", "connection-lost"} <= problems.keys()
    assert counted("fetches_total", "outcome", "status_class") == Counter(
        f"{'connection-lost' if one.url.endswith('/cut.xml') else 'ok'} {one.status // 100}xx"
        for one in harvested.requests
    )
    assert counted("requests_total", "kind") == {"sweep": len(harvested.requests)}
    delays = [value(f"harvester_announce_delay_seconds_bucket{{le='{bound}'}}") for bound in ("60.0", "300.0", "+Inf")]
    assert delays == [0, 1, 1] and 100 <= value("harvester_announce_delay_seconds_sum") < 300
    assert value("harvester_fetched_bytes_total") == harvested.sent
    assert value("harvester_entries_read_total") == 3 + 3 + 2 + 1
    assert value("harvester_fetch_duration_seconds_count") == len(harvested.requests)
    assert value("harvester_parse_duration_seconds_count") == 5
    assert value("harvester_run_duration_seconds_sum") == pytest.approx(sum(one.seconds for one in summaries), abs=0.01)
    assert value("harvester_run_duration_seconds_bucket{le='0.5'}") == sum(one.seconds <= 0.5 for one in summaries)

    assert counted("sites", "state") == {"complete": 1, "partial": 1, "failed": 1, "no-sitemap": 1}
    assert (value("harvester_urls"), value("harvester_workers"), value("harvester_worker_slots")) == (6, 1, 5)
    assert counted("group_lag_events", "group") == {"crawler": 6}
    assert counted("redis_memory_max_bytes", "role") == {"queue": 500 * 2**20}


def test_every_query_of_the_dashboard_has_an_answer(harvested):
    queries = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]
    assert len(queries) > 20
    for query in queries:
        found = harvested.prometheus.query(query.replace("$__rate_interval", "5m"))
        assert found and all(one["value"][1] != "NaN" for one in found), query


def test_every_alert_is_evaluated_and_finds_its_series(harvested):
    prometheus = harvested.prometheus
    (group,) = request(f"{prometheus.url}/api/v1/rules").json()["data"]["groups"]
    assert [(rule["name"], rule["health"]) for rule in group["rules"]] == [(rule["alert"], "ok") for rule in RULES]
    for rule in RULES:
        selectors = re.findall(r"harvester_\w+(?:\{.*?\})?", rule["expr"])
        assert selectors and all(map(prometheus.query, selectors)), rule["alert"]


def test_promtool_passes_the_metrics(harvested):
    run("promtool", "check", "metrics", input=harvested.prometheus.served.get("metrics").data.decode())


def test_promtool_passes_the_configuration_and_the_alerts_unit_tests():
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run("promtool", "test", "rules", UNIT_TESTS)


def test_every_alert_fires_in_a_unit_test_and_is_in_the_manual():
    checks = [check for test in yaml.safe_load(UNIT_TESTS.read_text())["tests"] for check in test["alert_rule_test"]]
    names = {rule["alert"] for rule in RULES}
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == names
    assert set(re.findall(r"`(Harvester\w+)`", (ROOT / "docs/monitoring.md").read_text())) == names


def test_the_scaling_query_rises_while_workers_are_too_few(new_fleet, web, tmp_path):
    fleet = new_fleet()
    prometheus, answer = Prometheus(fleet, tmp_path), threading.Event()
    assert prometheus.value(SCALING) == 0

    sites = [web.site({"/robots.txt": lambda _: answer.wait(60) and 503}) for _ in range(20)]
    fleet.worker("--slots", 1)
    fleet.command("add", "--retries", 0, *(site.root for site in sites))
    until(lambda: prometheus.value("harvester_overdue_sites") == len(sites))
    assert prometheus.value(SCALING) == len(sites)
    assert prometheus.value("harvester_schedule_delay_seconds") > 0

    fleet.spawn(HARVESTER, "scheduler")
    until(lambda: prometheus.value("harvester_queue_jobs") == 19 and prometheus.value("harvester_worker_busy_slots"))
    assert prometheus.value(SCALING) == prometheus.value("harvester_waiting_sitemaps") == len(sites)
    assert prometheus.value("harvester_queue_oldest_job_age_seconds") > 0

    answer.set()
    fleet.worker("--slots", 50)
    until(lambda: prometheus.value(SCALING) == 0)
