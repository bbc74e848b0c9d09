import csv
import itertools
import json
import re
import shlex
from pathlib import Path

import pytest

from harvester.audit.database import open_database
from harvester.audit.folder import FolderAudit
from harvester.core.settings import Options
from tests.rig.fleet import environment, harvester
from tests.rig.web import PAGE, XMLNS, Reply, index, redirect, urlset

DOCS = Path(__file__).parents[2] / "docs"
SITE = "https://example.com"


def check(*args, **options):
    done = harvester("check", *args, "--json", **options)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return report


def places(report):
    return [(one["sitemap"].rpartition("/")[2], one.get("line"), one["code"]) for one in report["problems"]]


@pytest.fixture
def audit(tmp_path):
    """The line and the code of each finding in a local file."""

    def audit(body, address=f"{SITE}/sitemap.xml"):
        path = tmp_path / "sitemap.xml"
        path.write_bytes(body if isinstance(body, bytes) else body.replace("ROOT", SITE).encode())
        with open_database() as db, path.open("rb") as file:
            FolderAudit(Options(), db, lambda: None).audit(file, path, address)
            db.compare()
            return [(one.line, one.code) for one in db.findings()]

    return audit


def linked(page, *targets):
    named = zip(("sq", "de", "fr", "it", "nl"), targets, strict=False)
    links = "".join(f'<x:link rel="alternate" hreflang="{code}" href="{to}"/>' for code, to in named)
    return f'<url xmlns:x="http://www.w3.org/1999/xhtml"><loc>ROOT{page}</loc>{links}</url>\n'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (urlset("/a 2026-01-01T10:00+02:00", "/b 2026"), []),
        (urlset("/a", "/?a=1&b=2", "/c", "/?c&d"), [(3, "repaired"), (5, "repaired")]),
        (urlset("/a never", "/b", "/c 2026/01/02", "/d 2026-01-02T10:00:00"), [(n, "bad-value") for n in (2, 4, 5)]),
        (urlset("/a").replace("</loc>", "</loc><priority>0,5</priority>"), [(2, "bad-value")]),
        (urlset("/a").replace("</loc>", "</loc><changefreq>Daily</changefreq>"), [(2, "bad-value")]),
        (urlset("None", "a/b", "/c\td", "/" + "e" * 2048), [*((n, "bad-url") for n in (2, 3, 4)), (5, "url-too-long")]),
        *(
            (urlset("/a", "/b").replace("b</loc>", f"b</loc>{extension}"), [(3, code) for code in ("bad-value", *more)])
            for extension, *more in (
                ('<i:image xmlns:i="urn:image"><i:loc>ftp://a.test/</i:loc></i:image>',),
                ('<v:video xmlns:v="urn:v"><v:content_loc>ftp://a.test/</v:content_loc></v:video>', "incomplete-video"),
                ('<n:news xmlns:n="urn:n"><n:publication_date>never</n:publication_date></n:news>', "incomplete-news"),
            )
        ),
        (urlset("/a").replace("</loc>", '</loc><v:video xmlns:v="urn:v"/>'), [(2, "incomplete-video")]),
        (index("/a.xml 2999-01-01"), [(2, "future-lastmod"), (2, "not-checked")]),
        (urlset("/a", "/b", "/a", "/a"), [(4, "duplicate"), (5, "duplicate")]),
        (urlset("http://example.com/", "https://www.example.com/"), [(2, "outside-host"), (3, "outside-host")]),
        (urlset("/a").replace(XMLNS, ""), [(1, "namespace")]),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>' + urlset("/a"), [(1, "encoding")]),
        (urlset(f"{SITE}/a").encode("utf-16"), [(None, "encoding")]),
        (urlset("/a", "/b")[:-20], [(None, "truncated")]),
        ('\ufeff<?xml version="1.0"?><!-- <?xml ?> -->' + urlset("/a"), []),
        ('\n<?xml version="1.0"?>' + urlset("/a"), [(1, "repaired")]),
        ('<!-- a --><?xml version="1.0"?>' + urlset("/a"), [(1, "repaired")]),
        (urlset("/a").replace("url>", "URL>"), [(2, "wrong-element")]),
        (urlset("/a").replace("urlset", "UrlSet"), [(1, "wrong-element")]),
        (urlset("/a", "/b 2026").replace("lastmod", "lastmodified"), [(3, "wrong-element")]),
        (
            urlset("/a").replace("</loc>", "</loc><lastmod></lastmod>\n<priority/>"),
            [(2, "bad-value"), (3, "bad-value")],
        ),
        (urlset("/a").replace("</loc>", '</loc><!-- <b> --><Map xmlns="urn:x"><Data/></Map>'), []),
        (
            f"<s:urlset {XMLNS.replace('=', ':s=')}><s:url><s:loc>ROOT/</s:loc><s:x/></s:url></s:urlset>",
            [(1, "wrong-element")],
        ),
        (f"<urlset {XMLNS}>\n{linked('/a', '/a')}</urlset>", [(2, "bad-hreflang")]),
        (f"<urlset {XMLNS}>\n{linked('/a', 'https://example.de/')}</urlset>", [(2, "no-self-link")]),
        (urlset("/a").replace("</loc>", '</loc><i:image xmlns:i="urn:image">/a.jpg</i:image>'), [(2, "bad-value")]),
        (urlset(*(f"/{n} 2026-01-01" for n in range(153))), [(None, "lastmod-all-equal")]),
        (urlset(*(f"/{n} 2026-01-01" for n in range(9))), []),
        (urlset(*(f"/{n} 2026-01-01" for n in range(153)), "/new 2026-01-02"), []),
        (urlset(), [(None, "empty")]),
        (PAGE, [(None, "web-page")]),
        (index("/sitemap.xml", "/gone.xml"), [(2, "nested-index"), (3, "not-checked")]),
        (index("/a.xml").replace("sitemap>", "url>"), [(2, "wrong-element")]),
        ("ROOT/a\r\n\r\nnonsense\r\nROOT/a\r\n", [(3, "bad-url"), (4, "duplicate")]),
        (
            "<rss>\n<channel>\n" + "<item><link>ROOT/a</link></item>\n" * 2 + "</channel></rss>",
            [(4, "duplicate")],
        ),
        (
            f"<urlset {XMLNS}>\n"
            + linked("/en", "ROOT/en", "ROOT/de", "ROOT/fr", "ROOT/unlisted", "https://example.de/")
            + linked("/de", "ROOT/en", "ROOT/de")
            + linked("/fr", "ROOT/de", "ROOT/fr")
            + "</urlset>",
            [(2, "no-return-link"), (2, "no-return-link"), (4, "no-return-link")],
        ),
    ],
)
def test_each_breach_is_found_at_its_line(audit, body, expected):
    assert audit(body) == expected


