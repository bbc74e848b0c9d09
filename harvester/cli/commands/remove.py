from typing import Annotated

import typer

from harvester.admin.remove import remove_site, remove_start
from harvester.cli.location import open_store
from harvester.cli.naming import Roots, RootsFile, named_sites
from harvester.cli.terminal import say
from harvester.core.settings import Location
from harvester.store.sites import listing


def remove(
    location: Location,
    roots: Roots = None,
    roots_file: RootsFile = None,
    announce: Annotated[bool, typer.Option("--announce", help="Send a `removed` event for each URL.")] = False,
) -> None:
    """Remove sites with all that is stored of them, or single start sitemaps. Stops their runs.

    \b
    Examples:
      harvester remove example.com --announce
      harvester remove https://example.com/old-sitemap.xml
    """
    named = named_sites(roots, roots_file).sites.values()
    with open_store(location) as store:
        names = [listing.stored(store, site) for site in named]  # first, so that a typo removes nothing
        for site, name in zip(named, names, strict=True):
            if site.discover:
                remove_site(store, name, announce=announce)
            for sitemap in () if site.discover else site.starts:
                remove_start(store, name, sitemap, announce=announce)
            say(f"Removed {name if site.discover else ', '.join(site.starts)}.")
