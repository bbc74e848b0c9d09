"""What the status page says of a fleet in trouble."""

import re
import ssl

import lxml.html
import pytest
import trustme

from harvester.admin import operate
from harvester.core.model import Code
from harvester.core.remedies import REMEDIES
from harvester.crawl.roots import parse_root
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.events import stream
from tests.rig.events import Events
from tests.rig.fleet import environment
from tests.rig.servers import cluster, until
from tests.rig.web import urlset
from tests.service.programs import serve
from tests.upgrade.dump import load
from tests.upgrade.test_released_store import RELEASES

NO_SUCH_HOST = """
import os, socket
resolve = socket.getaddrinfo
def getaddrinfo(host, *args, **options):
    if os.fsdecode(host).endswith(".test"):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return resolve(host, *args, **options)
socket.getaddrinfo = getaddrinfo
"""
"""A sitecustomize, so that no name server is asked."""


@pytest.fixture
def fleet(new_fleet):
    fleet = new_fleet()
    fleet.served = serve(fleet)
    return fleet


def says(fleet, path=""):
    answer = fleet.served.get(path)
    assert answer.status == 200
    return " ".join(lxml.html.fromstring(answer.data.decode()).find(".//main").text_content().split())


def test_tls_and_dns_errors_with_their_remedies_and_a_fleet_that_only_fails(fleet, loopback, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_SUCH_HOST)
    fleet.worker(env=environment(HARVESTER_REDIS=fleet.redis.url, PYTHONPATH=str(tmp_path)))
    until(lambda: "keeping up" in says(fleet))
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    roots = {Code.BAD_CERTIFICATE: loopback(tls=tls).root, Code.UNREACHABLE: "http://nowhere.test"}
    for code, root in roots.items():
        (problem,) = fleet.harvest(root).problems
        said = says(fleet, f"site?root={root}")
        assert problem.code is code and problem.message in said and REMEDIES[code].cause in said
        assert f"harvester harvest {root}" in said
    said = says(fleet)
    assert "Every site failed" in said and "keeping up" not in said
    assert "bad-certificate 1 site" in said and "unreachable 1 site" in said


def test_waiting_jobs_and_overdue_sites_unless_the_fleet_is_paused(fleet, web):
    slow, waiting = web.site(), web.site()
    slow.files["/robots.txt"] = lambda _: until(lambda: slow.files.get("/done")) and 404
    fleet.worker("--slots", 1)
    operate.add(fleet.store, [(parse_root(root), {}) for root in (slow.root, waiting.root)])
    operate.sweep_now(fleet.store, slow.root)
    until(lambda: slow.requests)
    operate.sweep_now(fleet.store, waiting.root)
    assert "Jobs are waiting" not in says(fleet)
    client = fleet.redis.client
    client.hset(f"rq:job:{client.lindex(keys.QUEUE, 0)}", "enqueued_at", "2020-01-01T00:00:00.000000Z")
    client.zadd(keys.DUE, {waiting.root: 1})
    assert "Jobs are waiting in the queue" in (said := says(fleet)) and "Sites are overdue" in said

    operate.pause(fleet.store)
    said = says(fleet)
    assert "The fleet is paused" in said and "Jobs are waiting" not in said and "Sites are overdue" not in said
    assert "the fleet is paused until harvester resume" in says(fleet, f"site?root={slow.root}")
    assert fleet.served.metrics()["paused"] == 1
    slow.files["/done"] = 404


def test_paused_sites_and_blocked_domains(fleet):
    operate.add(fleet.store, [(parse_root(root), {}) for root in ("a.test", "b.test", "shop.c.test")])
    operate.pause(fleet.store, "https://a.test")
    operate.block(fleet.store, "c.test")
    assert "Paused sites https://a.test Blocked domains c.test" in says(fleet)
    assert "a.test is paused" in says(fleet, "site?root=a.test") and "paused" not in says(fleet, "site?root=b.test")
    for typed in ("shop.c.test", "shop.c.test/page"):
        assert b"c.test is blocked" in fleet.served.get(f"site?root={typed}").data
    metrics = fleet.served.metrics()
    assert (metrics["paused"], metrics["paused_sites"], metrics["blocked_domains"]) == (0, 1, 1)


def test_a_lagging_group_and_then_its_lost_events(fleet, web):
    fleet.worker()
    fleet.harvest(web.site({"/sitemap.xml": urlset("/first")}))
    Events(fleet, "crawler").read()
    fleet.harvest(web.site({"/sitemap.xml": urlset("/a", "/b", "/c")}))
    assert "crawler 3 unread" in (said := says(fleet)) and "lost events" not in said
    stream.bound(fleet.store, 1)
    for _ in range(2):
        fleet.harvest(web.site({"/sitemap.xml": urlset("/d")}))
    said = says(fleet)
    assert "Group crawler has lost events" in said and re.search(r"[45] dropped", said) and "keeping up" not in said


def test_sites_on_a_cluster(fleet, web):
    with cluster() as nodes:
        fleet.store = Store.connect(fleet.redis.url, nodes[0].url)
        fleet.worker()
        fleet.harvest(site := web.site().shards(a=urlset("/1"), b=500))
        assert re.search(f"{site.root} partial http-error 1 .* queue .* store ", says(fleet))
        assert (
            "/1 is stored" in (said := says(fleet, f"site?root={site.root}/1"))
            and "/b.xml http-error: HTTP 500 failed" in said
        )


def test_the_problems_of_a_released_store_are_counted_once_it_is_upgraded(fleet):
    load(fleet, RELEASES["9f75b89"]["store"], 0)
    code = RELEASES["9f75b89"]["answers"]["sites"]["failed"]["problems"][0]["code"]
    Store.connect(fleet.redis.url)
    assert f"failed {code}" in (said := says(fleet)) and f"{code} 1 site" in said
