"""Counts sites' URLs by section, by age of lastmod and by language, in bounded memory."""

import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from harvester.audit import sections
from harvester.core.model import utc
from harvester.crawl.scope import bare_host
from harvester.formats.batch import MOST, Batch
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchFile

OTHER = "(other)"
UNSTATED = "(not stated)"
AGES = {
    "future": "In the future",
    "week": "Up to 7 days",
    "month": "8 to 30 days",
    "quarter": "31 to 90 days",
    "year": "91 to 365 days",
    "older": "Over a year",
    "undated": "No lastmod",
}

_DAYS_OLD = (365, 90, 30, 7, -1)  # where each age ends and the next younger begins
_MOST_HOSTS = 10_000
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -32000;
CREATE TABLE counts (site, part, name, age, urls, PRIMARY KEY (site, part, name, age)) WITHOUT ROWID;
"""
# Many sites end each page's address with a slash. /about/ is a folder only if something lies below it.
_FOLD_LONE_PAGES = """
INSERT INTO counts SELECT site, 'folders', coalesce(
    (SELECT name FROM counts WHERE site = front.site AND part = 'folders' AND name = front.name), '/'
) AS folder, age, sum(urls)
FROM counts AS front WHERE site = ? AND part = 'fronts' GROUP BY folder, age
"""
_OF_A_PART = "SELECT age, sum(urls) FROM counts WHERE site = ? AND part = ? GROUP BY age"
_OF_A_NAME = "SELECT age, urls FROM counts WHERE site = ? AND part = ? AND name = ?"
_OR_ADD = " ON CONFLICT DO UPDATE SET urls = urls + excluded.urls"
_LARGEST = """
SELECT name FROM counts JOIN (SELECT site, sum(urls) AS total FROM counts WHERE part = ?1 GROUP BY site) USING (site)
WHERE part = ?1 AND name != ?3 GROUP BY name ORDER BY sum(1.0 * urls / total) DESC, name LIMIT ?2
"""


@dataclass
class SiteProfile:
    """Each count has the same keys for every site, and adds up to `urls`. Alternates can add to `languages`."""

    urls: int
    folders: dict[str, int]
    """By section."""
    folder_ages: dict[str, dict[str, int]]
    ages: dict[str, int]
    languages: dict[str, int]


class Profiler:
    def __init__(self, database: sqlite3.Connection, now: float) -> None:
        self._sql = database
        self._sql.executescript(_SCHEMA)
        self._bounds = ["0", *(utc(now - days * 86_400) for days in _DAYS_OLD)]
        self._sites = 0

    def add(self, root: str, batches: Iterable[Batch]) -> None:
        """One site. A URL that is listed twice counts once, with its latest lastmod."""
        hosts: Counter[str] = Counter()
        listed, linked = [], []
        with closing(BatchFile()) as file:
            for batch in filter(None, batches):
                listed.append(file.add("", _essentials(batch).distinct()))
                linked += [file.add("", alternates) for alternates in _alternates(batch)]
                if len(hosts) < _MOST_HOSTS:
                    hosts.update(url.split("/", 3)[2] for url in batch.urls)
            home = _home(root, hosts)
            # An alternate has no date and comes last, so a URL that is also listed counts as that page.
            for ref, mask in compare.latest(compare.distinct(listed + linked), file.load).items():
                counts = Counter(self._keys(file.load(ref).select(mask), home))
                rows = ((self._sites, *key, urls) for key, urls in counts.items())
                self._sql.executemany(f"INSERT INTO counts VALUES (?, ?, ?, ?, ?) {_OR_ADD}", rows)
        self._sql.execute(_FOLD_LONE_PAGES + _OR_ADD, [self._sites])
        self._sites += 1

    def profiles(self, top: int) -> list[SiteProfile]:
        """With the `top` sections and languages, by their shares of the sites."""
        found = []
        every_site = zip(self._largest("folders", top), self._largest("languages", top, UNSTATED), strict=True)
        for folders, languages in every_site:
            ages = sum(folders.values(), Counter[str]())
            folder_ages = {name: _in_order(counts) for name, counts in folders.items()}
            found.append(SiteProfile(ages.total(), _totals(folders), folder_ages, _in_order(ages), _totals(languages)))
        return found

    def _keys(self, batch: Batch, home: str) -> Iterator[tuple[str, str, str]]:
        """The part, the name and the age of each count that a URL adds to."""
        oldest_first, is_listed = list(reversed(AGES)), "is_alternate" not in batch.columns
        languages = batch.columns.get("language") or [None] * len(batch)
        for url, lastmod, language in zip(batch.urls, batch.lastmods, languages, strict=True):
            if is_listed:
                place, age = sections.place(url, home), oldest_first[bisect_right(self._bounds, lastmod or "")]
                language = language or place.language
                yield "fronts" if place.is_front else "folders", place.section, age
            yield "languages", language or UNSTATED, ""

    def _largest(self, part: str, top: int, *last: str) -> list[dict[str, Counter[str]]]:
        """For each site, the URLs of each name, by age."""
        names = [name for (name,) in self._sql.execute(_LARGEST, [part, top, UNSTATED])] + list(last)
        found, rests = [], []
        for site in range(self._sites):
            found.append({name: self._by_age(_OF_A_NAME, site, part, name) for name in names})
            rests.append(self._by_age(_OF_A_PART, site, part) - sum(found[-1].values(), Counter[str]()))
        return [counts | {OTHER: rest} for counts, rest in zip(found, rests, strict=True)] if any(rests) else found

    def _by_age(self, query: str, *values: object) -> Counter[str]:
        return Counter(dict(self._sql.execute(query, values)))


def _totals(by_name: dict[str, Counter[str]]) -> dict[str, int]:
    return {name: ages.total() for name, ages in by_name.items()}


def _in_order(ages: Counter[str]) -> dict[str, int]:
    return {name: ages[name] for name in AGES}


def _home(root: str, hosts: Counter[str]) -> str:
    """The host whose folders are sections: the root's own, or if that has no page, the one that has the most."""

    def plain(url: str) -> str:
        return sections.split_language(bare_host(url))[0]

    largest_first = [plain(f"https://{host}") for host, _ in hosts.most_common()]
    return plain(root) if plain(root) in largest_first or not hosts else largest_first[0]


def _essentials(batch: Batch) -> Batch:
    alternates, news = (batch.columns.get(name) or [None] * len(batch) for name in ("alternates", "news"))
    languages = list(map(_own_language, batch.urls, alternates, news))
    return Batch({"url": batch.urls, "lastmod": batch.lastmods, "language": languages})


def _alternates(batch: Batch) -> Iterator[Batch]:
    """The pages that a batch's hreflang links name, other than its own, each with its language."""
    every_links = filter(None, batch.columns.get("alternates", ()))
    languages = {url: language for links in every_links for code, url in links.items() if (language := _language(code))}
    others = sorted(languages.keys() - batch.urls)
    for start in range(0, len(others), MOST):
        some = others[start : start + MOST]
        yield Batch({"url": some, "language": list(map(languages.get, some)), "is_alternate": [True] * len(some)})


def _own_language(url: str, alternates: dict[str, str] | None, news: dict[str, Any] | None) -> str | None:
    """That which the page's own hreflang names, or else its news."""
    if not (alternates or news):
        return None
    codes = [code for code, to in (alternates or {}).items() if to == url]
    codes.append((news or {}).get("publication_language", ""))
    return next(filter(None, map(_language, codes)), None)


def _language(code: str) -> str | None:
    """Without region or script. x-default names no language."""
    code = code.lower().replace("_", "-")
    return None if code == "x-default" else code.partition("-")[0][:20]
