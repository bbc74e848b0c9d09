"""Compares snapshots URL by URL, in bounded memory. The same batches always give the same answer."""

import marshal
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import accumulate, compress, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harvester.formats.batch import MOST, Batch
from harvester.snapshots.stored import BatchRef
from harvester.snapshots.turns import Turns

MEMORY = 64 * 1024 * 1024
"""What one partition may take, about."""

_PER_ENTRY = 260  # bytes beside the URL's own: its string, its lastmod, and their place in a dict
_SPILL = 32 * 1024
_TURNS = Turns()

Load = Callable[[BatchRef], Batch]
Masks = dict[BatchRef, bytearray]
"""For each batch, a byte for each of its entries: 1 where the entry is meant."""

_Content = tuple[str, bool, bool]
_Best = dict[str, tuple[str, int]]  # URL: its latest lastmod or "", and the place of that entry


class Redated:
    """Entries whose lastmod moved. What each was before is held compressed, as it may be every entry of a site."""

    def __init__(self) -> None:
        self.count = 0
        self.by_file: Counter[str] = Counter()
        self._pieces: dict[BatchRef, list[bytes]] = {}

    def note(self, refs: list[BatchRef], places: Iterable[tuple[int, str]]) -> None:
        by_number: dict[int, dict[int, str]] = {}
        for place, previous in places:
            by_number.setdefault(place // MOST, {})[place % MOST] = previous
        for number, rows in by_number.items():
            self.count += len(rows)
            self.by_file[refs[number].sitemap] += len(rows)
            self._pieces.setdefault(refs[number], []).append(zlib.compress(marshal.dumps(rows), 1))

    def __contains__(self, ref: BatchRef) -> bool:
        return ref in self._pieces

    def batch(self, ref: BatchRef, load: Load) -> Batch:
        """Those of one batch, with a column `previous_lastmod`. That is None for a URL's first lastmod."""
        rows = {row: date for piece in self._pieces[ref] for row, date in marshal.loads(zlib.decompress(piece)).items()}
        previous = [rows.get(row) or None for row in range(ref.entries)]
        return load(ref).plus(previous_lastmod=previous).select(row in rows for row in range(ref.entries))

    def batches(self, load: Load) -> Iterator[tuple[BatchRef, Batch]]:
        return ((ref, self.batch(ref, load)) for ref in self._pieces)


@dataclass
class Differences:
    redated: Redated = field(default_factory=Redated)
    """The new entries whose URL's latest lastmod is another than before."""
    unlisted: Masks = field(default_factory=dict)
    """For each URL that only the old side has, its entry with the latest lastmod."""
    arrived: Masks = field(default_factory=dict)
    """The same for each URL that only the new side has."""
    repeats: int = 0
    """Of the entries that were read, how many are not the first of their URL."""
    earliest_unmatched: str = ""
    """The earliest new lastmod that is not counted as redated only because the old side has no date for its URL."""
    overlapping: set[str] = field(default_factory=set)
    """The digests of the batches that only the new side has, and that share a URL with another such batch."""


class _Slice(NamedTuple):
    """Some entries of one batch. A place is the batch's number times `MOST`, plus the row."""

    places: Sequence[int]
    urls: list[str]
    lastmods: list[str | None]


def count(masks: Masks) -> int:
    return sum(mask.count(1) for mask in masks.values())


def distinct(refs: Iterable[BatchRef]) -> list[BatchRef]:
    """The first of those with the same content."""
    first: dict[_Content, BatchRef] = {}
    for ref in refs:
        first.setdefault(_content(ref), ref)
    return list(first.values())


def latest(refs: list[BatchRef], load: Load) -> Masks:
    """Each URL's one entry: the first of those with its latest lastmod."""
    masks = {ref: bytearray(ref.entries) for ref in refs}
    with _turn(refs):
        for partition in _partitions(refs, [], load):
            best: _Best = {}
            for piece in partition:
                _note(best, piece)
            _mark(masks, refs, (place for _, place in best.values()))
    return masks


def differences(old: list[BatchRef], new: list[BatchRef], load: Load, size: int = 0) -> Differences:
    """Compare two sides. Batches that both have are read only if they may list a URL of the others.

    If every new URL is on the old side too, give the number of distinct URLs as `size`. That allows a shortcut,
    which finds only `redated` and `unlisted`.
    """
    in_old, in_new = set(map(_content, old)), set(map(_content, new))
    differing = distinct(ref for ref in new + old if (_content(ref) in in_old) != (_content(ref) in in_new))
    if not differing:
        return Differences()
    shared = [ref for ref in distinct(new) if _content(ref) in in_old]
    with _turn(differing + shared):
        if size:
            went = [ref for ref in differing if _content(ref) in in_old]
            came = [ref for ref in differing if _content(ref) in in_new]
            found = _pair_nearby(went, came, load)
            if sum(ref.entries for ref in differing + shared) - found.repeats == size:  # no pair was missed
                return found
        return _by_url(differing, shared, in_old, in_new, load)


def _is_change(previous: str, date: str, ref: BatchRef) -> bool:
    """A URL's first lastmod is a change only if it is later than the previous read of its file."""
    if previous:
        return bool(date) and date != previous
    return bool(ref.since) and date > ref.since


def _pair_nearby(old: list[BatchRef], new: list[BatchRef], load: Load) -> Differences:
    """Go down both sides together, pairing the entries of a URL if they lie near each other.

    The differences are right if no URL is listed twice on a side, and no pair was missed. `repeats` counts the pairs.
    """
    refs, found = old + new, Differences()
    most = MEMORY // 2 // max(_weight([ref]) // ref.entries for ref in refs)
    before: _Best = {}
    after: _Best = {}
    starts = [at for side in (old, new) for at in _fractions(side)]
    for number in sorted(range(len(refs)), key=starts.__getitem__):
        batch, is_new = load(refs[number]), number >= len(old)
        own, other = (after, before) if is_new else (before, after)
        dates = [""] * len(batch) if refs[number].undated else [date or "" for date in batch.lastmods]
        redated = []
        for place, url, date in zip(range(number * MOST, (number + 1) * MOST), batch.urls, dates, strict=False):
            match = other.pop(url, None)
            if match is None:
                own[url] = date, place
                continue
            found.repeats += 1
            if date != match[0]:
                previous, (latest, new_place) = (match[0], (date, place)) if is_new else (date, match)
                if _is_change(previous, latest, refs[new_place // MOST]):
                    redated.append((new_place, previous))
        found.redated.note(refs, redated)
        if len(own) > most:
            oldest = [own.pop(url)[1] for url in list(islice(own, len(own) - most // 2))]
            _mark(found.unlisted, refs, [] if is_new else oldest)
    _mark(found.unlisted, refs, (place for _, place in before.values()))
    return found


def _fractions(refs: list[BatchRef]) -> list[float]:
    """How far through all their entries each batch starts."""
    *starts, end = accumulate((ref.entries for ref in refs), initial=0)
    return [start / end for start in starts]


def _by_url(
    differing: list[BatchRef], shared: list[BatchRef], in_old: set[_Content], in_new: set[_Content], load: Load
) -> Differences:
    refs, found = differing + shared, Differences()
    # An unlisted URL has expired only if nothing but fleeting batches listed it.
    as_lasting = [ref.but(fleeting=False, lasting=True) if ref.fleeting else ref for ref in refs]
    any_fleeting = any(ref.fleeting for ref in differing)
    unmatched: set[str] = set()
    for partition in _partitions(differing, shared, load):
        before: _Best = {}
        after: _Best = {}
        lasting: set[str] = set()
        for piece in partition:
            ref = refs[piece.places[0] // MOST]
            if ref.undated:
                piece = piece._replace(lastmods=[None] * len(piece.urls))
            if _content(ref) in in_old:
                _note(before, piece)
            elif repeated := after.keys() & piece.urls:  # the batches that only the new side has come first
                found.overlapping |= {ref.digest, *(refs[after[url][1] // MOST].digest for url in repeated)}
            if _content(ref) in in_new:
                _note(after, piece)
            elif any_fleeting and not ref.fleeting:
                lasting.update(piece.urls)
            found.repeats += len(piece.urls)

        gone, arrived = before.keys() - after.keys(), after.keys() - before.keys()
        found.repeats -= len(after) + len(gone)
        _mark(found.unlisted, refs, (before[url][1] for url in gone - lasting))
        _mark(found.unlisted, as_lasting, (before[url][1] for url in gone & lasting))
        _mark(found.arrived, refs, (after[url][1] for url in arrived))
        unmatched.update(after[url][0] for url in arrived)
        redated = []
        for url, (date, place) in after.items():
            previous = before.get(url, (date,))[0]
            if date != previous and _is_change(previous, date, refs[place // MOST]):
                redated.append((place, previous))
            elif not previous:
                unmatched.add(date)
        found.redated.note(refs, redated)
        unmatched = {min(filter(None, unmatched), default="")}
    found.earliest_unmatched = min(unmatched, default="")
    return found


def _content(ref: BatchRef) -> _Content:
    return ref.digest, ref.undated, ref.fleeting


def _weight(refs: list[BatchRef]) -> int:
    return sum(ref.size + ref.entries * _PER_ENTRY for ref in refs)


def _turn(refs: list[BatchRef]) -> AbstractContextManager[object]:
    return _TURNS.take(_weight(refs) > MEMORY // 32)


def _note(best: _Best, piece: _Slice) -> None:
    entries = zip([lastmod or "" for lastmod in piece.lastmods], piece.places, strict=True)
    if best.keys().isdisjoint(piece.urls):  # a batch lists no URL twice
        best.update(zip(piece.urls, entries, strict=True))
        return
    for url, entry in zip(piece.urls, entries, strict=True):
        if entry[0] > best.setdefault(url, entry)[0]:
            best[url] = entry


def _mark(masks: Masks, refs: list[BatchRef], places: Iterable[int]) -> None:
    by_number: dict[int, bytearray] = {}
    for place in places:
        number, row = divmod(place, MOST)
        if number not in by_number:
            by_number[number] = masks.setdefault(refs[number], bytearray(refs[number].entries))
        by_number[number][row] = 1


def _partitions(focus: list[BatchRef], others: list[BatchRef], load: Load) -> Iterator[Iterable[_Slice]]:
    """Groups of entries, each with all the entries of its URLs, in order. Only the URLs of `focus` must be there."""
    batches = map(load, focus + others)
    whole = (_Slice(range(n * MOST, n * MOST + len(b)), b.urls, b.lastmods) for n, b in enumerate(batches))
    if _weight(focus) <= MEMORY:
        yield _focused(whole, len(focus))
    else:
        yield from _spilled(whole, _weight(focus) // MEMORY + 2 * _weight(others) // MEMORY + 1)


def _focused(pieces: Iterator[_Slice], in_focus: int) -> Iterator[_Slice]:
    wanted: set[str] = set()
    for number, piece in enumerate(pieces):
        if number < in_focus:
            wanted.update(piece.urls)
            yield piece
        elif not wanted.isdisjoint(piece.urls):
            mask = [url in wanted for url in piece.urls]
            yield _Slice(*(list(compress(column, mask)) for column in piece))  # type: ignore[arg-type]


def _spilled(pieces: Iterator[_Slice], partitions: int) -> Iterator[Iterator[_Slice]]:
    with TemporaryDirectory(prefix="harvester-") as folder:
        paths = [Path(folder, str(number)) for number in range(partitions)]
        held = [bytearray() for _ in paths]
        for places, urls, lastmods in pieces:
            rows: list[list[int]] = [[] for _ in paths]
            for row, url in enumerate(urls):
                rows[hash(url) % partitions].append(row)
            for path, buffer, own in zip(paths, held, rows, strict=True):
                if own:
                    packed = marshal.dumps(
                        ([places[r] for r in own], [urls[r] for r in own], [lastmods[r] for r in own])
                    )
                    buffer += len(packed).to_bytes(4) + packed
                if len(buffer) > _SPILL:
                    with path.open("ab") as file:
                        file.write(buffer)
                    buffer.clear()
        for path, buffer in zip(paths, held, strict=True):
            yield _unspilled(memoryview((path.read_bytes() if path.exists() else b"") + buffer))


def _unspilled(data: memoryview) -> Iterator[_Slice]:
    while data:
        end = 4 + int.from_bytes(data[:4])
        yield _Slice(*marshal.loads(data[4:end]))
        data = data[end:]
