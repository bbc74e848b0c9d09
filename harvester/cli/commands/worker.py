import logging
import time
from contextlib import suppress
from typing import Annotated

import typer

from harvester.cli.location import open_store
from harvester.core.errors import InputError
from harvester.core.settings import Location, Signing, WorkerOptions
from harvester.web import identity
from workers.supervisor import Supervisor


def worker(
    location: Location,
    worker_options: WorkerOptions,
    signing: Signing,
    grace: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long jobs may go on after SIGTERM or Ctrl-C.")
    ] = 20,
) -> None:
    """Run the fleet's jobs, which fetch sitemaps and pages.

    It runs until stopped, and logs JSON lines.

    \b
    Examples:
      harvester worker --redis redis://queue.internal
      harvester worker --workers 4 --slots 200
    """
    if not worker_options.workers:
        raise InputError("--workers must be at least 1 here")
    identity.assume(signing)
    with (
        open_store(location, json_logs=True, standing=True) as store,
        Supervisor(store.url, worker_options.workers, worker_options.slots) as supervisor,
    ):
        with suppress(KeyboardInterrupt):
            logging.getLogger("harvester").info(
                "started %d processes of %d slots", worker_options.workers, worker_options.slots
            )
            while True:
                supervisor.tend()
                time.sleep(0.2)
        supervisor.stop(grace)
