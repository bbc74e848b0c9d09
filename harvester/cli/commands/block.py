from typing import Annotated

import typer

from harvester.admin import operate
from harvester.cli.location import open_store
from harvester.cli.terminal import say
from harvester.core.settings import Location
from harvester.store.runs import brakes


def block(
    location: Location,
    domain: Annotated[
        str | None, typer.Argument(metavar="DOMAIN", help="Leave it out to list the blocked domains.")
    ] = None,
) -> None:
    """Stop all requests to a domain, and remove its sites.

    The block covers subdomains too. Each URL of a removed site gets a `removed` event.

    \b
    Examples:
      harvester block example.com
      harvester block
    """
    with open_store(location) as store:
        if domain is None:
            for one in sorted(brakes.blocked(store)):
                print(one)
        else:
            name, sites = operate.block(store, domain)
            say(f"Blocked {name}. Sites withdrawn: {len(sites):,}.")
