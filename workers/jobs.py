"""The three RQ jobs. A job names a task; the ledger has the rest, and makes a late or repeated job harmless."""

import rq

from harvester.crawl.records import FINISH, ROBOTS
from harvester.fleet.step import perform
from harvester.store.connect import Store
from harvester.store.runs.ledger import Ledger
from harvester.store.servers.server import Server
from harvester.web.transport import Transport

_store: Store | None = None
_transport = Transport()


def discover(site: str, run: str) -> None:
    """Read robots.txt, and add a task for each source."""
    read(site, run, ROBOTS)


def read(site: str, run: str, sitemap: str) -> None:
    """Read a sitemap, store its entries, and add a task for each child."""
    perform(Ledger(_store or _workers_store(), site, run), sitemap, _transport)


def finish(site: str, run: str) -> None:
    """Try further sources; or, if there are none, announce what changed and end the run."""
    read(site, run, FINISH)


def use(store: Store) -> None:
    """Give this process's jobs their store. Without it they take the connection of the RQ worker that runs them."""
    global _store
    _store = store
    store.wait_out_outages(float("inf"))


def _workers_store() -> Store:
    if (job := rq.get_current_job()) is None:
        raise RuntimeError("Harvester's jobs run in an RQ worker")
    use(store := Store.around(Server.around(job.connection, "the worker's URL")))
    return store
