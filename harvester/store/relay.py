"""Carries events from a site's outbox to the stream. Anyone may do it, at any time, as often as they like."""

from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.server import Arg, Server

_WANTED = bytes.maketrans(b"01", b"\1\0")


def relay(store: Store, site: str) -> None:
    outbox = keys.site(site, "outbox")
    entries = store.sites.script("relay", outbox, "next")
    while entries:
        batches: list[Arg] = []
        for entry_id, flat in entries:
            fields = dict(zip(flat[::2], flat[1::2], strict=True))
            packed = fields[b"entries"]
            if skip := fields[b"skip"]:
                packed = Batch.unpack(packed).select(skip.translate(_WANTED)).pack()
            sequence = entry_id.partition(b"-")[0]
            batches += [sequence, fields[b"op"], fields[b"sitemap"], fields[b"count"], packed]
        store.queue.script("relay", keys.CHANGES, "publish", site, store.at, *batches)
        entries = store.sites.script("relay", outbox, "next", sequence)


def bound_stream(server: Server, most_bytes: int) -> None:
    """The server remembers the bound, so that every worker keeps to the same one."""
    while server.script("relay", keys.CHANGES, "bound", most_bytes):
        pass
