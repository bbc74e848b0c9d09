"""The status page, in Chromium."""

import html
import shlex
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from harvester.admin import operate
from harvester.core.model import Code, utc
from harvester.core.remedies import REMEDIES
from harvester.crawl.roots import parse_root
from harvester.service import pages
from harvester.store.sites import registry
from tests.rig.fleet import Fleet, codes
from tests.rig.servers import until
from tests.rig.web import feed, index, urlset
from tests.service.programs import program, request, serve

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
OVERFLOWS = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).map(box => box.id)"
CONTRASTS = """elements => elements.map(element => {
  const pen = document.createElement("canvas").getContext("2d")
  const luminance = colour => {
    pen.fillStyle = colour
    pen.fillRect(0, 0, 1, 1)
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
      .map(v => v / 255 <= 0.04045 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
  }
  let behind = element
  while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)") behind = behind.parentElement
  const ratio = luminance(getComputedStyle(element).color) / luminance(getComputedStyle(behind).backgroundColor)
  return [element.innerText, Math.max(ratio, 1 / ratio)]
})"""
"""As WCAG 2 defines them."""


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic", "--no-proxy-server"])


@pytest.fixture(scope="module")
def watched(web):
    with Fleet(web) as fleet:
        fleet.worker()
        fleet.served = serve(fleet)
        yield fleet


@pytest.fixture(scope="module")
def tab(browser):
    """Shared, since a new tab costs a second of CPU. The page's policy is off, so that escaping alone has to hold."""
    tab = browser.new_page(bypass_csp=True)
    tab.asked, tab.dialogs = [], []
    tab.on("request", lambda request: tab.asked.append(request.url))
    tab.on("dialog", lambda dialog: (tab.dialogs.append(dialog.message), dialog.dismiss()))
    return tab


@pytest.fixture
def page(tab, watched):
    """The fleet's page. No test may lead to a request to another server, or to a dialog."""
    tab.asked.clear()
    tab.dialogs.clear()
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    tab.goto(watched.served.url)
    yield tab
    assert [url for url in tab.asked if not url.startswith(watched.served.url)] == tab.dialogs == []


def _look_up(page, root):
    page.get_by_label("Root").fill(root)
    with page.expect_navigation():
        page.get_by_role("button", name="Look up").click()


def _follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def _rows(page, section):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"#{section} tbody tr").evaluate_all(cells)


def _outcomes(page, site):
    return {row[0].splitlines()[0].removeprefix(site.root): row[2] for row in _rows(page, "sitemaps")}


def _position(page):
    return page.locator(".pages span").inner_text().replace("\N{EN DASH}", "-")


def test_a_failing_site_is_found_from_the_fleet_with_its_tree_problems_and_runs(watched, web, page):
    files = {"/sitemap.xml": index("/shop.xml", "/news.xml"), "/shop.xml": index("/a.xml"), "/news.xml": urlset("/n")}
    site = web.site(files | {"/a.xml": urlset("/1", "/2")})
    watched.harvest(site)
    site.files["/news.xml"] = 500
    watched.harvest(site)
    until(lambda: watched.served.metrics()["sites partial"])

    _follow(page, "partial")
    assert [site.root, "partial", "http-error", "3"] in [row[:4] for row in _rows(page, "sites")]
    _follow(page, site.root)
    assert [(*row[0].removeprefix(site.root).split()[:2], *row[2:4]) for row in _rows(page, "sitemaps")] == [
        ("/sitemap.xml", "unchanged", "3"),
        ("/shop.xml", "unchanged", "2"),
        ("/a.xml", "unchanged", "2"),
        ("/news.xml", "http-error:", "failed", "1"),
    ]
    top, shop, leaf, news = (cell.bounding_box()["x"] for cell in page.locator("#sitemaps td > div").all())
    assert top < shop == news < leaf
    assert "500" in page.inner_text("#problems")
    assert [row[2:5] for row in _rows(page, "runs")] == [["partial", "3", "0"], ["complete", "3", "3"]]


