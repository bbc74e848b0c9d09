import gzip
import io
import itertools
import pydoc
import re
import subprocess
import sys
import tempfile
import threading
import time
from datetime import UTC, date, datetime, timedelta

import pytest
import requests

import harvester
from harvester.core.settings import Options, offered
from harvester.inputs.keywords import OptionKeywords
from harvester.library.api import Keywords
from tests.rig.servers import free_port, until
from tests.rig.web import PAGE, Reply, index, redirect, urlset

pytestmark = pytest.mark.filterwarnings("error::harvester.ProblemWarning")


def endless(hung_up):
    def body():
        try:
            yield b"<urlset>"
            while True:
                time.sleep(0.02)
                yield b" "
        finally:
            hung_up.set()

    return lambda _request: Reply(body())


def test_the_public_names():
    assert harvester.__all__ == [
        *("Child", "Client", "Entry", "Event", "HarvesterError", "InputError", "Problem", "ProblemWarning"),
        *("ReadError", "Sitemap", "StoreError", "Summary", "WaitError"),
        *("aentries", "aurls", "entries", "parse", "table", "urls", "urls_by_sitemap"),
    ]
    assert [getattr(harvester, name).__name__ for name in harvester.__all__] == harvester.__all__
    assert not hasattr(harvester, "Options")
    methods = {name for name in vars(harvester.Client) if not name.startswith("_")}
    operating = {"pause", "resume", "block", "unblock", "defaults", "lookup", "resend"}
    assert methods == {"add", "remove", "harvest", "wait", "urls", "entries", "changes", "close"} | operating


def test_every_option_is_a_typed_keyword():
    assert OptionKeywords.__optional_keys__ == {one.name for one in offered(Options)}


