"""The events of formats 1 and 2.

Their sitemaps' addresses may show secrets, their changes have no evidence, and format 1's removals have no reason.
In an outbox, a batch may also have entries that make no event: its field `skip` has a 1 for each of those.
"""

from collections.abc import Iterator
from itertools import chain

from harvester.core.masking import masked
from harvester.core.model import Evidence, Reason
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.events import stream
from harvester.store.servers.server import Server
from harvester.store.sites import contents, listing

Fields = dict[bytes, bytes]

_NEW_COLUMNS = {b"removed": ("reason", Reason.UNLISTED.value), b"changed": ("evidence", Evidence.LASTMOD.value)}


def steps(store: Store) -> Iterator[None]:
    yield from _correct(store.queue, keys.CHANGES, stream.group_places(store))
    for site in listing.names(store):
        yield from _correct(store.sites, keys.site(site, "outbox"), {})
        yield from _correct(store.sites, keys.site(site, "sent"), {})
        store.sites.call("DEL", keys.site(site, "expired"))  # what an earlier attempt wrote
        yield
    for _, fields in stream.entries(store.queue, keys.CHANGES):
        _note_expired(store, fields[b"site"].decode(), fields)
        yield
    for site in listing.names(store):
        for _, fields in stream.entries(store.sites, keys.site(site, "outbox")):
            _note_expired(store, site, fields)
        yield


def _corrected(fields: Fields) -> Fields:
    fields = fields | {b"sitemap": masked(fields[b"sitemap"].decode()).encode()}
    if skip := fields.pop(b"skip", b""):
        fields[b"entries"] = Batch.unpack(fields[b"entries"]).select(digit == ord("0") for digit in skip).pack()
    if fields[b"op"] in _NEW_COLUMNS:
        batch, (column, value) = Batch.unpack(fields[b"entries"]), _NEW_COLUMNS[fields[b"op"]]
        if column not in batch.columns:
            fields[b"entries"] = batch.plus(**{column: [value] * len(batch)}).pack()
    return fields


def _correct(server: Server, key: str, groups: dict[bytes, bytes]) -> Iterator[None]:
    """An entry cannot be edited, so each moves to a new stream, under its own id. That takes no more memory."""
    draft = f"{key}:draft"
    is_begun = server.call("EXISTS", draft)
    if not is_begun and all(_corrected(fields) == fields for _, fields in stream.entries(server, key)):
        return
    known = {group["name"] for group in server.call("XINFO GROUPS", draft)} if is_begun and groups else set()
    for name in groups.keys() - known:
        server.even_if_full("XGROUP", "CREATE", draft, name, groups[name], "MKSTREAM")
    for entry_id, fields in stream.entries(server, key):
        if not server.call("XRANGE", draft, entry_id, entry_id):
            server.even_if_full("XADD", draft, entry_id, *chain.from_iterable(_corrected(fields).items()))
        server.call("XDEL", key, entry_id)
        yield
    server.call("RENAME", draft, key)


def _note_expired(store: Store, site: str, fields: Fields) -> None:
    """Sites now remember the pages that left their feeds. The events that are kept are all that is known of those."""
    if fields[b"op"] != b"removed" or not any(listing.have(store, [site])):
        return
    batch, key = Batch.unpack(fields[b"entries"]), keys.site(site, "expired")
    if expired := batch.select(reason == Reason.EXPIRED for reason in batch.columns["reason"]):
        store.sites.even_if_full("RPUSH", key, contents.expired_item(fields[b"sitemap"].decode(), expired))