def test_lines_hold_through_a_file_of_many_pieces(audit):
    pages = [f"/{n}" for n in range(50_001)]
    pages[30_000], pages[50_000] = "/bad never", "/7"
    body = "<!-- <url> -->\n" + urlset(*pages).replace("<loc>", "\n<loc>")
    assert audit(body) == [(None, "over-protocol-limit"), (60_003, "bad-value"), (100_003, "duplicate")]


def test_a_sites_files_are_counted_and_its_breaches_placed(loopback):
    site = loopback(
        {
            "/robots.txt": "User-agent: *\nDisallow: /*private\nSitemap: ROOT/sitemap.xml",
            "/sitemap.xml": index("/a.xml", "/inner.xml", "/gone.xml", "/a.xml"),
            "/inner.xml": index("/docs/b.xml"),
            "/a.xml": urlset("/1", "/my-private", "http://elsewhere.test/", "/x-sitemap.xml"),
            "/x-sitemap.xml": urlset("/docs/2"),
            "/docs/b.xml": urlset("/docs/3", "/1"),
        }
    )
    report = check(site.root)
    assert set(places(report)) == {
        ("a.xml", 3, "page-disallowed"),
        ("a.xml", 4, "outside-host"),
        ("a.xml", None, "wrong-element"),
        ("b.xml", 3, "outside-directory"),
        ("b.xml", 3, "duplicate"),
        ("gone.xml", None, "not-found"),
        ("sitemap.xml", 3, "nested-index"),
        ("sitemap.xml", 5, "duplicate"),
    }
    assert (report["urls"], report["errors"], report["warnings"]) == (5, 5, 3)
    assert {one["sitemap"]: one["urls"] for one in report["sitemaps"]}[f"{site.root}/docs/b.xml"] == 2
    assert "/1" not in site.asked


