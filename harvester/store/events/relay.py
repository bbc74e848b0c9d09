"""Carries events from the sites' outboxes to the stream.

On one server that is a move within a script. With --store it takes two servers, and the queue's may lose its last
writes. So each site keeps what it has sent, and sends it again, under the same ids, if the stream turns out to lack it.
"""

from typing import Any

from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.events.shared import Holders
from harvester.store.servers.script import Script
from harvester.store.servers.server import Arg

KEPT_SECONDS = 300
"""A site keeps its events until the stream's replicas have them, and until they are so old, against a power cut."""

_STREAM, _OUTBOX = Script(__file__, "stream"), Script(__file__, "outbox")
_PAGE = 1000


def relay(store: Store, site: str) -> None:
    """Anyone may do it, at any time, as often as they like."""
    if store.at:
        return _send(store, site)
    entries = store.run(_OUTBOX, site, "move", site, "")
    while entries:
        entries = store.run(_OUTBOX, site, "move", site, *_prepared(store, site, entries))


def relay_for_good(store: Store, site: str) -> None:
    """For a site that is about to be forgotten, and so has no later run to relay what a failover puts back."""
    while store.run(_OUTBOX, site, "count", replicated=True):
        relay(store, site)


def recover(store: Store) -> None:
    """With --store: send again whatever the stream's server has lost, and free the copies that are no longer needed."""
    if not store.at:
        return
    old, start = int((store.clock() - KEPT_SECONDS) * 10**6), 0
    while flat := store.sites.call("ZRANGE", keys.RECENT, start, start + _PAGE - 1, "WITHSCORES"):
        sites = [site.decode() for site in flat[::2]]
        in_stream = store.queue.call("HMGET", keys.RELAYED, *sites)
        for site, last_sent, last_published in zip(sites, map(float, flat[1::2]), in_stream, strict=True):
            if int(last_published or 0) < last_sent:
                _resend(store, site)
                relay(store, site)
            elif last_sent < old:
                store.run(_OUTBOX, site, "forget_sent", int(last_sent))
                store.run(_STREAM, "", "forget_removed", site)
        start += _PAGE
    if start:
        store.sites.call("ZREMRANGEBYSCORE", keys.RECENT, "-inf", f"({old}")


def _send(store: Store, site: str) -> None:
    """No event leaves the site's server before its replicas have it, or a failover could take back its change."""
    relayed = b""
    while True:
        previous, entries = store.run(_OUTBOX, site, "next", relayed, KEPT_SECONDS, replicated=True)
        if not entries:
            return
        last = _sequence(entries[-1][0])
        store.sites.even_if_full("ZADD", keys.RECENT, "GT", last, site)
        outcome = _publish(store, site, previous, entries)
        if outcome == b"behind":
            _resend(store, site)
        relayed = last if outcome == b"published" else b""


def _resend(store: Store, site: str) -> None:
    while True:
        last_published = store.queue.call("HGET", keys.RELAYED, site) or b"0"
        entries = store.run(_OUTBOX, site, "sent", last_published)
        if not entries:
            return
        _publish(store, site, last_published, entries)


def _publish(store: Store, site: str, previous: bytes, entries: list[Any]) -> bytes:
    return bytes(store.run(_STREAM, "", "publish", site, previous, *_prepared(store, site, entries), replicated=True))


def _prepared(store: Store, site: str, entries: list[Any]) -> list[Arg]:
    """An outbox's entries as the scripts that publish take them: a witness, and five arguments for each batch."""
    batches: list[Arg] = []
    others = Holders(store, site)
    for entry_id, flat in entries:
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        packed = fields[b"entries"]
        if fields[b"op"] == b"removed":
            packed = others.marked(packed)
        batches += [_sequence(entry_id), fields[b"op"], fields[b"sitemap"], fields[b"count"], packed]
    return [others.witness(), *batches]


def _sequence(entry_id: bytes) -> bytes:
    return entry_id.partition(b"-")[0]
