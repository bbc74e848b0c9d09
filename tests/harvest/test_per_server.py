"""The limit on a registered domain and on an IP address, judged by the test servers' own records."""

import os
import socket
import threading
from collections import Counter

import pytest

import harvester
from tests.rig.fleet import harvester as command
from tests.rig.servers import until
from tests.rig.web import PAGE, Reply, index, most_at_once, urlset

SLOW = Reply(urlset(), delay=0.1)


def shops(web, domain, count, reply):
    return [web.site({"/sitemap.xml": reply}, f"http://shop{n}.{domain}") for n in range(count)]


def sitemaps(sites):
    return [f"{site.root}/sitemap.xml" for site in sites]


def requests_to(sites):
    return [request for site in sites for request in site.requests]


@pytest.fixture
def names(monkeypatch):
    """Resolves each name that is put in it to those loopback addresses, and no other name. Counts the look-ups."""

    class Names(dict):
        lookups: Counter

    def getaddrinfo(host, *args, **options):
        host = os.fsdecode(host)
        names.lookups[host] += 1
        return [found for address in names[host] for found in real(address, *args, **options)]

    names, real = Names({"127.0.0.1": ["127.0.0.1"]}), socket.getaddrinfo
    names.lookups = Counter()
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setenv("no_proxy", "*")
    return names


def test_domain_has_its_slots_filled_and_never_more_while_other_domains_go_on(fleet, web):
    release = threading.Event()
    sites = shops(web, "crowded.test", 30, lambda _: release.wait(30) and urlset())
    harvest = threading.Thread(target=fleet.harvest_all, args=[sitemaps(sites)])
    harvest.start()
    until(lambda: sum("/sitemap.xml" in site.asked for site in sites) >= 16)
    assert fleet.harvest(web.site({"/sitemap.xml": urlset("/a")})).urls == 1
    release.set()
    harvest.join()
    assert (len(requests_to(sites)), most_at_once(requests_to(sites))) == (60, 16)


def test_waiting_sites_are_woken_in_turn_and_do_not_poll(new_fleet, web):
    fleet, sites = new_fleet(store=""), shops(web, "line.test", 80, Reply(urlset(), delay=0.05))
    fleet.worker()
    fleet.harvest_all(sitemaps(sites), per_server=2)
    requests = requests_to(sites)
    assert most_at_once(requests) == 2
    # Unwoken, the last in line would come back after up to 40 s.
    assert max(one.ended for one in requests) - min(one.began for one in requests) < 20
    reads_of_slots = fleet.redis.client.info("commandstats")["cmdstat_mget"]["calls"]
    assert reads_of_slots < 6 * len(requests)  # a refusal, a take and a free are three


def test_address_is_limited_across_the_fleet(fleet, loopback):
    by_name, by_address = loopback(), loopback()
    server = by_name.root.replace("127.0.0.1", "localhost")
    for site in (by_name, by_address):
        site.shards(a=SLOW, b=SLOW, c=SLOW)
    by_name.files["/sitemap.xml"] = index(*(f"{server}/{name}.xml" for name in "abc"))
    assert {one.state for one in fleet.harvest_all([server, by_address], per_server=1)} == {"complete"}
    assert most_at_once(requests_to([by_name, by_address])) == 1


def test_library_counts_the_address_that_it_connects_to_and_looks_each_name_up_once(loopback, names):
    site = loopback()
    port = site.root.rpartition(":")[2]
    names.lookups.clear()
    names |= {f"host{n}.test": [f"127.0.9.{n + 1}", "127.0.0.1"] for n in range(6)}  # the first refuses connections
    site.files["/sitemap.xml"] = index(*(f"http://host{n}.test:{port}/{n}.xml" for n in range(6)))
    site.files |= {f"/{n}.xml": Reply(urlset(f"/page{n}"), delay=0.1) for n in range(6)}
    found = harvester.urls(f"{site.root}/sitemap.xml", parallelism=6, per_server=2, allow_network=["127.0.0.0/8"])
    assert (len(found), most_at_once(site.requests)) == (6, 2)
    assert set(names.lookups.values()) == {1}


def test_check_pages_obeys_it(fleet, web):
    hosts = [web.site({"/": Reply(PAGE, delay=0.1)}, f"http://{n}.pages.test") for n in range(8)]
    site = web.site({"/sitemap.xml": urlset(*(f"{host.root}/" for host in hosts))}, "http://pages.test")
    command("check", site.root, "--pages", "--per-server", 3, env=fleet.env)
    assert all("/" in host.asked for host in hosts) and most_at_once(requests_to(hosts)) == 3
