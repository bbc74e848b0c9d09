"""Reads a store for a backup, while the fleet runs."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec

from harvester.core.errors import UnreadableRecordError
from harvester.crawl.records import Record
from harvester.snapshots.stored import BatchFile, BatchRef
from harvester.store import codec, keys
from harvester.store.backup.file import (
    End,
    Item,
    SavedBatch,
    SavedEvents,
    SavedGroup,
    SavedMissed,
    SavedPages,
    SavedSite,
    Start,
)
from harvester.store.connect import FORMAT, Store
from harvester.store.events import history, stream
from harvester.store.events.relay import recover, relay
from harvester.store.runs import brakes
from harvester.store.servers.script import Script
from harvester.store.sites import listing, pages

log = logging.getLogger("harvester")

_FLEET, _SITE = Script(__file__, "backup"), Script(__file__, "site")
_HASHES = ("meta", "files", "left", "unjudged", "robots", "dates", "queued_pages")
_LISTS = ("runs", "visited", "expired")


def items(store: Store) -> Iterator[Item]:
    """The stream comes after the sites, so it has all of their events; and the groups' places are from before them."""
    call = store.queue.call
    recover(store)
    groups = list(_groups(store))
    yield Start(
        FORMAT,
        os.urandom(8).hex(),
        int(store.clock() * 10**6),
        _named(call("HGETALL", keys.DEFAULTS)),
        _named(call("HGETALL", keys.COUNTERS)),
        sorted(brakes.blocked(store)),
        brakes.is_paused(store, brakes.FLEET),
        call("HGET", keys.TOTALS, "stream_bound"),
    )
    for site in listing.names(store):
        yield from _site(store, site)
    yield from _stream(store, groups)


def _stream(store: Store, groups: list[SavedGroup]) -> Iterator[Item]:
    newest = store.queue.call("XREVRANGE", keys.CHANGES, "+", "-", "COUNT", 1)
    events, offset = (int(total or 0) for total in store.queue.call("HMGET", keys.TOTALS, "events", "stream_offset"))
    for last_id, last in newest:
        events = int(last[b"first"]) + int(last[b"count"])  # the total may count later ones by now
        for entry_id, fields in stream.entries(store.queue, keys.CHANGES, last_id):
            yield SavedEvents(entry_id.decode(), _named(fields))
    # These come second, since a removal may move here from the stream at any moment.
    for entry_id, fields in stream.entries(store.queue, keys.MISSED):
        if int(fields[b"first"]) < events:
            yield SavedMissed(entry_id.decode(), _named(fields))
    yield End(groups, events, offset)


def _site(store: Store, site: str) -> Iterator[Item]:
    with closing(BatchFile()) as copies:
        parts = _copy_pages(store, site, copies)
        lost: set[str] = set()
        while True:  # a run may drop a batch before it is copied; one that is missing twice is really lost
            beside_queue = store.run(_FLEET, "", "save", site)
            hashes, lists, visits, reused, checks = store.run(_SITE, site, "snapshot")
            saved = SavedSite(
                site,
                beside_queue,
                dict(zip(_HASHES, hashes, strict=True)),
                dict(zip(_LISTS, lists, strict=True)),
                visits,
                reused,
                checks,
            )
            try:
                digests = _digests(saved)
            except UnreadableRecordError:  # a later release may know which of the batches it needs
                digests = [digest.decode() for digest in store.sites.call("HKEYS", keys.site(site, "batches"))]
            for digest in digests:
                if digest not in copies and (packed := store.sites.call("HGET", keys.site(site, "batches"), digest)):
                    copies[digest] = packed
            if (missing := {digest for digest in digests if digest not in copies}) <= lost:
                break
            lost = missing
        saved.lists |= _history(store, saved)
        relay(store, site)
        if missing:
            log.warning("some entries of %s are missing from the store; its next sweep mends that", site)
        if beside_queue:
            yield saved
            yield from (SavedBatch(digest, copies[digest]) for digest in digests if digest in copies)
            yield from (SavedPages(msgspec.msgpack.decode(copies[part])) for part in parts)


def _copy_pages(store: Store, site: str, copies: BatchFile) -> list[str]:
    """Gives the names of the copy's parts. It comes first: an older fingerprint may repeat a change, but hides none."""
    parts: list[str] = []
    for states in pages.scan(store, site):
        parts.append(f"pages {len(parts)}")
        copies[parts[-1]] = msgspec.msgpack.encode(states)
    return parts


def _history(store: Store, site: SavedSite) -> dict[str, list[bytes]]:
    """As of the site's snapshot. It may be too long to be read in the same instant."""
    meta = site.hashes["meta"]
    last = int(dict(zip(meta[::2], meta[1::2], strict=True)).get(b"sequence", 0))
    lists = {name: dict.fromkeys(history.items(store, site.name, name)) for name in history.LISTS}
    return {name: [item for item in items if history.sequence(item) <= last] for name, items in lists.items()}


def _digests(site: SavedSite) -> list[str]:
    """Of the batches that the site's snapshots and its `left` refer to. Raises `UnreadableRecordError`."""
    refs = [ref for data in site.hashes["files"][1::2] for ref in codec.decode(Record, data).batches]
    refs += [codec.decode(BatchRef, data) for data in site.hashes["left"][1::2]]
    return list(dict.fromkeys(ref.digest for ref in refs))


def _groups(store: Store) -> Iterator[SavedGroup]:
    call = store.queue.call
    for name, place in stream.group_places(store).items():
        group = name.decode(errors="replace")
        state, sent = call("HGETALL", keys.GROUP.format(group)), call("SMEMBERS", keys.GROUP_SENT.format(group))
        refused = call("HGETALL", keys.GROUP_REFUSED.format(group))
        resend = call("ZRANGE", keys.GROUP_RESEND.format(group), 0, -1, "WITHSCORES")
        yield SavedGroup(name, place.decode(), _named(state), list(sent), _named(refused), resend)


def _named(fields: dict[bytes, Any]) -> dict[str, Any]:
    return {name.decode(): value for name, value in fields.items()}
