"""Reads what is known of all sites together. No call costs more for there being more of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, compress, islice
from typing import NamedTuple

import redis

from harvester.crawl.roots import Site
from harvester.errors import InputError, StoreDownError, StoreError, StoreMovedError
from harvester.model import State
from harvester.store import keys, queue, registry
from harvester.store.connect import Store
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


class Slots(NamedTuple):
    total: int
    busy: int


class Memory(NamedTuple):
    used: int
    most: int
    """0 if there is no limit."""

    @property
    def share(self) -> float:
        return self.used / self.most if self.most else 0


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


def slots(server: Server) -> Slots:
    """A stock RQ worker has one slot, and says only whether it is busy."""
    found = [server.call("HMGET", key, "state", "slots", "busy_slots") for key in server.call("SMEMBERS", keys.WORKERS)]
    live = [(int(total or 1), int(busy or state == b"busy")) for state, total, busy in found if state]
    return Slots(sum(total for total, _ in live), sum(busy for _, busy in live))


def oldest_job_age(server: Server) -> float:
    job = server.call("LINDEX", keys.QUEUE, 0)
    stamp = job and server.call("HGET", b"rq:job:" + job, "enqueued_at")
    return max(0, registry.clock(server) - datetime.fromisoformat(stamp.decode()).timestamp()) if stamp else 0


def schedule_delay(server: Server) -> float:
    """For how many seconds the most overdue site has been due."""
    first = server.call("ZRANGE", keys.DUE, 0, 0)
    due = registry.due(server, first[0].decode()) if first else None
    return max(0, registry.clock(server) - due) if due else 0


def memory(server: Server) -> Memory | None:
    """Of a cluster, that of its fullest primary. None for a user who is denied INFO."""
    client, nodes = server.client, [server]
    if isinstance(client, redis.RedisCluster):
        primaries = client.get_primaries()  # type: ignore[no-untyped-call]
        nodes = [Server(client.get_redis_connection(node), node.name) for node in primaries]
    try:
        infos = [node.call("INFO", "memory") for node in nodes]
    except StoreDownError:
        raise
    except StoreError:
        return None
    found = (Memory(info["used_memory"], info.get("maxmemory", 0)) for info in infos)
    return max(found, key=lambda one: (one.share, one.used))


def check(store: Store) -> None:
    """Raise unless both servers answer, and the sites' data is still where it was on connecting."""
    if (store.queue.call("GET", keys.STORE) or b"").decode() != store.at:
        raise StoreMovedError("--store has changed")
    store.sites.call("EXISTS", keys.FORMAT)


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


def stored(server: Server, site: Site) -> str:
    """The name of the stored site that a user means."""
    for name in compress(site.names, have(server, site.names)):
        return name
    raise InputError(f"{site.name} is not in the store; `harvester status --state all` lists the sites that are")


def have(server: Server, sites: list[str]) -> list[bool]:
    return [score is not None for score in server.call("ZMSCORE", keys.SITES, *sites)] if sites else []
