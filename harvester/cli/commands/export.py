import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cache
from os.path import exists, isdir
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.commands.urls import stored_site
from harvester.cli.location import open_store
from harvester.cli.options import opened
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.settings import Location
from harvester.crawl.roots import parse_root
from harvester.export.database import open_database
from harvester.export.options import ExportOptions
from harvester.export.prepare import host_names, prepared
from harvester.export.publish import publish
from harvester.export.source import Checked, RowFilter, Warn, entries
from harvester.formats import urls
from harvester.store.sites import contents

_ReadSource = Callable[[Warn, RowFilter], Iterator[Checked]]

_LIKE_A_FILE = re.compile(r"[./~].*|(?!https?://).*(/.+|\.(txt|jsonl?|ndjson|[ct]sv|parquet|gz))", re.I | re.S)
_MOST_WARNINGS = 20


def export(
    options: ExportOptions,
    location: Location,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write the sitemaps in.")],
    source: Annotated[
        str,
        typer.Argument(
            metavar="[ROOT|FILE]", help="A stored site, a list, a table or JSON Lines; or - for standard input."
        ),
    ] = "-",
) -> int:
    """Write sitemaps from a stored site or a list of URLs.

    It writes an index and the sitemaps that the index lists, which are called shards. It prints the line to put in
    robots.txt. It exits with 1 if it wrote them but the input had problems.

    \b
    Examples:
      harvester export urls.txt -o public
      harvester export example.com -o public --gzip --shard-by hash --prune
      harvester export pages.csv -o public --base-url https://example.org
      cat urls.txt | harvester export -o public --name releases --format text --dated
    """
    name = "standard input" if source == "-" else source
    warn, row_filter = _Warnings(name), RowFilter(options.include, options.exclude)
    if exists(output) and not isdir(output):
        raise InputError(f"-o names a folder, and {output} is not one")
    with ExitStack() as stack:
        with _reader(source, name, options, location) as read:
            names = (
                host_names(read(lambda *_: None, RowFilter(options.include, options.exclude)))
                if options.bases
                else set()
            )
            if len(replaced := names.difference(map(urls.host, options.bases))) > 1:
                say(f"harvester: --base-url takes {', '.join(sorted(replaced))} for names of one site")
            db = stack.enter_context(open_database(prepared(read(warn, row_filter), options, names, warn)))
        if warn.count > _MOST_WARNINGS:
            say(f"harvester: {name}: {_counted(warn.count - _MOST_WARNINGS, 'more problem')}")
        if left_out := +row_filter.left_out:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.most_common())
            say(f"harvester: {name}: left out {_counted(left_out.total(), 'row')}: {reasons}")
        if not db.listed:
            raise InputError(f"{name} has no URL to export; nothing was written")
        counts = publish(db, output, options, datetime.now(UTC), lambda address: print(f"Sitemap: {address}"))
    sys.stdout.flush()
    hosts = f" for {db.sets:,} hosts" if db.sets > 1 else ""
    done = [f"{counts.changed:,} written"]
    done += [f"{counts.pruned:,} pruned"] if options.prune else []
    done += [f"{_counted(db.duplicates, 'duplicate')} dropped"] if db.duplicates else []
    exported = _counted(db.listed - db.duplicates, "URL")
    say(f"{output}: {exported} in {_counted(counts.shards, 'shard')}{hosts} ({', '.join(done)})")
    return 1 if warn.count else 0


class _Warnings:
    def __init__(self, name: str) -> None:
        self._name, self.count = name, 0

    def __call__(self, line: int, message: str) -> None:
        self.count += 1
        if self.count <= _MOST_WARNINGS:
            say(f"harvester: {self._name}{f', line {line}' if line else ''}: {message}")


@contextmanager
def _reader(source: str, name: str, options: ExportOptions, location: Location) -> Iterator[_ReadSource]:
    """Gives a function that reads the source from its start."""
    if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("name a stored site or a file, or pipe URLs in (see --help)")
    if source == "-" or (exists(source) and not isdir(source)) or _LIKE_A_FILE.fullmatch(source):
        with opened(Path(source)) as file:
            tell = cache(lambda remark: say(f"harvester: {name}: {remark}"))  # once, though the file may be read twice
            base = next(iter(options.bases), None)
            yield lambda warn, row_filter: entries(file, name, base, warn, tell, row_filter)
        return
    root = parse_root(source)
    with open_store(location) as store:
        site = stored_site(store, root)

        def stored(_: Warn, row_filter: RowFilter) -> Iterator[Checked]:
            for _sitemap, batch in contents.entries(store, site):
                chosen = batch.known().select(row_filter.mask(batch))
                yield [0] * len(chosen), chosen

        yield stored


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
