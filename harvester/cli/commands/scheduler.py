import logging
import time
from contextlib import suppress

from harvester.cli.location import open_store
from harvester.core.settings import Location
from harvester.engine.schedule import tick


def scheduler(location: Location) -> None:
    """Start the added sites' runs as they fall due.

    It runs until stopped, and logs JSON lines. You can run two schedulers, so that one carries on if the other
    dies.

    \b
    Example:
      harvester scheduler --redis redis://queue.internal
    """
    with suppress(KeyboardInterrupt), open_store(location, json_logs=True, standing=True) as store:
        logging.getLogger("harvester").info("scheduler started")
        while True:
            time.sleep(tick(store))
