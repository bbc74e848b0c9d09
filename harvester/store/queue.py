"""The RQ queue, written and read in one call where RQ's own bookkeeping would make twenty."""

import zlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from harvester.crawl.records import FINISH, ROBOTS
from harvester.store import counters, keys
from harvester.store.connect import Store
from harvester.store.server import Server

_FUNCTIONS = {ROBOTS: "workers.jobs.discover", FINISH: "workers.jobs.finish"}


class Offer(NamedTuple):
    task: str
    number: int
    again: bool


class Advance(NamedTuple):
    """What a ledger says after any change: when it next needs a look, the tasks left, and the jobs to enqueue."""

    wake_ms: int
    left: int
    offers: list[Offer]


class Job(NamedTuple):
    function: str
    args: list[Any]
    kwargs: dict[str, Any]


def member(site: str, run: str) -> str:
    """A run's name among the active ones."""
    return f"{run} {site}"


def enqueue(server: Server, site: str, run: str, advance: Advance, counts: counters.Counts) -> None:
    jobs = []
    for task, number, again in advance.offers:
        function = _FUNCTIONS.get(task, "workers.jobs.read")
        args = [site, run] if task in _FUNCTIONS else [site, run, task]
        data = orjson.dumps([function, None, args, {}]).decode()
        jobs.append((f"{run}-{number}", data, f"{function}({site if task in _FUNCTIONS else task})", again))
    stamp = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    state = member(site, run), advance.wake_ms, advance.left
    server.script(
        "queue", keys.QUEUE, "enqueue", *state, keys.QUEUE_NAME, stamp, orjson.dumps(jobs), counters.packed(counts)
    )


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
