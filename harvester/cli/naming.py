"""The sites that a command's arguments and its --roots file name."""

import os
from pathlib import Path
from typing import Annotated

import typer

from harvester.admin import choose
from harvester.cli.options import opened
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.crawl.roots import parse_root
from harvester.inputs.sitelist import SiteList
from harvester.store.connect import Store

Roots = Annotated[
    list[str] | None,
    typer.Argument(metavar="ROOT", help="A domain, or the address of a site or a sitemap.", show_default=False),
]
RootsFile = Annotated[
    Path | None,
    typer.Option(
        "--roots", metavar="FILE", help="Read the roots from this list or table, or from standard input for -."
    ),
]
Label = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="NAME=VALUE",
        help="Choose the sites that have this label. If you repeat it, a site must have them all.",
        allow_from_autoenv=False,  # HARVESTER_LABEL may be set for `add`, and must not choose what is paused or removed
    ),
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


def stored_sites(store: Store, roots: list[str] | None, label: list[str] | None) -> list[str]:
    """Gives none only if neither roots nor labels are given."""
    return choose.sites(store, list(map(parse_root, roots or [])), choose.labels("--label", label) if label else None)