def test_warnings_fail_only_a_strict_check(loopback):
    site = loopback({"/sitemap.xml": urlset("/1", "/1")})
    done = harvester("check", site.root)
    assert done.returncode == 0
    assert f"line 3: warning: duplicate: {site.root}/1: also listed at line 2" in done.stdout
    assert harvester("check", site.root, "--strict").returncode == 1


def test_a_site_with_no_sitemap_fails(loopback):
    assert [code for *_, code in places(check(loopback().root))] == ["no-sitemap"]


def test_pages_are_requested_once_and_politely(loopback, tmp_path):
    pages = {"/ok": Reply(PAGE, delay=0.05), "/moved": redirect("/new"), "/new": PAGE, "/broken": 500}
    listed = urlset("/ok 2026-01-01", "/moved", "/gone", "/broken", "/private", "/ok")
    site = loopback({"/robots.txt": "User-agent: *\nDisallow: /private", "/sitemap.xml": listed, **pages})
    report = check(site.root, "--pages", "--per-host", 1, "--retries", 0, "-o", tmp_path / "out.csv")
    codes = ["page-redirects", "page-failed", "page-failed", "page-disallowed", "duplicate"]
    assert places(report) == [("sitemap.xml", line, code) for line, code in enumerate(codes, 3)]
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().replace(site.root, "").splitlines())
    assert header == ["url", "sitemap", "lastmod", "status", "final_url", "problem"]
    assert sorted((url, date[:4], status, to, why.partition(":")[0]) for url, _, date, status, to, why in rows) == [
        ("/broken", "", "500", "/broken", "page-failed"),
        ("/gone", "", "404", "/gone", "page-failed"),
        ("/moved", "", "302", "/new", "page-redirects"),
        ("/ok", "2026", "200", "/ok", "duplicate"),
        ("/private", "", "", "", "page-disallowed"),
    ]
    assert (site.asked.count("/ok"), site.asked.count("/private"), site.asked.count("/robots.txt")) == (1, 0, 1)
    assert all(a.ended <= b.began for a, b in itertools.pairwise(site.requests))


def test_a_files_pages_are_requested_only_at_addresses_that_are_allowed(loopback):
    site = loopback({"/robots.txt": Reply("", delay=0.1)})
    site.otherwise, listed = PAGE, "".join(f"{site.root}/{n}\n" for n in range(8))
    assert "--allow-network" in check("-", "--pages", input=listed)["problems"][0]["message"]
    assert site.asked == []
    assert check("-", "--pages", "--base", f"{site.root}/sitemap.txt", input=listed)["ok"]
    assert (len(site.asked), site.asked.count("/robots.txt")) == (9, 1)


def test_a_sample_requests_so_many_and_shows_the_time_left(loopback, tmp_path):
    site = loopback({"/sitemap.xml": urlset(*(f"/p{n}" for n in range(50)))})
    site.files |= {f"/p{n}": Reply(PAGE, delay=0.3) for n in range(50)}
    done = harvester("check", site.root, "--sample", 8, "--per-host", 1, "-o", tmp_path / "out.csv")
    assert done.returncode == 0
    assert sum(path.startswith("/p") for path in site.asked) == 8
    assert re.search(r"of 8 pages, 0:\d\d:\d\d left", done.stderr)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 51


