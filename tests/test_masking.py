from urllib.parse import quote

import pyarrow.parquet
import pytest

import harvester
from harvester.core.errors import ReadError
from harvester.core.masking import masked
from tests.rig.fleet import harvester as command
from tests.rig.fleet import rows
from tests.rig.servers import until
from tests.rig.web import index, urlset
from tests.workers.test_stock_worker import documented_line

INNER = "https://ann:SECRET@b.test/a@b?x=1&token=SECRET&y=2"


@pytest.mark.parametrize(
    "text",
    [
        "https://SECRET@a.test/s.xml",
        "https://a.test/s.xml?page=1&api_key=SECRET&n=2",
        "https://a.test/s.xml?auth[token]=SECRET",
        "https://a.test/s.xml?auth%5Btoken%5D=SECRET&n=2",
        "https://a.test/s.xml?auth[user]=SECRET&Token[]=SECRET",
        "https://a.test/s.xml;token=SECRET",
        "https://a.test/s.xml?n=1;token=SECRET;page=2",
        "https://a.test/s.xml;jsessionid=SECRET",
        "https://a.test/s.xml?n=1&amp;X-Amz-Signature=SECRET",
        "https://a.test/#access_token=SECRET",
        "https://a.test/?next=https://b.test/?token=SECRET",
        "https://a.test/?next=" + quote(INNER.replace("ann:", ""), safe="") + "&n=2",
        "https://a.test/?next=" + quote(quote("https://b.test/?auth[token]=SECRET&y=2", safe=""), safe=""),
        "could not read 'https://a.test/?sig=SECRET': 500 (at https://a.test/?key=SECRET), twice",
    ],
)
@pytest.mark.parametrize("secret", ["hunter2", "a.b-c%3D%3D", "a;b'c,d=="])
def test_only_the_secret_is_hidden(text, secret):
    assert masked(text.replace("SECRET", secret)) == masked(masked(text)) == text.replace("SECRET", "***")


def test_an_escaped_ampersand_is_part_of_a_plain_value():
    assert masked("/?token=a%26b&n=1") == "/?token=***&n=1"


@pytest.mark.parametrize("text", ["https://a.test/@ann?author=me&keywords=a&design=b", "--max-urls=5", "a@b.test"])
def test_other_text_stays(text):
    assert masked(text) == text


def test_an_error_hides_it():
    assert "SECRET" not in str(ReadError(f"cannot read {INNER}"))


def test_commands_and_logs_hide_a_sitemaps_secret_and_keep_a_pages_url(new_fleet, web, tmp_path):
    fleet, log = new_fleet(), tmp_path / "log"
    good, bad = "/a.xml?auth%5Btoken%5D=hunter2", "/b.xml;token=hunter2"
    site = web.site({"/sitemap.xml": index(good, bad), good: urlset("/page?key=kept"), bad: 500})
    with log.open("w") as file:
        fleet.worker(stderr=file)
    harvest = ["harvest", site.root, "--workers", 0, "--retries", 0]
    for args in (harvest, [*harvest, "--json"], ["status", site.root], ["status", site.root, "--json"]):
        done = fleet.command(*args)
        assert "/b.xml;token=***" in done.stdout and "hunter2" not in done.stdout + done.stderr
    until(lambda: "run partial" in log.read_text())
    assert "hunter2" not in log.read_text()
    (entry,) = rows(fleet.command("urls", site.root, "--format", "jsonl").stdout)
    assert (entry["url"], entry["sitemap"]) == (f"{site.root}/page?key=kept", site.root + masked(good))


@pytest.fixture
def guarded(loopback):
    """A site whose sitemaps have tokens, and whose findings name them as a file, as a child and in a message."""
    first, second, inner, broken = (f"/{name}.xml?token=hunter2" for name in ("a", "b", "inner", "broken"))
    files = {"/sitemap.xml?token=hunter2": index(first, inner), inner: index(second, broken), broken: 404}
    site = loopback(files | dict.fromkeys((first, second), urlset("/page?key=kept")))
    site.start = f"{site.root}/sitemap.xml?token=hunter2"
    return site


def assert_masked(text):
    assert "hunter2" not in text and "token=***" in text and "/page?key=kept" in text


def test_tables_of_entries_hide_it(fleet, guarded, tmp_path):
    fleet.command("harvest", guarded.start, "--workers", 0, "-o", tmp_path / "pages.csv")
    assert_masked((tmp_path / "pages.csv").read_text())
    fleet.command("urls", guarded.root, "-o", tmp_path / "pages.parquet")
    assert_masked(str(pyarrow.parquet.read_table(tmp_path / "pages.parquet").to_pylist()))


def test_parse_hides_it_in_the_base_and_in_an_indexs_children():
    body = index("https://a.test/child.xml?token=hunter2")
    done = command("parse", "-", "--base", "https://a.test/i.xml?token=hunter2", "--format", "jsonl", input=body)
    (row,) = rows(done.stdout)
    assert (row["sitemap"], row["url"]) == ("https://a.test/i.xml?token=***", "https://a.test/child.xml?token=***")


def test_check_hides_it(guarded, tmp_path):
    pages, findings = tmp_path / "pages.csv", tmp_path / "findings.parquet"
    done = command("check", guarded.start, "--json", "-o", pages, "--findings", findings)
    assert {"nested-index", "duplicate", "not-found"} <= {one["code"] for one in rows(done.stdout)[0]["problems"]}
    for text in (done.stdout, pages.read_text(), str(pyarrow.parquet.read_table(findings).to_pylist())):
        assert_masked(text)


def test_profile_hides_it(guarded, tmp_path):
    done = command("profile", guarded.start, "--force", "-o", tmp_path / "profile.html")
    for text in (done.stdout + done.stderr, (tmp_path / "profile.html").read_text()):
        assert "token=***" in text and "hunter2" not in text


def test_the_client_hides_it(new_fleet, guarded):
    fleet = new_fleet()
    fleet.worker()
    with harvester.Client(fleet.redis.url) as client:
        fleet.harvest(guarded.start)
        last = client.wait(guarded.root, timeout=30)
        client.add(guarded.start)
        for summary in (last, client.harvest(guarded.root, timeout=30)):
            assert [one.sitemap for one in summary.problems] == [f"{guarded.root}/broken.xml?token=***"]
        assert_masked(str(list(client.entries(guarded.root))))
        assert client.add(guarded.root, sync=True, dry_run=True).removed == [masked(guarded.start)]


def test_the_library_gives_whole_addresses_except_in_a_table(guarded):
    problems = []
    by_sitemap = harvester.urls_by_sitemap(guarded.start, on_problem=problems.append)
    assert guarded.paths(by_sitemap) == ["/a.xml?token=hunter2", "/b.xml?token=hunter2"]
    assert_masked(str(harvester.table(guarded.start, on_problem=problems.append).to_pylist()))


def test_a_stock_worker_does_not_log_it(new_fleet, guarded, tmp_path):
    fleet, log = new_fleet(), tmp_path / "log"
    with log.open("w") as file:
        fleet.spawn(*documented_line(fleet.redis.url), stdout=file, stderr=file, cwd=tmp_path)
    fleet.harvest(guarded.start)
    until(lambda: "workers.jobs.read(" in log.read_text())
    assert "hunter2" not in log.read_text()
