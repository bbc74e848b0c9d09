"""`harvest --verify`, which checks every page."""

import gzip
import itertools
import time
from datetime import datetime

import pytest

from harvester.core.model import utc
from harvester.crawl.backoff import MOST_SILENCES
from harvester.crawl.look import MOST_BYTES
from harvester.crawl.trust import PageState
from harvester.engine import check, follow, rounds
from harvester.engine.schedule import reconcile
from harvester.store import counters, keys
from harvester.store.sites import contents, entry_pages
from tests.rig.fleet import codes
from tests.rig.pages import FEB, JAN, MAR, Published, page
from tests.rig.web import BOT_CHECKS, Reply, in_turn, most_at_once, redirect
from workers import jobs

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def site(fleet, web):
    site = Published(fleet, web.site())
    assert site.harvest() == {}
    return site


def test_first_harvest_takes_one_fingerprint_of_each_page_and_stores_no_text(fleet, site):
    assert site.pages_asked == sorted(site.dates)
    assert (site.summary.added, site.summary.checked, site.status["fingerprints"]) == (12, 12, 12)
    assert max(map(len, fleet.store.sites.call("HVALS", keys.site(site.site.root, "pages")))) < 48


def test_rebuild_announces_only_the_edited_page(fleet, site):
    site.texts["/3"] = "Another text."
    site.deploy("2", stamp=FEB)
    assert site.harvest() == {"/3": "content"}
    assert (site.events[0]["lastmod"], site.events[0]["previous_lastmod"]) == (FEB, JAN)
    assert (site.summary.changed, site.summary.spared, site.verdict) == (1, 11, "rebuild")
    assert contents.entry(fleet.store, site.site.root, f"{site.site.root}/4")["lastmod"] == JAN
    paged, _ = entry_pages.page(fleet.store, site.site.root, entry_pages.EntryPlace(given={}), 100)
    assert sorted(entry["lastmod"] for entry in paged) == [JAN] * 11 + [FEB]

    site.texts["/4"] = "Edited too."
    site.deploy("3", stamp=MAR)
    assert site.harvest() == {"/4": "content"}
    assert (site.events[0]["lastmod"], site.events[0]["previous_lastmod"]) == (MAR, JAN)
    assert counters.read(fleet.store)["spared"] >= 11


def test_unchanged_pages_are_asked_for_conditionally(site):
    assert site.harvest() == {}
    assert [request.status for request in site.site.requests if request.url[-1].isdigit()] == [304] * 12


def test_edit_that_no_date_shows_is_announced_with_its_whole_entry(site):
    site.texts["/5"] = "Edited in silence."
    site.deploy()
    files = site.site.files
    files["/sitemap.xml"] = files["/sitemap.xml"].replace("</url>", "<priority>0.9</priority></url>")
    assert site.harvest() == {"/5": "content"}
    (event,) = site.events
    assert (event["lastmod"], event["priority"], event["sitemap"]) == (JAN, 0.9, f"{site.site.root}/sitemap.xml")
    assert not {"previous_lastmod", "status"} & event.keys()
    assert site.verdict == "incomplete" and site.harvest() == {}


def test_date_that_follows_its_edit_makes_no_second_event_and_clears_the_verdict(site):
    site.texts["/5"] = "Edited before the sitemap was."
    site.deploy()
    site.harvest()
    site.dates["/5"] = FEB
    site.deploy()
    assert site.harvest() == {} and site.verdict == "own"


@pytest.mark.parametrize("status", [404, 410])
def test_page_that_goes_and_returns_has_one_event_each_time(fleet, site, status):
    site.site.files["/2"] = status
    assert site.harvest() == {"/2": "content"} and site.events[0]["status"] == status
    site.deploy(stamp=FEB)
    site.site.files["/2"] = status
    assert site.harvest() == {} and "/2" in fleet.pages(site.site)
    site.deploy()
    assert site.harvest() == {"/2": "content"} and site.events[0]["status"] == 200
    assert site.verdict == "rebuild"


