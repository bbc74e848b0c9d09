"""Reads what is known of all sites together. No call costs more for there being more of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from harvester.model import State
from harvester.store import keys, queue, registry
from harvester.store.groups import Lag, lags
from harvester.store.server import Arg, Server

NEW = "new"
"""The state of a site whose first run has not ended."""
STATES = (*(state.value for state in State), NEW)

_PAGE = 1000


@dataclass(frozen=True)
class Overview:
    sites: int
    states: dict[str, int]
    urls: int
    added: int
    overdue: int
    running: int
    waiting_sitemaps: int
    queued: int
    workers: int
    groups: list[Lag]


class Listed(NamedTuple):
    site: str
    state: str
    urls: int
    ended: float | None


def overview(server: Server) -> Overview:
    urls, backlog = server.call("HMGET", keys.TOTALS, "urls", "backlog")
    return Overview(
        sites=server.call("ZCARD", keys.SITES),
        states={state: server.call("ZCARD", keys.state(state)) for state in STATES},
        urls=int(urls or 0),
        added=server.call("HLEN", keys.ADDED),
        overdue=server.call("ZCOUNT", keys.DUE, "-inf", int(registry.clock(server) * 1000)),
        running=server.call("ZCARD", keys.ACTIVE),
        waiting_sitemaps=int(backlog or 0),
        queued=queue.depth(server),
        workers=workers(server),
        groups=lags(server),
    )


def workers(server: Server) -> int:
    """A worker that was killed stays in RQ's set, but its own key expires."""
    names = server.call("SMEMBERS", keys.WORKERS)
    return int(server.call("EXISTS", *names)) if names else 0


def worker_seen(server: Server, key: str, fields: dict[str, Arg], lifetime: int) -> None:
    server.script("workers", keys.WORKERS, "seen", key, lifetime, *chain.from_iterable(fields.items()))


def worker_left(server: Server, key: str) -> None:
    server.script("workers", keys.WORKERS, "left", key)


def names(server: Server, state: str | None = None, starting: str = "") -> Iterator[str]:
    """The sites in order of name: all, or those in one state."""
    after = b"[" + starting.encode()
    while page := server.call("ZRANGEBYLEX", keys.state(state) if state else keys.SITES, after, "+", "LIMIT", 0, _PAGE):
        yield from (name.decode() for name in page)
        after = b"(" + page[-1]


def listing(server: Server, state: str | None = None, starting: str = "") -> Iterator[Listed]:
    found = names(server, state, starting)
    while page := list(islice(found, _PAGE)):
        for site, last in zip(page, server.call("HMGET", keys.LAST, *page), strict=True):
            its_state, urls, ended_ms = (last or b"new 0 0").decode().split()
            yield Listed(site, its_state, int(urls), int(ended_ms) / 1000 or None)


def has(server: Server, site: str) -> bool:
    return server.call("ZSCORE", keys.SITES, site) is not None
