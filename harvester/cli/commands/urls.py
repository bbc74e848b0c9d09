from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.location import open_store
from harvester.cli.naming import Label, stored_sites
from harvester.cli.output import EntryWriter, FormatOption, OutputPath, writing
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.settings import Location, check, repeatable
from harvester.crawl import scope
from harvester.crawl.roots import Site, parse_root
from harvester.formats.batch import Batch
from harvester.formats.since import SINCE_HELP, Since
from harvester.store.connect import Store
from harvester.store.sites import contents, listing


@dataclass(frozen=True)
class Printed:
    include: tuple[str, ...] = repeatable("Pages", "Print only the pages whose URL matches.", "REGEX")
    exclude: tuple[str, ...] = repeatable("Pages", "Leave out the pages whose URL matches.", "REGEX")

    def __post_init__(self) -> None:
        check(self)

    def select(self, batch: Batch) -> Batch:
        return scope.matching(batch, self.include, self.exclude)


def urls(
    printed: Printed,
    location: Location,
    root: Annotated[str | None, typer.Argument(metavar="ROOT", help="A stored site.", show_default=False)] = None,
    label: Label = None,
    every: Annotated[bool, typer.Option("--all", help="Choose every stored site.")] = False,
    format: FormatOption = None,
    output: OutputPath = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=SINCE_HELP)] = None,
) -> None:
    """Print the stored URLs of one or more sites.

    It fetches nothing, and its filters do not change the store.

    \b
    Examples:
      harvester urls example.com | head
      harvester urls example.com --include /tag/ -o tags.csv
      harvester urls --label customer=acme --format jsonl
      harvester urls example.com --since 7d -o pages.parquet
    """
    if [bool(root), bool(label), every].count(True) != 1:
        raise InputError("name one site, or give --label or --all")
    wanted = Since.of("--since", since)
    with open_store(location) as store:
        names: Iterable[str]
        if root:
            names = [stored_site(store, parse_root(root))]
        else:
            names = listing.names(store) if every else stored_sites(store, None, label)
        with writing(output or Path("-"), format) as writer:
            write_sites(store, names, writer, lambda batch: printed.select(wanted.entries(batch)))


def stored_site(store: Store, site: Site) -> str:
    name = listing.stored(store, site)
    tell_of_other_sitemaps(store, site, name)
    return name


def tell_of_other_sitemaps(store: Store, site: Site, name: str) -> None:
    """Who names a sitemap may expect its URLs alone, but a site has one set."""
    if not site.discover:
        sources = contents.sources(store, name)
        if len({*sources.listed, *sources.guessed, *sources.starts}) > len(site.starts):
            say(f"harvester: these are all of {name}'s stored URLs, also those of sitemaps that were not named")


def write_sites(store: Store, names: Iterable[str], writer: EntryWriter, select: Callable[[Batch], Batch]) -> None:
    for site in names:
        for sitemap, batch in contents.entries(store, site):
            writer.write(select(batch), site=site, sitemap=sitemap)
