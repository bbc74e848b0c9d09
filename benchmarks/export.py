"""What `harvester export` costs on a long input, memory above all. Alone: `python -m benchmarks.export URLS`."""

import gzip
import sys
import tempfile
from pathlib import Path

from benchmarks import BenchmarkError, measure
from benchmarks.readers import COMMAND, HARVESTER
from benchmarks.results import Results

URLS = 10_000_000


def run(repeat: int, results: Results, urls: int = URLS) -> None:
    """Sharded by hash, which does all that sharding in order does, and sorts as well."""
    with tempfile.NamedTemporaryFile("w") as source:
        source.writelines(map(_line, range(urls)))
        source.flush()
        for _ in range(repeat):
            with tempfile.TemporaryDirectory() as folder:
                cost, _robots = measure.run(
                    [str(COMMAND), "export", source.name, "-o", folder, "--gzip", "--shard-by", "hash"]
                )
                if (found := _count(Path(folder))) != urls:
                    raise BenchmarkError(f"export wrote {found:,} of {urls:,} URLs")
            results.add(f"export, {urls:,} URLs", HARVESTER, cost)


def _line(number: int) -> str:
    url = f"https://shop.example.com/catalogue/section-{number % 97}/product-{number}.html"
    lastmod = f"2025-{number % 12 + 1:02}-{number % 28 + 1:02}T{number % 23:02}:{number % 59:02}:{number % 60:02}Z"
    return f'{{"url":"{url}","lastmod":"{lastmod}","changefreq":"weekly","priority":0.{number % 10}}}\n'


def _count(folder: Path) -> int:
    """Line by line, since the next command that is measured inherits this process's peak memory."""
    count = 0
    for shard in folder.rglob("*.xml.gz"):
        with gzip.open(shard) as lines:
            count += sum(line.startswith(b"<url>") for line in lines)
    return count


if __name__ == "__main__":
    figures = Results()
    run(1, figures, int(sys.argv[1]) if sys.argv[1:] else URLS)
    for name in figures.runs:
        median = figures.median(name, HARVESTER)
        print(f"{name}: {median.wall:.1f} s, {median.cpu:.1f} s of CPU, {median.peak_rss / 1e6:.0f} MB")
