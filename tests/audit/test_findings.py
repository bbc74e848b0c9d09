"""What an analyst hands over: the findings, their remedies and the two tables."""

import csv
import gzip
import json
import re
import subprocess
import time
from collections import Counter

import pandas
import pytest

from harvester.audit import engines, extensions
from harvester.audit.advice import remedy
from harvester.audit.findings import AuditCode
from harvester.core.model import Code, utc
from tests.rig.fleet import HARVESTER, environment, harvester
from tests.rig.servers import until
from tests.rig.web import BOT_CHECKS, PAGE, XMLNS, Reply, index, redirect, urlset

SITE = "https://example.com"
NEWS = "<n:publication><n:name>N</n:name><n:language>en</n:language></n:publication><n:title>T</n:title>"
DATE = f"<n:publication_date>{utc(time.time())}</n:publication_date>"
VIDEO = "<v:thumbnail_loc>ROOT/t.jpg</v:thumbnail_loc><v:title>T</v:title><v:description>D</v:description>"
PLAYER = "<v:player_loc>ROOT/player</v:player_loc>"
NOINDEX = '<html><head><meta name="robots" content="noindex"></head></html>'

# Only a store meets the first row, and an audit keeps every scope. The rest take another connection or other limits.
NOT_STAGED = {
    *(Code.BLOCKED, Code.REMOVALS_WAITING, Code.CRASHED, Code.UNREADABLE_RECORD, Code.STORE_MENDED, Code.OUT_OF_SCOPE),
    *(Code.UNREACHABLE, Code.TIMEOUT, Code.BAD_CERTIFICATE, Code.ADDRESS_BLOCKED, Code.WRONG_SCHEME),
    *(Code.ROBOTS_UNAVAILABLE, Code.TOO_LARGE, Code.TOO_MANY_SITEMAPS, Code.TOO_MANY_URLS),
    *(Code.BAD_HEADER, Code.FEED_ONLY, Code.MODIFIED_IN_FUTURE, Code.WRONG_LENGTH, Code.REPAIRED_URL),
    Code.UNVERIFIED,
}


def extended(**pages):
    entries = "".join(f"<url><loc>ROOT/{path}</loc>{more}</url>\n" for path, more in pages.items())
    names = 'xmlns:x="urn:x" xmlns:i="urn:image" xmlns:n="urn:news" xmlns:v="urn:video"'
    return f"<urlset {XMLNS} {names}>\n{entries}</urlset>"


def link(code, path):
    return f'<x:link rel="alternate" hreflang="{code}" href="ROOT/{path}"/>'


def canonical(href):
    return f'<html><head><link rel="canonical" href="{href}"></head></html>'


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def audited(web, tmp_path):
    """The findings of an audit, which the terminal, the JSON and the files of two runs must agree on."""

    def audited(target, *args):
        def run(name, *form):
            files = ("--findings", f"findings{name}.csv", "-o", f"pages{name}.csv")
            env = environment(http_proxy=web.address)
            return harvester("check", target, "--retries", 0, *args, *files, *form, env=env, cwd=tmp_path).stdout

        terminal, report, rows = run(""), json.loads(run("2", "--json")), table(tmp_path / "findings.csv")
        for name in ("findings", "pages"):
            assert (tmp_path / f"{name}.csv").read_bytes() == (tmp_path / f"{name}2.csv").read_bytes()
        assert rows == [{name: str(one.get(name, "")) for name in rows[0]} for one in report["problems"]]
        shown = re.findall(r"^  (?:line (\d+): )?(error|warning): ([a-z-]+): ", terminal, re.M)
        assert shown == [(row["line"], row["severity"], row["code"]) for row in rows]
        assert re.findall(r"^    To do[^:]*: (.+)", terminal, re.M) == [
            *{r["code"]: r["remedy"] for r in rows}.values()
        ]
        counts = Counter(row["severity"] for row in rows)
        assert (counts["error"], counts["warning"]) == (report["errors"], report["warnings"])
        assert re.search(rf" {counts['error']} errors?, {counts['warning']} warnings?\.$", terminal)
        return rows

    return audited


