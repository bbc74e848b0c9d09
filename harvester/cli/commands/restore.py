from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.location import open_store
from harvester.cli.terminal import say
from harvester.core.errors import InputError
from harvester.core.settings import Location
from harvester.store.backup import file, load


def restore(
    location: Location,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `harvester backup` wrote.")],
    no_replay: Annotated[
        bool,
        typer.Option(
            "--no-replay",
            help="Do not give the consumer groups a replay. Use this only if none has read anything since the backup.",
        ),
    ] = False,
) -> None:
    """Load a backup into an empty store.

    The store need not be of the same kind as the one that was backed up. If the command is interrupted, run it
    again.

    \b
    Example:
      harvester restore fleet.backup --redis redis://new.internal --store redis://kvrocks.internal:6666
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file; a backup is read twice, first to check it")
    with open_store(location) as store:
        store.wait_out_outages(60)
        restored = load.restore(store, lambda: file.read(path), replay=not no_replay)
    say(f"Restored {restored.sites:,} sites with {restored.urls:,} URLs.")
