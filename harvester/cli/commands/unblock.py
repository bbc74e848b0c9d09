from typing import Annotated

import typer

from harvester.admin import operate
from harvester.cli.location import open_store
from harvester.cli.terminal import say
from harvester.core.settings import Location


def unblock(
    location: Location, domain: Annotated[str, typer.Argument(metavar="DOMAIN", help="A blocked domain.")]
) -> None:
    """Undo `block`.

    The domain's sites do not come back by themselves, so add them again.

    \b
    Example:
      harvester unblock example.com
    """
    with open_store(location) as store:
        say(f"Unblocked {operate.unblock(store, domain)}.")
