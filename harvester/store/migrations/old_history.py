"""Formats 1 and 2 kept no history. What the stream and the outboxes still hold becomes its beginning."""

from collections.abc import Iterator

from harvester.formats.batch import Batch
from harvester.store import keys, status
from harvester.store.connect import Store
from harvester.store.events import history, stream
from harvester.store.sites import listing

_MOST_USED = 0.5  # of maxmemory. History takes up to half as much again as the stream, and is not worth a full server


def steps(store: Store) -> Iterator[None]:
    """The events must have been corrected."""
    for site in listing.names(store):
        store.sites.call("DEL", keys.site(site, "history"))  # what an earlier attempt wrote
        yield
    memory = status.memory_of(store.sites)
    if memory and memory.share > _MOST_USED:
        return
    oldest = (store.clock() - history.KEPT_SECONDS) * 10**6
    for site, sequence, fields in _batches(store):
        if sequence >= oldest and any(listing.have(store, [site])):
            key = keys.site(site, "history")
            for item in history.unnumbered_items(fields[b"op"].decode(), Batch.unpack(fields[b"entries"])):
                store.sites.even_if_full("LPUSH", key, b"%d %b" % (sequence, item))
            store.sites.call("EXPIRE", key, history.KEPT_SECONDS)
        yield


def _batches(store: Store) -> Iterator[tuple[str, int, dict[bytes, bytes]]]:
    """Each after its site and its number. A site's batches come in their order."""
    for _, fields in stream.entries(store.queue, keys.CHANGES):
        yield fields[b"site"].decode(), int(fields[b"batch"].rpartition(b"-")[2]), fields
    for site in listing.names(store):
        for entry_id, fields in stream.entries(store.sites, keys.site(site, "outbox")):
            yield site, int(entry_id.partition(b"-")[0]), fields