def test_importing_loads_nothing_and_reading_loads_no_redis(loopback):
    site = loopback({"/sitemap.xml": urlset("/a")})
    program = f"""
import sys, threading, harvester
loaded = [name for name in sys.modules if name.startswith(("harvester.", "lxml", "urllib3"))]
assert loaded == ["harvester.core", "harvester.core.forks"]
assert threading.active_count() == 1
assert len(harvester.urls({site.root!r})) == 1
assert not {{"redis", "rq", "typer"}} & set(sys.modules)
unfinished = harvester.entries({site.root!r})
next(unfinished)
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True, timeout=60)


def test_three_views_of_a_site_with_duplicates(loopback):
    site = loopback().shards(a=urlset("/1 2026-01-02", "/2", "/1"), b=urlset("/2", "/3"), empty=urlset())
    one, two, three, a, b = (site.root + path for path in ("/1", "/2", "/3", "/a.xml", "/b.xml"))
    assert harvester.urls(site.root, parallelism=1) == [one, two, three]
    assert harvester.urls_by_sitemap(site.root) == {a: [one, two], b: [two, three]}
    first, *rest = harvester.entries(site.root, parallelism=1)
    assert first == harvester.Entry(one, a, "2026-01-02T00:00:00Z")
    assert [entry.url for entry in rest] == [two, one, two, three]
    assert harvester.urls(b) == [two, three]
    assert harvester.urls(site.root, include="/3$", sitemap_exclude=["a.xml"]) == [three]


def test_entries_fetches_only_a_little_ahead(loopback):
    site = loopback().shards(**{f"s{n}": urlset(f"/{n}") for n in range(30)})
    entries = harvester.entries(site.root, parallelism=2)
    assert site.asked == []
    next(entries)
    entries.close()
    assert 1 <= sum(path[2].isdigit() for path in site.asked) <= 2


@pytest.mark.parametrize("session", [None, requests.Session()])
def test_closing_cuts_a_download(loopback, session):
    hung_up = threading.Event()
    site = loopback().shards(slow=endless(hung_up), quick=urlset("/1"))
    entries = harvester.entries(site.root, session=session)
    next(entries)
    until(lambda: "/slow.xml" in site.asked)
    entries.close()
    assert hung_up.wait(30)


def test_two_iterators_over_big_files_can_take_turns(loopback):
    site = loopback({"/sitemap.xml": urlset(*(f"/{n}" for n in range(20_000)))})
    assert (
        sum(a == b for a, b in zip(harvester.entries(site.root), harvester.entries(site.root), strict=True)) == 20_000
    )


def test_a_deadline_gives_what_was_read_and_says_so(loopback):
    site = loopback().shards(quick=urlset("/1"), slow=endless(threading.Event()))
    with pytest.warns(harvester.ProblemWarning, match="deadline of 1.5 s"):
        assert site.paths(harvester.urls(site.root, deadline=1.5)) == ["/1"]
    with pytest.raises(harvester.ReadError, match="deadline"):
        harvester.urls(f"{site.root}/slow.xml", deadline=0.2)


def test_requests_stay_within_per_host(loopback):
    site = loopback().shards(**{f"s{n}": Reply(urlset(f"/{n}"), delay=0.03) for n in range(6)})
    assert len(harvester.urls(site.root, parallelism=6, per_host=1)) == 6
    assert all(a.ended <= b.began for a, b in itertools.pairwise(site.requests))


def test_a_filter_chooses_children_by_their_lastmod(loopback):
    files = {"/sitemap.xml": index("/old.xml 2020-01-01", "/new.xml 2026-01-01"), "/new.xml": urlset("/1")}
    site = loopback(files)
    urls = harvester.urls(site.root, sitemap_filter=lambda children: (c for c in children if c.lastmod > "2025"))
    assert site.paths(urls) == ["/1"]
    assert "/old.xml" not in site.asked
    with pytest.raises(harvester.InputError, match="sitemap_filter must return"):
        harvester.urls(site.root, sitemap_filter=lambda children: None)


def test_an_exception_from_on_sitemap_ends_the_harvest(loopback):
    site = loopback().shards(a=urlset("/1", "/2"), b=urlset("/3"))
    seen = []

    def on_sitemap(sitemap, entries):
        seen.append((sitemap.removeprefix(site.root), len(entries)))
        if entries:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        harvester.urls(site.root, on_sitemap=on_sitemap, parallelism=1)
    assert seen == [("/sitemap.xml", 0), ("/a.xml", 2)]
    assert "/b.xml" not in site.asked


def test_a_partial_read_warns_or_reports_or_raises(loopback):
    site = loopback().shards(a=urlset("/1"), b=404)
    with pytest.warns(harvester.ProblemWarning, match="read in part") as warned:
        assert site.paths(harvester.urls(site.root)) == ["/1"]
        assert len(list(harvester.entries(site.root))) == 1
    assert [warning.filename for warning in warned] == [__file__] * 2
    problems = []
    harvester.urls(site.root, on_problem=problems.append)
    assert [(problem.sitemap, problem.code) for problem in problems] == [(f"{site.root}/b.xml", "not-found")]
    with pytest.raises(harvester.ReadError) as raised:
        harvester.urls(site.root, strict=True)
    assert raised.value.problems == problems


@pytest.mark.parametrize("session", [None, requests.Session()])
def test_a_site_that_cannot_be_read_raises(session):
    with pytest.raises(harvester.HarvesterError, match=r"cannot connect.*refused"):
        harvester.urls(f"http://127.0.0.1:{free_port()}", retries=0, session=session)


def test_a_site_with_no_sitemap_is_empty_and_says_so(loopback):
    with pytest.warns(harvester.ProblemWarning, match="no sitemap was found"):
        assert harvester.urls(loopback().root) == []


@pytest.mark.parametrize(("limit", "urls"), [({"max_urls": 3}, 3), ({"max_sitemaps": 2}, 2), ({"max_depth": 0}, 0)])
def test_limits_hold_and_are_named(loopback, limit, urls):
    site = loopback().shards(a=urlset("/1", "/2"), b=urlset("/3", "/4"))
    with pytest.warns(harvester.ProblemWarning, match=f"raise {next(iter(limit))}"):
        assert len(harvester.urls(f"{site.root}/sitemap.xml", **limit)) == urls


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"max_url": 1}, "did you mean 'max_urls'"),
        ({"retries": "3"}, "retries must be of type int"),
        ({"scope": "all"}, "scope must be"),
        ({"include": [1]}, "list of strings"),
        ({"include": "("}, "cannot use"),
        ({"parallelism": 0}, "parallelism"),
        ({"deadline": -1}, "deadline"),
        ({"session": object()}, "requests.Session"),
        ({"session": requests.Session(), "insecure": True}, "verify"),
        ({"on_sitemap": 1}, "function"),
        ({"ca_bundle": __file__}, "no PEM certificate"),
    ],
)
def test_a_bad_keyword_raises_at_the_call(keywords, cause):
    with pytest.raises(harvester.InputError, match=cause):
        harvester.entries("http://127.0.0.1:1", **keywords)


def test_a_session_carries_every_request_and_names_the_robot(loopback):
    robots = "User-agent: OwnBot\nDisallow: /b.xml"
    site = loopback().shards(a=redirect("/packed"), b=urlset("/2"))
    site.files |= {"/robots.txt": robots, "/packed": gzip.compress(f"{site.root}/1".encode())}
    session, seen, problems = requests.Session(), [], []
    session.headers.update({"User-Agent": "OwnBot/1", "X-Own": "1"})
    session.hooks["response"].append(lambda response, **_: seen.append(response.content))
    assert site.paths(harvester.urls(site.root, session=session, on_problem=problems.append)) == ["/1"]
    assert [problem.code for problem in problems] == ["disallowed"]
    assert {(one.headers["User-Agent"], one.headers["X-Own"]) for one in site.requests} == {("OwnBot/1", "1")}
    assert len(seen) == len(site.requests)


def test_a_session_does_not_read_the_body_of_a_redirect(loopback):
    moved = Reply(itertools.repeat(b" " * 1024), 302, {"Location": "/real"})
    site = loopback({"/sitemap.xml": moved, "/real": urlset("/1")})
    assert site.paths(harvester.urls(site.root, session=requests.Session(), deadline=10)) == ["/1"]


@pytest.mark.parametrize("session", [None, requests.Session()])
def test_the_guard_holds_with_or_without_a_session(loopback, session):
    other = loopback({"/s.xml": urlset()})
    site = loopback({"/sitemap.xml": index(f"{other.root}/s.xml")})
    with pytest.raises(harvester.ReadError, match="address-blocked"):
        harvester.urls(site.root, session=session, strict=True)
    assert other.asked == []
    harvester.urls(site.root, session=session, allow_network="127.0.0.1/32")
    assert "/s.xml" in other.asked


def test_parse_takes_bytes_paths_and_files(tmp_path):
    text = urlset("https://example.com/é 2026-01-02")
    path = tmp_path / "s.xml.gz"
    path.write_bytes(gzip.compress(text.encode()))
    with path.open("rb") as file:
        for source in (text.encode(), path, str(path), file, io.StringIO(text)):
            sitemap = harvester.parse(source)
            assert sitemap.kind == "urlset"
            assert [entry.url for entry in sitemap.entries] == ["https://example.com/%C3%A9"]
        assert not file.closed
    sitemap = harvester.parse(index("a/b.xml 2026-01-02").encode(), base="https://example.com/s.xml")
    assert (sitemap.kind, sitemap.entries) == ("index", [])
    assert sitemap.children == [harvester.Child("https://example.com/a/b.xml", "2026-01-02T00:00:00Z")]


def test_parse_says_what_is_wrong(tmp_path):
    cut = urlset("https://example.com/1", "https://example.com/2").encode()[:-25]
    with pytest.warns(harvester.ProblemWarning, match="truncated"):
        assert len(harvester.parse(cut).entries) == 1
    for source, cause in ((cut, "truncated"), (PAGE.encode(), "web page"), (b"", "empty")):
        with pytest.raises(harvester.ReadError, match=cause):
            harvester.parse(source, strict=True)
    for source, cause in ((tmp_path / "no", "No such file"), ("<urlset/>", "as bytes"), (3, "not int")):
        with pytest.raises(harvester.InputError, match=cause):
            harvester.parse(source)


@pytest.mark.parametrize("strict", [False, True])
def test_parse_reports_the_urls_that_it_drops(strict):
    with pytest.warns(harvester.ProblemWarning, match="bad-url"):
        assert len(harvester.parse(urlset("https://example.com/1", "a/b").encode(), strict=strict).entries) == 1


def test_parse_takes_any_file_object_and_raises_its_own_errors():
    text = urlset("https://example.com/1")
    with tempfile.NamedTemporaryFile("w+") as file:
        file.write(text)
        file.seek(0)
        assert len(harvester.parse(file).entries) == 1
    packed = gzip.compress(text.encode())
    damaged = [gzip.GzipFile(fileobj=io.BytesIO(body)) for body in (packed[:-20], packed[:10] + b"\xff" * 20)]
    for source in (*damaged, io.TextIOWrapper(io.BytesIO(b"\xff"), "utf-8")):
        with pytest.raises(harvester.InputError, match="cannot read"):
            harvester.parse(source)


@pytest.mark.parametrize(
    "since", ["2026-03-14", "14.03.2026 02:00 +02:00", date(2026, 3, 14), datetime(2026, 3, 14, tzinfo=UTC)]
)
def test_since_keeps_what_is_dated_from_then_on_and_what_has_no_date(loopback, since):
    pages = urlset("/old 2026-03-13T23:59:59Z", "/new 2026-03-14", "/undated")
    site, seen = loopback({"/sitemap.xml": index("/a.xml 2020-01-01"), "/a.xml": pages}), []
    found = harvester.urls(site.root, since=since, on_sitemap=lambda _, entries: seen.extend(e.url for e in entries))
    assert site.paths(found) == site.paths(seen) == ["/new", "/undated"]


@pytest.mark.parametrize("since", ["7d", "1w", timedelta(days=7)])
def test_since_may_be_a_duration(loopback, since):
    site = loopback({"/sitemap.xml": urlset(*(f"/{n} {datetime.now(UTC) - timedelta(n)}" for n in (6.9, 7.1)))})
    assert site.paths(harvester.urls(site.root, since=since)) == ["/6.9"]


@pytest.mark.parametrize("since", ["soon", "03/04/2026", "7", 7, "999999w", timedelta(-1)])
def test_since_that_is_no_time_is_refused(since):
    with pytest.raises(harvester.InputError, match="since takes"):
        harvester.entries("example.com", since=since)


def test_table_has_each_url_once_with_its_latest_lastmod(loopback):
    site = loopback().shards(a=urlset("/1 2025-01-01", "/2", "/3"), b=urlset("/1 2026-01-01", "/2", "/3 2020-01-01"))
    rows = harvester.table(site.root, parallelism=1).select(["site", "url", "sitemap", "lastmod"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        (site.root, f"{site.root}/2", f"{site.root}/a.xml", None),
        (site.root, f"{site.root}/1", f"{site.root}/b.xml", datetime(2026, 1, 1, tzinfo=UTC)),
        (site.root, f"{site.root}/3", f"{site.root}/b.xml", datetime(2020, 1, 1, tzinfo=UTC)),
    ]
    assert harvester.table(site.root, include="nothing").shape == (0, 10)


def test_messages_name_keywords_and_leave_a_sites_text_alone(loopback):
    site = loopback().shards(a=urlset("/1", "http://other.test/", "/2 try --max-urls"), b=urlset("/3") + " " * 2000)
    with pytest.warns(harvester.ProblemWarning) as warned:
        harvester.urls(site.root, max_bytes="1KiB")
    message = str(warned.pop(harvester.ProblemWarning).message)
    assert "scope='any' keeps" in message and "1,024 bytes; raise max_bytes" in message
    assert message.count("--") == message.count("'try --max-urls'") == 1
    with pytest.raises(harvester.InputError, match=r"^max_urls must be at least"):
        harvester.urls(site.root, max_urls=0)
    with pytest.raises(harvester.ReadError, match="raise max_gzip_layers"):
        harvester.parse(gzip.compress(b"x"), max_gzip_layers=0)


def test_keywords_take_the_values_that_python_programmers_give(loopback):
    site = loopback({"/sitemap.xml": urlset("/Blog/1", "/blog/tag", "/shop")})
    found = harvester.urls(
        site.root,
        user_agent=None,
        parallelism=None,
        auth=("me", "a:b"),
        include=re.compile("/BLOG/", re.I),
        exclude={re.compile("tag"), "other"},
        timeout=timedelta(minutes=1),
        deadline=timedelta(minutes=1),
    )
    assert site.paths(found) == ["/Blog/1"]
    headers = site.requests[-1].headers
    assert (headers["Authorization"], headers["User-Agent"]) == ("Basic bWU6YTpi", Options.user_agent)


def test_a_with_block_closes_the_entries(loopback):
    site = loopback({"/sitemap.xml": urlset("/1", "/2")})
    with harvester.entries(site.root) as entries:
        assert next(entries).url == f"{site.root}/1"
    assert list(entries) == []


@pytest.mark.parametrize("name", ["urls", "urls_by_sitemap", "entries", "table", "aurls", "aentries"])
def test_help_names_each_keyword_and_no_other(name):
    named = re.findall(r"^ +(\w+): .*\.$", pydoc.render_doc(getattr(harvester, name)), re.M)
    assert set(named) == Keywords.__optional_keys__ and "max_urls" in named and "trust_lastmod" not in named


def test_an_option_that_needs_a_store_is_refused():
    with pytest.raises(harvester.InputError, match="trust_lastmod is for stored sites"):
        harvester.entries("http://127.0.0.1:1", trust_lastmod=True)