def test_markup_from_a_site_or_a_look_up_stays_text(watched, web, page):
    escaped = html.escape(MARKUP)
    entries = f"<urlset><url><loc>ROOT/a</loc><lastmod>&quot;&gt;{escaped}</lastmod></url></urlset>"
    site = web.site({"/sitemap.xml": index("/a.xml?&amp;lt;b&amp;gt;", "/'onclick='alert(3)&quot;&gt;.xml")})
    site.otherwise = entries
    site.files["/robots.txt"] = site.files["/sitemap_index.xml"] = 404
    summary = watched.harvest(site)
    assert any(MARKUP in problem.message for problem in summary.problems)

    _look_up(page, site.root.removeprefix("http://"))
    shown = [case.splitlines() for case in page.locator("#problems li").all_inner_texts()]
    assert shown == [[problem.message, problem.sitemap] for problem in summary.problems]
    assert "onclick" in page.inner_text("#sitemaps")
    assert page.locator("img, script, b, [onclick]").count() == 0

    _look_up(page, f'">{MARKUP}')
    assert MARKUP in page.inner_text("main")
    assert page.locator("img, script").count() == 0


def test_no_credential_is_shown(watched, web, page):
    site = web.site()
    with_user = site.root.replace("//", "//ann:hunter2@")
    site.files["/robots.txt"] = f"Sitemap: {with_user}/a.xml\nSitemap: ROOT/b.xml?page=1&api_key=hunter2"
    for path in ("c?auth[token]=hunter2", "d;token=hunter2", "e?next=https%3A%2F%2Fa.test%2F%3Ftoken%3Dhunter2"):
        site.files["/robots.txt"] += f"\nSitemap: ROOT/{path}"
    watched.harvest(with_user, header=["X-Key: hunter2"])
    _look_up(page, with_user)
    assert "/a.xml" in page.inner_text("#problems") and "/b.xml?page=1&api_key=***" in page.inner_text("#sitemaps")
    assert page.inner_text("#sitemaps").count("***") == 5 and "hunter2" not in page.content()


def test_a_page_is_found_under_a_near_spelling_and_a_site_by_part_of_its_name(watched, web, page):
    site = web.site({"/sitemap.xml": urlset("/shoes 2026-01-02")}, "http://xn--bcher-shop-9db.test")
    watched.harvest(site)
    for typed in ("www.bücher-shop.test/shoes", "https://bücher-shop.test/shoes/"):
        _look_up(page, typed)
        assert page.get_by_label("Root").input_value() == typed and "`" not in page.inner_text("main")
        assert "another spelling" in page.inner_text("#lookup")
        _follow(page, f"{site.root}/shoes")
        assert "is stored" in (said := page.inner_text("#lookup")) and "2026-01-02" in said
    _look_up(page, f"{site.root}/boots")
    assert "do not list it" in page.inner_text("#lookup")
    _look_up(page, f"{site.root}/sitemap.xml")
    assert page.locator("#sitemaps").count() == 1 and page.locator("#lookup").count() == 0

    for typed in ("BÜCH", "https://www.bücher-shop.test", "r-sh"):
        _look_up(page, typed)
        assert [row[0] for row in _rows(page, "sites")] == [f"{site.root} bücher-shop.test"]
    _look_up(page, "elsewhere.test")
    assert "not in the store" in (said := page.inner_text("main")) and "`" not in said


def test_a_problem_has_its_remedy_and_leads_to_the_sites_that_have_it_now(watched, web, page):
    sites = [web.site({"/sitemap.xml": index("/a.xml"), "/a.xml": urlset("/1", "/2")[:-20]}) for _ in range(2)]
    watched.harvest_all(sites)
    page.reload()
    assert ["truncated", "2 sites"] in _rows(page, "problems")
    sites[0].files["/a.xml"] = urlset("/1")
    watched.harvest(sites[0])
    page.reload()
    assert ["truncated", "1 site"] in _rows(page, "problems")
    _follow(page, "truncated")
    assert [row[0] for row in _rows(page, "sites")] == [sites[1].root]
    _follow(page, sites[1].root)
    assert REMEDIES[Code.TRUNCATED].cause in page.inner_text("#problems")


def test_a_site_without_a_sitemap_lists_what_was_tried(watched, web, page):
    watched.harvest(site := web.site(), path=["/own.xml"])
    _look_up(page, site.root)
    robots, *tried = page.locator("#tried li").all_inner_texts()
    assert "robots.txt" in robots and "/own.xml" in site.paths(tried)
    assert site.paths(tried) == sorted(set(site.asked) - {"/robots.txt"})


