"""Finds and lists the stored sites, whether or not they were added.

A page of a list costs the same in a fleet of any size, unless it is chosen by label, or by both state and problem.
"""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple, Protocol

from harvester.core.errors import InputError
from harvester.core.model import Row, State, Summary, utc
from harvester.core.remedies import gravest_first
from harvester.crawl.roots import Site
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script
from harvester.store.sites import registry

NEW = "new"
"""The state of a site whose first run has not ended."""
STATES = (*(state.value for state in State), NEW)
SCHEMES = ("http://", "https://")

_SCRIPT = Script(__file__)
_PAGE = 1000


class Listed(NamedTuple):
    site: str
    state: str
    urls: int
    ended: float | None
    problem: str | None
    """The gravest of its last sweep."""

    def row(self) -> Row:
        return self._asdict() | {"ended": self.ended and utc(self.ended)}


def order(site: str) -> tuple[str, str]:
    """Lists go by name without the scheme. A name that has none comes before both of its sites."""
    scheme, _, name = site.rpartition("://")
    return name, scheme


class Shelf(Protocol):
    """Some of the sites, in `order`."""

    def onward(self, starting: str = "") -> Iterator[str]: ...

    def backward(self, starting: str) -> Iterator[str]:
        """The sites that `onward` leaves out, the nearest first."""

    def count(self, starting: str = "") -> int:
        """How many sites `onward` gives."""

    def holding(self, sites: list[str]) -> list[str]:
        """Those of the sites that are on it."""


def shelf(store: Store, state: str = "", problem: str = "", labels: Mapping[str, str] | None = None) -> Shelf:
    """The sites that are in the state, have the problem and have all the labels, where each is given."""
    if state and state not in STATES:
        raise InputError(f"state is one of {', '.join(STATES)}")
    chosen: Shelf = _StoredShelf(store, keys.STATE.format(state) if state else keys.SITES)
    if problem:
        with_problem = _StoredShelf(store, keys.PROBLEMS, f"{problem} ")
        chosen = ListShelf(chosen.holding(list(with_problem.onward()))) if state else with_problem
    if labels:
        chosen = ListShelf(chosen.holding(list(_labelled(store, labels))))
    return chosen


class ListShelf:
    """A shelf in memory, for a choice of sites that the store keeps no list of."""

    def __init__(self, sites: Iterable[str]) -> None:
        self._members = set(sites)
        self._sites = sorted(self._members, key=order)

    def onward(self, starting: str = "") -> Iterator[str]:
        return iter(self._sites[self._place(starting) :])

    def backward(self, starting: str) -> Iterator[str]:
        return reversed(self._sites[: self._place(starting)])

    def count(self, starting: str = "") -> int:
        return len(self._sites) - self._place(starting)

    def holding(self, sites: list[str]) -> list[str]:
        return [site for site in sites if site in self._members]

    def _place(self, starting: str) -> int:
        return bisect_left(self._sites, order(starting), key=order)


@dataclass(frozen=True)
class _StoredShelf:
    """All sites, those in one state, or those that have one problem: a range of a sorted set for each scheme."""

    store: Store
    key: str
    prefix: str = ""

    def onward(self, starting: str = "") -> Iterator[str]:
        ranges = (self._range("ZRANGEBYLEX", self._at(scheme, starting), self._end(scheme)) for scheme in SCHEMES)
        return heapq.merge(*ranges, key=order)

    def backward(self, starting: str) -> Iterator[str]:
        ranges = (self._range("ZREVRANGEBYLEX", self._below(s, starting), self._at(s, "")) for s in SCHEMES)
        return heapq.merge(*ranges, key=order, reverse=True)

    def count(self, starting: str = "") -> int:
        return sum(self.store.queue.call("ZLEXCOUNT", self.key, self._at(s, starting), self._end(s)) for s in SCHEMES)

    def holding(self, sites: list[str]) -> list[str]:
        members, scores = [self.prefix + site for site in sites], []
        for start in range(0, len(members), _PAGE):
            scores += self.store.queue.call("ZMSCORE", self.key, *members[start : start + _PAGE])
        return [site for site, score in zip(sites, scores, strict=True) if score is not None]

    def _at(self, scheme: str, starting: str) -> str:
        name, its_scheme = order(starting)
        return f"{'(' if order(scheme)[1] < its_scheme else '['}{self.prefix}{scheme}{name}"

    def _below(self, scheme: str, starting: str) -> str:
        bound = self._at(scheme, starting)
        return ("[" if bound.startswith("(") else "(") + bound[1:]

    def _end(self, scheme: str) -> str:
        return f"({self.prefix}{scheme[:-1]}0"  # 0 follows the slash

    def _range(self, command: str, start: str, end: str) -> Iterator[str]:
        return (member.removeprefix(self.prefix) for member in _members(self.store, command, self.key, start, end))


