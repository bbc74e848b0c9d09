"""Brings a store of an earlier format up to this release's. No other package knows those formats.

The first process to connect does it, and the others wait. Every step is safe to repeat, so a migration that is cut off
is finished by the next process. Steps write even to a full server, since the new release may be the cure for that.
"""

import logging
import os
import time

from harvester.core.errors import LeaseLostError, StoreError
from harvester.store import keys
from harvester.store.connect import FORMAT, Store
from harvester.store.migrations import to_3

log = logging.getLogger("harvester")

_LOCK_MS = 30_000
_WORKER_LIFETIME_SECONDS = 22  # a killed worker stays registered for so long


def upgrade(store: Store) -> None:
    """For a store that is marked with an earlier format."""
    token = os.urandom(8).hex().encode()
    _await_end_of_workers(store)
    while _format(store) < FORMAT:
        if _lock(store, token):
            _migrate_under_lock(store, token)
        else:
            time.sleep(0.2)


def migrate(store: Store, old_format: int) -> None:
    """For a store that has just been given the contents of a backup, and that no process is working on."""
    if old_format < FORMAT:
        for _ in to_3.steps(store, old_format):
            pass


def _migrate_under_lock(store: Store, token: bytes) -> None:
    old_format, renewed = _format(store), time.monotonic()
    if old_format < FORMAT:  # else another process has just finished
        log.warning("upgrading the store from format %d to %d", old_format, FORMAT)
        for _ in to_3.steps(store, old_format):
            if time.monotonic() - renewed > 1:
                renewed = time.monotonic()
                if not _lock(store, token):
                    raise LeaseLostError("another process has taken over the upgrade of the store")
        for server in (store.sites, store.queue):
            server.even_if_full("SET", keys.FORMAT, FORMAT)
    store.queue.call("DEL", keys.MIGRATING)


def _format(store: Store) -> int:
    return min(int(server.call("GET", keys.FORMAT)) for server in store.servers.values())


def _lock(store: Store, token: bytes) -> bool:
    """Take or renew the lock. False if another process has it."""
    store.queue.even_if_full("SET", keys.MIGRATING, token, "NX", "PX", _LOCK_MS)
    is_own = store.queue.call("GET", keys.MIGRATING) == token
    return bool(is_own and store.queue.call("PEXPIRE", keys.MIGRATING, _LOCK_MS))


def _await_end_of_workers(store: Store) -> None:
    """An earlier release's workers would go on writing its format. Only Harvester's own workers have `slots`."""
    call, give_up = store.queue.call, time.monotonic() + _WORKER_LIFETIME_SECONDS
    while any(call("HEXISTS", worker, "slots") for worker in call("SMEMBERS", keys.WORKERS)):
        if _format(store) == FORMAT:  # these are this release's workers, and one of them has done the upgrade
            return
        if time.monotonic() > give_up:
            raise StoreError(
                f"{store.queue.name} must be upgraded to storage format {FORMAT}, but an earlier release's workers are "
                "running; stop its workers, schedulers and consumers first"
            )
        time.sleep(0.2)
