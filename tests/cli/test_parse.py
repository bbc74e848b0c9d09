import gzip
import json
import subprocess

from tests.formats.files import SITE, A, B, index, url, urlset
from tests.rig.fleet import HARVESTER, environment


def parse(*args, body=b""):
    command = [HARVESTER, "parse", *map(str, args)]
    done = subprocess.run(command, input=body, capture_output=True, env=environment())
    return done.returncode, done.stdout.decode().splitlines(), done.stderr.decode()


def test_gzipped_index_on_standard_input_prints_its_children():
    assert parse("-", body=gzip.compress(index(A, B).encode())) == (0, [A, B], "")


def test_base_resolves_relative_urls(tmp_path):
    (path := tmp_path / "s.xml").write_text(urlset(url("/a", "<priority>0.5</priority>")))
    status, lines, _ = parse(path, "--base", f"{SITE}/s.xml", "--format", "jsonl")
    entry = {"site": SITE, "sitemap": f"{SITE}/s.xml", "url": A, "priority": 0.5}
    assert (status, list(map(json.loads, lines))) == (0, [entry])


def test_relative_url_with_no_base_names_the_option():
    status, lines, errors = parse("-", body=urlset(url("/a"), url(B)).encode())
    assert (status, lines) == (0, [B])
    assert "--base" in errors


def test_cut_file_prints_what_it_has_and_exits_1():
    status, lines, errors = parse("-", body=urlset(url(A), url(B)).encode()[:-22])
    assert (status, lines) == (1, [A])
    assert "truncated" in errors


def test_other_file_is_quoted_without_its_control_characters():
    status, lines, errors = parse("-", body=b"Oops\x1b[2J")
    assert (status, lines) == (1, [])
    assert "not-a-sitemap" in errors
    assert "\x1b" not in errors


def test_missing_file_exits_2_with_one_line(tmp_path):
    path = tmp_path / "absent.xml"
    assert parse(path) == (2, [], f"harvester: cannot read {path}: No such file or directory\n")
