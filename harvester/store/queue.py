"""The RQ queue, written and read in one call where RQ's own bookkeeping would make twenty."""

import zlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.server import Server


class Job(NamedTuple):
    function: str
    args: list[Any]
    kwargs: dict[str, Any]


def member(site: str, run: str) -> str:
    """A run's name among the active ones."""
    return f"{run} {site}"


def stamp() -> str:
    """Now, as RQ writes it."""
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def enqueue(server: Server, site: str, run: str, state: bytes, *counts: bytes) -> None:
    """`state` is the reply of a ledger that cannot reach the queue itself."""
    server.script("queue", keys.QUEUE, "enqueue", site, run, stamp(), state, *counts)


def take(store: Store, most: int) -> list[bytes]:
    return list(store.queue.script("queue", keys.QUEUE, "take", most, store.at))


def decode(data: bytes) -> Job:
    """RQ itself compresses a job that it enqueues, as on `rq requeue`."""
    function, _, args, kwargs = orjson.loads(data if data.startswith(b"[") else zlib.decompress(data))
    return Job(function, args, kwargs)


def wait_for_jobs(server: Server, seconds: float) -> None:
    """Moving the head of a list back onto its head changes nothing, but blocks while the list is empty."""
    server.call("BLMOVE", keys.QUEUE, keys.QUEUE, "LEFT", "LEFT", seconds)


def depth(server: Server) -> int:
    return int(server.call("LLEN", keys.QUEUE))
