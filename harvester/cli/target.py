"""Arguments that name either a site or a file."""

import os
import re
from pathlib import Path

from harvester.core.errors import InputError
from harvester.crawl.roots import Site, parse_root

_FILE_NAME = re.compile(
    r"[./~].*|[^/]*\.(xml|gz|txt|rss|atom|csv|tsv|jsonl?|ndjson|parquet|xlsx?)|[^/.:]+/.*", re.I | re.S
)


def site_named(target: str) -> Site | None:
    """None for a file. One that is missing must not be taken for a domain, as `sitemap.xml` could be."""
    if target == "-" or (os.path.exists(target) and not os.path.isdir(target)):
        return None
    if _FILE_NAME.fullmatch(target) and not target.startswith(("//", "localhost/")):
        return None
    return parse_root(target)


def spare(option: str, output: Path | None, *others: str | Path | None) -> None:
    """Refuse to write over another of the command's files."""
    for other in filter(None, others):
        if output and str(output) != "-" and output.resolve() == Path(other).resolve():
            raise InputError(f"{option} would overwrite {other}; give it a file of its own")
