"""The per-host limit. Sites can share a host, so its slots live beside the queue."""

import math

from harvester.store import counters, keys
from harvester.store.ledger import LEASE_MS
from harvester.store.server import Pending, Server


def enter(server: Server, host: str, token: str, slots: int, delay: float) -> float | None:
    wait = server.script("hosts", keys.host(host), "enter", token, LEASE_MS, slots, _ms(delay))
    return None if wait is None else wait / 1000


def renew(server: Server, host: str, token: str) -> None:
    server.script("hosts", keys.host(host), "renew", token, LEASE_MS)


def leave(server: Server, host: str, token: str, pause: float, counts: counters.Counts) -> Pending:
    return server.post("hosts", keys.host(host), "leave", token, _ms(pause), counters.packed(counts))


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)
