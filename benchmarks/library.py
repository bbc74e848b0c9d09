"""The library's `entries` beside ultimate-sitemap-parser, and the memory that `harvester check` takes."""

import gzip
import json
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import BenchmarkError, measure, readers, sitemaps, sites
from benchmarks.readers import HARVESTER, USP
from benchmarks.results import Results
from benchmarks.sites import Shape
from benchmarks.web import serve
from benchmarks.workloads import Plan

NAMES = ("entries", "check")

_COUNT = "import sys, harvester; print(sum(1 for _ in harvester.entries(sys.argv[1], strict=True)))"
_ENTRIES = 50_000
_FLAWED_ONE_IN = 1000
_LINKED_ONE_IN = 5
_OPENING = '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:xhtml="http://www.w3.org/1999/xhtml">\n'


def run(plan: Plan, results: Results) -> None:
    if "entries" in plan.names:
        entries(sites.DEEP, plan, results)
    if "check" in plan.names:
        check(200, plan, results)


def entries(shape: Shape, plan: Plan, results: Results) -> None:
    with serve(shape) as web:
        for _ in range(plan.repeat):
            cost, output = measure.run([sys.executable, "-c", _COUNT, web.roots[0]])
            if int(output) != shape.urls:
                raise BenchmarkError(f"entries gave {int(output):,} URLs, and the web holds {shape.urls:,}")
            results.add("entries", HARVESTER, cost)
            if plan.peers:
                results.add("entries", USP, readers.peer(USP, web))


def check(files: int, plan: Plan, results: Results) -> None:
    """Each file repeats a few URLs of the first. In one file of five, pages link in pairs, and a few one way only."""
    flawed, linked = _ENTRIES // _FLAWED_ONE_IN, len(range(1, files, _LINKED_ONE_IN))
    wanted = Counter({"duplicate": flawed * (files - 1), "no-return-link": flawed * linked})
    urls = files * _ENTRIES
    with _served() as (folder, root):
        for number in range(files):
            (folder / f"{number}.xml.gz").write_bytes(gzip.compress(_urlset(root, number), compresslevel=1))
        children = [(f"{root}/{number}.xml.gz", "2025-06-01") for number in range(files)]
        (folder / "sitemap.xml").write_bytes(sitemaps.index(children))
        (folder / "robots.txt").write_text("User-agent: *\nDisallow: /admin/\nDisallow: /*?sort=\n")
        for _ in range(plan.repeat):
            cost, output = measure.run([str(readers.COMMAND), "check", root, "--json"])
            report = json.loads(output)
            found = Counter(problem["code"] for problem in report["problems"])
            if found != wanted or report["urls"] != urls - wanted["duplicate"]:
                raise BenchmarkError(f"check found {dict(found)} in {report['urls']:,} URLs, not {dict(wanted)}")
            results.add(f"check, {urls:,} URLs", HARVESTER, cost)
    results.notes.append(
        f"check: found exactly the {wanted['duplicate']:,} duplicates, and the {wanted['no-return-link']:,} of "
        f"{linked * (_ENTRIES - 2 * flawed):,} pages with hreflang links that get no return link."
    )


def _urlset(root: str, number: int) -> bytes:
    def url(file: int, row: int) -> str:
        return f"{root}/articles/section-{row * 7919 % 1000}/a-title-of-usual-length-{file}-{row}"

    lines = [_OPENING]
    for row in range(_ENTRIES):
        place = row % _FLAWED_ONE_IN
        link = ""
        if number % _LINKED_ONE_IN == 1 and place > 1:  # the page in place 2 links to one that has no link
            other = row - 1 if place == 2 else row if place == _FLAWED_ONE_IN - 1 else row + (1 if place % 2 else -1)
            link = f'<xhtml:link rel="alternate" hreflang="de" href="{url(number, other)}"/>'
            if other != row:
                link += f'<xhtml:link rel="alternate" hreflang="en" href="{url(number, row)}"/>'
        loc = url(0 if place == 0 else number, row)
        lines.append(f"<url><loc>{loc}</loc><lastmod>2025-06-{row % 28 + 1:02}</lastmod>{link}</url>\n")
    return "".join([*lines, "</urlset>"]).encode()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _served() -> Iterator[tuple[Path, str]]:
    """From disk: a child's peak memory is never read as less than this process's own."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Path(folder), f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
