"""The three ways in which a run begins: on schedule, on command, and for a removal. A site has one run at a time."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harvester.core.errors import StoreError, UnreadableRecordError
from harvester.core.model import RunKind
from harvester.crawl.records import Plan
from harvester.engine.driver import RedisDriver
from harvester.store.connect import Store
from harvester.store.runs import dispatch
from harvester.store.runs.lease import Lease
from harvester.store.runs.run import Busy, Run, Scheduling
from harvester.store.sites import listing, registry

log = logging.getLogger("harvester")


def scheduled(run: Run, version: str) -> Lease:
    """Begin a site's visit or sweep. The lease holds the run's first task, or none if the run did not begin.

    `version` is that of the site's options when the scheduler found the site due.
    """
    lease = Lease(run)
    if not lease.start(version):
        _open(lease)
    return lease


def _open(lease: Lease) -> None:
    run, store = lease.run, lease.run.store
    entry, defaults, version = registry.versioned(store, run.site)
    if entry is None:  # the site was removed while the job was in the queue
        return run.forget()

    plan: Plan | UnreadableRecordError
    try:
        added = registry.AddedSite.decode(run.site, entry, defaults)
        plan = added.plan
        has_visits = added.schedule.is_auto or plan.options.verify
        scheduling = Scheduling(added.signature, version, added.schedule if has_visits else None)
    except UnreadableRecordError as error:
        plan, scheduling = error, Scheduling(version, version, None)

    busy = lease.open(plan, scheduling)
    if busy and Run(store, run.site, busy.id).is_scheduled and busy.signature != scheduling.signature:
        # A sweep under older options makes way. So does a visit, which has no signature.
        outdated = Run(store, run.site, busy.id)
        busy = lease.open(plan, scheduling, replacing=outdated.id)
        if not busy:
            outdated.forget()

    if busy:
        _make_way(run, Run(store, run.site, busy.id))
    elif registry.entries(store, [run.site]) != [entry]:
        _undo(lease)
    else:
        log.info("run started", extra={"fields": {"site": run.site, "run": run.id}})


def _make_way(run: Run, other: Run) -> None:
    other.join()
    if other.is_scheduled and other.is_open():  # only then has `join` surely made it active
        run.forget()  # the other's end sets when the site is next due
    else:
        run.advance()  # as the run never began, this makes the site due again soon


def _undo(lease: Lease) -> None:
    """For a run that began from options which were changed, or removed, a moment before."""
    run, lease.task = lease.run, None
    run.stop()
    run.advance()
    if not any(listing.have(run.store, [run.site])):
        with seized(run.store, run.site) as removal:
            removal.drop_site()


def sweep(store: Store, plan: Plan, owner: str = "") -> Run | Busy:
    """Begin a sweep for the command `owner`. Gives the new run, or else the run that the site already has.

    A visit makes way for the sweep. So does a sweep with another plan, if every command that waited for it has gone.
    """
    run = Run(store, plan.site.name, os.urandom(8).hex())
    busy = run.open(plan, owner)
    if busy is None or busy.has_same_plan:
        return busy or run
    is_abandoned = busy.owners and not dispatch.any_watching(store, busy.owners.split())
    if busy.kind != RunKind.VISIT and not is_abandoned:
        return busy
    still_busy = run.open(plan, owner, replacing=busy.id)
    Run(store, run.site, busy.id).advance()
    return still_busy or run


@contextmanager
def seized(store: Store, site: str) -> Iterator[Lease]:
    """Stop the site's run, and keep any other from beginning, for as long as the block lasts."""
    lease = Lease(Run(store, site, os.urandom(8).hex()))
    answer = lease.seize()
    while answer.busy:
        time.sleep(0.1)
        answer = lease.seize()
    try:
        with RedisDriver(lease):  # which renews the lease
            if answer.stopped:
                Run(store, site, answer.stopped).advance()
            yield lease
    finally:
        with suppress(StoreError):  # the lease then expires
            lease.run.stop()
