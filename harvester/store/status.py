"""What is known of the fleet as a whole. No call costs more for there being more sites."""

from dataclasses import dataclass
from typing import NamedTuple

import redis

from harvester.core.errors import StoreDownError, StoreError
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.events.groups import Lag, lags
from harvester.store.runs import brakes, dispatch, queue, workers
from harvester.store.servers.server import Server
from harvester.store.sites import listing, registry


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
    paused: bool = False
    """The whole fleet, by `pause` or by `rq suspend`."""
    paused_sites: int = 0
    blocked: int = 0
    """Domains."""


class Memory(NamedTuple):
    used: int
    most: int
    """0 if there is no limit."""

    @property
    def share(self) -> float:
        return self.used / self.most if self.most else 0


def overview(store: Store) -> Overview:
    call, pauses = store.queue.call, brakes.pauses(store)
    return Overview(
        sites=call("ZCARD", keys.SITES),
        states={state: call("ZCARD", keys.STATE.format(state)) for state in listing.STATES},
        urls=int(call("HGET", keys.TOTALS, "urls") or 0),
        added=call("HLEN", keys.ADDED),
        overdue=registry.overdue(store)[0],
        running=call("ZCARD", keys.ACTIVE),
        waiting_sitemaps=dispatch.tasks_left(store),
        queued=queue.depth(store),
        workers=workers.count(store),
        groups=lags(store),
        paused=pauses.fleet or pauses.suspended,
        paused_sites=pauses.sites,
        blocked=call("SCARD", keys.BLOCKED),
    )


def schedule_delay(store: Store) -> float:
    """For how many seconds the most overdue site has been due."""
    return registry.overdue(store)[1]


def memory(store: Store) -> dict[str, Memory]:
    """By the server's role. A user who is denied INFO gets none."""
    return {role: found for role, server in store.servers.items() if (found := memory_of(server))}


def memory_of(server: Server) -> Memory | None:
    """Of a cluster, that of its fullest primary."""
    client, nodes = server.client, [server]
    if server.is_kvrocks:  # its limit is its disk
        info = server.call("INFO", "keyspace")
        return Memory(info["used_db_size"], info["max_db_size"] * 2**30 or info["disk_capacity"])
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