def test_every_kind_of_finding_is_reported_once_with_a_remedy(web, audited, tmp_path):
    files = {
        "namespace": urlset("/1").replace(XMLNS, ""),
        "encoding": '<?xml version="1.0" encoding="ISO-8859-1"?>' + urlset("/2"),
        "nested-index": index("/deep.xml"),
        "outside-host": urlset("http://audited-elsewhere.test/"),
        "page-disallowed": urlset("/private"),
        "page-redirects": urlset("/moved"),
        "page-failed": urlset("/gone"),
        "page-noindex": urlset("/hidden"),
        "canonical-elsewhere": urlset("/copy"),
        "incomplete-news": extended(story=f"<n:news>{NEWS}</n:news>"),
        "incomplete-video": extended(film=f"<v:video>{VIDEO}</v:video>"),
        "future-lastmod": urlset("/3 2999-01-01"),
        "bad-hreflang": extended(uk=link("en-UK", "uk")),
        "no-return-link": extended(en=link("en", "en") + link("de", "1")),
        "no-self-link": extended(alone='<x:link hreflang="de" href="https://example.de/"/>'),
        "bad-news": extended(english=f"<n:news>{NEWS.replace('>en<', '>English<')}{DATE}</n:news>"),
        "stale-news": extended(old=f"<n:news>{NEWS}<n:publication_date>2019-01-01</n:publication_date></n:news>"),
        "too-many-news": extended(**{f"now-story{n}": f"<n:news>{NEWS}{DATE}</n:news>" for n in range(1001)}),
        "too-many-images": extended(album="<i:image><i:loc>ROOT/i.jpg</i:loc></i:image>" * 1001),
        "bad-video": extended(long=f"<v:video>{VIDEO}{PLAYER}<v:duration>28801</v:duration></v:video>"),
        "lastmod-all-equal": urlset(*(f"/same{n} 2026-01-01" for n in range(10))),
        "duplicate": urlset("/4", "/4"),
        "folder/outside-directory": urlset("/5"),
        "empty": urlset(),
        "connection-lost": Reply("ROOT/19\nROOT/2", headers={"Content-Length": "9999"}),
        "refused": 403,
        "bot-check": BOT_CHECKS["Cloudflare"],
        "not-found": 404,
        "http-error": 500,
        "too-many-redirects": redirect("/too-many-redirects.xml"),
        "disallowed": urlset("/6"),
        "web-page": PAGE,
        "not-a-sitemap": "oops",
        "corrupt-gzip": gzip.compress(b"x")[:-8] + bytes(8),
        "too-many-gzip-layers": gzip.compress(gzip.compress(b"x")),
        "truncated": urlset("/7", "/8")[:-20],
        "entities": '<!DOCTYPE urlset [<!ENTITY e "x">]>' + urlset("/9"),
        "repaired": urlset("/10?a=1&b=2"),
        "entries-lost": urlset("/11").replace("</urlset>", "<url><loc>ROOT/12</url></urlset>"),
        "local-address": urlset("http://localhost/13"),
        "mapped-host": urlset("http://live.test/14"),
        "escaped-twice": urlset("/15?a=1&amp;amp;b=2"),
        "wrong-element": urlset("/16 2026").replace("lastmod", "modified"),
        "wrong-status": Reply(urlset("/17"), status=404),
        "bad-url": urlset("None"),
        "bad-value": urlset("/18 never"),
        "url-too-long": urlset("/" + "x" * 2048),
        "over-protocol-limit": "ROOT/bulk\n" * 50_001,
        "lastmod-is-now": lambda _: urlset(*(f"/now{n} {utc(time.time())}" for n in range(10))),
    }
    site = web.site().shards(**files)
    site.otherwise = PAGE
    site.files |= {"/moved": redirect("/1"), "/gone": 404, "/hidden": NOINDEX, "/copy": canonical("/1")}
    web.site({"/": PAGE}, "http://audited-elsewhere.test")
    site.files["/robots.txt"] = "User-agent: *\nDisallow: /private\nDisallow: /disallowed\nSitemap ROOT/sitemap.xml"
    options = ("--max-depth", 1, "--max-gzip-layers", 1, "--map-host", f"live.test={site.root}", "--no-guess")
    rows = audited(site.root, "--pages", "--exclude", "/bulk|/now", *options)

    found = sorted((row["sitemap"].removeprefix(site.root), row["code"]) for row in rows)
    expected = {f"/{name}.xml": name.rpartition("/")[2] for name in files if name != "nested-index"}
    expected |= {"/sitemap.xml": "nested-index", "/deep.xml": "too-deep", "/robots.txt": "bad-sitemap-line"}
    assert found == sorted([*expected.items(), ("/entries-lost.xml", "repaired")])  # no entry is lost from sound XML
    pages = {row["url"]: row["problem"] for row in table(tmp_path / "pages.csv") if row["url"]}
    assert sum(row["url"] in pages and f"{row['code']}: " in pages[row["url"]] for row in rows) == 24

    (tmp_path / "index.xml").write_text(index(f"{SITE}/a.xml"))
    linked = web.site({"/": '<html><link rel="sitemap" href="/map.xml"></html>', "/map.xml": urlset("/1")})
    rows += [row for target in (web.site().root, linked.root, "index.xml") for row in audited(target)]
    assert {row["code"] for row in rows} == {*AuditCode, *Code} - NOT_STAGED


