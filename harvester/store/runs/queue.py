"""The RQ queue, written and read in one call where RQ's own bookkeeping would make twenty."""

import time
import zlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script, named

_SCRIPT = Script(__file__, "dispatch")


class Job(NamedTuple):
    function: str
    args: list[Any]
    kwargs: dict[str, Any]


def stamp() -> str:
    """Now, as RQ writes it."""
    return _stamp(time.time_ns() // 10**8)


@lru_cache(maxsize=1)
def _stamp(tenths: int) -> str:
    return datetime.fromtimestamp(tenths / 10, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def take(store: Store, most: int) -> list[bytes] | None:
    """None while the fleet is paused."""
    jobs: list[bytes] | None = store.run(_SCRIPT, "", "take", *named(most=min(most, 1000), store=store.at))
    return jobs


def decode(data: bytes) -> Job:
    """RQ itself compresses a job that it enqueues, as on `rq requeue`."""
    function, _, args, kwargs = orjson.loads(data if data.startswith(b"[") else zlib.decompress(data))
    return Job(function, args, kwargs)


def wait_for_jobs(store: Store, seconds: float) -> None:
    """Moving the head of a list back onto its head changes nothing, but blocks while the list is empty."""
    store.queue.call("BLMOVE", keys.QUEUE, keys.QUEUE, "LEFT", "LEFT", seconds)


def depth(store: Store) -> int:
    return int(store.queue.call("LLEN", keys.QUEUE))


def oldest_job_age(store: Store) -> float:
    job = store.queue.call("LINDEX", keys.QUEUE, 0)
    enqueued = job and store.queue.call("HGET", b"rq:job:" + job, "enqueued_at")
    return max(0, store.clock() - datetime.fromisoformat(enqueued.decode()).timestamp()) if enqueued else 0
