import csv
import io
import os
import pty
import re
import resource
import subprocess

import pytest

from harvester import __version__
from harvester.cli import COMMANDS
from tests.rig.fleet import HARVESTER, harvester, rows
from tests.rig.servers import free_port
from tests.rig.web import XMLNS, Reply, urlset

CONTROLS = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def harvest(fleet):
    return lambda *args, **options: fleet.command("harvest", "--workers", 0, "--retries", 0, *args, **options)


@pytest.fixture(scope="module")
def shop(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a 2026-05-10T17:33:30+08:00", *(f"/p/{n}" for n in range(20_000)))})
    fleet.harvest(site)
    return site


def test_summary_and_exit_status(harvest, web):
    good, bare, partial = web.site().shards(a=urlset("/a")), web.site(), web.site().shards(a=urlset("/a"), b=404)
    done = harvest(good.root, bare.root, good.root + "/", "--json")
    assert done.returncode == 0
    assert {row["site"]: row["state"] for row in rows(done.stdout)} == {good.root: "complete", bare.root: "no-sitemap"}
    assert len(rows(done.stdout)) == 2

    done = harvest(partial.root, "--json")
    (row,) = rows(done.stdout)
    problem = {"sitemap": f"{partial.root}/b.xml", "code": "not-found", "message": "HTTP 404: no such file", "count": 1}
    counts = {"urls": 1, "added": 1, "changed": 0, "removed": 0, "sitemaps": 2, "seconds": row["seconds"]}
    counts |= {"kind": "sweep", "checked": 0, "spared": 0}
    assert (done.returncode, row) == (1, {"site": partial.root, "state": "partial", **counts, "problems": [problem]})


def test_bad_line_of_a_roots_file_is_reported_and_the_rest_run(harvest, web):
    site = web.site().shards(a=urlset("/a"))
    done = harvest("--roots", "-", "--json", input=f"{site.root}\n\nftp://old.test\nhttp://me:sec,ret@h/\n")
    assert [row["urls"] for row in rows(done.stdout)] == [1]
    assert "line 3" in done.stderr and "line 4" in done.stderr and not re.search("sec|ret@", done.stderr)


def test_output_takes_its_format_from_its_extension(harvest, shop, tmp_path):
    for name in ("u.txt", "u.jsonl", "u.csv"):
        assert harvest(shop.root, "-o", tmp_path / name).returncode == 0
    first = {"site": shop.root, "url": f"{shop.root}/a", "sitemap": f"{shop.root}/sitemap.xml"}
    first["lastmod"] = "2026-05-10T09:33:30Z"
    assert len(set((tmp_path / "u.txt").read_text().split())) == 20_001
    assert rows((tmp_path / "u.jsonl").read_text())[0] == first
    assert {k: v for k, v in next(csv.DictReader(io.StringIO((tmp_path / "u.csv").read_text()))).items() if v} == first
    assert len(list(tmp_path.iterdir())) == 3


def test_earlier_output_survives_a_harvest_that_could_not_run(tmp_path):
    (tmp_path / "u.txt").write_text("earlier")
    assert harvester("harvest", "a.test", "-o", tmp_path / "u.txt", "--redis", "unix:///nowhere").returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_earlier_output_survives_a_site_that_failed(harvest, web, tmp_path):
    (tmp_path / "u.txt").write_text("earlier")
    assert harvest(web.site({"/robots.txt": 503}).root, "-o", tmp_path / "u.txt").returncode == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_who_names_one_sitemap_is_told_if_the_output_has_more(fleet, harvest, web):
    site = web.site().shards(a=urlset("/a"), b=urlset("/b"))
    alone = harvest(f"{site.root}/a.xml", "-o", "-")
    assert (alone.stdout, "not named" in alone.stderr) == (f"{site.root}/a\n", False)
    fleet.harvest(site)
    for done in (harvest(f"{site.root}/a.xml", "-o", "-"), fleet.command("urls", f"{site.root}/a.xml")):
        assert (len(done.stdout.split()), "not named" in done.stderr) == (2, True)


def test_unbuffered_output_that_is_cut_short_is_an_error_and_acknowledges_nothing(fleet, web, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    site = web.site({"/sitemap.xml": urlset("/a", "/b", "/c")})
    fleet.harvest(site)
    args = "changes", "--group", "unbuffered", "--site", site.root
    env = fleet.env | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}  # the limit would cut .pyc files too
    with (tmp_path / "events").open("w") as file:
        assert fleet.spawn(HARVESTER, *args, stdout=file, env=env, preexec_fn=limit).wait() == 2
    assert len(rows(fleet.command(*args).stdout)) == 3


def test_likely_mistakes_are_pointed_out(new_fleet, tmp_path):
    fleet = new_fleet()
    (tmp_path / "sites.csv").write_text("site,url,sitemap\n")
    assert "--roots" in fleet.command("add", "sites.csv", cwd=tmp_path).stderr
    assert "typo.test is not in the store" in fleet.command("changes", "--group", "g", "--site", "typo.test").stderr
    assert "--data-dir is not used" in fleet.command("status", "--data-dir", tmp_path).stderr
    options = "--exclude", "/a b", "--no-guess", "--header", "X: secret", "--auth", "me:secret"
    assert "No worker is running" in fleet.command("add", "a.test", *options).stderr
    assert "with --exclude '/a b' --no-guess --header ... --auth ...\n" in fleet.command("status", "a.test").stdout


def test_status_of_a_site_and_of_the_fleet(fleet, shop):
    (site,) = rows(fleet.command("status", shop.root.removeprefix("http://"), "--json").stdout)
    assert (site["state"], site["running"], [one["urls"] for one in site["sitemaps"]]) == ("complete", False, [20_001])
    assert "20,001" in fleet.command("status", shop.root).stdout
    (whole,) = rows(fleet.command("status", "--json").stdout)
    assert whole["workers"] == 2
    assert whole["urls"] == len(fleet.command("urls", "--all").stdout.split())


def test_text_from_a_site_stays_text(fleet, harvest, web):
    title = "=cmd|x;=1+1 [bold]\x9b2J\u202e\x7f"
    image = f"<image:image><image:loc>ROOT/i</image:loc><image:title>{title}</image:title></image:image>"
    entry = f"<url><loc>ROOT/a</loc><lastmod>{title}</lastmod><changefreq>@SUM(1)</changefreq>{image}</url>"
    body = f'<urlset {XMLNS} xmlns:image="http://www.google.com/schemas/sitemap-image/1.1">{entry}</urlset>'
    site = web.site().shards(a=body, b="\x1b]0;owned\x07 [/red] error")
    table, jsonl = harvest(site.root), fleet.command("urls", site.root, "--format", "jsonl")
    sheet = fleet.command("urls", site.root, "--format", "csv")
    for done in (table, jsonl, sheet, harvest(site.root, "--json"), fleet.command("status", site.root)):
        assert done.stdout and not CONTROLS.search(done.stdout + done.stderr)
    assert "[/red]" in table.stdout
    assert rows(jsonl.stdout)[0]["images"][0]["title"] == title
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(sheet.stdout), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_progress_is_live_on_a_terminal_and_plain_lines_off_one(fleet, harvest, web):
    site = web.site({"/sitemap.xml": Reply(urlset("/a"), delay=1)})
    ours, theirs = pty.openpty()
    fleet.spawn(HARVESTER, "harvest", site.root, "--workers", 0, stderr=theirs, stdout=subprocess.DEVNULL).wait()
    assert re.search(rb"\r\x1b\[K. 0 of 1 sites", os.read(ours, 65536))
    assert harvest(site.root).stderr.endswith(f"{site.root}: complete, 1 URLs\n")


def test_options_are_also_variables(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a", "/b", "/c")})
    variables = {"HARVESTER_EXCLUDE": "/a\n/b", "HARVESTER_HEADER": "X-Note: two words", "HARVESTER_WORKERS": "0"}
    done = harvester("harvest", site.root, env=fleet.env | variables | {"HARVESTER_JSON": "1"})
    assert (rows(done.stdout)[0]["urls"], site.requests[0].headers["X-Note"]) == (1, "two words")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("harvest", "name a site"),
        ("harvest ftp://a.test", "only http and https"),
        ("harvest ftp://me:secret@a.test", "is not a root"),
        ("harvest a.test --scope wide", "--scope"),
        ("harvest a.test --max-bytes 10M", "'10M' is not a size"),
        ("feed scrapy", "'scrapy' is not one of webhook, kafka, scrapy-redis, "),
        ("serve --port 70000", "at most 65535"),
        ("worker --grace nan", "at least 0"),
        ("harvest a.test --per-host 0", "--per-host must be at least 1"),
        ("harvest a.test --max-urls 99999999999999999999", "--max-urls"),
        ("harvest a.test --auth me:secret\udcff", "not UTF-8"),
        ("harvest a.test --include a{99999999999}", "--include"),
        ("status --redis redis://me:secret?x=1@127.0.0.1", "not a Redis URL"),
        ("harvest a.test --timeout nan", "--timeout"),
        ("harvest a.test --include (", "--include"),
        ("harvest a.test --header secret", "--header"),
        ("harvest a.test --auth secret", "--auth"),
        ("harvest a.test --allow-network nearby", "--allow-network"),
        ("harvest a.test --ca-bundle /dev/null", "no PEM certificate"),
        ("harvest a.test --temp-dir /nowhere", "--temp-dir"),
        ("harvest a.test -o /nowhere/urls.txt", "cannot write"),
        ("harvest a.test -o urls.pdf", ".jsonl"),
        ("harvest --roots /nowhere.csv", "cannot read"),
        ("harvest a.test --fast", "No such option"),
        ("parse https://a.test/sitemap.xml", "only local files"),
        ("reap", "No such command"),
        ("urls", "--all"),
        ("urls unknown.test", "not in the store"),
        ("changes", "--group"),
        ("changes --group g --shard 3/2", "--shard"),
        ("changes --group g --op moved", "--op"),
        ("add a.test --every soon", "--every"),
        ("add a.test --at 25:00", "--at"),
        ("remove unknown.test", "not in the store"),
        ("feed", "scrapy-redis"),
        ("status --redis redis://127.0.0.1:CLOSED?password=top@secret", "cannot reach Redis"),
        ("status --redis me:secret@localhost", "not a Redis URL"),
        ("status --redis redis://me:secret@127.0.0.1:CLOSED", "cannot reach Redis"),
    ],
)
def test_what_cannot_run_gets_one_clear_line(fleet, args, cause):
    done = fleet.command(*args.replace("CLOSED", str(free_port())).split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr and "secret" not in done.stderr


def test_options_are_read_without_importing_pydantic(fleet):
    done = harvester("status", "--json", env=fleet.env | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0 and "| harvester.cli\n" in done.stderr and "pydantic" not in done.stderr


def test_version_and_help_with_examples(monkeypatch):
    monkeypatch.setenv("TEST_START", "exec")  # so that each command is shown to start on its own imports
    assert harvester("--version").stdout == f"harvester {__version__}\n"
    for command in COMMANDS:
        assert re.search(rf"Examples?:\s+.*harvester {command}", harvester(command, "--help").stdout)


def test_demo():
    done = harvester("demo")
    assert done.returncode == 0
    assert "20,935 URLs from 4 sites" in done.stdout
    assert re.search(r"complete +20,001 +3 +1 +2 ", done.stdout)
    assert "Without --verify: 40 `changed` events with the evidence `rebuild`; 0 pages checked." in done.stdout
    assert "With --verify: 2 `changed` events with the evidence `content`; 40 pages checked." in done.stdout
