from typing import Annotated

import typer

from harvester.admin import choose
from harvester.cli.location import open_store
from harvester.cli.naming import Label, Roots, stored_sites
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.settings import Location
from harvester.store.events.groups import Group
from harvester.store.sites import listing


def resend(
    location: Location,
    group: Annotated[str, typer.Option(metavar="NAME", help="The consumer group that gets the URLs.")],
    roots: Roots = None,
    label: Label = None,
    every: Annotated[bool, typer.Option("--all", help="Choose every stored site.")] = False,
) -> None:
    """Send some sites' stored URLs to one consumer group again.

    They arrive as `added` events. The group's consumer can keep running.

    \b
    Examples:
      harvester resend example.com --group indexer
      harvester resend --label customer=acme --group indexer
    """
    if every == bool(roots or label):
        raise InputError("name sites, or give --label or --all")
    with open_store(location) as store:
        sites = list(listing.names(store)) if every else stored_sites(store, roots, label)
        Group(store, group).ask_to_resend(sites)
    say(f"Group {group} gets the stored URLs of {choose.in_brief(sites)} again, after its unread events.")
