"""Keeps active runs going, and files those that have ended. Workers, schedulers and waiting commands all do this."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from harvester import health
from harvester.crawl.schedule import Backoff, Schedule, next_due
from harvester.errors import StoreDownError, StoreError, StoreFullError, StoreMovedError
from harvester.model import State
from harvester.store.connect import Store
from harvester.store.events import stream
from harvester.store.events.relay import relay
from harvester.store.runs import active
from harvester.store.runs.ledger import LEASE_SECONDS, Ledger
from harvester.store.servers.nodes import remember_nodes
from harvester.store.sites import contents, registry
from harvester.store.sites.contents import Ended

log = logging.getLogger("harvester")

SCHEDULED = "s"
"""Begins the id of a run whose end sets its site's next."""


def reconcile(store: Store) -> float:
    """See to the runs whose time has come. Gives the seconds until the next one's does."""
    ledgers, wait = active.to_reconcile(store, 100)
    for ledger in ledgers:
        with on_its_own(ledger):
            if not ledger.advance():
                conclude(ledger, contents.ended(store, ledger.site, ledger.run))
    stream.keep_up(store)
    remember_nodes(store.queue, store.sites)
    health.beat()
    return 0 if ledgers else wait


def conclude(ledger: Ledger, ended: Ended | None, *, relayed: bool = False) -> None:
    """A run stays active until its last events are in the stream, so that someone will see to them."""
    if not relayed:
        relay(ledger.store, ledger.site)
    active.conclude(ledger, ended, _next_run(ledger, ended) if ledger.run.startswith(SCHEDULED) else None)


@contextmanager
def on_its_own(ledger: Ledger) -> Iterator[None]:
    """Whatever is wrong with one run must not stop the others. It stays active, and so is tried again."""
    try:
        yield
    except (StoreDownError, StoreFullError, StoreMovedError):
        raise
    except Exception as error:
        about = {"fields": {"site": ledger.site, "run": ledger.run}}
        log.error(
            "cannot see to a run of %s: %s", ledger.site, error, exc_info=not isinstance(error, StoreError), extra=about
        )


def _next_run(ledger: Ledger, ended: Ended | None) -> active.NextRun:
    """A run that has no summary never began, or was stopped, and is soon tried again."""
    store, site = ledger.store, ledger.site
    if not ended:
        return active.NextRun(store.clock() + LEASE_SECONDS / 4, registry.backoff(store, site))
    schedule = added.schedule if (added := registry.find_readable(store, site)) else Schedule()
    if schedule.is_auto and (due := contents.next_due(store, site, schedule)):
        # A visit finds nothing due if --store's clock is behind the queue server's, and must not then spin.
        return active.NextRun(due if ended.summary.sitemaps else max(due, store.clock() + 1), Backoff())
    backoff = Backoff(registry.backoff(store, site).failures + 1 if ended.summary.state is State.FAILED else 0)
    at = ended.at_ms / 1000
    return active.NextRun(max(next_due(schedule, backoff, at - ended.summary.seconds), at), backoff)
