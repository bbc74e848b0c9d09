"""Reads a group's events, at least once each and in order: first any replay, then the stream."""

import hashlib
import logging
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from harvester.formats.batch import MOST, Batch
from harvester.model import Op, Row
from harvester.store import fleet, keys, sites
from harvester.store.connect import Store
from harvester.store.groups import Group, LockLostError

log = logging.getLogger("harvester")


@dataclass(frozen=True)
class Selection:
    """Which events a consumer wants. The others are acknowledged unseen."""

    ops: frozenset[str] = frozenset()
    sites: frozenset[str] = frozenset()
    shard: int = 0
    shards: int = 1

    def wants(self, op: str, site: str) -> bool:
        chosen = (not self.ops or op in self.ops) and (not self.sites or site in self.sites)
        return chosen and zlib.crc32(site.encode()) % self.shards == self.shard % self.shards


class Consumer:
    def __init__(self, store: Store, group: str, selection: Selection) -> None:
        self._store, self._selection = store, selection
        self._group = Group(store.queue, group)
        self.dropped = 0
        """Events that the group has turned out to have missed."""

    def deliveries(self, *, follow: bool = False, replay: bool = False) -> Generator[list[Row], None, None]:
        """Yield lists of events. Asking for the next list acknowledges the last."""
        with self._group as group:
            while True:
                group.lock(stand_by=follow)
                try:
                    last_id, position, replay_name, site, sent = group.call("open", int(replay))
                    replay = False
                    if replay_name:
                        yield from self._replay(replay_name.decode(), (site or b"").decode(), set(sent))
                    yield from self._stream(last_id, int(position), follow)
                    return
                except LockLostError:
                    continue  # after an outage or a long pause: go on from wherever the group stands now

    def _stream(self, last_id: bytes, position: int, follow: bool) -> Iterator[list[Row]]:
        while True:
            first, *entries = self._group.call("read", last_id, MOST)
            if first > position:
                self.dropped += first - position
                message = "group %s missed %d events, which were dropped to bound the stream; --replay catches up"
                log.warning(message, self._group.name, first - position)
            elif not entries:
                if not follow:
                    return
                self._store.queue.call("XREAD", "COUNT", 1, "BLOCK", 2000, "STREAMS", keys.CHANGES, last_id)
                continue
            events: list[Row] = []
            position = first
            for last_id, flat in entries:  # noqa: B007
                fields = dict(zip(flat[::2], flat[1::2], strict=True))
                position += int(fields[b"count"])
                events += self._events(fields)
            if events:
                yield events
            self._group.call("acknowledge", last_id, position)

    def _events(self, fields: dict[bytes, bytes]) -> Iterator[Row]:
        batch, op, site, sitemap = (fields[name].decode() for name in (b"batch", b"op", b"site", b"sitemap"))
        if self._selection.wants(op, site):
            for offset, row in enumerate(Batch.unpack(fields[b"entries"]).rows(op=op, site=site, sitemap=sitemap)):
                row["id"] = f"{batch}-{offset}"
                yield row

    def _replay(self, name: str, from_site: str, sent: set[bytes]) -> Iterator[list[Row]]:
        events: list[Row] = []
        for site in fleet.names(self._store.queue, starting=from_site):
            if not self._selection.wants(Op.ADDED, site):
                continue
            digests = []
            for sitemap, batch in sites.entries(self._store.sites, site):
                digest = _digest("\n".join(batch.urls)).encode()
                if site == from_site and digest in sent:
                    continue
                digests.append(digest)
                for row in batch.rows(op=Op.ADDED.value, site=site, sitemap=sitemap):
                    row["id"] = f"replay-{name}-{_digest(site + row['url'])}"
                    events.append(row)
                if len(events) >= MOST // 2:
                    yield events
                    self._group.call("replayed", site, *digests)
                    events, digests = [], []
        if events:
            yield events
        self._group.call("replayed", "")


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
