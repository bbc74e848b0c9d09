"""What is stored of a site's pages for --verify, and of its files' dates.

A page is named by a key of eight bytes, not by its URL, so that its state costs less than 100 bytes of Redis.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from harvester.core.forks import imported
from harvester.core.model import Row, utc
from harvester.crawl.schedule import DAY
from harvester.crawl.trust import FileDates, PageState
from harvester.formats.batch import Batch
from harvester.store import codec, keys
from harvester.store.connect import Store

# A state is: flags, the fingerprint's version, the level, the check's time in milliseconds, the fingerprint and the
# length of its sketch; then the sketch; then the told lastmod in seconds, if there is one; then the validator.
_HEAD = struct.Struct(">BBB6s8sB")
_TOLD_BYTES = 5
_HAS_FINGERPRINT, _HAS_ETAG, _EXPECTS_EDIT, _IS_FIRST, _TOLD_A_DATE, _TOLD_NO_DATE = 1, 2, 4, 8, 16, 32
_ETAG_IS_HEX = 64
_HEX_ETAG = re.compile('"((?:[0-9a-f]{2})+)"')  # the commonest long kind, which is stored in half the bytes
_ROUTINE = 2**50  # a score that sorts after every time

PageUpdate = dict[str, Any]
"""As pages.lua's `update_pages` takes it."""


class Checking(NamedTuple):
    """Where a site's checks stand."""

    has_pages: bool
    """Whether --verify has ever stored anything of it."""
    fingerprints: int
    day: int
    spent: int
    """The page requests of that UTC day, counted from 1970."""
    scan_at: float
    """Its pages are not searched for due ones again before this time."""

    def spent_today(self, now: float) -> int:
        return self.spent if self.day == now // DAY else 0


def key_of(url: str) -> bytes:
    return blake2b(url.encode(), digest_size=8).digest()


def checking(store: Store, site: str) -> Checking:
    found = store.sites.call("HMGET", keys.site(site, "meta"), "fingerprints", "checks_day", "checks_spent", "scan_at")
    fingerprints, day, spent, scan_at = (int(value or 0) for value in found)
    return Checking(found[0] is not None, fingerprints, day, spent, scan_at / 1000)


def states(store: Store, site: str, page_keys: Sequence[bytes]) -> list[PageState]:
    stored = store.sites.call("HMGET", keys.site(site, "pages"), *page_keys) if page_keys else []
    return [_decoded(state) if state else PageState() for state in stored]


def as_told(store: Store, site: str, batch: Batch) -> Batch:
    """The entries with the lastmods that consumers hold, where --verify has held a move back or spared it."""
    pages = states(store, site, list(map(key_of, batch.urls)))
    lastmods = (own if page.told is None else page.told for own, page in zip(batch.lastmods, pages, strict=True))
    return batch.plus(lastmod=[lastmod or None for lastmod in lastmods])


def count_fingerprints(store: Store, site: str) -> int:
    """By going through all the pages, which nothing may be changing."""
    return sum(state[0] & _HAS_FINGERPRINT for part in scan(store, site) for state in part.values())


def scan(store: Store, site: str) -> Iterator[dict[bytes, bytes]]:
    """The stored states by key, in parts."""
    cursor = None
    while cursor != 0:
        cursor, part = store.sites.call("HSCAN", keys.site(site, "pages"), cursor or 0, "COUNT", 1000)
        if part:
            yield part


# The queue of pages to check. Each is there as the event that may be announced of it: its entry and its `sitemap`, and
# `evidence` and any `previous_lastmod` if it is held for a moved lastmod. Those come first, the oldest first.


def next_in_queue(store: Store, site: str, most: int, *, held_before: float = float("inf")) -> list[bytes]:
    found: list[bytes] = store.sites.call(
        "ZRANGEBYSCORE", keys.site(site, "checks"), "-inf", held_before * 1000, "LIMIT", 0, most
    )
    return found


def queued(store: Store, site: str, page_keys: Sequence[bytes]) -> list[Row | None]:
    stored = store.sites.call("HMGET", keys.site(site, "queued_pages"), *page_keys) if page_keys else []
    return [orjson.loads(event) if event else None for event in stored]


def to_queue(event: Row, page: PageState | None = None, held_at: float | None = None) -> PageUpdate:
    score = _ROUTINE if held_at is None else int(held_at * 1000)
    return to_store(event["url"], page) | {"event": orjson.dumps(event), "held_at": str(score)}


def to_store(url: str, page: PageState | None) -> PageUpdate:
    """Takes the page out of the queue. An empty `PageState` deletes its state, and None leaves that as it is."""
    return {"key": key_of(url)} if page is None else {"key": key_of(url), "state": _encoded(page)}


def file_dates(store: Store, site: str, sitemaps: Sequence[str]) -> dict[str, FileDates]:
    found: dict[str, FileDates] = {}
    for at in range(0, len(sitemaps), 1000):
        some = sitemaps[at : at + 1000]
        for sitemap, stored in zip(some, store.sites.call("HMGET", keys.site(site, "dates"), *some), strict=True):
            found[sitemap] = codec.decode(FileDates, stored or b"{}")
    return found


def _encoded(page: PageState) -> bytes:
    if page == PageState():
        return b""
    hex_etag = _HEX_ETAG.fullmatch(page.etag)
    marks = {
        _ETAG_IS_HEX: hex_etag,
        _HAS_FINGERPRINT: page.fingerprint,
        _HAS_ETAG: page.etag,
        _EXPECTS_EDIT: page.expects_edit,
        _IS_FIRST: page.is_first,
        _TOLD_A_DATE: page.told,
        _TOLD_NO_DATE: page.told == "",
    }
    flags = sum(flag for flag, is_set in marks.items() if is_set)
    checked_ms = round(page.checked_at * 1000).to_bytes(6)
    head = _HEAD.pack(flags, _version(), page.level, checked_ms, page.fingerprint, len(page.sketch)) + page.sketch
    told = int(datetime.fromisoformat(page.told).timestamp()).to_bytes(_TOLD_BYTES, signed=True) if page.told else b""
    validator = bytes.fromhex(hex_etag[1]) if hex_etag else (page.etag or page.modified).encode()
    return head + told + validator


def _decoded(state: bytes) -> PageState:
    flags, version, level, checked_ms, fingerprint, sketch_bytes = _HEAD.unpack_from(state)
    sketch, rest = state[_HEAD.size : _HEAD.size + sketch_bytes], state[_HEAD.size + sketch_bytes :]
    told = "" if flags & _TOLD_NO_DATE else None
    if flags & _TOLD_A_DATE:
        rest, told = rest[_TOLD_BYTES:], utc(int.from_bytes(rest[:_TOLD_BYTES], signed=True))
    if version != _version():  # its fingerprint cannot be compared with a new one, so it begins again
        return PageState(told=told)
    validator = f'"{rest.hex()}"' if flags & _ETAG_IS_HEX else rest.decode()
    etag, modified = (validator, "") if flags & _HAS_ETAG else ("", validator)
    fingerprint = fingerprint if flags & _HAS_FINGERPRINT else b""
    expects_edit, is_first = bool(flags & _EXPECTS_EDIT), bool(flags & _IS_FIRST)
    return PageState(
        int.from_bytes(checked_ms) / 1000, fingerprint, etag, modified, level, expects_edit, is_first, told, sketch
    )


@lru_cache
def _version() -> int:
    version: int = imported("harvester.formats.fingerprint").VERSION
    return version
