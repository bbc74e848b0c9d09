import json
import re
import time

import pytest
from playwright.sync_api import sync_playwright

from harvester.audit import sections
from harvester.core.model import utc
from tests.rig.fleet import environment, harvester
from tests.rig.web import XMLNS, urlset
from tests.service.programs import program

DAYS = {"blog": 2, "shop": 400}
MARKUP = "<img src=x onerror=alert(1)>"


def aged(path, days):
    return f"{path} {utc(time.time() - days * 86_400)}"


def in_languages(**pages):
    links = "".join(f'<x:link hreflang="{code}" href="ROOT/{path}"/>' for code, path in pages.items())
    entries = "".join(f"<url><loc>ROOT/{path}</loc>{links}</url>" for path in dict.fromkeys(pages.values()))
    return f'<urlset {XMLNS} xmlns:x="urn:x">{entries}</urlset>'


@pytest.fixture
def profile(web, tmp_path):
    env = environment(http_proxy=web.address, HARVESTER_DATA_DIR=str(tmp_path / "store"))
    return lambda *args: harvester("profile", *args, "--retries", 0, env=env, cwd=tmp_path)


@pytest.fixture
def sites(web):
    blog = [aged(f"/blog/{days}", days) for days in (-3, 6.9, 7.1, 29.9, 31, 91, 366)]
    news = '<n:news xmlns:n="urn:n"><n:publication><n:language>FR</n:language></n:publication></n:news></url>'
    return (
        web.site().shards(
            a=urlset(*blog, "/blog/", "/about/", "/?q=a/b", aged("/x", 400)),
            b=urlset(aged("/x", 1), blog[0]),
            c=in_languages(**{"x-default": "shop/en", "en-GB": "shop/en", "de": "shop/de"}),
        ),
        web.site({"/sitemap.xml": urlset("/shop/1").replace("</url>", news)}),
    )


def test_each_url_counts_once_by_folder_age_and_language(profile, sites, tmp_path):
    one, other = json.loads(profile(*(site.root for site in sites), "--json").stdout)["sites"]
    assert (one["site"], one["state"], one["stored"], one["urls"]) == (sites[0].root, "complete", False, 13)
    assert list(one["folders"].items()) == [("/shop/", 2), ("/blog/", 8), ("/", 3)]
    assert one["ages"] == {"future": 1, "week": 2, "month": 2, "quarter": 1, "year": 1, "older": 1, "undated": 5}
    assert list(one["languages"].items()) == [("fr", 0), ("de", 1), ("en", 1), ("(not stated)", 11)]
    assert (other["folders"], other["languages"]["fr"]) == ({"/shop/": 1, "/blog/": 0, "/": 0}, 1)
    assert not (tmp_path / "store").exists()


def test_the_text_names_the_largest_and_sums_up_the_rest(profile, sites):
    text = profile(sites[0].root, "--top", 1).stdout
    assert re.search(r"/blog/ +8 +62%\n *\(other\) +5 +38%", text) and "/shop/" not in text


def test_a_stored_site_is_not_read_again_unless_forced(fleet, sites):
    def profiled(*args):
        return json.loads(fleet.command("profile", site.root, "--json", *args).stdout)["sites"][0]

    fleet.harvest(site := sites[0])
    site.requests.clear()
    stored = profiled()
    assert (stored["stored"], profiled("--include", "/shop/")["urls"], site.requests) == (True, 2, [])
    assert profiled("--force") | {"stored": True, "read": stored["read"]} == stored and site.requests


def test_a_site_that_could_not_be_read_is_not_passed_off_as_small(profile, web, tmp_path):
    done = profile(web.site().shards(a=urlset("/1 never"), b=500).root, web.site().root, "-o", "p.html")
    assert done.returncode == 1
    for text in (done.stdout, (tmp_path / "p.html").read_text()):
        assert "could not be read: http-error." in text and "No sitemap was found" in text


