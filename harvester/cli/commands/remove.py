from typing import Annotated

import typer

from harvester.admin import choose
from harvester.admin.remove import remove_site, remove_start
from harvester.cli.location import open_store
from harvester.cli.naming import Label, Roots, RootsFile, named_sites, stored_sites
from harvester.cli.terminal import confirm, say
from harvester.core.errors import InputError
from harvester.core.settings import Location
from harvester.store.sites import listing


def remove(
    location: Location,
    roots: Roots = None,
    roots_file: RootsFile = None,
    label: Label = None,
    announce: Annotated[bool, typer.Option("--announce", help="Send a `removed` event for each URL.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --label, do not ask for confirmation.")] = False,
) -> None:
    """Remove sites, with everything that is stored for them.

    A run that is under way is stopped. If you name a start sitemap, only that sitemap is removed, with the URLs
    that no other sitemap lists.

    \b
    Examples:
      harvester remove example.com --announce
      harvester remove https://example.com/old-sitemap.xml
      harvester remove --label customer=acme
    """
    if label and roots_file:
        raise InputError("give --roots or --label, not both")
    if label:
        return _remove_labelled(location, roots, label, announce=announce, yes=yes)
    named = named_sites(roots, roots_file).sites.values()
    with open_store(location) as store:
        names = [listing.stored(store, site) for site in named]  # first, so that a typo removes nothing
        for site, name in zip(named, names, strict=True):
            if site.discover:
                remove_site(store, name, announce=announce)
            for sitemap in () if site.discover else site.starts:
                remove_start(store, name, sitemap, announce=announce)
            say(f"Removed {name if site.discover else ', '.join(site.starts)}.")


def _remove_labelled(
    location: Location, roots: list[str] | None, label: list[str], *, announce: bool, yes: bool
) -> None:
    with open_store(location) as store:
        sites = stored_sites(store, roots, label)
        if not yes:
            confirm(f"--label would remove {choose.in_brief(sites)}")
        for site in sites:
            remove_site(store, site, announce=announce)
            say(f"Removed {site}.")
