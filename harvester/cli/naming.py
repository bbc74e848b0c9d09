"""The sites that a command's arguments and its --roots file name."""

import os
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.options import opened
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.crawl.roots import parse_root
from harvester.inputs.sitelist import SiteList
from harvester.store.connect import Store
from harvester.store.sites import listing

Roots = Annotated[
    list[str] | None,
    typer.Argument(metavar="ROOT", help="A domain, a site's address, or a sitemap's.", show_default=False),
]
RootsFile = Annotated[
    Path | None, typer.Option("--roots", metavar="FILE", help="A list or table of roots; - for standard input.")
]

_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".txt", ".xml", ".gz")  # none of which ends a domain


def named_sites(roots: list[str] | None, path: Path | None, *, with_options: bool = False) -> SiteList:
    for root in roots or []:
        if root.lower().endswith(_FILE_ENDINGS) and os.path.isfile(root):
            raise InputError(
                f"{root} is a file; give a list of sites as --roots FILE, or a sitemap to `harvester parse`"
            )
    named = SiteList()
    for root in roots or []:
        named.add(parse_root(root))
    if path:
        with opened(path) as file:
            named.read(file, str(path), with_options=with_options)
    for error in named.bad_lines:
        say(f"harvester: {error}")
    if not named.sites:
        raise InputError(f"{path} names no site" if path else "name a site, such as example.com, or give --roots FILE")
    return named


def stored_sites(store: Store, roots: list[str] | None) -> list[str]:
    return [listing.stored(store, parse_root(root)) for root in roots or []]