def _ever_different():
    texts = (page(f"Visitor {word} is here.") for word in itertools.product("abcdefgh", repeat=3))
    return lambda _: next(texts)


@pytest.mark.parametrize(
    ("path", "reply", "cause"),
    [
        ("/robots.txt", "User-agent: *\nDisallow: /7", "disallowed"),
        ("/7", 500, "failed"),
        ("/7", 403, "failed"),
        ("/7", 304, "failed"),
        ("/7", redirect("ROOT/7"), "failed"),
        ("/7", page("Page /7.", headers={**HTML, "Content-Length": "9999"}), "failed"),
        ("/7", Reply(b"x" * (MOST_BYTES + 1)), "failed"),
        ("/7", Reply(gzip.compress(b"x" * (MOST_BYTES + 1)), headers={"Content-Encoding": "gzip"}), "failed"),
        ("/7", Reply(BOT_CHECKS["Cloudflare"], headers=HTML), "bot-check"),
        ("/7", Reply(BOT_CHECKS["DataDome"], 403, HTML), "bot-check"),
        ("/7", Reply("<!doctype html><title>App</title><div id=root></div>", headers=HTML), "no-text"),
        ("/7", _ever_different(), "unstable"),
        ("/7", in_turn(404, page("Page /7.")), "unstable"),
    ],
    ids=lambda value: str(value) if isinstance(value, str | int) else "",
)
def test_moved_lastmod_is_announced_if_its_page_cannot_be_judged(site, path, reply, cause):
    site.dates["/7"] = FEB
    site.deploy()
    site.site.files[path] = reply
    assert site.harvest() == {"/7": "lastmod"}
    assert (site.events[0]["lastmod"], site.events[0]["previous_lastmod"]) == (FEB, JAN)
    assert codes(site.summary) == ["unverified"] and f"(1 {cause})" in site.summary.problems[0].message
    assert site.summary.state == "complete"

    site.deploy()
    assert site.harvest() == {} and codes(site.summary) == []


def test_page_cannot_lead_a_check_past_the_address_guard(site, loopback):
    private = loopback({"/secret": page("Private.")})
    site.dates["/7"] = FEB
    site.deploy()
    site.site.files["/7"] = redirect(f"{private.root}/secret")
    assert site.harvest() == {"/7": "lastmod"} and private.requests == []


def test_moved_lastmod_is_announced_if_its_page_has_no_fingerprint(fleet, web):
    site = Published(fleet, web.site())
    site.harvest(verify=False)
    site.deploy(stamp=FEB)
    assert site.harvest() == dict.fromkeys(site.dates, "rebuild")
    assert site.status["fingerprints"] == 12


def test_moved_lastmod_is_announced_if_the_first_fingerprint_may_hold_its_edit(fleet, web):
    site = Published(fleet, web.site(), pages=1)

    def edit_before_answering(_):
        time.sleep(1)
        site.dates["/0"] = utc(time.time())
        time.sleep(1.1)
        return page(site.texts["/0"])

    site.site.files["/0"] = edit_before_answering
    site.harvest()
    site.deploy()
    assert site.harvest() == {"/0": "lastmod"}


@pytest.mark.parametrize(
    ("lastmod", "checked", "can_judge"),
    [("02T00:00", "02T11:00", False), ("02T00:00", "02T09:00", True), ("02T11:30", "02T11:00", True)],
)
def test_first_fingerprint_may_hold_an_edit_that_is_dated_by_its_day(lastmod, checked, can_judge):
    first = PageState(datetime.fromisoformat(f"2026-03-{checked}:30Z").timestamp(), b"12345678", is_first=True)
    assert first.can_judge(f"2026-03-{lastmod}:00Z", file_read_before="2026-03-02T09:00:00Z") is can_judge


def test_moved_lastmod_of_a_route_is_announced_since_no_request_shows_its_page(fleet, web):
    site = Published(fleet, web.site(), pages=0)
    site.texts["/#/about"] = "About."
    for lastmod, said in ((JAN, {}), (FEB, {"/#/about": "lastmod"})):
        site.dates["/#/about"] = lastmod
        site.deploy()
        site.site.files["/"] = page("The same for every route.")
        assert site.harvest() == said


