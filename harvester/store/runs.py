"""A run's life across the two servers: its start, the looks that keep it going, and its end."""

import os
from collections.abc import Sequence

from harvester.crawl.records import Plan
from harvester.store import keys, queue, sites
from harvester.store.connect import Store
from harvester.store.ledger import LEASE_SECONDS, Busy, Ledger
from harvester.store.relay import relay
from harvester.store.sites import Ended

_LEASE_MS = int(LEASE_SECONDS * 1000)


def start(store: Store, plan: Plan, owner: str = "", replacing: str = "") -> str | Busy:
    """Gives the new run's id, or the run that the site already has."""
    site, run = plan.site.name, os.urandom(8).hex()
    _activate(store, site, run)
    if busy := Ledger(store, site, run).open(plan, owner, replacing):
        conclude(store, site, run, None)
        return busy
    if replacing:
        conclude(store, site, replacing, None)
    return run


def join(store: Store, site: str, run: str, owner: str) -> None:
    _activate(store, site, run, wait_ms=0)
    Ledger(store, site, run).join(owner)


def reconcile(store: Store) -> float:
    """Look at the runs that are due a look. Gives the seconds until the next is."""
    wait_ms, members = store.queue.script("queue", keys.QUEUE, "due", 100, _LEASE_MS)
    for member in members:
        run, site = member.decode().split(" ")
        if not Ledger(store, site, run).advance():
            conclude(store, site, run, sites.ended(store.sites, site, run))
    return 0 if members else float(wait_ms) / 1000


def conclude(store: Store, site: str, run: str, ended: Ended | None) -> None:
    """A run stays active until its last events are in the stream, so that someone will see to them."""
    relay(store, site)
    outcome = (ended.summary.state.value, ended.summary.urls, ended.at_ms) if ended else ()
    store.queue.script("queue", keys.QUEUE, "conclude", queue.member(site, run), site, *outcome)


def still_active(store: Store, runs: Sequence[tuple[str, str]]) -> list[bool]:
    """For each site and run."""
    members = [queue.member(site, run) for site, run in runs]
    return [score is not None for score in store.queue.call("ZMSCORE", keys.ACTIVE, *members)] if runs else []


def is_open(store: Store, site: str, run: str) -> bool:
    return bool(store.sites.call("HGET", keys.site(site, "run"), "id") == run.encode())


def _activate(store: Store, site: str, run: str, wait_ms: int = _LEASE_MS) -> None:
    store.queue.script("queue", keys.QUEUE, "activate", queue.member(site, run), site, wait_ms)
