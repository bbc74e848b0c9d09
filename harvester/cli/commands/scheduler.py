import logging
import time
from contextlib import suppress

from harvester.cli.location import open_store
from harvester.core.settings import Location
from harvester.engine.schedule import tick


def scheduler(location: Location) -> None:
    """Start the runs of added sites as they fall due, until stopped. Logs JSON lines.

    Run two, and either can die.

    \b
    Example:
      harvester scheduler --redis redis://queue.internal
    """
    with suppress(KeyboardInterrupt), open_store(location, json_logs=True, standing=True) as store:
        logging.getLogger("harvester").info("scheduler started")
        while True:
            time.sleep(tick(store))