def test_edit_during_an_outage_of_the_page_is_found_afterwards(site):
    site.site.files["/1"] = 503
    assert site.harvest() == {}
    site.texts["/1"] = "Edited meanwhile."
    site.deploy()
    assert site.harvest() == {"/1": "content"}


def test_stale_validator_does_not_hide_an_edit_that_a_date_shows(site):
    site.dates["/1"] = FEB
    site.deploy()
    edited = page("Edited.", etag=False)
    site.site.files["/1"] = lambda request: 304 if "If-None-Match" in request.headers else edited
    assert site.harvest() == {"/1": "content"}


def test_anything_but_html_is_judged_by_its_bytes(site):
    for body, said in ((b"%PDF 1", {"/1": "content"}), (b"%PDF 1", {}), (b"%PDF  1", {"/1": "content"})):
        site.site.files["/1"] = Reply(body, headers={"Content-Type": "application/pdf"}, etag=False)
        assert site.harvest() == said


def test_added_and_removed_do_not_wait_for_a_check(fleet, site):
    del site.dates["/0"]
    site.dates["/12"], site.texts["/12"] = JAN, "New."
    site.deploy()
    seen = []
    site.site.files["/12"] = lambda _: seen.append(fleet.pages(site.site)) or page("New.")
    site.harvest()
    assert seen == [sorted(site.dates)] and "/0" not in site.pages_asked
    assert site.status["fingerprints"] == 12


def test_harvest_without_verify_goes_by_the_dates_and_repeats_no_edit_later(site):
    site.deploy("2", stamp=FEB)
    assert site.harvest() == {}
    site.texts["/1"], site.dates["/1"] = "Edited.", MAR
    site.deploy()
    assert site.harvest(verify=False) == {"/1": "lastmod"} and site.pages_asked == []
    assert site.events[0]["previous_lastmod"] == JAN
    assert site.harvest() == {}


def test_page_requests_are_polite_and_keep_credentials_to_the_site(fleet, web):
    site, other = Published(fleet, web.site(), pages=8), web.site({"/moved": page("Moved.")})
    site.site.files |= {path: page(path, delay=0.02) for path in site.dates} | {"/0": redirect(f"{other.root}/moved")}
    site.site.files["/1"] = in_turn(Reply(status=429, headers={"Retry-After": "2"}), page("Later."))
    site.harvest(auth="user:secret", per_host=1, retries=1)
    assert site.status["fingerprints"] == 8 and most_at_once(site.site.requests) == 1
    assert all("Authorization" in request.headers for request in site.site.requests)
    assert other.asked == ["/robots.txt", "/moved"] and not any("Authorization" in r.headers for r in other.requests)
    refused, following = next(pair for pair in itertools.pairwise(site.site.requests) if pair[0].status == 429)
    assert following.began - refused.ended >= 2