def names(store: Store, starting: str = "") -> Iterator[str]:
    """All sites, in the order of their whole names. A replay's stored place depends on that order."""
    return _members(store, "ZRANGEBYLEX", keys.SITES, f"[{starting}", "+")


def rows(store: Store, state: str = "", labels: Mapping[str, str] | None = None) -> Iterator[Listed]:
    return described(store, shelf(store, state, labels=labels).onward())


def _labelled(store: Store, wanted: Mapping[str, str]) -> Iterator[str]:
    """This reads every site's labels. A site may come twice."""
    cursor = None
    while cursor != 0:
        cursor, page = store.queue.call("HSCAN", keys.LABELS, cursor or 0, "COUNT", _PAGE)
        for site, labels in page.items():
            if wanted.items() <= codec.decode(dict[str, str], labels).items():
                yield site.decode()


def described(store: Store, sites: Iterable[str]) -> Iterator[Listed]:
    sites = iter(sites)
    while page := list(islice(sites, _PAGE)):
        for site, last in zip(page, store.queue.call("HMGET", keys.LAST, *page), strict=True):
            state, urls, ended_ms, codes = (last or b"new 0 0 -").decode().split()
            main = codes.partition(",")[0]
            yield Listed(site, state, int(urls), int(ended_ms) / 1000 or None, None if main == "-" else main)


def problems(store: Store) -> Counter[str]:
    """How many sites have each problem, as of their last sweeps."""
    return Counter({code.decode(): sites for code, sites in store.run(_SCRIPT, "", "problems")})


def codes_of(sweep: Summary | None) -> str:
    """As states.lua keeps them, the gravest first."""
    return ",".join(gravest_first(sweep.problems if sweep else [])) or "-"


def index_more(store: Store) -> bool:
    """Put some more sites in the string of names, if that was begun anew. False if all is done."""
    return bool(store.run(_SCRIPT, "", "index", _PAGE // 2))


def stored(store: Store, site: Site) -> str:
    """The name of the stored site that a user means."""
    name = resolve(store, [site])[0].name
    if not any(have(store, [name])):
        raise InputError(f"{name} is not in the store; `harvester status --state all` lists the sites that are")
    return name


def resolve(store: Store, sites: Sequence[Site]) -> list[Site]:
    """The sites, with each bare name replaced by the stored site that it means, if there is one.

    A site that was added comes before one that was only harvested, and then https comes before http.
    """
    candidates = [name for site in sites if site.bare for name in site.names]
    known = shelf(store).holding(candidates)
    added = set(compress(known, registry.entries(store, known)))
    harvested = set(known) - added
    return [_resolved(site, added, harvested) if site.bare else site for site in sites]


def _resolved(site: Site, added: set[str], harvested: set[str]) -> Site:
    for name in site.names:
        if name in added:
            return site.at(name)  # its stored plan says whether it may be fetched at `www.` or over http
    over_https, over_http = site.names
    if over_http in harvested and over_https not in harvested:
        return site.at(over_http)
    return site


def have(store: Store, sites: list[str]) -> list[bool]:
    return [score is not None for score in store.queue.call("ZMSCORE", keys.SITES, *sites)] if sites else []


def _members(store: Store, command: str, key: str, start: str, end: str) -> Iterator[str]:
    while page := [member.decode() for member in store.queue.call(command, key, start, end, "LIMIT", 0, _PAGE)]:
        yield from page
        start = f"({page[-1]}"
