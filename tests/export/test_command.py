import json
import re
import resource
import subprocess
from pathlib import Path

import pytest

from harvester.core.errors import InputError
from harvester.export.options import ExportOptions
from tests.export.folder import pages
from tests.rig.fleet import HARVESTER, environment, harvester
from tests.rig.web import urlset


def test_a_named_set_from_standard_input(folder):
    options = ["--name", "releases", "--format", "text", "--dated", "--sitemap-url", "/maps"]
    done = harvester("export", "-o", folder.path, *options, input="https://example.com/a\r\n\r\nnonsense\r\n")
    assert (done.returncode, done.stdout) == (1, "Sitemap: https://example.com/maps/sitemap-releases-index.xml\n")
    assert "standard input, line 3: left out: 'nonsense'" in done.stderr
    assert re.fullmatch(r"sitemap-releases-20..-..-..-1\.txt sitemap-releases-index\.xml", " ".join(folder.names()))
    audit = harvester("check", folder.path / "sitemap-releases-index.xml", "--json")
    assert (audit.returncode, json.loads(audit.stdout)["urls"]) == (0, 1)


def test_a_stored_site(folder, fleet, web):
    site = web.site({"/sitemap.xml": urlset("/a 2026-01-02", "/b")})
    fleet.harvest(site)
    done = fleet.command("export", site.root, "-o", folder.path, "--base-url", "https://example.org")
    assert (done.returncode, folder.urls()) == (0, ["https://example.org/a", "https://example.org/b"])
    assert folder.values("lastmod") == ["2026-01-02T00:00:00Z", None]


@pytest.mark.parametrize(("source", "message"), [("-", "no URL to export"), ("missing.txt", "cannot read missing.txt")])
def test_no_input_leaves_the_old_set(folder, source, message):
    folder.export(pages("a"))
    before = folder.files()
    done = harvester("export", source, "-o", folder.path, "--prune", input="")
    assert (done.returncode, len(done.stderr.splitlines()), folder.files()) == (2, 1, before)
    assert message in done.stderr


def test_a_failed_write_leaves_the_old_set(folder):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    folder.export(pages("a"))
    before = folder.files()
    source = folder.path.with_name("urls.txt")
    source.write_text("\n".join(pages(["b", "c" * 1900])))
    done = harvester("export", source, "-o", folder.path, "--max-shard-urls", 1, preexec_fn=small_files_only)
    assert (done.returncode, folder.files()) == (2, before)
    assert done.stderr == f"harvester: cannot write in {folder.path}: File too large\n"


@pytest.mark.parametrize(
    "options",
    [
        {"name": "../up"},
        {"name": "releases-2026-05-01"},
        {"max_shard_urls": 0},
        {"max_shard_urls": 50_001},
        {"max_shard_bytes": 100},
        {"max_shard_bytes": 2**30},
        {"base_url": ("example.com",)},
        {"base_url": ("https://example.com/docs",)},
        {"base_url": ("https://user:word@example.com",)},
        {"sitemap_url": "maps"},
        {"sitemap_url": "https://example.com/?a"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ExportOptions(**options)


def test_the_manuals_examples(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/export.md").read_text()
    examples = re.findall(r"```console\n(.*?)```", manual, re.S)
    assert examples
    env = environment()
    env["PATH"] = f"{Path(HARVESTER).parent}:{env['PATH']}"
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(examples), re.M):
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        assert done.stdout + done.stderr == shown


def test_rows_that_are_left_out_on_purpose_are_counted_and_are_no_problem(tmp_path):
    statuses = {"a": 200, "b": 404, "c": 404, "d": 301, "tag": 200}
    table = "Address,Status Code\n" + "".join(f"https://example.com/{page},{n}\n" for page, n in statuses.items())
    done = harvester("export", "-o", tmp_path, "--format", "text", "--exclude", "/tag", input=table)
    assert (done.returncode, (tmp_path / "sitemap-1.txt").read_text()) == (0, "https://example.com/a\n")
    assert "left out 4 rows: 2 with status 404, 1 with status 301, 1 by the filters" in done.stderr
