"""Judged by the test server's own record, with two worker processes."""

import threading
from itertools import pairwise

import pytest

from tests.rig.servers import until
from tests.rig.web import Reply, in_turn, index, most_at_once, redirect, urlset


def shortest_gap(requests):
    return min(later - earlier for earlier, later in pairwise(sorted(request.began for request in requests)))


def sharing(web, host, count):
    """Sites that all keep their sitemaps on one host."""
    return [web.site({"/sitemap.xml": index(*(f"{host.root}/{s}-{n}.xml" for n in range(3)))}) for s in range(count)]


@pytest.mark.parametrize("limit", [1, 2, 5, 20])
def test_per_host_limit_is_reached_and_never_passed(fleet, web, limit):
    def in_company(_request):
        company.wait()
        return Reply(urlset(), delay=0.3)

    company = threading.Barrier(limit, timeout=30)
    site = web.site().shards(**{f"s{n}": in_company for n in range(limit * 2)})
    assert fleet.harvest(site, per_host=limit).state == "complete"
    assert most_at_once(site.requests) == limit


def test_per_host_limit_holds_where_sites_share_a_host(fleet, web):
    host = web.site()
    host.otherwise = Reply(urlset(), delay=0.03)
    assert {summary.state for summary in fleet.harvest_all(sharing(web, host, 8))} == {"complete"}
    assert most_at_once(host.requests) == 2


def test_crawl_delay_holds_from_robots_on_and_through_redirects(fleet, web):
    site = web.site().shards(a=redirect("/moved.xml"), b=urlset("/b"))
    site.files |= {"/robots.txt": "User-agent: *\nCrawl-delay: 0.2", "/moved.xml": urlset("/a")}
    assert fleet.harvest(site).urls == 2
    assert (len(site.requests), most_at_once(site.requests)) == (6, 1)
    assert shortest_gap(site.requests) >= 0.2


def test_crawl_delay_is_capped_and_holds_where_sites_share_a_host(fleet, web):
    host = web.site({"/robots.txt": "User-agent: *\nCrawl-delay: 86400"})
    host.otherwise = urlset()
    assert {summary.state for summary in fleet.harvest_all(sharing(web, host, 3), max_crawl_delay=0.1)} == {"complete"}
    assert shortest_gap([request for request in host.requests if request.url.endswith(".xml")]) >= 0.1


def test_retry_after_holds_for_the_whole_host(fleet, web):
    refusal = Reply(status=429, headers={"Retry-After": "2"})
    site = web.site().shards(a=in_turn(refusal, urlset("/a")), b=urlset("/b"))
    assert fleet.harvest(site, retries=1, per_host=1).urls == 2
    refused = next(request for request in site.requests if request.status == 429)
    later = [request.began - refused.began for request in site.requests if request.began > refused.began]
    assert len(later) == 2 and min(later) >= 2


def test_waiting_takes_no_slot_and_a_huge_site_starves_nobody(new_fleet, web):
    fleet = new_fleet()
    fleet.worker("--slots", 1)
    slow = web.site({"/robots.txt": "User-agent: *\nCrawl-delay: 30"})
    huge = web.site().shards(**{f"s{n}": Reply(urlset(), delay=0.02) for n in range(5000)})
    fleet.standing("add", slow.root, huge.root)
    until(lambda: slow.requests and len(huge.requests) > 10)
    assert fleet.harvest(web.site().shards(a=urlset("/a"))).urls == 1
    assert slow.asked == ["/robots.txt"] and len(huge.requests) < 1000
