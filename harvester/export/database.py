"""Holds the entries on disk, to drop duplicates and to give them back by host, in order or by hash.

SQLite's nameless database is gone however the process ends. A row costs more than all else that is done to an entry,
so a row holds a pile of entries, and they are sorted here.
"""

import marshal
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from itertools import chain, count
from operator import itemgetter

from harvester.core.scratch import scratch_database

KEY_BYTES = 16

Pile = list[bytes]
"""Entries of one host, few enough to hold in memory. Each is its key, its lastmod and its body in one string."""

# A key stands for its URL, and picks its shard: changing this would move every URL of every published set.
_KEY_HASH = blake2b(digest_size=KEY_BYTES)
_HEAD = struct.Struct(f"{KEY_BYTES}s20s")
KEY, _LASTMOD = itemgetter(slice(KEY_BYTES)), itemgetter(slice(KEY_BYTES, _HEAD.size))
BODY = itemgetter(slice(_HEAD.size, None))

_ENTRY_MEMORY = 150  # bytes beside its own, while it is sorted
_MOST_WAITING = 1_000_000
_MOST_SORTED = 20_000_000

_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = OFF;
    PRAGMA temp_store = FILE;
    PRAGMA secure_delete = OFF;
    PRAGMA cache_size = -8000;
    CREATE TABLE piles (origin TEXT, entries BLOB);
    CREATE INDEX by_origin ON piles (origin);
    CREATE TABLE spilled (prefix BLOB, entries BLOB);
    CREATE INDEX by_prefix ON spilled (prefix);
    CREATE TABLE dropped (place INTEGER PRIMARY KEY);
"""


def pile_of(entries: Iterable[tuple[str, str | None, bytes]]) -> Pile:
    """Takes each entry's URL, lastmod and body."""
    pile = []
    for url, lastmod, body in entries:
        key = _KEY_HASH.copy()
        key.update(url.encode())
        pile.append(_HEAD.pack(key.digest(), lastmod.encode() if lastmod else b"") + body)
    return pile


def size_of(pile: Pile) -> int:
    """The bytes that it takes in a shard."""
    return sum(map(len, pile)) - _HEAD.size * len(pile)


class ExportDatabase:
    """Gives each URL once: the first of its entries with the latest lastmod. Read one host at a time, and once."""

    def __init__(self, database: sqlite3.Connection, piles: Iterable[tuple[str, Pile]]) -> None:
        self._run = database.execute
        database.executescript(_SCHEMA)
        self.listed = 0
        self.duplicates = 0
        """Among the hosts that have been read."""
        waiting: dict[str, Pile] = defaultdict(list)
        memory = 0
        for origin, pile in piles:
            waiting[origin] += pile
            self.listed += len(pile)
            if (memory := memory + _memory(pile)) > _MOST_WAITING:
                self._store("piles", waiting)
                waiting, memory = defaultdict(list), 0
        self._store("piles", waiting)
        self.sets: int = self._run("SELECT count(*) FROM (SELECT DISTINCT origin FROM piles)").fetchone()[0]

    def __contains__(self, origin: object) -> bool:
        return self._run("SELECT 1 FROM piles WHERE origin = ? LIMIT 1", [origin]).fetchone() is not None

    def origins(self) -> Iterator[str]:
        return (origin for (origin,) in self._run("SELECT DISTINCT origin FROM piles ORDER BY origin"))

    def by_key(self, origin: str) -> Iterator[Pile]:
        return self._sorted(self._listed(origin), lambda _: None)

    def in_order(self, origin: str) -> Iterator[bytes]:
        """The bodies. To find the duplicates, the entries are sorted with their places for bodies."""
        self._run("DELETE FROM dropped")
        at = count()
        placed = ([b"%b%d" % (entry[: _HEAD.size], next(at)) for entry in pile] for pile in self._listed(origin))
        for _ in self._sorted(placed, lambda place: self._run("INSERT INTO dropped VALUES (?)", [int(place)])):
            pass
        dropped = chain.from_iterable(self._run("SELECT place FROM dropped ORDER BY place"))
        skipped = next(dropped, None)
        for place, entry in enumerate(chain.from_iterable(self._listed(origin))):
            if place == skipped:
                skipped = next(dropped, None)
            else:
                yield BODY(entry)

    def _sorted(self, piles: Iterable[Pile], drop: Callable[[bytes], object], prefix: bytes = b"") -> Iterator[Pile]:
        """A radix sort of entries whose keys start with `prefix`. `drop` is given the body of each duplicate."""
        held: Pile = []
        memory, longer = 0, set[bytes]()
        for pile in piles:
            held += pile
            if (memory := memory + _memory(pile)) > _MOST_SORTED:
                held = self._distinct(held, drop) if prefix else held  # no byte parts the copies of one URL
                if len(held) > 1:
                    longer |= self._spill(held, prefix)
                memory = 0
        if longer:
            for each in sorted(longer | self._spill(held, prefix)):
                yield from self._sorted(self._spilled(each), drop, each)
        else:
            yield sorted(self._distinct(held, drop))

    def _distinct(self, pile: Pile, drop: Callable[[bytes], object]) -> Pile:
        if len(set(map(KEY, pile))) == len(pile):
            return pile
        best: dict[bytes, bytes] = {}
        for entry in pile:
            if other := best.get(key := KEY(entry)):
                entry, lost = (entry, other) if _LASTMOD(entry) > _LASTMOD(other) else (other, entry)
                self.duplicates += 1
                drop(BODY(lost))
            best[key] = entry
        return list(best.values())

    def _spill(self, held: Pile, prefix: bytes) -> set[bytes]:
        """Move the entries to disk, parted by their keys' next byte. Gives the prefixes that this makes."""
        parts: dict[int, Pile] = defaultdict(list)
        at = len(prefix)
        for entry in held:
            parts[entry[at]].append(entry)
        held.clear()
        piles = {prefix + bytes([byte]): pile for byte, pile in parts.items()}
        self._store("spilled", piles)
        return set(piles)

    def _store(self, table: str, piles: Mapping[str, Pile] | Mapping[bytes, Pile]) -> None:
        for name, pile in piles.items():
            self._run(f"INSERT INTO {table} VALUES (?, ?)", [name, marshal.dumps(pile, 2)])  # 2 shares no objects

    def _listed(self, origin: str) -> Iterator[Pile]:
        return self._piles("SELECT entries FROM piles WHERE origin = ? ORDER BY rowid", origin)

    def _spilled(self, prefix: bytes) -> Iterator[Pile]:
        yield from self._piles("SELECT entries FROM spilled WHERE prefix = ? ORDER BY rowid", prefix)
        self._run("DELETE FROM spilled WHERE prefix = ?", [prefix])

    def _piles(self, query: str, name: str | bytes) -> Iterator[Pile]:
        return (marshal.loads(packed) for (packed,) in self._run(query, [name]))


def _memory(pile: Pile) -> int:
    return sum(map(len, pile)) + _ENTRY_MEMORY * len(pile)


@contextmanager
def open_database(piles: Iterable[tuple[str, Pile]]) -> Iterator[ExportDatabase]:
    """Each pile comes after its origin."""
    with scratch_database() as database:
        yield ExportDatabase(database, piles)
