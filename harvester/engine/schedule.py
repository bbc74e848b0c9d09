"""The fleet's upkeep: it enqueues the sites that are due, and keeps active runs going."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from harvester.core import health
from harvester.core.errors import StoreDownError, StoreError, StoreFullError, StoreMovedError
from harvester.store.connect import Store
from harvester.store.events import stream
from harvester.store.runs import dispatch
from harvester.store.runs.run import Run
from harvester.store.servers.nodes import remember_nodes

log = logging.getLogger("harvester")

_AT_ONCE = 100
_IDLE_SECONDS = 0.2
_BUSY_SECONDS = 0.02


def tick(store: Store) -> float:
    """One round of a scheduler. Gives the seconds until the next.

    Its cost does not depend on how many sites there are, and any number of schedulers can share the work.
    """
    until_reconciling = reconcile(store)
    started = dispatch.dispatch(store, _AT_ONCE)
    if started == _AT_ONCE:
        return 0
    return min(until_reconciling, _IDLE_SECONDS if started == 0 else _BUSY_SECONDS)


def reconcile(store: Store) -> float:
    """See to the runs that have a task due or a lease expired. Gives the seconds until the next one will.

    A stock RQ worker does not do this, so schedulers and waiting commands do, as well as Harvester's workers.
    """
    runs, wait = dispatch.overdue_runs(store, _AT_ONCE)
    for run in runs:
        with _on_its_own(run):
            run.advance()
    stream.keep_up(store)
    remember_nodes(store.queue, store.sites)
    health.beat()
    return 0 if runs else wait


@contextmanager
def _on_its_own(run: Run) -> Iterator[None]:
    """Whatever is wrong with one run must not stop the others. It stays active, and so is tried again."""
    try:
        yield
    except (StoreDownError, StoreFullError, StoreMovedError):
        raise
    except Exception as error:
        about = {"fields": {"site": run.site, "run": run.id}}
        is_bug = not isinstance(error, StoreError)
        log.error("cannot see to a run of %s: %s", run.site, error, exc_info=is_bug, extra=about)
