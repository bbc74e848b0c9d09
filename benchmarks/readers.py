"""One timed run of Harvester or of a peer. A run that finds the wrong URLs raises rather than reporting a time."""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks import BenchmarkError, measure
from benchmarks.measure import Cost
from benchmarks.sites import Changes
from benchmarks.store import Store
from benchmarks.web import Web

HARVESTER = "Harvester"
SCRAPY_COUNTING = "Scrapy, counting"
SCRAPY = "Scrapy, yielding items"
USP = "ultimate-sitemap-parser"

COMMAND = Path(sys.executable).with_name("harvester")
PEERS = {
    SCRAPY_COUNTING: ("benchmarks.peers.scrapy_spider", "--no-items"),
    SCRAPY: ("benchmarks.peers.scrapy_spider",),
    USP: ("benchmarks.peers.usp_tree",),
}


def harvest(web: Web, store: Store, expected: Changes | None = None, options: Sequence[str] = ()) -> Cost:
    """`expected` is what each site should announce; by default, all of its URLs as added."""
    before = store.cpu()
    cost = _harvest(web, ["--redis", store.url, *options], expected, starts_server=False)
    return replace(cost, server_cpu=store.cpu() - before)


def harvest_embedded(web: Web) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return _harvest(web, ["--data-dir", folder], None, starts_server=True)


def peer(name: str, web: Web) -> Cost:
    module, *options = PEERS[name]
    with _roots_file(web) as roots:
        cost, output = measure.run([*_trusting(web), sys.executable, "-m", module, roots, *options])
    if int(output) != web.shape.urls:
        raise BenchmarkError(f"{name} found {int(output):,} URLs, and the web holds {web.shape.urls:,}")
    return cost


def _harvest(web: Web, options: list[str], expected: Changes | None, *, starts_server: bool) -> Cost:
    with _roots_file(web) as roots:
        command = [*_trusting(web), str(COMMAND), "harvest", "--roots", roots, "--json", *options]
        cost, output = measure.run(command, starts_server=starts_server)
    summaries = [json.loads(line) for line in output.splitlines()]
    if sorted(summary["site"] for summary in summaries) != sorted(web.roots):
        raise BenchmarkError(f"{HARVESTER}'s {len(summaries):,} summaries are not one for each of {len(web.roots):,}")
    urls = web.shape.urls_per_site
    wanted = {"state": "complete", "urls": urls, **(expected or Changes(added=urls))._asdict()}
    for summary in summaries:
        if any(summary[key] != value for key, value in wanted.items()):
            raise BenchmarkError(f"{HARVESTER} should have reported {wanted}, not {summary}")
    return cost


def _trusting(web: Web) -> list[str]:
    """The start of a command that is to trust the web's authority, and no other."""
    if web.shape.scheme == "http":
        return []
    return ["env", f"SSL_CERT_FILE={web.ca_file}", f"REQUESTS_CA_BUNDLE={web.ca_file}"]


@contextmanager
def _roots_file(web: Web) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(*web.roots, sep="\n", file=file, flush=True)
        yield file.name
