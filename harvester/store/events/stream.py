"""The stream of events."""

from collections.abc import Container, Iterator
from itertools import chain

from harvester.store import keys, status
from harvester.store.connect import Store
from harvester.store.events.relay import recover
from harvester.store.servers.script import Script
from harvester.store.servers.server import Server

_STREAM = Script(__file__)
_UPKEEP_SECONDS = 3
_SHORT_OF_MEMORY = 0.9  # of maxmemory


def bound(store: Store, most_bytes: int) -> None:
    """The server remembers the bound, so that every worker keeps to the same one."""
    while store.run(_STREAM, "", "bound", most_bytes):
        pass


def keep_up(store: Store) -> None:
    """Fit the stream to its server's memory, and guard it against failovers. One caller in a few seconds does that."""
    if not store.run(_STREAM, "", "take_turn", _UPKEEP_SECONDS * 1000):
        return
    memory = status.memory_of(store.queue) or status.Memory(used=0, most=0)
    while store.run(_STREAM, "", "fit", memory.most, int(memory.share > _SHORT_OF_MEMORY)):
        pass
    for server in store.servers.values():
        server.note_replicas()
    recover(store)


def wait_for_more(store: Store, after: bytes, seconds: float) -> None:
    store.queue.call("XREAD", "COUNT", 1, "BLOCK", int(seconds * 1000), "STREAMS", keys.CHANGES, after)


def mentions(store: Store, sites: Container[str]) -> bool:
    """Whether the stream has events of any of the sites. This may read all of it."""
    everything = chain(entries(store.queue, keys.MISSED), entries(store.queue, keys.CHANGES))
    return any(fields[b"site"].decode() in sites for _, fields in everything)


def entries(server: Server, key: str, last: bytes = b"+") -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
    """The ids and fields of a stream, oldest first, up to the id `last`."""
    after = b"-"
    while page := server.call("XRANGE", key, after, last, "COUNT", 50):
        yield from page
        if page[-1][0] == last:
            return
        after = b"(" + page[-1][0]


def group_places(store: Store) -> dict[bytes, bytes]:
    """By group, the id of the entry before the first that it has not acknowledged."""
    call, places = store.queue.call, {}
    for group in call("XINFO GROUPS", keys.CHANGES) if call("EXISTS", keys.CHANGES) else []:
        name, last_id = group["name"], group["last-delivered-id"]
        if group["pending"]:  # only another program's group has pending entries
            first_pending = call("XPENDING", keys.CHANGES, name)["min"]
            before = call("XREVRANGE", keys.CHANGES, b"(" + first_pending, "-", "COUNT", 1)
            last_id = before[0][0] if before else b"0-0"
        places[name] = last_id
    return places