def test_a_sites_text_cannot_steer_a_terminal_or_a_spreadsheet(tmp_path):
    pages = linked("/a;=1+1", "ROOT/b").replace("sq", ";=2\x9b31m\u202e") + "<url><loc>\x1b[2J</loc></url>"
    (tmp_path / "=x.xml").write_text(f"<urlset {XMLNS}>{pages}</urlset>".replace("ROOT", SITE))
    for form in ([], ["--json"]):
        done = harvester("check", "=x.xml", "-o", "out.csv", "--findings", "all.csv", *form, cwd=tmp_path)
        text = (tmp_path / "out.csv").read_text() + (tmp_path / "all.csv").read_text()
        assert "31m" in done.stdout and "31m" in text
        assert not re.search("[\x1b\x9b\u202e]", done.stdout + done.stderr + text)
    assert not re.search(r'(^|[,;])"?[=+@-]', text, re.M)


def test_a_local_index_is_checked_with_the_files_beside_it(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "sitemap.xml").write_text(index(f"{SITE}/maps/a.txt"))
    (tmp_path / "maps/a.txt").write_text(f"{SITE}/maps/1\n{SITE}/2\n")
    assert places(check(tmp_path / "sitemap.xml")) == [("a.txt", 2, "outside-directory")]
    assert check("-", input=f"{SITE}/1")["urls"] == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["missing.xml"], "cannot read missing.xml"),
        (["-", "-o", "out.txt"], ".csv"),
        (["-", "--findings", "out.xlsx"], "--findings writes a table"),
        (["-", "--findings", "a.csv", "-o", "a.csv"], "overwrite"),
        (["-", "--base", "nonsense"], "--base"),
    ],
)
def test_bad_input_gets_one_line(args, cause, tmp_path):
    done = harvester("check", *args, cwd=tmp_path, input="")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_the_manuals_examples_run(loopback, tmp_path):
    site = loopback({"/sitemap.xml": urlset("/1"), "/1": PAGE})
    (tmp_path / "public").mkdir()
    (tmp_path / "public/sitemap.xml").write_text(urlset(f"{SITE}/1"))
    (tmp_path / "last-week.csv").write_text(f"url\n{site.root}/1\n")
    weekly_job = (DOCS / "guides/audit.md").read_text().split("from week to week\n")[1]
    commands = re.findall("^harvester (.*)", (DOCS / "check.md").read_text() + weekly_job, re.M)
    assert commands
    for command in commands:
        args = shlex.split(re.sub(r" example\.\w+", f" {site.root}", command))
        done = harvester(*args, cwd=tmp_path, env=environment(HARVESTER_DATA_DIR=str(tmp_path / "store")))
        assert (done.returncode, "lists no URL" in done.stderr) == (0, False)


def test_a_sheet_is_untouched_until_its_rows_start(tmp_path):
    (tmp_path / "old.csv").write_text("kept\n")
    for name in ("old.csv", "new.csv"):
        assert harvester("check", "missing.xml", "-o", name, cwd=tmp_path).returncode == 2
    assert {path.name: path.read_text() for path in tmp_path.glob("*.csv")} == {"old.csv": "kept\n"}
    check("-", "-o", "old.csv", cwd=tmp_path, input=f"{SITE}/1")
    assert (tmp_path / "old.csv").read_text().startswith("url,")


@pytest.mark.parametrize("base", [[], ["--base", f"{SITE}/en/index.xml"]])
def test_a_local_file_stands_for_one_address(tmp_path, base):
    (tmp_path / "index.xml").write_text(index(f"{SITE}/en/s.xml", f"{SITE}/fr/s.xml", f"{SITE}/en/x/index.xml"))
    (tmp_path / "s.xml").write_text(urlset(f"{SITE}/en/1"))
    assert places(check(tmp_path / "index.xml", *base)) == [("index.xml", line, "not-checked") for line in (3, 4)]


def test_with_a_base_no_child_is_matched_by_its_name_alone(audit, tmp_path):
    (tmp_path / "s.xml").write_text(urlset(f"{SITE}/en/1"))
    assert audit(index("/en/s.xml")) == [(2, "not-checked")]


def test_a_file_that_two_addresses_lead_to_counts_once(loopback):
    site = loopback({"/sitemap.xml": urlset("/1", "/2"), "/sitemap_index.xml": redirect("/sitemap.xml")})
    report = check(site.root)
    assert (places(report), len(report["sitemaps"]), report["urls"]) == ([], 1, 2)