def test_what_a_failed_index_lists_is_not_shown_as_read(watched, web, page):
    site = web.site({"/sitemap.xml": index("/b.xml"), "/b.xml": index("/a.xml"), "/a.xml": urlset("/1")})
    watched.harvest(site)
    site.files["/sitemap.xml"] = 500
    watched.harvest(site)
    _look_up(page, site.root)
    assert _outcomes(page, site) == {"/sitemap.xml": "failed", "/b.xml": "kept", "/a.xml": "kept"}


def test_an_absent_guess_is_no_failure_while_the_first_run_goes_on(watched, web, page):
    released = threading.Event()
    site = web.site({"/sitemap.xml": lambda _: released.wait(60) and urlset("/1")})
    run = threading.Thread(target=watched.harvest, args=[site])
    run.start()
    until(lambda: _look_up(page, site.root) or _rows(page, "sitemaps"))
    released.set()
    run.join()
    assert _outcomes(page, site) == {"/sitemap_index.xml": "absent"} and page.locator(".badge.failed").count() == 0


def test_a_fleet_whose_every_site_fails_is_not_said_to_keep_up(new_fleet, web, browser):
    fleet, sites = new_fleet(), [web.site({"/robots.txt": 503}) for _ in range(2)]
    fleet.worker()
    fleet.harvest_all(sites)
    with browser.new_page() as page:
        page.goto(serve(fleet).url)
        assert "Every site failed" in page.inner_text(".notice.bad") and page.inner_text("h1") == "Fleet"
        _follow(page, "List them")
        assert [row[:2] for row in _rows(page, "sites")] == [[site.root, "failed"] for site in sites]


def test_freshness_is_shown_for_the_fleet_and_for_each_file(new_fleet, web, browser):
    fleet, site = new_fleet(), web.site().shards(a=urlset("/1"), b=urlset("/2"))
    fleet.worker()
    fleet.paced(site)
    swept = len(site.requests)
    site.files["/a.xml"] = urlset("/1", *(f"/n{age} {utc(time.time() - age)}" for age in (100, 200, 2000, 200_000)))
    fleet.paced(site, "/a.xml")
    with browser.new_page() as page:
        page.goto(serve(fleet).url)
        assert "4 new pages" in page.inner_text("#freshness") and len(site.requests) > swept
        assert dict(_rows(page, "freshness")) == {
            "Within a minute": "0%",
            "Within 15 minutes": "50%",
            "Within an hour": "75%",
            "Within a day": "75%",
            "Requests in sweeps": str(swept),
            "Requests in visits": str(len(site.requests) - swept),
        }
        _follow(page, site.root)
        assert [row[1] for row in _rows(page, "runs")] == ["visit", "sweep"]
        visits = page.locator("[data-label='Next visit']").all_inner_texts()
        assert [text[:3] for text in visits] == ["in "] * 3


def test_sites_are_paged_by_name_both_ways_and_a_fleet_without_workers_says_so(new_fleet, browser):
    fleet = new_fleet()
    roots = [f"http{'s' * (number % 3 == 0)}://s{number:03}.test" for number in range(2 * pages.SITES_PER_PAGE + 1)]
    fleet.command("add", *roots)
    with browser.new_page() as page:
        page.goto((served := serve(fleet)).url)
        assert "No worker is running" in page.inner_text("main")
        _follow(page, "new")
        seen = _rows(page, "sites")
        while page.get_by_role("link", name="Next page").count():
            _follow(page, "Next page")
            seen += _rows(page, "sites")
        assert [row[0] for row in seen] == roots and _position(page) == "101-101 of 101"
        _follow(page, "Previous page")
        assert [row[0] for row in _rows(page, "sites")] == roots[50:100] and _position(page) == "51-100 of 101"

        _look_up(page, "s01")
        assert [row[0] for row in _rows(page, "sites")] == roots[10:20] and "state=new" in page.url
        page.goto(f"{served.url}?from=https://zzz.test")
        _follow(page, "Previous page")
        assert _position(page) == "52-101 of 101"
        _follow(page, "failed")
        assert _rows(page, "sites") == []


