"""Consumer groups: each has its own place in the stream, and one consumer at a time."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import orjson

from harvester.core import health
from harvester.core.errors import InputError, StoreError
from harvester.core.model import Row, utc
from harvester.formats.batch import MOST
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script
from harvester.store.servers.server import Arg, Server

log = logging.getLogger("harvester")

_SCRIPT = Script(__file__)
_LOCK_SECONDS = 5
_SITES_AT_ONCE = 200
_NAME = re.compile(r"[\w.-]{1,100}", re.ASCII)


@dataclass(frozen=True, order=True)
class Lag:
    group: str
    unread: int
    dropped: int
    """Events that left the stream before the group had read them."""
    refused: int
    """Events on its refused list."""


class Place(NamedTuple):
    """Where a group stands."""

    id: bytes
    """That of the last entry of the stream that it has acknowledged."""
    position: int
    """The events that it is past."""


class Replay(NamedTuple):
    """How far a replay has come: past every site before `site`, and the `sent` batches of that one."""

    name: str
    site: str = ""
    sent: frozenset[str] = frozenset()


class Resend(NamedTuple):
    """Some sites that the group is to be sent again."""

    asked_at_ms: int
    sites: list[str]


class Standing(NamedTuple):
    """What a group is to be given next: the events up to `replay_at`, then a replay, then the rest of the stream."""

    place: Place
    replay_at: int | None
    """The position at which it is owed a replay, if it is."""
    skips: bool
    """Whether that replay stands in for the `added` and `changed` events before it."""
    replay: Replay | None
    """The one under way."""

    @classmethod
    def of(cls, reply: Any) -> Self:
        last_id, (position, replay_at, skips, name, site), sent = reply
        replay = name and Replay(name.decode(), (site or b"").decode(), frozenset(map(bytes.decode, sent)))
        return cls(Place(last_id, int(position)), replay_at and int(replay_at), bool(skips), replay)


class EventBatch(NamedTuple):
    """An entry of the stream."""

    id: bytes
    name: str
    op: str
    site: str
    sitemap: str
    first: int
    """The number of its first event, among all that there ever were."""
    events: int
    packed: bytes
    labels: dict[str, str]

    @property
    def seen(self) -> str:
        """A batch's name ends with the microsecond at which it was made."""
        return utc(int(self.name.rpartition("-")[2]) // 10**6)


def lags(store: Store) -> list[Lag]:
    found = []
    for name, first, unread in store.run(_SCRIPT, "", "lags", "", ""):
        group = name.decode(errors="replace")
        position = store.queue.call("HGET", keys.GROUP.format(group), "position")  # another program's group has none
        refused = store.queue.call("HLEN", keys.GROUP_REFUSED.format(group))
        found.append(Lag(group, unread, max(0, first - int(position or first)), refused))
    return sorted(found)


class Group:
    """While entered, keeps the group's lock once `lock` has taken it. Without it, calls raise `LeaseLostError`."""

    def __init__(self, store: Store, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(f"--group takes up to 100 letters, digits, dots, dashes and underscores, not {name!r}")
        self.name = name
        self._store, self._token = store, ""
        self._left = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._renew, name="group lock", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        impatient = Server(self._store.queue.client, self._store.queue.name)
        with suppress(StoreError):
            Store(impatient, impatient).run(_SCRIPT, self.name, "unlock", self.name, self._token)

    def lock(self, *, stand_by: bool) -> None:
        """Outwait a consumer that was killed. Stand by for one that lives, or else refuse."""
        self._token, give_up = os.urandom(8).hex(), time.monotonic() + _LOCK_SECONDS + 1
        while not self._call("lock", _LOCK_SECONDS * 1000):
            if time.monotonic() > give_up:
                if not stand_by:
                    raise InputError(f"group {self.name} has a consumer already; --shard shares work between groups")
                log.warning("group %s has a consumer already; standing by", self.name)
                give_up = float("inf")
            health.beat()
            time.sleep(0.2)

    def peek(self) -> tuple[int, str | None]:
        """The events that the group has not read, and what its last consumer selected, if that is known."""
        match self._call("peek"):
            case [b"known", unread, selection]:
                return unread, None if selection is None else selection.decode()
        return 0, None

    def open(self, selection: str, *, replay: bool) -> Standing:
        """Make the group if it is new. With `replay`, it is owed one unless one is under way."""
        return Standing.of(self._call("open", int(replay), selection, replicated=True))

    def catch_up(self) -> Standing:
        """Owe the group a replay, in place of its unread events that are not removals."""
        return Standing.of(self._call("catch_up", replicated=True))

    def begin_replay(self) -> Standing:
        return Standing.of(self._call("begin_replay", replicated=True))

    def read(self, place: Place) -> tuple[list[EventBatch], Place]:
        """Some of the batches that are kept after `place`, and the place after them. The replicas have them all."""
        first, *entries = self._call("read", *place, MOST, replicated=True)
        batches = []
        for entry_id, flat in entries:
            fields = dict(zip(flat[::2], flat[1::2], strict=True))
            texts = (fields[name].decode() for name in (b"batch", b"op", b"site", b"sitemap"))
            name, op, site, sitemap = texts
            numbers = int(fields[b"first"]), int(fields[b"count"])
            labels = codec.decode(dict[str, str], fields.get(b"labels", b"{}"))
            batches.append(EventBatch(entry_id, name, op, site, sitemap, *numbers, fields[b"entries"], labels))
        if not batches:
            return [], Place(place.id, first)
        return batches, Place(batches[-1].id, batches[-1].first + batches[-1].events)

    def acknowledge(self, place: Place) -> None:
        self._call("acknowledge", *place)

    def replayed(self, site: str = "", digests: Sequence[str] = ()) -> None:
        """Note how far the replay has come; with no site, that it is over."""
        self._call("replayed", site, *digests)

    def ask_to_resend(self, sites: Sequence[str]) -> None:
        """This needs no lock, so the group's consumer can run meanwhile."""
        asked_at_ms = int(self._store.clock() * 1000)
        for start in range(0, len(sites) or 1, _SITES_AT_ONCE):
            outcome = self._call("ask_to_resend", asked_at_ms, *sites[start : start + _SITES_AT_ONCE], replicated=True)
            if outcome == b"unknown":
                raise InputError(f"there is no group {self.name}; `harvester status` lists them")
            if outcome == b"foreign":
                raise InputError(f"another program reads group {self.name} from the stream, so it can be sent nothing")

    def next_resend(self, unread: Sequence[EventBatch]) -> Resend | None:
        """The oldest request, unless the `unread` batches begin before it. A stream's ids begin with the time."""
        until = b"(" + unread[0].id.partition(b"-")[0] if unread else b"+inf"
        key, page = keys.GROUP_RESEND.format(self.name), ("WITHSCORES", "LIMIT", 0, _SITES_AT_ONCE)
        flat = self._store.queue.call("ZRANGEBYSCORE", key, "-inf", until, *page)
        if not flat:
            return None
        sites = [site.decode() for site, asked_at in zip(flat[::2], flat[1::2], strict=True) if asked_at == flat[1]]
        return Resend(int(float(flat[1])), sites)

    def resent(self, done: Resend) -> None:
        self._call("resent", done.asked_at_ms, *done.sites)

    def refused(self) -> Iterator[Row]:
        """The events on its refused list. One may come twice."""
        cursor = None
        while cursor != 0:
            cursor, page = self._store.queue.call("HSCAN", keys.GROUP_REFUSED.format(self.name), cursor or 0)
            yield from map(orjson.loads, page.values())

    def refused_in_a_row(self) -> int:
        return int(self._store.queue.call("HGET", keys.GROUP.format(self.name), "refused_row") or 0)

    def set_aside(self, refused: Iterable[Row], delivered: Iterable[str], in_a_row: int) -> None:
        """Put events on the refused list, and take the `delivered` URLs off it."""
        by_url = {event["url"]: orjson.dumps(event).decode() for event in refused}
        self._call("set_aside", in_a_row, orjson.dumps([*delivered]), orjson.dumps(by_url), replicated=True)

    def delete(self) -> None:
        self.lock(stand_by=False)
        if not self._call("delete"):
            raise InputError(f"there is no group {self.name}; `harvester status` lists them")

    def _call(self, op: str, *args: Arg, replicated: bool = False) -> Any:
        return self._store.run(_SCRIPT, self.name, op, self.name, self._token, *args, replicated=replicated)

    def _renew(self) -> None:
        while not self._left.wait(_LOCK_SECONDS / 5):
            with suppress(StoreError):  # the consumer will learn of it at its next call
                self._call("renew", _LOCK_SECONDS * 1000)
                health.beat()
