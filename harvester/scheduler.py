"""Starts the runs of added sites as they fall due. Any number of schedulers can share the work."""

import logging

from harvester.store import fleet, queue, runs
from harvester.store.connect import Store
from harvester.store.removal import remove_site

log = logging.getLogger("harvester")

_IDLE_SECONDS = 0.2
_AT_ONCE = 50


def tick(store: Store) -> float:
    """One round, whose cost does not depend on how many sites there are. Gives the seconds until the next."""
    next_look = runs.reconcile(store)  # a stock RQ worker does not
    room = runs.SHORT_QUEUE - queue.depth(store.queue)
    if room <= 0:
        return 0.02
    started = runs.start_due(store, min(room, _AT_ONCE))
    for (site, run), known in zip(started, fleet.have(store.queue, [site for site, _ in started]), strict=True):
        if known:
            log.info("run started", extra={"fields": {"site": site, "run": run}})
        else:  # it was removed between being taken and being started
            remove_site(store, site, announce=False)
    return 0 if started else min(next_look, _IDLE_SECONDS)