@pytest.mark.parametrize(("args", "cause"), [(["a.test", "-o", "p.csv"], ".html"), (["urls.csv"], "file")])
def test_bad_input_gets_one_line(profile, args, cause):
    done = profile(*args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and cause in done.stderr


def test_the_page_needs_no_network_and_a_sites_text_stays_text(profile, sites, web, tmp_path):
    folder = MARKUP.replace("<", "%3C").replace(" ", "%20")
    hostile = web.site().shards(a=urlset(f"/{folder}/1", "/%E2%80%AE%1B/1"), b=in_languages(**{"&lt;script>": "1"}))
    done = profile(sites[0].root, hostile.root, "-o", "p.html")
    assert not re.search("[\x1b\u202e]", done.stdout + (tmp_path / "p.html").read_text())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium-headless-shell"), args=["--no-proxy-server"]
        )
        page, asked = browser.new_context(offline=True, bypass_csp=True).new_page(), []  # escaping alone has to hold
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address := (tmp_path / "p.html").as_uri())
        assert asked == [address] and page.locator("img, script, a").count() == 0
        assert {f"/{MARKUP}/", "<script>"} <= set(page.locator("tbody th").all_inner_texts())
        row = page.get_by_role("table", name="Section", exact=True).get_by_role("row").filter(has_text="/blog/")
        assert row.inner_text().split() == ["/blog/", "8", "62%", "0"]
        bar, whole = (row.locator(name).first.bounding_box()["width"] for name in ("rect", "svg"))
        assert bar / whole == pytest.approx(8 / 13, abs=0.01)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("[...document.querySelectorAll('section')].every(s => s.scrollWidth <= s.clientWidth)")


def test_sections_lie_below_language_folders_and_have_their_own_ages(profile, web, tmp_path):
    site = web.site()
    pages = [aged(f"/{language}/{folder}/1", days) for language in ("en", "de") for folder, days in DAYS.items()]
    site.files["/sitemap.xml"] = urlset(*pages, f"{site.root.replace('//', '//help.')}/a/1")
    (found,) = json.loads(profile(site.root, "--json").stdout)["sites"]
    subdomain = site.root.replace("http://", "help.")
    assert found["folders"] == {"/blog/": 2, "/shop/": 2, subdomain: 1}
    ages = {name: {age: n for age, n in counts.items() if n} for name, counts in found["folder_ages"].items()}
    assert ages == {"/blog/": {"week": 2}, "/shop/": {"older": 2}, subdomain: {"undated": 1}}
    assert found["languages"] == {"de": 2, "en": 2, "(not stated)": 1}
    text = profile(site.root, "-o", "p.html").stdout
    page = re.sub("<[^>]*>", " ", (tmp_path / "p.html").read_text())
    for report in (text, page):
        assert re.search(r"/blog/\s+Up to 7 days.*/shop/\s+Over a year", report, re.S)


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("www.a.test/pt-BR/blog/1", ("/blog/", False, "pt")),
        ("a.test:81/ca/fr/blog/", ("/blog/", True, "fr")),
        ("a.test/en/us/blog/a/b/c/", ("/blog/", False, "en")),
        ("a.test/de/", ("/", False, "de")),
        ("a.test/de/about", ("/", False, "de")),
        ("a.test/tv/news/1", ("/tv/", False, None)),
        ("a.test/app#/de/x", ("/", False, None)),
        ("de.a.test/blog/1", ("/blog/", False, "de")),
        ("shop.a.test/de/x/1", ("shop.a.test", False, "de")),
    ],
)
def test_an_address_shows_its_section_and_language(address, place):
    assert sections.place(f"https://{address}", "a.test") == place


def test_alternates_count_under_their_languages_but_not_as_pages(profile, web):
    links = '<x:link xmlns:x="urn:x" hreflang="en" href="ROOT/1"/><x:link xmlns:x="urn:x" hreflang="fr" href="ROOT/2"/>'
    site = web.site({"/sitemap.xml": urlset("/1").replace("</url>", f"{links}</url>")})
    (found,) = json.loads(profile(site.root, "--json").stdout)["sites"]
    assert (found["urls"], found["languages"]) == (1, {"en": 1, "fr": 1, "(not stated)": 0})


def test_the_report_names_its_filters(profile, sites, tmp_path):
    text = profile(sites[0].root, "--include", "/blog/", "-o", "p.html").stdout
    for report in (text, (tmp_path / "p.html").read_text()):
        assert re.search("not the whole site: (<code>)?--include /blog/", report)


def test_a_stored_sites_own_filters_are_named_too(fleet, sites):
    def profiled(*args):
        return json.loads(fleet.command("profile", site.root, "--json", *args).stdout)["sites"][0]

    fleet.harvest(site := sites[0], exclude=["/shop/"])
    assert profiled("--include", "x")["filters"] == ["--include x", "(its harvest's filters dropped 2 entries)"]
    assert profiled("--sitemap-include", "c.xml")["urls"] == 2


def test_a_run_that_read_nothing_keeps_the_earlier_page(profile, web, tmp_path):
    (tmp_path / "p.html").write_text("kept")
    assert profile(web.site({"/robots.txt": 503}).root, "-o", "p.html").returncode == 1
    assert (tmp_path / "p.html").read_text() == "kept"
