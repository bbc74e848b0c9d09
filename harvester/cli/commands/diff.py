import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from harvester.audit import inputs
from harvester.audit.difference import UNKNOWN, Comparison, Side
from harvester.cli.commands.urls import stored_site
from harvester.cli.location import open_store
from harvester.cli.options import opened
from harvester.cli.output import FormatOption, format_of
from harvester.cli.rows import writing_rows
from harvester.cli.target import site_named, spare
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.model import Code, Op, State
from harvester.core.settings import Location
from harvester.formats.batch import Batch
from harvester.snapshots.stored import BatchFile
from harvester.store.connect import Store
from harvester.store.sites import contents


def diff(
    location: Location,
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="A list or table of URLs, a sitemap file, or a stored site.")
    ],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="What to compare with OLD. Either one can be - for standard input.")
    ],
    by_path: Annotated[
        bool,
        typer.Option("--by-path", help="Ignore each URL's scheme and host, to compare a site with its copy elsewhere."),
    ] = False,
    format: FormatOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to a .txt, .jsonl, .csv or .parquet file."),
    ] = None,
) -> int:
    """Compare two lists of URLs.

    It prints the URLs that were added, changed or removed, with both lastmods. A page is `unknown` if `check -o`
    could not read a sitemap that may list it.

    It fetches nothing. It exits with 1 if it prints any URL.

    \b
    Examples:
      harvester diff last-week.csv example.com -o changes.csv
      harvester diff old/sitemap.xml new/sitemap.xml
      harvester diff example.com example.org --by-path
    """
    if old == new == "-":
        raise InputError("only one of OLD and NEW can be standard input")
    spare("-o", output, old, new)
    format = format or format_of(output or Path("-"))
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        sides = _sides([old, new], location, stack)
        comparison = Comparison(sides[0], sides[1], stack.enter_context(closing(BatchFile())), by_path=by_path)
        with writing_rows(output or Path("-"), comparison.columns, format) as writer:
            for rows in comparison.rows():
                counts.update(str(row[0]) for row in rows)
                writer.write(rows)
    sys.stdout.flush()
    ops = [*Op, UNKNOWN] if counts[UNKNOWN] else Op
    say(", ".join(f"{counts[op]:,} {op}" for op in ops) + ".")
    return int(bool(counts))


def _sides(targets: list[str], location: Location, stack: ExitStack) -> list[Side]:
    """Both are opened before either is read, so that a mistyped name is refused at once."""
    sides, store = [], None
    for target, site in zip(targets, list(map(site_named, targets)), strict=True):
        if site:
            store = store or stack.enter_context(open_store(location))
            sides.append(Side(_stored(store, stored_site(store, site))))
        else:
            file = stack.enter_context(opened(Path(target)))
            sides.append(inputs.side(file, Path(target), lambda remark: say(f"harvester: {remark}")))
    return sides


def _stored(store: Store, site: str) -> Iterator[Batch]:
    """A store keeps what a harvest could not confirm, so it may be behind the sitemaps."""
    if sweep := contents.condition(store, site):
        if sweep.state in (State.PARTIAL, State.FAILED):
            say(f"harvester: {site}'s last harvest ended {sweep.state}; files that it could not read are as they were")
        if waiting := sum(one.count for one in sweep.problems if one.code is Code.REMOVALS_WAITING):
            say(f"harvester: {site} still holds URLs that are no longer listed, as their removal waits: {waiting:,}")
    return (batch.plus(sitemap=[sitemap] * len(batch)) for sitemap, batch in contents.entries(store, site))
