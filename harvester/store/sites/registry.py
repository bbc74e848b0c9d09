"""The sites that were added to the fleet, with their options and schedules; and the defaults that they share."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import UNSET, UnsetType

from harvester.core.errors import UnreadableRecordError
from harvester.crawl.records import Plan
from harvester.crawl.roots import Site
from harvester.crawl.schedule import Backoff, Schedule
from harvester.inputs import overrides
from harvester.inputs.overrides import TAGS, TIMING, Overrides
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script

AT_ONCE = 1000

_SCRIPT = Script(__file__)


class _Head(msgspec.Struct):
    """The first line of a site's entry: those of its own options that are no part of its plan, which is the second."""

    every: float | UnsetType | None = UNSET
    at: int | None = None
    min_every: float | None = msgspec.field(default=None, name="shortest")
    max_every: float | None = msgspec.field(default=None, name="longest")
    label: dict[str, str] | None = None
    priority: str | None = None


class AddedSite(NamedTuple):
    """How a site of the standing fleet is harvested, and when."""

    own: Overrides
    options: Overrides
    """Its own, over the fleet's defaults. The plan and the schedule follow from these."""
    plan: Plan
    schedule: Schedule

    @classmethod
    def decode(cls, name: str, entry: bytes, defaults: Overrides) -> "AddedSite":
        first, _, second = entry.partition(b"\n")
        head, (site, own) = codec.decode(_Head, first), codec.decode_site(name, second)
        own |= {name: value for name, value in msgspec.structs.asdict(head).items() if value not in (None, UNSET)}
        if head.every is None and head.at is None:
            own["every"] = "auto"
        options = overrides.effective(own, defaults)
        with codec.reading():
            return cls(own, options, Plan(site, overrides.options(options)), overrides.schedule(options))

    @property
    def signature(self) -> str:
        """Differs whenever the site's sources or options do."""
        return hashlib.sha256(encode(self.plan.site, self.options)).hexdigest()[:16]


class Change(NamedTuple):
    site: Site
    own: Overrides
    replaced: bytes | None
    """The entry that it is based on."""


def encode(site: Site, own: Overrides) -> bytes:
    head = {name: own[name] for name in (*TIMING, *TAGS) if name in own}
    options = {name: value for name, value in sorted(own.items()) if name not in head}
    head |= {"every": None} if head.get("every") == "auto" else {}
    return b"%b\n%b" % (codec.encode(_Head(**head)) if head else b"{}", codec.encode_site(site, options))


def write(store: Store, changes: Sequence[Change]) -> set[str]:
    """Gives the sites that were left as they are, since someone else has changed them meanwhile."""
    rows = [
        (
            site.name,
            (replaced or b"").decode(),
            encode(site, own).decode(),
            codec.encode(own["label"]).decode() if "label" in own else "",
            own.get("priority", "normal"),
        )
        for site, own, replaced in changes
    ]
    late = store.run(_SCRIPT, "", "add", codec.encode(rows), replicated=True) if rows else []
    return {site.decode() for site in late}


def defaults(store: Store) -> Overrides:
    return _decoded_defaults(store.queue.call("HGETALL", keys.DEFAULTS))


def versioned(store: Store, site: str) -> tuple[bytes | None, Overrides, str]:
    """The site's entry, the defaults, and the version that dispatch.lua makes of the two."""
    entry, stored = store.queue.call("HGET", keys.ADDED, site), store.queue.call("HGETALL", keys.DEFAULTS)
    both = b"".join([entry or b"", *(name + value for name, value in stored.items())])
    return entry, _decoded_defaults(stored), hashlib.sha1(both, usedforsecurity=False).hexdigest()


def _decoded_defaults(stored: dict[bytes, bytes]) -> Overrides:
    return {name.decode(): codec.decode(object, value) for name, value in sorted(stored.items())}


def set_defaults(store: Store, changes: Overrides) -> None:
    encoded = {name: "" if value is None else codec.encode(value).decode() for name, value in changes.items()}
    store.run(_SCRIPT, "", "set_defaults", codec.encode(encoded), replicated=True)


def entries(store: Store, sites: Sequence[str]) -> list[bytes | None]:
    """How each site was added, as it is stored."""
    starts = range(0, len(sites), AT_ONCE)
    return [entry for at in starts for entry in store.queue.call("HMGET", keys.ADDED, *sites[at : at + AT_ONCE])]


def find(store: Store, site: str) -> AddedSite | None:
    return find_all(store, [site])[0]


def find_all(store: Store, sites: Sequence[str]) -> list[AddedSite | None]:
    found = entries(store, sites)
    shared = defaults(store) if any(found) else {}
    return [AddedSite.decode(site, entry, shared) if entry else None for site, entry in zip(sites, found, strict=True)]


def find_readable(store: Store, site: str) -> AddedSite | None:
    """For a caller that can do without a record that this release cannot read."""
    with suppress(UnreadableRecordError):
        return find(store, site)
    return None


def all_added(store: Store) -> Iterator[str]:
    cursor = None
    while cursor != 0:
        cursor, page = store.queue.call("HSCAN", keys.ADDED, cursor or 0, "COUNT", AT_ONCE)
        yield from (site.decode() for site in page)


def labels(store: Store, sites: Sequence[str]) -> list[dict[str, str]]:
    stored = store.queue.call("HMGET", keys.LABELS, *sites) if sites else []
    return [codec.decode(dict[str, str], one) if one else {} for one in stored]


def backoff(store: Store, site: str) -> Backoff:
    with suppress(UnreadableRecordError):  # it is soon learnt again
        return codec.decode(Backoff, store.queue.call("HGET", keys.FAILURES, site) or b"{}")
    return Backoff()


def due(store: Store, site: str) -> float | None:
    """When the site's next run is due. None if it is not added, or that run is under way or held by a pause."""
    score = store.run(_SCRIPT, "", "due", site)
    return None if score is None or float(score) == float("inf") else float(score) / 1000


def overdue(store: Store) -> tuple[int, float]:
    """How many sites are due, and for how many seconds the first of them has been."""
    sites, milliseconds = store.run(_SCRIPT, "", "overdue")
    return sites, milliseconds / 1000


def update(store: Store, site: Site, own: Overrides) -> None:
    store.run(_SCRIPT, "", "update", site.name, encode(site, own), replicated=True)


def make_due(store: Store, sites: Sequence[str]) -> None:
    for at in range(0, len(sites), AT_ONCE):
        store.run(_SCRIPT, "", "make_due", *sites[at : at + AT_ONCE])


def hold(store: Store, site: str) -> None:
    """Start no more runs of the site, though it stays added."""
    store.run(_SCRIPT, "", "hold", site)


def unschedule(store: Store, site: str) -> None:
    store.run(_SCRIPT, "", "unschedule", site, replicated=True)


def recount(store: Store, site: str, urls: int) -> None:
    store.run(_SCRIPT, "", "recount", site, urls)


def forget(store: Store, site: str) -> None:
    store.run(_SCRIPT, "", "forget", site, replicated=True)
