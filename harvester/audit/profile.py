"""Counts sites' URLs by first folder, by age of lastmod and by language, in bounded memory."""

import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from harvester.core.model import utc
from harvester.formats.batch import Batch
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchFile

OTHER = "(other)"
UNSTATED = "(not stated)"
AGES = {
    "future": "In the future",
    "week": "Up to 7 days",
    "month": "8 to 30 days",
    "quarter": "31 to 90 days",
    "year": "91 days to a year",
    "older": "Over a year",
    "undated": "No lastmod",
}

_DAYS_OLD = (365, 90, 30, 7, -1)  # where each age ends and the next younger begins
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -32000;
CREATE TABLE counts (site, part, name, urls, PRIMARY KEY (site, part, name)) WITHOUT ROWID;
"""
# Many sites end each page's address with a slash. /about/ is a folder only if something lies below it.
_FOLD_LONE_PAGES = """
INSERT INTO counts SELECT site, 'folders', coalesce(
    (SELECT name FROM counts WHERE site = front.site AND part = 'folders' AND name = front.name), '/'
) AS folder, sum(urls)
FROM counts AS front WHERE site = ? AND part = 'fronts' GROUP BY folder
"""
_OR_ADD = " ON CONFLICT DO UPDATE SET urls = urls + excluded.urls"
_LARGEST = """
SELECT name FROM counts JOIN (SELECT site, sum(urls) AS total FROM counts WHERE part = ?1 GROUP BY site) USING (site)
WHERE part = ?1 AND name != ?3 GROUP BY name ORDER BY sum(1.0 * urls / total) DESC, name LIMIT ?2
"""


@dataclass
class SiteProfile:
    """Each of the three counts adds up to `urls`, and has the same keys for every site."""

    urls: int
    folders: dict[str, int]
    ages: dict[str, int]
    languages: dict[str, int]


class Profiler:
    def __init__(self, database: sqlite3.Connection, now: float) -> None:
        self._sql = database
        self._sql.executescript(_SCHEMA)
        self._bounds = ["0", *(utc(now - days * 86_400) for days in _DAYS_OLD)]
        self._ages: list[Counter[str]] = []

    def add(self, batches: Iterable[Batch]) -> None:
        """One site. A URL that is listed twice counts once, with its latest lastmod."""
        site, names = len(self._ages), list(reversed(AGES))
        self._ages.append(ages := Counter[str]())
        with closing(BatchFile()) as file:
            refs = compare.distinct(file.add("", _essentials(batch).distinct()) for batch in batches if batch)
            for ref, mask in compare.latest(refs, file.load).items():
                batch = file.load(ref).select(mask)
                ages.update(names[bisect_right(self._bounds, date or "")] for date in batch.lastmods)
                counts = Counter(map(_folder, batch.urls))
                counts.update(("languages", language) for language in batch.columns.get("language", ()))
                rows = ((site, *key, urls) for key, urls in counts.items())
                self._sql.executemany(f"INSERT INTO counts VALUES (?, ?, ?, ?) {_OR_ADD}", rows)
        self._sql.execute(_FOLD_LONE_PAGES + _OR_ADD, [site])

    def profiles(self, top: int) -> list[SiteProfile]:
        """With the `top` folders and languages, by their shares of the sites."""
        folders, languages = self._largest("folders", top), self._largest("languages", top, UNSTATED)
        return [
            SiteProfile(ages.total(), folders[site], {name: ages[name] for name in AGES}, languages[site])
            for site, ages in enumerate(self._ages)
        ]

    def _largest(self, part: str, top: int, *last: str) -> list[dict[str, int]]:
        names = [name for (name,) in self._sql.execute(_LARGEST, [part, top, UNSTATED])] + list(last)
        query = "SELECT coalesce(sum(urls), 0) FROM counts WHERE site = ? AND part = ? AND name = ?"
        found = [
            {name: self._sql.execute(query, [site, part, name]).fetchone()[0] for name in names}
            for site in range(len(self._ages))
        ]
        rests = [ages.total() - sum(counts.values()) for ages, counts in zip(self._ages, found, strict=True)]
        return [counts | {OTHER: rest} for counts, rest in zip(found, rests, strict=True)] if any(rests) else found


def _essentials(batch: Batch) -> Batch:
    alternates, news = (batch.columns.get(name) or [None] * len(batch) for name in ("alternates", "news"))
    languages = list(map(_language, batch.urls, alternates, news))
    return Batch({"url": batch.urls, "lastmod": batch.lastmods, "language": languages})


def _language(url: str, alternates: dict[str, str] | None, news: dict[str, Any] | None) -> str:
    """That which the page's own hreflang names, or else its news; without region or script."""
    codes = [code for code, to in alternates.items() if to == url and code.lower() != "x-default"] if alternates else []
    code = codes[0] if codes else news and news.get("publication_language")
    return (code and code.lower().replace("_", "-").partition("-")[0][:20]) or UNSTATED


def _folder(url: str) -> tuple[str, str]:
    """A `front` is an address such as /blog/ or /about/, which may be a folder's first page or a page alone."""
    first, slash, rest = url.partition("?")[0].split("/", 3)[3].partition("/")
    return ("folders" if rest else "fronts", f"/{first}/") if slash else ("folders", "/")
