"""Counts of what the fleet has done. They are kept in Redis, so they outlive any worker.

Events are counted with the results. A worker sums the rest for a moment, or until it ends a run that was not quiet.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from queue import Empty

import orjson

from harvester.core.model import Summary
from harvester.crawl.driver import Exchange
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script

BUCKETS = {
    "fetch_seconds": (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120),
    "parse_seconds": (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
    "run_seconds": (0.5, 1, 2.5, 10, 30, 60, 300, 900, 3600, 14400),
    "announce_seconds": (1, 3, 10, 30, 60, 300, 900, 3600, 14400, 86400, 604800),
}
"""A histogram's fields are `name sum`, and `name N` for the values above bound N - 1 and up to bound N."""

_SCRIPT = Script(__file__)
_LONGEST_DELAY = 30 * 86400

Counts = dict[str, float]
"""By field: a counter's name, then its labels, with spaces between."""


def of_fetch(exchange: Exchange, kind: str) -> Counts:
    status_class = f"{exchange.status // 100}xx" if 100 <= exchange.status < 600 else "none"
    fetches = f"fetches {exchange.outcome} {status_class}"
    return {fetches: 1, f"requests {kind}": 1, "bytes": exchange.size, **_observed("fetch_seconds", exchange.seconds)}


def of_parse(entries: int, seconds: float) -> Counts:
    return {"entries": entries, **_observed("parse_seconds", seconds)}


def of_new(lastmods: Iterable[str | None], now: float) -> Counts:
    """How long after their lastmods they are announced. One dated ahead, or long ago, was not just published."""
    counts: Counts = defaultdict(float)
    for lastmod, entries in Counter(filter(None, lastmods)).items():
        if -60 < (delay := now - datetime.fromisoformat(lastmod).timestamp()) < _LONGEST_DELAY:
            for field, amount in _observed("announce_seconds", max(delay, 0)).items():
                counts[field] += amount * entries
    return counts


def of_run(summary: Summary) -> Counts:
    problems = Counter(f"problems {problem.code}" for problem in summary.problems)
    return {f"runs {summary.state}": 1, **problems, **_observed("run_seconds", summary.seconds)}


def scaled(counts: Counts) -> dict[str, str]:
    """For `count` in prelude.lua."""
    return {field: str(round(amount * _scale(field))) for field, amount in counts.items() if amount}


def take_uncounted(store: Store) -> Counts:
    sums: Counts = defaultdict(float)
    with suppress(Empty):
        while True:
            for field, amount in store.uncounted.get_nowait().items():
                sums[field] += amount
    return sums


def flush(store: Store) -> None:
    if sums := take_uncounted(store):
        store.run(_SCRIPT, "", "add", orjson.dumps(scaled(sums)))


def read(store: Store) -> Counts:
    stored = {field.decode(): int(amount) for field, amount in store.queue.call("HGETALL", keys.COUNTERS).items()}
    return {field: amount / _scale(field) for field, amount in stored.items()}


def _scale(field: str) -> int:
    """Sums of seconds are kept in microseconds, as Redis adds integers far faster than floats; or, lest they overflow,
    in tenths."""
    return 10 if field == "announce_seconds sum" else 1_000_000 if field.endswith(" sum") else 1


def _observed(name: str, value: float) -> Counts:
    return {f"{name} {bisect_left(BUCKETS[name], value)}": 1, f"{name} sum": value}