def test_a_big_tree_comes_after_the_runs_in_pages_and_can_be_narrowed(watched, web, page):
    size = pages.SITEMAPS_PER_PAGE
    site = web.site().shards(**{f"s{n}": 500 if n == size else urlset(f"/{n}") for n in range(size + 1)})
    watched.harvest(site, per_host=8)
    page.goto(f"{watched.served.url}site?root={site.root}&page=9")
    assert _position(page) == f"{size + 1}-{size + 2} of {size + 2}"
    assert page.locator("#runs").bounding_box()["y"] < page.locator("#sitemaps").bounding_box()["y"]
    _follow(page, "Previous page")
    assert len(_rows(page, "sitemaps")) == size
    _follow(page, "failed 1")
    assert _outcomes(page, site) == {f"/s{size}.xml": "failed"}


def test_every_link_works_behind_a_proxys_path_prefix_also_from_a_404(watched, web, browser):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = watched.served.get(self.path.removeprefix("/ops/harvester/"))
            self.send_response(answer.status if self.path.startswith("/ops/harvester/") else 502)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(answer.data)

        def log_message(self, *_):
            pass

    watched.harvest(site := web.site().shards(a=urlset("/1"), b=500))
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy, browser.new_page() as page:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        home = f"http://127.0.0.1:{proxy.server_port}/ops/harvester/"
        for path in ("", f"site?root={site.root}/1/", "site?root=site", "site/", "a/b%2Fc/d"):
            page.goto(home + path)
            links = page.locator("a:not(.skip)").evaluate_all("links => links.map(link => link.href)")
            assert home in links and {request(link).status for link in set(links)} == {200}, path
        _look_up(page, site.root)
        assert page.url.startswith(f"{home}find?") and _rows(page, "runs")
        proxy.shutdown()


def test_it_suits_a_phone_a_keyboard_and_weak_eyes(watched, web, page):
    site = web.site().shards(**{"a" * 80: urlset("/1"), "b": 500, "c": urlset("/1", "/2")[:-20]})
    watched.harvest_all([site, web.site(), web.site({"/robots.txt": 503})])
    page.set_viewport_size({"width": 360, "height": 740})
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for path in ("", f"site?root={site.root}/1/"):
            page.goto(watched.served.url + path)
            contrasts = page.locator(".badge, .muted, a, .tabs span, button").evaluate_all(CONTRASTS)
            assert len(contrasts) > 20 and [one for one in contrasts if one[1] < 4.5] == []
            assert page.locator("html, section").evaluate_all(OVERFLOWS) == []
            assert min(cell.bounding_box()["width"] for cell in page.locator(".stacks td.text").all()) > 280

    page.keyboard.press("Tab")
    assert page.locator(":focus").inner_text() == "Skip to content" and page.locator(":focus").bounding_box()["y"] >= 0
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.tagName") == "MAIN"


@pytest.fixture(params=[1280, 768, 360], ids=["desktop", "tablet", "phone"])
def sized(page, request):
    """At each width, the page that a test ends on must fit."""
    page.set_viewport_size({"width": request.param, "height": 800})
    yield page
    assert page.locator("html, section").evaluate_all(OVERFLOWS) == []


def _tabs(page, section):
    return page.locator(f"#{section} .tabs a").all_inner_texts()


def test_one_box_puts_the_nearest_spelling_first_and_the_tabs_count_and_keep_it(watched, web, sized):
    name = f"shop{sized.viewport_size['width']}.test"
    good = [web.site({"/sitemap.xml": urlset("/1")}, f"http://{start}{name}") for start in ("", "a")]
    bad = web.site({"/robots.txt": 503}, f"http://eu.{name}")
    watched.harvest_all([*good, bad])
    for typed in (f"www.{name}", f"{name}.", name):
        _look_up(sized, typed)
        assert sized.get_by_role("searchbox").count() == 1
        assert [row[0] for row in _rows(sized, "sites")] == [good[0].root, good[1].root, bad.root]
    counts = ["all 3", "complete 2", "partial 0", "failed 1", "no-sitemap 0", "new 0"]
    _follow(sized, "failed 1")
    assert [row[0] for row in _rows(sized, "sites")] == [bad.root] and _tabs(sized, "sites") == counts
    assert sized.get_by_role("searchbox").input_value() == name
    _follow(sized, "all 3")
    assert len(_rows(sized, "sites")) == 3
    _look_up(sized, f"eu.{name}")  # no other site has that name
    assert _rows(sized, "runs")
    sized.goto(watched.served.url)
    assert sized.get_by_role("searchbox").count() == 1


