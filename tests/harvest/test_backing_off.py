"""Each rule is tried on the fleet's workers and on the library, and judged by the test server's own record."""

import socket
import warnings
from contextlib import ExitStack

import pytest

import harvester
from harvester.crawl.backoff import MOST_SILENCES
from harvester.store import keys
from tests.rig.web import Reply, in_turn, index, redirect, urlset

RESET = Reply(b"", status=0, headers={"Content-Length": "1"})
HUNG = Reply(urlset(), delay=3)


@pytest.fixture(params=["fleet", "library"])
def harvest(request, web, monkeypatch):
    """Gives the paths of the site's pages, and the problems."""

    def by_fleet(site, **options):
        fleet = request.getfixturevalue("fleet")
        problems = fleet.harvest(site, **options).problems
        return fleet.pages(site), problems

    def by_library(site, **options):
        problems = []
        try:
            with warnings.catch_warnings(action="ignore"):
                options = {"retries": 0, "parallelism": 8} | options
                return site.paths(harvester.urls(site.root, on_problem=problems.append, **options)), problems
        except harvester.ReadError as error:
            return [], error.problems

    monkeypatch.setenv("http_proxy", web.address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return by_fleet if request.param == "fleet" else by_library


def later(seconds):
    return Reply(status=429, headers={"Retry-After": str(seconds)})


def children(site, count, reply):
    return site.shards(**{f"s{number}": reply for number in range(count)})


def asked_children(site):
    return [path for path in site.asked if path[2].isdigit()]


def listing(web, *urls):
    return web.site({"/sitemap.xml": index(*urls)})


def test_long_retry_after_closes_the_host_to_every_run_and_site(harvest, web):
    site = children(web.site(), 500, later(3600))
    _, problems = harvest(site, retries=3)
    assert 1 <= len(asked_children(site)) <= 2
    assert len(problems) == 500
    assert all(problem.code == "refused" and "Retry-After" in problem.message for problem in problems)

    site.requests.clear()
    other = web.site({"/sitemap.xml": index(f"{site.root}/s1.xml", "/own.xml"), "/own.xml": urlset("/a")})
    assert "another 60 min" in harvest(site)[1][0].message
    pages, (problem,) = harvest(other)
    assert (pages, problem.code, site.asked) == (["/a"], "refused", [])


@pytest.mark.parametrize(("value", "minutes"), [(301, 6), ("9" * 400, 1440), ("Fri, 01 Jan 2100 00:00:00 GMT", 1440)])
def test_host_is_closed_for_a_day_at_most(harvest, web, value, minutes):
    site = web.site({"/robots.txt": later(value)})
    harvest(site)
    assert any(f"another {n} min" in harvest(site)[1][0].message for n in (minutes, minutes - 1))
    assert site.asked == ["/robots.txt"]


def test_closed_host_keeps_its_entries_and_is_asked_again_when_the_time_is_up(fleet, web):
    site = web.site().shards(a=urlset("/a"), b=urlset("/b"))
    fleet.harvest(site)
    site.shards(a=later(3600), b=later(3600))
    assert [fleet.harvest(site).urls for _ in range(7)] == [2] * 7
    site.shards(a=urlset("/a"), b=urlset("/b", "/c"))
    slots = keys.SLOTS.format(f"host:{site.root.removeprefix('http://')}")
    assert fleet.redis.client.set(slots, '{"holders": {}, "closed_until": 1}', xx=True, keepttl=True)
    assert (fleet.harvest(site).state, fleet.pages(site)) == ("complete", ["/a", "/b", "/c"])


@pytest.mark.parametrize(("reply", "code"), [(HUNG, "timeout"), (RESET, "connection-lost")], ids=["hung", "reset"])
def test_ten_silences_end_a_runs_requests_and_the_next_run_tries_again(harvest, loopback, reply, code):
    site = children(loopback(), 100, reply)
    # One guess only: a late 404 to the other would end the row of silences.
    _, problems = harvest(site, idle_timeout=0.5, retries=1, path=["/sitemap.xml"])
    assert MOST_SILENCES <= len(asked_children(site)) <= MOST_SILENCES + 2
    assert (len(problems), {problem.code for problem in problems}) == (100, {code})
    assert sum("timeouts or resets in a row" in problem.message for problem in problems) >= 88
    assert harvest(children(site, 3, urlset("/a"))) == (["/a"], [])


def test_an_answer_ends_a_row_of_silences(harvest, web):
    site = children(web.site(), 30, in_turn(*([RESET] * 9 + [urlset("/a")]) * 3))
    harvest(site, per_host=1)
    assert len(asked_children(site)) == 30


def test_timeouts_while_connecting_count_and_spare_the_hosts_other_ports(harvest, loopback):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, ExitStack() as waiting:
        for _ in range(3):
            client = waiting.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex(full.getsockname())
        dead = [f"http://127.0.0.1:{full.getsockname()[1]}/{number}.xml" for number in range(20)]
        site = loopback({"/sitemap.xml": index(*dead, "/own.xml"), "/own.xml": urlset("/a")})
        pages, problems = harvest(site, idle_timeout=0.3, ignore_robots=True, allow_network=["127.0.0.1/32"])
    assert pages == ["/a"]
    assert sum("in a row" in problem.message for problem in problems) >= 8


def test_timeout_is_no_reason_to_guess_more(harvest, web):
    site = web.site({"/sitemap.xml": HUNG})
    assert [problem.code for problem in harvest(site, idle_timeout=0.5)[1]] == ["timeout"]
    assert sorted(site.asked) == ["/robots.txt", "/sitemap.xml", "/sitemap_index.xml"]


def hosting(web, robots):
    host = web.site({"/robots.txt": robots})
    host.otherwise = urlset()
    return host


def on(*hosts):
    return [f"{host.root}/{name}.xml" for name in ["private", *range(10)] for host in hosts]


RULES = Reply("User-agent: *\nDisallow: /private", delay=0.3)


def test_many_tasks_at_once_ask_for_robots_once(harvest, web):
    host = hosting(web, RULES)
    assert [problem.code for problem in harvest(listing(web, *on(host)), per_host=8)[1]] == ["disallowed"]
    assert (host.asked.count("/robots.txt"), len(host.asked)) == (1, 11)


def test_failing_robots_gets_one_tasks_retries(harvest, web):
    host = hosting(web, 500)
    assert len(harvest(listing(web, *on(host)), retries=1)[1]) == 11
    assert host.asked == ["/robots.txt"] * 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("per_host", [1, 8])
@pytest.mark.parametrize(("robots", "problems"), [(RULES, 2), (503, 22)], ids=["read", "failed"])
def test_robots_that_another_redirects_to_is_asked_for_once(harvest, web, order, per_host, robots, problems):
    target = hosting(web, robots)
    hosts = [hosting(web, redirect(f"{target.root}/robots.txt")), target][::order]
    assert len(harvest(listing(web, *on(*hosts)), per_host=per_host)[1]) == problems
    assert [host.asked.count("/robots.txt") for host in hosts] == [1, 1]


def test_robots_of_a_site_that_moved_is_asked_for_once(harvest, web):
    new = hosting(web, RULES)
    old = web.site({"/robots.txt": redirect(f"{new.root}/robots.txt"), "/sitemap.xml": index(*on(new))})
    assert [problem.code for problem in harvest(old)[1]] == ["disallowed"]
    assert new.asked.count("/robots.txt") == 1


def test_robots_that_redirect_to_each_other_hold_nothing_up(harvest, web):
    one, other = hosting(web, None), hosting(web, None)
    one.files["/robots.txt"], other.files["/robots.txt"] = (redirect(f"{to.root}/robots.txt") for to in (other, one))
    assert harvest(listing(web, *on(one, other)), per_host=8)[1] == []
