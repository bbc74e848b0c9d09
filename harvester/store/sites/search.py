"""A page of a list of sites, which part of a name may narrow. Redis is asked for little at a time."""

import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, islice
from typing import NamedTuple

import ada_url

from harvester.core.errors import InputError
from harvester.crawl.roots import parse_root
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.sites import listing
from harvester.store.sites.listing import SCHEMES, Listed, ListShelf, Shelf, order

_FEW = 3000
"""So many names are quickly read from a shelf, or looked up on it."""
_NEAREST = 10
_PIECE = 256 * 1024


class SitePage(NamedTuple):
    sites: list[Listed]
    previous: str | None
    """The first site of the page before, if there is one."""
    next: str | None
    before: int | None = None
    total: int | None = None
    """Neither is counted for text that thousands of names have."""


class Search:
    """For the sites that have a text in their names, as stored or as written in Unicode."""

    def __init__(self, store: Store, text: str) -> None:
        self._store, self.text = store, as_in_names(text)

    def page(self, shelf: Shelf, starting: str, size: int, first: Sequence[str] = ()) -> SitePage:
        """The first matches from `starting` on. Those that go `first` are taken from their places to head the list."""
        before = total = None
        found = self._all_if_few(shelf) if self.text else None
        if found is not None:
            shelf = ListShelf(set(found) - set(first))
        if not self.text or found is not None:
            later = list(islice(shelf.onward(starting), size + 1))
            earlier = list(islice(shelf.backward(starting), size))
            total = shelf.count() + len(first)
            before = max(0, total - shelf.count(starting)) if earlier else 0
        else:
            later = [site for site in self._next(shelf, starting, size + len(first) + 1) if site not in first]
            earlier = self._next(shelf, starting, size + len(first), backward=True)
            earlier = [site for site in earlier if site not in first][:size]
        shown = later[:size] if earlier else [*first, *later[:size]]
        sites = list(listing.described(self._store, shown))
        return SitePage(sites, earlier[-1] if earlier else None, later[size] if later[size:] else None, before, total)

    def states(self, shelf: Shelf) -> Counter[str] | None:
        """How many matches are in each state. Thousands are not counted."""
        found = self._all_if_few(shelf)
        return None if found is None else Counter(one.state for one in listing.described(self._store, found))

    def _all_if_few(self, shelf: Shelf) -> list[str] | None:
        first = list(islice(shelf.onward(), _FEW))
        found = self._matching(first)
        if len(first) < _FEW:
            return found
        likely_matches = len(found) / _FEW * shelf.count()
        if len(found) == _FEW or likely_matches > 10 * _FEW:  # so common a text need not be sought in every name
            return None
        return None if len(self._hits) > _FEW else _shelved(shelf, self._hits)

    def _next(self, shelf: Shelf, starting: str, most: int, *, backward: bool = False) -> list[str]:
        """Common text is soon met along the shelf, unless its names lie together elsewhere, as those with www. do."""
        near = list(islice(shelf.backward(starting) if backward else shelf.onward(starting), _FEW))
        found = self._matching(near)
        if len(found) >= most or len(near) < _FEW:
            return found[:most]
        place, wanted = order(starting), most + 1
        name = place[0]
        hits = [hit for hit in self._hits if (hit <= name if backward else hit >= name)]
        while True:
            # Sites are often added in order, and a heap does least work if it meets the names that it keeps first.
            nearest = heapq.nlargest(wanted, hits[::-1]) if backward else heapq.nsmallest(wanted, hits)
            found = [site for site in _shelved(shelf, nearest) if (order(site) < place) == backward]
            if len(found) >= most or wanted >= len(hits):
                return (found[::-1] if backward else found)[:most]
            wanted *= 16

    def _matching(self, sites: list[str]) -> list[str]:
        names = [order(site)[0] for site in sites]
        return list(
            compress(sites, (self.text in name or ("xn--" in name and self.text in _unicode(name)) for name in names))
        )

    @cached_property
    def _hits(self) -> list[str]:
        """Every name that has the text. Some may be of removed sites, or come twice."""
        if self._store.queue.call("HGET", keys.TOTALS, "indexed") != b"+":
            return [order(site)[0] for site in self._matching(list(listing.names(self._store)))]
        hits = []
        for piece in self._pieces():
            hits += _lines_with(self.text, piece)
            encoded = _lines_with("xn--", piece)
            decoded = _unicode(".\n.".join(encoded)).split(".\n.")
            hits += compress(encoded, (self.text in name for name in decoded))
        return hits

    def _pieces(self) -> Iterator[str]:
        """Whole lines of the string of names."""
        at, call = 0, self._store.queue.call
        while piece := call("GETRANGE", keys.NAMES, at, at + _PIECE).rpartition(b"\n")[0]:
            at += len(piece) + 1
            yield piece.decode()


def loosely(typed: str) -> str:
    """The text that every near spelling of a typed name has: with no `www.`, and no dot at the host's end."""
    name = re.sub(r"\.+(?=(:\d+)?$)", "", as_in_names(typed))
    return name.removeprefix("www.")


def nearest(shelf: Shelf, typed: str) -> list[str]:
    """A few sites for the head of a list: the typed name, its `www.` twin, and then names that begin like it."""
    text, has_www = loosely(typed), as_in_names(typed).startswith("www.")
    if not text:
        return []
    if not text.isascii():
        with suppress(InputError):
            text = order(parse_root(text).name)[0]
    found = set()
    for start in (text, f"www.{text}"):
        found |= {site for site in islice(shelf.onward(start), _NEAREST) if order(site)[0].startswith(start)}

    def distance(site: str) -> tuple[object, ...]:
        name = order(site)[0]
        return name.removeprefix("www."), name.startswith("www.") != has_www, not site.startswith("https:")

    return sorted(found, key=distance)[:_NEAREST]


def _shelved(shelf: Shelf, names: Iterable[str]) -> list[str]:
    """In order, the shelf's sites that have these names."""
    return shelf.holding([scheme + name for name in sorted(set(names)) for scheme in SCHEMES])


def _lines_with(text: str, piece: str) -> list[str]:
    if text not in piece:
        return []
    if piece.count(text) > len(piece) // 200:
        return [line for line in piece.split("\n") if text in line]
    found = re.finditer(re.escape(text) + ".*", piece)
    return [piece[piece.rfind("\n", 0, match.start()) + 1 : match.end()] for match in found]


def _unicode(name: str) -> str:
    """Decoding goes label by label, so a port is set apart as one, and many names can be joined into one."""
    return ada_url.idna_to_unicode(name.replace(":", ".:")).replace(".:", ":")


def as_in_names(text: str) -> str:
    """Of a pasted address, its host and port."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u3002", ".")
    return "".join(re.split("[/?#]", re.sub(r"^\s*https?://", "", text))[0].rpartition("@")[2].split())