def test_a_mapped_host_is_one_finding_for_a_file_with_other_flaws(web):
    site = web.site({"/sitemap.xml": urlset("http://live.test/1", "http://live.test/2 never", "http://live.test/3")})
    env = environment(http_proxy=web.address)
    report = json.loads(harvester("check", site.root, "--map-host", f"live.test={site.root}", "--json", env=env).stdout)
    found = [(one["code"], one.get("url"), one["count"]) for one in report["problems"]]
    assert found == [("mapped-host", None, 3), ("bad-value", f"{site.root}/2", 1)]


def test_strict_does_not_fail_for_a_host_that_the_user_has_mapped(web):
    site, env = web.site().shards(a=urlset("http://live.test/1")), environment(http_proxy=web.address)
    done = harvester("check", site.root, "--map-host", f"live.test={site.root}", "--strict", "--json", env=env)
    assert (done.returncode, json.loads(done.stdout)["warnings"]) == (0, 1)


def test_every_code_that_an_audit_can_meet_has_a_remedy():
    assert all(remedy(code).endswith(".") for code in {*AuditCode, *Code} - {Code.BLOCKED})


def test_a_clean_site_has_no_finding(web, audited, tmp_path):
    links = link("en-GB", "en") + link("zh-Hant-TW", "zh") + link("x-default", "en")
    tomorrow = f"<lastmod>{utc(time.time() + 14 * 3600)}</lastmod>"
    news, video = f"<n:news>{NEWS}{DATE}</n:news>", f"<v:video>{VIDEO}{PLAYER}</v:video>"
    site = web.site().shards(a=extended(en=links, zh=links, é=tomorrow), b=extended(story=news, film=video))
    site.otherwise = PAGE
    site.files |= {"/en": canonical("ROOT/en#top"), "/zh": canonical("zh"), "/%C3%A9": canonical("/%c3%a9")}
    site.files["/film"] = Reply(NOINDEX, headers={"Content-Type": "text/plain"})
    assert audited(site.root, "--pages", "--strict") == []
    assert (tmp_path / "findings.csv").read_text() == "severity,code,sitemap,line,url,message,remedy\n"


