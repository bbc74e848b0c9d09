from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.location import open_store
from harvester.cli.terminal import say
from harvester.core.settings import Location
from harvester.store.backup import file, save


def backup(
    location: Location, path: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")]
) -> None:
    """Write the whole store to a file.

    The fleet can keep running meanwhile. The file holds the sites' credentials.

    \b
    Example:
      harvester backup fleet.backup
    """
    with open_store(location) as store:
        store.wait_out_outages(60)
        file.write(path, save.items(store))
    say(f"Wrote {path}: {path.stat().st_size:,} bytes.")