def test_change_is_confirmed_across_a_crawl_delay(fleet, web):
    site = Published(fleet, web.site(), pages=3)
    site.harvest()
    site.texts["/1"] = "Edited."
    site.deploy()
    site.site.files["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.1"
    assert site.harvest() == {"/1": "content"}
    assert site.pages_asked == ["/0", "/1", "/1", "/2"]
    assert min(b.began - a.ended for a, b in itertools.pairwise(site.site.requests)) >= 0.09


@pytest.fixture
def short_rounds(new_fleet, loopback, monkeypatch):
    """A site of one page, whose every wait outlasts a round. Its jobs are done in this process."""
    monkeypatch.setattr(rounds, "_LONGEST_ROUND", 0.2)
    fleet = new_fleet()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(jobs, "_store", fleet.store)
    monkeypatch.setattr(follow, "reconcile", lambda store: (reconcile(store), fleet.do_jobs_here()))
    return Published(fleet, loopback(), pages=1)


def test_redirect_is_followed_though_the_crawl_delay_outlasts_the_round(short_rounds):
    site = short_rounds
    site.site.files |= {"/0": redirect("ROOT/moved"), "/moved": page("Moved.")}
    site.site.files["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.3\nSitemap: ROOT/sitemap.xml"
    site.harvest(seconds=8)
    assert site.status["fingerprints"] == 1 and site.pages_asked == ["/0"]


def test_retries_run_out_though_each_outlasts_the_round(short_rounds):
    site = short_rounds
    site.site.files["/0"] = 429
    site.harvest(retries=1, seconds=8)
    assert site.pages_asked == ["/0", "/0"] and codes(site.summary) == ["unverified"]


def test_checks_go_on_though_the_queue_stays_long(short_rounds, monkeypatch):
    monkeypatch.setattr(check, "_LONG_QUEUE", 0)
    short_rounds.harvest(seconds=8)
    assert short_rounds.status["fingerprints"] == 1


def test_host_that_keeps_refusing_pages_is_left_alone(fleet, web):
    site = Published(fleet, web.site(), pages=40)
    site.harvest()
    site.deploy(stamp=FEB)
    site.site.files |= dict.fromkeys(site.dates, 429)
    assert site.harvest(per_host=1) == dict.fromkeys(site.dates, "rebuild")
    assert len(site.pages_asked) == MOST_SILENCES


def test_removing_the_site_leaves_nothing_of_its_pages(fleet, site):
    site.deploy("2", stamp=FEB)
    site.harvest()
    assert fleet.command("remove", site.site.root).returncode == 0
    assert [key for key in fleet.all_keys() if f"{{{site.site.root}}}" in key] == []


def with_lines(site, **lines):
    """Rebuild the site with short lines that no rule knows. Each value is a function of the page's number."""
    for path in site.dates:
        shown = "".join(f"<div>{name.title()} {value(int(path[1:]))}</div>" for name, value in lines.items())
        site.site.files[path] = Reply(page(site.texts[path]).body.replace("</main>", f"{shown}</main>"), headers=HTML)


def test_counter_that_no_rule_knows_is_learnt_and_hides_no_edit(fleet, web):
    site, said = Published(fleet, web.site(), lastmod=None), []
    for deploy in range(5):
        site.texts["/1"] = "Edited." if deploy == 4 else site.texts["/1"]
        with_lines(
            site,
            gazers=lambda number, deploy=deploy: 100 * number + deploy,
            weight=lambda number, deploy=deploy: 7 if (number, deploy) == (2, 4) else 5,
            cost=lambda number, deploy=deploy: "$9" if (number, deploy) == (3, 4) else "$8",
        )
        said.append(site.harvest(per_host=1))
    # The first time, a counter cannot be told from an edit to every page.
    assert len(said[1]) == 12 and len(said[2]) <= 3 and said[3] == {}
    assert said[4] == dict.fromkeys(["/1", "/2", "/3"], "content")


def test_prices_that_move_on_every_page_again_and_again_are_edits(fleet, web):
    site = Published(fleet, web.site(), lastmod=None)
    for deploy in range(4):
        price = f"€{deploy}</div><div class=price>{deploy}" if deploy < 2 else f"€1</div><div class=price>{deploy}"
        with_lines(site, now=lambda _, price=price: price)
        assert len(site.harvest()) == (12 if deploy else 0)


def test_counter_that_moves_with_every_request_stops_making_pages_unstable(fleet, web):
    site, views = Published(fleet, web.site()), itertools.count()

    def counted(path):
        body = page(site.texts[path]).body
        return lambda _: Reply(body.replace("</main>", f"<div>Gazers {next(views)}</div></main>"), headers=HTML)

    for month in range(1, 5):
        site.deploy(stamp=f"2026-0{month}-01T00:00:00Z")
        site.site.files |= {path: counted(path) for path in site.dates}
        said = site.harvest(per_host=1)
    assert said == {} and site.summary.spared == 12
