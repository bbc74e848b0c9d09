"""Loads a backup into an empty store. Every write is safe to repeat, so a restore that was cut off can be run again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from harvester.core.errors import InputError
from harvester.formats.batch import Batch
from harvester.store import keys, migrations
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
from harvester.store.connect import Store
from harvester.store.events import history, shared
from harvester.store.runs import brakes
from harvester.store.servers.script import Script
from harvester.store.servers.server import Arg, Server
from harvester.store.sites import pages, registry

_SCRIPT, _SITE = Script(__file__, "backup"), Script(__file__, "site")
_AT_ONCE = 2000  # arguments


class Restored(NamedTuple):
    sites: int
    urls: int


def restore(store: Store, items: Callable[[], Iterator[Item]], *, replay: bool = True) -> Restored:
    """The fleet is paused meanwhile, so that no process works on half a store.

    Consumers may have read on since the backup, and hold other pages than it does. With `replay`, each group gets one.
    """
    start = _checked(store, items())
    call, events = store.queue.call, _StreamLoader(store, start)
    call("SET", keys.RESTORING, start.id)
    brakes.pause(store, brakes.FLEET)
    for server in store.servers.values():
        server.note_replicas()
    _many(store.queue, "HSET", keys.DEFAULTS, _flat(start.defaults))
    _many(store.queue, "HSET", keys.COUNTERS, _flat(start.counters))
    _many(store.queue, "SADD", keys.BLOCKED, start.blocked)
    site, sites, urls = None, 0, 0
    for item in items():
        if isinstance(item, SavedBatch) and site:
            _load_batch(store, site.name, item)
            continue
        if isinstance(item, SavedPages) and site:
            _many(store.sites, "HSET", keys.site(site.name, "pages"), list(chain.from_iterable(item.states.items())))
            continue
        if site:
            sites, urls = sites + 1, urls + _load_site(store, site)
        site = item if isinstance(item, SavedSite) else None
        if isinstance(item, SavedEvents):
            events.add(item)
        elif isinstance(item, SavedMissed):
            events.add_missed(item)
        elif isinstance(item, End):
            events.end(item)
            _load_groups(store, item.groups, replay)
            urls -= events.settle_sets()
    migrations.migrate(store, start.format)
    if not start.is_paused:
        brakes.resume(store, brakes.FLEET)
    call("DEL", keys.RESTORING)
    return Restored(sites, urls)


def _checked(store: Store, items: Iterator[Item]) -> Start:
    """Reads the whole file, and writes nothing."""
    start, call = next(items), store.queue.call
    assert isinstance(start, Start)
    is_resumed = call("GET", keys.RESTORING) == start.id.encode()
    is_used = call("EXISTS", keys.SITES, keys.RESTORING) or call("XLEN", keys.CHANGES)
    for item in items:
        is_used = is_used or (isinstance(item, SavedSite) and store.sites.call("EXISTS", keys.site(item.name, "meta")))
        if is_used and not is_resumed:
            raise InputError("the store is not empty; restore into a new one")
    return start


def _load_batch(store: Store, site: str, saved: SavedBatch) -> None:
    batch = Batch.unpack(saved.packed)
    shared.register(store, site, batch.origins())
    store.sites.call("HSET", keys.site(site, "batches"), saved.digest, saved.packed)
    store.sites.call("SADD", keys.site(site, "urls"), *batch.urls)


def _load_site(store: Store, site: SavedSite) -> int:
    """Gives the number of its URLs."""
    for name, flat in site.hashes.items():
        _many(store.sites, "HSET", keys.site(site.name, name), flat)
    for name, lines in site.lists.items():
        if lines:
            store.sites.call("DEL", keys.site(site.name, name))
            _many(store.sites, "RPUSH", keys.site(site.name, name), lines)
            if name in history.LISTS:
                store.sites.call("EXPIRE", keys.site(site.name, name), history.KEPT_SECONDS)
    _many(store.sites, "ZADD", keys.site(site.name, "visits"), site.visits[::-1])
    _many(store.sites, "ZADD", keys.site(site.name, "checks"), site.checks[::-1])
    if b"fingerprints" in site.hashes["meta"][::2]:  # the pages were saved at another moment than their count
        store.sites.call(
            "HSET", keys.site(site.name, "meta"), "fingerprints", pages.count_fingerprints(store, site.name)
        )
    _many(store.sites, "SADD", keys.site(site.name, "reused"), site.reused)
    urls: int = store.sites.call("SCARD", keys.site(site.name, "urls"))
    store.run(_SCRIPT, "", "load", site.name, urls, *site.beside_queue)
    return urls


class _StreamLoader:
    """Leaves out the events that are later than their site's moment, as its next sweep announces those changes anew."""

    def __init__(self, store: Store, start: Start) -> None:
        self._store, self._start = store, start
        self._left_out, self._bytes = 0, 0
        self._next_event: int | None = None
        self._sites_with_absent: set[str] = set()
        store.queue.call("UNLINK", keys.CHANGES, keys.MISSED)  # what an earlier attempt has loaded

    def add(self, saved: SavedEvents) -> None:
        fields, site = saved.fields, saved.fields["site"].decode()
        if self._next_event not in (None, int(fields["first"])):
            self._begin_anew()
        self._next_event = int(fields["first"]) + int(fields["count"])
        sequence = int(fields["batch"].rpartition(b"-")[2])
        moment = self._store.sites.call("HGET", keys.site(site, "meta"), "sequence")
        if sequence > max(int(moment or 0), self._start.began_us) and (moment or fields["op"] != b"removed"):
            self._left_out += int(fields["count"])
            return
        self._bytes += sum(map(len, fields.values())) + 100
        first = int(fields["first"]) - self._left_out
        self._store.queue.call("XADD", keys.CHANGES, saved.id, *_flat(fields | {"first": first}))
        may_matter = fields["op"] == b"removed" or (fields["op"] == b"added" and site in self._sites_with_absent)
        if may_matter and self._store.run(_SITE, site, "follow", fields["op"], *Batch.unpack(fields["entries"]).urls):
            self._sites_with_absent.add(site)

    def add_missed(self, saved: SavedMissed) -> None:
        if int(saved.fields["first"]) >= (self._next_event or 0):
            self._begin_anew()
        oldest = self._store.queue.call("XRANGE", keys.CHANGES, "-", "+", "COUNT", 1)
        if not oldest or _order(saved.id) < _order(oldest[0][0].decode()):  # else it was saved with the stream too
            self._store.queue.call("XADD", keys.MISSED, saved.id, *_flat(saved.fields))

    def end(self, end: End) -> None:
        totals = {
            "events": end.events - self._left_out,
            "stream_offset": end.stream_offset,
            "stream_bytes": self._bytes,
        }
        self._store.queue.call("HSET", keys.TOTALS, *_flat(totals))
        if self._start.stream_bound:
            self._store.queue.call("HSET", keys.TOTALS, "stream_bound", self._start.stream_bound)

    def settle_sets(self) -> int:
        """Gives how many URLs the events have taken out of the sets."""
        call, absent = self._store.sites.call, 0
        for site in self._sites_with_absent:
            absent += call("SCARD", keys.site(site, "absent"))
            registry.recount(self._store, site, call("SCARD", keys.site(site, "urls")))
            call("UNLINK", keys.site(site, "absent"))
        return absent

    def _begin_anew(self) -> None:
        """The stream dropped events while it was being saved. It is restored from the last such gap on."""
        self._store.queue.call("UNLINK", keys.CHANGES)
        self._bytes = 0


