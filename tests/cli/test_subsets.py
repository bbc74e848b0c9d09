"""Taking part of a stored site, or its events, to a spreadsheet."""

import csv
import json
import re

from tests.rig.web import urlset

PAGES = urlset("/tag/a", "/tag/é", "/post")


def test_urls_prints_a_subset_and_leaves_the_store_alone(fleet, web):
    fleet.harvest(site := web.site({"/sitemap.xml": PAGES}))
    for args, paths in (
        (["--include", "/tag/", "--exclude", "é"], ["/tag/a"]),
        (["--include", "post", "--include", "/a$"], ["/post", "/tag/a"]),
        (["--include", "nothing"], []),
    ):
        assert site.paths(fleet.command("urls", site.root, *args).stdout.split()) == paths
    assert len(fleet.pages(site)) == 3
    done = fleet.command("urls", site.root, "--exclude", "(")
    assert done.returncode == 2 and "--exclude cannot use '('" in done.stderr


def test_harvest_warns_only_when_it_is_about_to_narrow_a_stored_site(fleet, web):
    site = web.site().shards(a=PAGES, b=urlset("/b"))

    def foretold(*args, root=site.root):
        done = fleet.command("harvest", root, "--workers", 0, "--json", *args)
        warning = re.search(r"warning: .* removes (\d+) .* urls ROOT --include", done.stderr)
        removed = json.loads(done.stdout)["removed"]
        assert removed == (int(warning[1]) if warning else 0)
        return removed

    assert foretold("--include", "/tag/|/b") == 0  # nothing is stored yet
    assert foretold("--include", "/") == 0  # it widens
    assert foretold("--exclude", "post|/b", root=f"{site.root}/a.xml") == 0  # b.xml is not read, so removals wait
    assert foretold("--include", "/tag/a") == 3
    assert foretold("--include", "/tag/a") == 0

    only_source = web.site({"/a.xml": PAGES}).root + "/a.xml"
    assert foretold(root=only_source) == 0
    assert foretold("--exclude", "post", root=only_source) == 1


def test_changes_as_csv(new_fleet, web):
    fleet, site = new_fleet(), web.site({"/sitemap.xml": urlset("/a 2026-01-01", "/b")})
    fleet.worker()
    fleet.harvest(site)
    image = '<i:image xmlns:i="urn:image"><i:loc>ROOT/i</i:loc><i:title>x;=1\u202e</i:title></i:image></url>'
    site.files["/sitemap.xml"] = urlset("/c;@2", "/a 2026-02-01").replace("</url>", image, 1)
    fleet.harvest(site)
    text = fleet.command("changes", "--group", "g", "--format", "csv").stdout
    rows = list(csv.DictReader(text.replace(site.root, "").splitlines()))
    assert sorted((r["op"], r["url"], r["previous_lastmod"][:7], r["lastmod"][:7], r["reason"]) for r in rows) == [
        ("added", "/a", "", "2026-01", ""),
        ("added", "/b", "", "", ""),
        ("added", "/c%3B@2", "", "", ""),
        ("changed", "/a", "2026-01", "2026-02", ""),
        ("removed", "/b", "", "", "unlisted"),
    ]
    assert json.loads(rows[2]["images"])[0]["title"] == "x;=1\u202e" and not re.search("[;\u202e]", text)
    assert fleet.command("changes", "--group", "g", "--format", "csv").stdout == text.splitlines(True)[0]
