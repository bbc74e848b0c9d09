"""Pauses and blocked domains. hosts.lua applies them to every request."""

from collections.abc import Container
from typing import NamedTuple

from harvester.formats import urls
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script

FLEET = ""
"""Stands for all sites."""

_SCRIPT = Script(__file__)


class Pauses(NamedTuple):
    fleet: bool
    suspended: bool
    """By `rq suspend`, which only `rq resume` undoes, as it is meant for every worker on the server."""
    sites: int


def pause(store: Store, site: str) -> None:
    store.run(_SCRIPT, "", "pause", site, replicated=True)


def resume(store: Store, site: str) -> None:
    store.run(_SCRIPT, "", "resume", site, replicated=True)


def is_paused(store: Store, site: str) -> bool:
    """By itself, whatever the fleet is."""
    return bool(store.queue.call("HEXISTS", keys.PAUSED, site))


def pauses(store: Store) -> Pauses:
    fleet, call = is_paused(store, FLEET), store.queue.call
    return Pauses(fleet, bool(call("EXISTS", keys.SUSPENDED)), max(0, call("HLEN", keys.PAUSED) - fleet))


def block(store: Store, domain: str) -> None:
    store.run(_SCRIPT, "", "block", domain, replicated=True)


def unblock(store: Store, domain: str) -> bool:
    """Gives whether it was blocked."""
    was_blocked = bool(store.queue.call("SISMEMBER", keys.BLOCKED, domain))
    store.run(_SCRIPT, "", "unblock", domain, replicated=True)
    return was_blocked


def blocked(store: Store) -> set[str]:
    return {domain.decode() for domain in store.queue.call("SMEMBERS", keys.BLOCKED)}


def blocker(url: str, domains: Container[str]) -> str | None:
    """The one of the domains that the URL or origin is on or under."""
    return next((domain for domain in urls.domains(url) if domain in domains), None) if domains else None


def some(store: Store, most: int) -> dict[str, list[str]]:
    """Some of the `paused` sites and of the `blocked` domains, however many there are."""
    call = store.queue.call
    found = {"paused": call("HRANDFIELD", keys.PAUSED, most), "blocked": call("SRANDMEMBER", keys.BLOCKED, most)}
    return {name: sorted(map(bytes.decode, filter(None, names))) for name, names in found.items()}