def test_the_files_do_not_depend_on_which_answer_comes_first(web, audited, tmp_path):
    def slow(body, *delays):
        each = iter(delays)
        return lambda _: Reply(body, delay=next(each, 0))

    site = web.site().shards(a=slow(urlset("/1", "/2"), 0.5), b=slow(urlset("/3", "/2"), 0, 0.5), c=None, d=None)
    site.files |= {"/c.xml": redirect("/e.xml"), "/d.xml": redirect("/e.xml"), "/e.xml": slow(urlset(), 0.5, 0, 0, 0.5)}
    site.files |= {"/1": slow(PAGE, 0.5), "/2": PAGE, "/3": PAGE}
    rows = audited(site.root, "--pages", "--per-host", 4)
    assert [(row["sitemap"][-5:], row["message"]) for row in rows] == [
        ("b.xml", f"also listed in {site.root}/a.xml at line 3"),
        ("c.xml", "the file lists nothing"),
    ]
    pages = [(row["url"][-1], row["sitemap"][-5:], row["problem"]) for row in table(tmp_path / "pages.csv")]
    assert pages[1] == ("2", "a.xml", f"duplicate: also listed in {site.root}/b.xml at line 3")


def test_an_interrupted_audit_keeps_the_rows_behind_a_slow_page(loopback, tmp_path):
    site = loopback({"/sitemap.xml": urlset(*(f"/{n}" for n in range(40))), "/0": Reply(PAGE, delay=60)})
    site.files["/39"], site.otherwise = site.files["/0"], PAGE
    command = [HARVESTER, "check", site.root, "--pages", "--per-host", "3", "-o", "pages.csv"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment()) as process:
        until(lambda: "/39" in site.asked)
        process.terminate()
    assert process.returncode == 130 and len(rows := table(tmp_path / "pages.csv")) >= 20
    assert (rows[-1]["url"], rows[-1]["problem"]) == ("", "not-checked: the audit was interrupted")


def test_each_finding_of_a_file_on_one_line_names_its_url(audited, tmp_path):
    body = extended(
        **{"é?a=1&b=2": "", "fine": "", "c": "<lastmod/>", "d": "<lastmod>x</lastmod><priority>y</priority>"}
    )
    (tmp_path / "s.xml").write_text(body.replace("\n", "").replace("ROOT", SITE))
    rows = audited("s.xml")
    assert [row["url"].removeprefix(SITE) for row in rows] == ["/%C3%A9?a=1&b=2", "/c", "/d", "/d"]
    problems = [row["problem"] for row in table(tmp_path / "pages.csv")]
    assert problems[0].endswith("write &amp;") and [one.count("bad-value") for one in problems] == [0, 0, 1, 2]


def test_a_missing_child_is_placed_and_the_pages_table_owns_up_to_lacking_it(loopback, tmp_path):
    site = loopback().shards(a=urlset("/1"), gone=404)
    assert "lacks 1 of the findings; --findings" in harvester("check", site.root, "-o", tmp_path / "a.csv").stderr
    harvester("check", site.root, "--findings", tmp_path / "a.parquet")
    (row,) = pandas.read_parquet(tmp_path / "a.parquet").itertuples()
    assert row.sitemap == f"{site.root}/gone.xml" and row.message.endswith(f"in {site.root}/sitemap.xml at line 3")


def test_a_staging_copy_may_name_the_live_site_as_canonical(loopback):
    page = Reply(gzip.compress(canonical(f"{SITE}/1").encode()), headers={"Content-Encoding": "gzip"})
    site = loopback({"/sitemap.xml": urlset("/1"), "/1": page})
    assert "canonical-elsewhere" in harvester("check", site.root, "--pages").stdout
    assert "0 warnings" in harvester("check", site.root, "--pages", "--map-host", f"example.com={site.root}").stdout


@pytest.mark.parametrize("code", ["de", "EN-gb", "zh-Hans", "sr-Latn-RS", "X-Default", "uk", "no"])
def test_a_valid_hreflang_passes(code):
    assert list(extensions.entry_flaws({"alternates": [{code: SITE}]})) == []


@pytest.mark.parametrize(
    ("code", "why"),
    [("en-UK", "GB"), ("german", "de-AT"), ("en_US", "_"), ("jp", "language"), ("en-EU", "EU"), ("zh-Abcd", "script")],
)
def test_an_invalid_hreflang_is_explained(code, why):
    ((_, message),) = extensions.entry_flaws({"alternates": [None, {code: SITE}]})
    assert why in message.partition(repr(code))[2]