def test_every_message_of_a_site_that_only_refuses_is_reached_by_keyboard(watched, web, sized):
    site = web.site()
    site.otherwise = 403
    summary = watched.harvest(site, path=[f"/s{number}.xml" for number in range(8)])
    _look_up(sized, site.root)
    assert len(summary.problems) > 5 and sized.locator("#problems li:visible").count() == 5
    sized.locator("#problems summary").focus()
    sized.keyboard.press("Enter")
    shown = [case.splitlines() for case in sized.locator("#problems li:visible").all_inner_texts()]
    assert shown == [[problem.message, problem.sitemap] for problem in summary.problems]
    assert sized.locator("[title]:not(time)").count() == 0


def test_a_disallowed_sitemap_is_no_failure_and_its_remedy_works_as_shown(watched, web, sized):
    site = web.site().shards(**{"private": urlset("/1"), "a-long-name-" * 6: urlset("/2")})
    site.files["/robots.txt"] = "User-agent: *\nDisallow: /private"
    watched.paced(site)
    _look_up(sized, site.root)
    assert _tabs(sized, "sitemaps") == ["all 3", "failed 0", "with problems 1"]
    assert "complete" in sized.inner_text("h1") and sized.locator(".failed").count() == 0
    assert "robots.txt" in sized.inner_text("#sitemaps") and sized.locator("[data-label='Next visit']").count() == 3

    command = sized.locator(".remedy code").inner_text()
    assert command == f"harvester add {site.root} --update --ignore-robots"
    if sized.viewport_size["width"] == 1280:
        assert watched.command(*shlex.split(command)[1:]).returncode == 0
        assert registry.find(watched.store, site.root).plan.options.ignore_robots


def test_a_pages_history_is_told_in_words(watched, web, sized):
    site = web.site()
    for listed in (feed("/story"), feed("/next")):
        site.files["/sitemap.xml"] = listed
        watched.harvest(site)
    _look_up(sized, f"{site.root}/story")
    added, expired = sized.locator("#history li").all_inner_texts()
    assert "first sweep" in added and "only left a feed" in expired and " UTC " in expired
    _look_up(sized, f"{site.root}./next")
    assert "another spelling" in sized.inner_text("#lookup")
    _look_up(sized, f"{site.root}/never")
    assert "no event" in sized.inner_text("#lookup")


def test_a_file_that_lost_entries_is_not_said_to_have_lost_nothing(watched, web, page):
    entries = "<url><loc>ROOT/a?b&c</loc></url><url><loc>ROOT/d<</url><url><loc>ROOT/e</loc></url>"
    summary = watched.harvest(site := web.site({"/sitemap.xml": f"<urlset>{entries}</urlset>"}))
    _look_up(page, site.root)
    assert codes(summary) == ["entries-lost", "repaired"] and "Nothing" not in page.inner_text("#problems")


def test_the_next_page_is_a_few_keys_away_and_a_label_narrows_the_list(watched, sized):
    size = pages.SITES_PER_PAGE
    roots = [f"https://many{number:02}.example" for number in range(size + 1)]
    operate.add(watched.store, [(parse_root(root), {"label": {"customer": "a&b"}}) for root in roots])
    _look_up(sized, roots[0])
    _follow(sized, "customer=a&b")
    assert _tabs(sized, "sites")[0] == f"all {size + 1}"
    sized.goto(sized.url.partition("#")[0])
    for _ in range(12):
        sized.keyboard.press("Tab")
    assert sized.locator(":focus").inner_text() == "Next page"
    with sized.expect_navigation():
        sized.keyboard.press("Enter")
    assert [row[0] for row in _rows(sized, "sites")] == roots[size:]


def test_a_page_number_out_of_range_gives_the_nearest_page_and_nonsense_a_plain_refusal(watched, web, page):
    watched.harvest(site := web.site({"/sitemap.xml": urlset("/1")}))
    for number in (0, -1):
        assert page.goto(f"{watched.served.url}site?root={site.root}&page={number}").ok and _rows(page, "sitemaps")
    assert page.goto(f"{watched.served.url}site?root={site.root}&page=x").status == 404
    assert page.inner_text(".notice") == "There is no such page. Leave 'page' out of its address."
