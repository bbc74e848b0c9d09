"""Reads a group's events, at least once each and in order.

A group that has lost events, or asks for it, is given a replay: what is stored, as `added` events. A replay cannot tell
of what has gone, so the group's unread removals come before it. `resend` asks for a replay of some sites, which
takes its turn among the group's events.
"""

import hashlib
import logging
import time
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from harvester.admin.refused import RefusedList
from harvester.core import health
from harvester.core.errors import InputError, LeaseLostError, RefusedError
from harvester.core.masking import masked
from harvester.core.model import Evidence, Op, Row, utc
from harvester.crawl.roots import Site
from harvester.formats.batch import MOST, Batch
from harvester.formats.since import Since
from harvester.store.connect import Store
from harvester.store.events import stream
from harvester.store.events.groups import EventBatch, Group, Place, Replay, Resend, Standing
from harvester.store.events.relay import recover
from harvester.store.sites import contents, listing, registry

log = logging.getLogger("harvester")

_RETRIED_AT_ONCE = 100  # refused events may be huge


@dataclass(frozen=True)
class Selection:
    """Which events a consumer wants. The others are acknowledged unseen."""

    ops: frozenset[str] = frozenset()
    sites: frozenset[str] = frozenset()
    shard: int = 0
    shards: int = 1
    since: Since = Since()
    reasons: frozenset[str] = frozenset()
    """Of the `removed` events."""
    labels: frozenset[tuple[str, str | None]] = frozenset()
    """A site must have them all."""
    evidence: frozenset[str] = frozenset()
    """Of the `changed` events."""

    def wants(self, op: str, site: str, labels: dict[str, str]) -> bool:
        chosen = (not self.ops or op in self.ops) and (not self.sites or site in self.sites)
        chosen = chosen and all(labels.get(name) == value for name, value in self.labels)
        return chosen and zlib.crc32(site.encode()) % self.shards == self.shard % self.shards

    def keeps(self, event: Row) -> bool:
        """For an event whose batch it `wants`."""
        if event["op"] == Op.REMOVED:
            return not self.reasons or event["reason"] in self.reasons
        if event["op"] == Op.CHANGED and self.evidence and event["evidence"] not in self.evidence:
            return False
        # A check dates an edit better than the lastmod does.
        return self.since.keeps(event["seen"] if event.get("evidence") == Evidence.CONTENT else event.get("lastmod"))

    @property
    def name(self) -> str:
        """Empty if it wants everything."""
        share = [f"{self.shard % self.shards}/{self.shards}"] * (self.shards > 1)
        rest = filter(None, [self.since.typed, *sorted(self.reasons | self.evidence), *sorted(map(str, self.labels))])
        return " ".join([*sorted(self.ops), *sorted(self.sites), *share, *rest])


def words(name: str, typed: Iterable[str], known: Iterable[str]) -> frozenset[str]:
    """The values of the filter `name`, which may be typed with commas between them."""
    chosen = frozenset(word.strip().lower() for text in typed for word in text.split(","))
    *others, last = known
    if unknown := chosen - {*others, last}:
        raise InputError(f"{name} takes {', '.join(others)} or {last}, not {min(unknown)!r}")
    return chosen


def check_sites(store: Store, sites: Sequence[Site], *, follow: bool) -> None:
    """A mistyped site would have a group acknowledge everything unread. A follower may wait for sites yet to come."""
    unknown = [s for s in sites if not (any(listing.have(store, s.names)) or stream.mentions(store, s.names))]
    for site in unknown:
        if not follow:
            raise InputError(f"{site.name} is not in the store, so nothing was read; check the site's name")
        log.warning("%s is not in the store yet", site.name)
    while sites and len(unknown) == len(sites) and not any(listing.have(store, [n for s in sites for n in s.names])):
        health.beat()
        time.sleep(0.5)