@pytest.mark.parametrize(
    ("html", "headers", "is_noindex"),
    [
        ('<META NAME="GoogleBot" CONTENT="follow,NOINDEX">', [], True),
        ("<p>Text<meta content=none name=robots>", [], True),
        ('<meta name="robots" content="index, max-image-preview: none, noimageindex">', [], False),
        ('<meta name="description" content="noindex"><meta name="otherbot" content="noindex">', [], False),
        (f"<!-- {NOINDEX} --><script>'{NOINDEX}'</script>", [], False),
        ("", ["unavailable_after: Fri, 25 Jun 2999 15:00:00 GMT, noindex"], True),
        ("", ["otherbot: nofollow", "noindex"], True),
        ("", ["otherbot: nofollow, googlebot: noindex"], True),
        ("", ["otherbot: nofollow, noindex", "max-image-preview:none"], False),
    ],
)
def test_noindex_counts_where_a_search_engine_would_obey_it(html, headers, is_noindex):
    assert bool(engines.page_signals(f"{SITE}/", html, headers, "").noindex) == is_noindex


@pytest.mark.parametrize(
    ("html", "header", "paths"),
    [
        ('<base href="/b/"><LINK REL="Canonical" href=" c ">', "", ["/b/c"]),
        ('<link rel=canonical href=""><body><link rel=canonical href="/in-the-body">', "", []),
        ("", '</s.css>; rel=preload, </x,y>; type="a"; rel="canonical"', ["/x,y"]),
    ],
)
def test_a_canonical_is_read_from_the_head_or_the_header(html, header, paths):
    assert engines.page_signals(f"{SITE}/a/", html, [], header).canonicals == tuple(SITE + path for path in paths)


@pytest.mark.parametrize(
    ("html", "header", "path"),
    [
        ('<META HTTP-EQUIV="Refresh" CONTENT="0;URL=\'/new\'">', "", "/new"),
        ('<meta http-equiv=refresh content="5, new">', "", "/a/new"),
        ("", "0; url=/new", "/new"),
        ('<meta http-equiv=refresh content="300">', "60", ""),
        ('<head><noscript><meta http-equiv=refresh content="0; url=/no-js"></noscript></head>', "", ""),
    ],
)
def test_a_refresh_is_a_redirect_if_it_names_an_address(html, header, path):
    assert engines.page_signals(f"{SITE}/a/", html, [], "", header).refresh == (path and SITE + path)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("description", "x" * 2048, "x" * 2049),
        ("uploader", "x" * 255, "x" * 256),
        ("tag", ["x"] * 32, ["x"] * 33),
        ("duration", "28800", "0"),
        ("duration", "1", "PT1M"),
        ("rating", "5.0", "5.1"),
        ("view_count", "0", "1,000"),
        ("family_friendly", "Yes", "true"),
        ("platform_relationship", "deny", "block"),
        ("content_loc", f"{SITE}/v.mp4", f"{SITE}/page"),
        ("thumbnail_loc", f"{SITE}/t.jpg", "/t.jpg"),
    ],
    ids=range(11),
)
def test_a_videos_values_are_held_to_googles_limits(name, good, bad):
    def flaws(value):
        video = {"thumbnail_loc": SITE, "title": "T", "description": "D", "player_loc": SITE, name: value}
        return list(extensions.entry_flaws({"url": [f"{SITE}/page"], "videos": [[video]]}))

    ((code, message),) = flaws(bad)
    assert (flaws(good), code) == ([], "bad-video") and name in message


@pytest.mark.parametrize(
    ("language", "is_valid"),
    [*((code, True) for code in ("en", "DE", "fil", "ger", "zh-tw")), ("English", False), ("en-US", False)],
)
def test_a_storys_language_is_an_iso_639_code(language, is_valid):
    codes = [code for code, _ in extensions.entry_flaws({"news": [{"publication_language": language}]})]
    assert ("bad-news" not in codes) == is_valid
