"""The RQ queue, written and read in one call where RQ's own bookkeeping would make twenty."""

import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from harvester.crawl.records import FINISH, ROBOTS
from harvester.store import keys
from harvester.store.server import Server

_FUNCTIONS = {ROBOTS: "workers.jobs.discover", FINISH: "workers.jobs.finish"}


class Offer(NamedTuple):
    task: str
    number: int
    again: bool


class Job(NamedTuple):
    function: str
    args: list[Any]
    kwargs: dict[str, Any]


def member(site: str, run: str) -> str:
    """A run's name among the active ones."""
    return f"{run} {site}"


def enqueue(server: Server, site: str, run: str, offers: Sequence[Offer], wake_ms: int) -> None:
    jobs = []
    for task, number, again in offers:
        function, args = (
            (_FUNCTIONS[task], [site, run]) if task in _FUNCTIONS else ("workers.jobs.read", [site, run, task])
        )
        data = orjson.dumps([function, None, args, {}]).decode()
        jobs.append((f"{run}-{number}", data, f"{function}({site if task in _FUNCTIONS else task})", again))
    stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    server.script(
        "queue", keys.QUEUE, "enqueue", member(site, run), wake_ms, keys.QUEUE_NAME, stamp, orjson.dumps(jobs)
    )


def take(server: Server, count: int) -> list[bytes]:
    return server.script("queue", keys.QUEUE, "take", count)  # type: ignore[no-any-return]


def decode(data: bytes) -> Job:
    """RQ itself compresses a job that it enqueues, as on `rq requeue`."""
    function, _, args, kwargs = orjson.loads(data if data.startswith(b"[") else zlib.decompress(data))
    return Job(function, args, kwargs)


def wait_for_jobs(server: Server, seconds: float) -> None:
    """Moving the head of a list back onto its head changes nothing, but blocks while the list is empty."""
    server.call("BLMOVE", keys.QUEUE, keys.QUEUE, "LEFT", "LEFT", seconds)


def depth(server: Server) -> int:
    return int(server.call("LLEN", keys.QUEUE))
