"""The two RQ jobs. A job only names its work. The run has the rest, and makes a late or repeated job harmless."""

from collections.abc import Callable

import rq

from harvester.engine import begin
from harvester.engine.work import work
from harvester.store import counters
from harvester.store.connect import Store
from harvester.store.runs.lease import Lease
from harvester.store.runs.run import Run
from harvester.store.servers.server import Server
from harvester.web import identity
from harvester.web.transport import Transport

_store: Store | None = None
_may_go_on: Callable[[], bool] | None = None
_transport = Transport()


def start(site: str, run: str, version: str) -> None:
    """Begin a site's scheduled run, and do its first task."""
    _work(begin.scheduled(Run(_store or _stock_workers_store(), site, run), version))


def read(site: str, run: str, task: str) -> None:
    """Read robots.txt or a sitemap, store its entries, and add a task for each child. Or settle the run."""
    lease = Lease(Run(_store or _stock_workers_store(), site, run))
    lease.take(task)
    _work(lease)


def use(store: Store, may_go_on: Callable[[], bool] | None = None) -> None:
    """Give this process's jobs their store. Without it they take the connection of the RQ worker that runs them.

    A worker that gives `may_go_on` is asked before a job takes a further task, and must flush the counters itself.
    """
    global _store, _may_go_on
    _store, _may_go_on = store, may_go_on
    store.wait_out_outages(float("inf"))


def _work(lease: Lease) -> None:
    work(lease, _transport, _may_go_on or (lambda: True))
    if not _may_go_on:  # a stock worker's process ends with its job
        counters.flush(lease.run.store)


def _stock_workers_store() -> Store:
    job = rq.get_current_job()
    if job is None:
        raise RuntimeError("Harvester's jobs run in an RQ worker")
    identity.assume(identity.from_environment())
    store = Store.around(Server.around(job.connection, "the worker's URL"))
    use(store)
    return store