def test_a_child_on_another_host_must_be_named_in_robots_txt(loopback):
    other = loopback({"/a.xml": urlset(), "/b.xml": urlset()})
    site = loopback({"/robots.txt": "Sitemap: ROOT/i.xml", "/i.xml": index(f"{other.root}/a.xml")})
    args, foreign = (site.root, "--allow-network", "127.0.0.0/8"), ("i.xml", 2, "outside-host")
    assert foreign in places(check(*args))
    site.files["/robots.txt"] += f"\nSitemap: {other.root}/b.xml"
    assert foreign not in places(check(*args))


def test_a_local_files_host_is_that_of_most_of_its_pages(audit):
    assert audit(urlset("http://example.com/", *(f"/{n}" for n in range(550))), None) == [(2, "outside-host")]


@pytest.mark.parametrize(
    ("robots", "args", "expected"),
    [
        ("Googlebot\nDisallow: /", [], [("robots.txt", None, "page-disallowed")]),
        ("Googlebot\nDisallow: /", ["--user-agent", "Bingbot"], []),
        ("*\nDisallow: /", [], [("robots.txt", None, "disallowed")]),
        ("*\nDisallow: /\nAllow: /sitemap.xml", [], [("robots.txt", None, "page-disallowed")]),
        ("*\nDisallow: /\nAllow: /sitemap.xml\nAllow: /en/", [], [("sitemap.xml", 2, "page-disallowed")]),
        ("*\nCrawl-delay: 0\nUser-agent: BadBot\nDisallow: /a", [], [("sitemap.xml", 2, "page-disallowed")]),
        ("*\nAllow: /en/\nDisallow: /*?", [], []),
        ("Googlebot\nDisallow: /sitemap", [], [("sitemap.xml", None, "disallowed")]),
        ("*\nDisallow: /a\nUser-agent: Googlebot\nDisallow:", [], [("sitemap.xml", 2, "not-checked")]),
    ],
)
def test_pages_are_judged_by_robots_txt_as_googlebot_would(loopback, robots, args, expected):
    site = loopback({"/robots.txt": f"User-agent: {robots}", "/sitemap.xml": urlset("/a", "/en/b?c=1")})
    site.files |= {"/a": PAGE, "/en/b?c=1": PAGE}
    assert places(check(site.root, "--pages", *args)) == expected


def test_a_redirect_is_advised_by_where_it_ends(loopback):
    refresh = '<html><meta http-equiv="refresh" content="0; url={}"></html>'.format
    pages = {"/dead": redirect("/gone"), "/moved": refresh("/new"), "/live": refresh("/live")}
    site = loopback({"/sitemap.xml": urlset(*pages), **pages})
    dead, moved = check(site.root, "--pages")["problems"]
    assert (dead["code"], dead["status"], dead["final_url"]) == ("page-failed", 302, f"{site.root}/gone")
    assert "stop listing it" in dead["remedy"] and dead["message"].endswith("answers 404")
    assert (moved["code"], moved["message"]) == ("page-redirects", f"a meta refresh leads to {site.root}/new")


def test_filters_apply_to_findings(loopback):
    flawed = linked("/p/1", "ROOT/p/1").replace("sq", "en_US").replace("</loc>", "</loc><priority>9</priority>")
    body = f"<urlset {XMLNS}>\n{flawed}{linked('/a', 'ROOT/a', 'ROOT/p/1')}</urlset>"
    site = loopback({"/sitemap.xml": body})
    assert {code for *_, code in places(check(site.root))} == {"bad-value", "bad-hreflang", "no-return-link"}
    assert places(check(site.root, "--exclude", "/p/")) == []
    assert places(check(site.root, "--sitemap-include", "other")) == []
    assert places(check("-", "--include", "/a", input=body.replace("ROOT", SITE))) == []


def test_help_offers_only_the_options_that_apply():
    offered = set(re.findall(r"--[a-z-]+", harvester("check", "--help").stdout))
    assert {"--include", "--user-agent", "--max-urls"} <= offered
    assert not {"--force", "--trust-lastmod", "--alternates", "--verify", "--verify-budget"} & offered