def _load_groups(store: Store, groups: list[SavedGroup], replay: bool) -> None:
    call = store.queue.call
    for group in groups:
        name, state = group.name.decode(errors="replace"), group.state.copy()
        if replay and state:  # another program's group has none
            state["replay_at"] = call("HGET", keys.TOTALS, "events")
            state.pop("replay", None)
        call("DEL", keys.GROUP.format(name))  # an earlier attempt may have had another `replay`
        call("XGROUP", "CREATE", keys.CHANGES, group.name, group.id, "MKSTREAM")
        _many(store.queue, "HSET", keys.GROUP.format(name), _flat(state))
        _many(store.queue, "SADD", keys.GROUP_SENT.format(name), group.sent)
        _many(store.queue, "HSET", keys.GROUP_REFUSED.format(name), _flat(group.refused))
        _many(store.queue, "ZADD", keys.GROUP_RESEND.format(name), group.resend[::-1])


def _order(entry_id: str) -> list[int]:
    return list(map(int, entry_id.split("-")))


def _flat(fields: Mapping[str, Arg]) -> list[Arg]:
    pairs: Iterable[tuple[Arg, Arg]] = fields.items()
    return list(chain.from_iterable(pairs))


def _many(server: Server, command: str, key: str, args: Sequence[Arg]) -> None:
    for at in range(0, len(args), _AT_ONCE):
        server.call(command, key, *args[at : at + _AT_ONCE])