class Consumer:
    def __init__(self, store: Store, group: str, selection: Selection) -> None:
        self._store, self._selection = store, selection
        self._group = Group(store, group)
        self.set_aside = 0
        """The events that it has put on the group's refused list."""

    def deliveries(
        self, *, follow: bool = False, replay: bool = False, refused: bool = False
    ) -> Generator[list[Row], None, None]:
        """Yield lists of events. Asking for the next list acknowledges the last.

        With `refused`, the group's refused list comes first; and alone, unless `follow` or `replay` asks for more.
        """
        is_only_refused = refused and not (follow or replay)
        with self._group as group:
            while True:
                group.lock(stand_by=follow)
                recover(self._store)
                self._refused = RefusedList(group)
                try:
                    if refused:
                        yield from self._refused_again()
                        refused = False
                    if is_only_refused:
                        return
                    if self._would_skip_others(follow, replay):
                        unrecorded = Replay(str(time.time_ns() // 10**6))
                        for events, _, _ in self._stored(unrecorded, listing.names(self._store)):
                            yield from self._hand_out(events)
                        return
                    standing = group.open(self._selection.name, replay=replay)
                    replay = False
                    yield from self._read(standing, follow)
                    return
                except LeaseLostError:
                    continue  # after an outage or a long pause: go on from wherever the group stands now

    def refuse(self, refusal: RefusedError) -> None:
        """Note that the receiver will not take an event of the list that was last yielded. May raise `SinkError`."""
        self._refused.add(refusal)

    def _would_skip_others(self, follow: bool, replay: bool) -> bool:
        """Whether this is a replay of some of a wider group's events, which must leave the group where it stands."""
        (unread, last), own, name = self._group.peek(), self._selection.name, self._group.name
        if not (own and unread and own != last):
            return False
        if replay and not follow:
            log.warning("this replays only some of group %s's events, so its %d unread ones stay unread", name, unread)
            return True
        if replay and last is not None:
            raise InputError(f"this would skip group {name}'s other unread events; replay without following")
        if last is not None:
            log.warning("group %s was last read with other filters; what these leave out is acknowledged", name)
        return False

    def _read(self, standing: Standing, follow: bool) -> Iterator[list[Row]]:
        while True:
            if standing.replay_at is not None:
                yield from self._up_to_replay(standing.place, standing.replay_at, standing.skips)
                standing = self._group.begin_replay()
            if standing.replay:
                yield from self._replay(standing.replay)
            missed = yield from self._stream(standing.place, follow)
            if not missed:
                return
            message = "group %s missed %d events that the stream no longer holds; it gets its removals, then a replay"
            log.warning(message, self._group.name, missed)
            standing = self._group.catch_up()

    def _stream(self, place: Place, follow: bool) -> Generator[list[Row], None, int]:
        """Ends at a gap, and gives how many events are missing there. Unless it follows, also at the stream's end."""
        while True:
            batches, after = self._group.read(place)
            missed = after.position - place.position - sum(batch.events for batch in batches)
            if missed > 0:
                return missed
            while resend := self._group.next_resend(batches):
                yield from self._resend(resend)
            if batches:
                yield from self._hand_out([event for batch in batches for event in self._events(batch)])
                self._group.acknowledge(after)
                place = after
            elif follow:
                stream.wait_for_more(self._store, place.id, 2)
            else:
                return 0

    def _up_to_replay(self, place: Place, replay_at: int, only_removals: bool) -> Iterator[list[Row]]:
        """Gaps do no harm here, since removals are never missing and the replay makes up for the other events."""
        if not only_removals:
            log.warning("the store was restored, so group %s gets a replay after its unread events", self._group.name)
        while place.position < replay_at:
            batches, place = self._group.read(place)
            wanted = (batch for batch in batches if batch.op == Op.REMOVED or not only_removals)
            yield from self._hand_out([event for batch in wanted for event in self._events(batch)])
            self._group.acknowledge(place)
            if not batches:
                return

    def _replay(self, replay: Replay) -> Iterator[list[Row]]:
        for events, site, digests in self._stored(replay, listing.names(self._store, starting=replay.site)):
            yield from self._hand_out(events)
            if digests:
                self._group.replayed(site, digests)
        self._group.replayed()

    def _resend(self, resend: Resend) -> Iterator[list[Row]]:
        """A replay of some sites. If it is cut off, it goes on from the start of the site that it had come to."""
        for events, site, _ in self._stored(Replay(str(resend.asked_at_ms)), resend.sites):
            yield from self._hand_out(events)
            if site:
                self._group.resent(Resend(resend.asked_at_ms, resend.sites[: resend.sites.index(site)]))
        self._group.resent(resend)

    def _refused_again(self) -> Iterator[list[Row]]:
        selection, listed = self._selection, self._group.refused()
        while events := list(islice(listed, _RETRIED_AT_ONCE)):
            wanted = (event for event in events if selection.wants(event["op"], event["site"], event.get("labels", {})))
            yield from self._hand_out(list(filter(selection.keeps, wanted)), is_retry=True)

    def _hand_out(self, events: list[Row], *, is_retry: bool = False) -> Iterator[list[Row]]:
        """Every delivery goes through here, since any event replaces its URL's on the refused list."""
        if events:
            self._refused.begin(events, is_retry=is_retry)
            yield events
            self.set_aside += self._refused.settle()

    def _events(self, batch: EventBatch) -> list[Row]:
        selection = self._selection
        if not selection.wants(batch.op, batch.site, batch.labels):
            return []
        shared = _shared(batch.op, batch.site, batch.sitemap, batch.seen, batch.labels)
        rows, name = list(Batch.unpack(batch.packed).rows(**shared)), batch.name
        for offset, row in enumerate(rows):
            row["id"] = f"{name}-{offset}"
        if batch.op != Op.ADDED or selection.since.lastmod:
            return list(filter(selection.keeps, rows))
        return rows

    def _stored(self, replay: Replay, sites: Iterable[str]) -> Iterator[tuple[list[Row], str, list[str]]]:
        """What is stored, as lists of `added` events. Each comes with its last site and that site's batches in it."""
        events: list[Row] = []
        seen = utc(int(replay.name) / 1000)
        for site in sites:
            (labels,) = registry.labels(self._store, [site])
            if not self._selection.wants(Op.ADDED, site, labels):
                continue
            digests = []
            for sitemap, batch in contents.entries(self._store, site, replicated=True):
                digest = _digest("\n".join(batch.urls))
                if site == replay.site and digest in replay.sent:
                    continue
                digests.append(digest)
                recent = self._selection.since.entries(batch)
                for row in recent.rows(**_shared(Op.ADDED.value, site, masked(sitemap), seen, labels)):
                    row["id"] = f"replay-{replay.name}-{_digest(site + row['url'])}"
                    events.append(row)
                if len(events) >= MOST // 2:
                    yield events, site, digests
                    events, digests = [], []
        if events:
            yield events, "", []


def _shared(op: str, site: str, sitemap: str, seen: str, labels: dict[str, str]) -> Row:
    return {"op": op, "site": site, "sitemap": sitemap, "seen": seen} | ({"labels": labels} if labels else {})


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
