"""The fleet's side of the runs: the sites that are due, the runs that are active, and the commands that watch them."""

import os
from collections.abc import Sequence

from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.runs import queue
from harvester.store.runs.run import LEASE_MS, SCHEDULED, Run
from harvester.store.servers.script import Script, named

SHORT_QUEUE = 200
"""New runs start only while the queue is shorter than this, so that runs end about as fast as they begin."""

_SCRIPT = Script(__file__)


def dispatch(store: Store, most: int) -> int | None:
    """Enqueue a `start` job for some of the sites that are due. Gives how many, or None if the queue has no room."""
    arguments = named(
        most=most,
        longest_queue=SHORT_QUEUE,
        prefix=SCHEDULED + os.urandom(7).hex(),
        lease=LEASE_MS,
        stamp=queue.stamp(),
        store=store.at,
    )
    started: int = store.run(_SCRIPT, "", "dispatch", *arguments)
    return None if started < 0 else started


def overdue_runs(store: Store, most: int) -> tuple[list[Run], float]:
    """The runs that need seeing to, and the seconds until the next one does."""
    wait_ms, members = store.run(_SCRIPT, "", "overdue_runs", *named(most=most, lease=LEASE_MS, store=store.at))
    parts = (member.decode(errors="replace").partition(" ") for member in members)
    return [Run(store, site, run_id) for run_id, _, site in parts], wait_ms / 1000


def are_active(store: Store, runs: Sequence[Run]) -> list[bool]:
    members = [f"{run.id} {run.site}" for run in runs]
    return [score is not None for score in store.queue.call("ZMSCORE", keys.ACTIVE, *members)] if members else []


def tasks_left(store: Store) -> int:
    """Of all the active runs. Each has at least one."""
    several = store.queue.call("HVALS", keys.BACKLOG)
    return int(store.queue.call("ZCARD", keys.ACTIVE) + sum(int(left) - 1 for left in several))


def watch(store: Store, watcher: str, seconds: int) -> None:
    store.queue.call("SET", keys.WATCHER.format(watcher), 1, "EX", seconds)


def unwatch(store: Store, watcher: str) -> None:
    store.queue.call("DEL", keys.WATCHER.format(watcher))


def any_watching(store: Store, watchers: Sequence[str]) -> bool:
    return bool(store.queue.call("EXISTS", *map(keys.WATCHER.format, watchers)))
