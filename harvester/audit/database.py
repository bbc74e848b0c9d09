"""All that an audit has seen, in a temporary SQLite file, so that memory does not grow with the site.

Files are read in any order, so everything is given out in the order of their names.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, repeat

from harvester.audit.findings import AuditCode, AuditedFile, Finding, Listing
from harvester.core.masking import masked
from harvester.core.scratch import scratch_database
from harvester.formats.batch import Batch

# A link is looked up by the hash of its two URLs, which keeps the index small.
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -32000;
CREATE TABLE files (id INTEGER PRIMARY KEY, sitemap, kind, urls, children, bytes, last);
CREATE TABLE listings (id INTEGER PRIMARY KEY, url, file, line, lastmod);
CREATE TABLE links (listing, language, target, pair, back, at_home);
CREATE TABLE findings (sitemap, code, message, line, url, times, status, final_url);
CREATE TABLE repeats (id INTEGER PRIMARY KEY, first);
CREATE TABLE sample (id INTEGER PRIMARY KEY);
"""
_REPEATS = """
INSERT INTO repeats SELECT * FROM (
    SELECT listings.id, first_value(listings.id) OVER (PARTITION BY twice.url ORDER BY sitemap, listings.id) AS first
    FROM (SELECT url FROM listings GROUP BY url HAVING count(*) > 1) AS twice
    CROSS JOIN listings ON listings.url = twice.url CROSS JOIN files ON files.id = file
) WHERE id != first
"""
_LATEST_LASTMODS = """
UPDATE listings SET lastmod = (SELECT max(lastmod) FROM listings AS same WHERE same.url = listings.url)
WHERE id IN (SELECT first FROM repeats)
"""
_DUPLICATES = """
INSERT INTO findings
SELECT own.sitemap, ?, 'also listed' || CASE WHEN own.id = other.id THEN '' ELSE ' in ' || other.sitemap END
    || coalesce(' at line ' || nullif(first.line, 0), ''), nullif(again.line, 0), again.url, 1, NULL, NULL
FROM repeats CROSS JOIN listings AS again ON again.id = repeats.id
CROSS JOIN listings AS first ON first.id = repeats.first
JOIN files AS own ON own.id = again.file JOIN files AS other ON other.id = first.file
"""
_ONE_WAY = """
INSERT INTO findings
SELECT sitemap, ?, 'its alternate for ' || substr(language, 1, 40) || ', ' || target
    || CASE WHEN listed THEN ', does not link back' ELSE ', is in no sitemap, so it does not link back' END,
    nullif(line, 0), url, 1, NULL, NULL
FROM (
    SELECT *, EXISTS (SELECT 1 FROM listings WHERE url = target) AS listed FROM links AS link
    WHERE NOT EXISTS (SELECT 1 FROM links WHERE pair = link.back)
) CROSS JOIN listings ON listings.id = listing JOIN files ON files.id = file
WHERE listed OR (at_home AND would_be_listed(target))
"""
_ORDER = "sitemap, line, url, code, message"
# A finding is about a page, whose URL is data, or about a child sitemap, whose address may hold a secret.
# The listings are only searched for a URL that masking would change.
_FINDINGS = f"""
SELECT sitemap, code, message, line,
    CASE WHEN url IS NULL OR masked(url) = url THEN url WHEN url IN (SELECT url FROM listings) THEN url
    ELSE masked(url) END,
    times, status, final_url
FROM findings ORDER BY {_ORDER}
"""
_PAGES = """
SELECT url, ?, nullif(line, 0), lastmod, id IN sample FROM listings
WHERE id > ? AND id <= ? AND id NOT IN (SELECT id FROM repeats) AND (? OR id IN sample)
ORDER BY id
"""


@contextmanager
def open_database() -> Iterator["AuditDatabase"]:
    with scratch_database() as database:
        yield AuditDatabase(database)


class AuditDatabase:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database
        self._sql.executescript(_SCHEMA)
        self._sql.create_function("masked", 1, masked, deterministic=True)
        self._files = self.listings = 0
        self.distinct = 0
        """Known once the listings have been compared."""
        self.unread: dict[str, str] = {}
        """The files whose pages may be missing, each with its problem."""

    def add_listings(self, batch: Batch) -> None:
        """They belong to the file that is added next."""
        first = self.listings + 1
        self.listings += len(batch)
        rows = zip(count(first), batch.urls, repeat(self._files), batch.columns["line"], batch.lastmods)
        self._sql.executemany("INSERT INTO listings VALUES (?, ?, ?, ?, ?)", rows)
        links = (
            (listing, language, to, hash((url, to)), hash((to, url)), to.startswith(url[: url.find("/", 8) + 1]))
            for listing, url, alternates in zip(count(first), batch.urls, batch.columns.get("alternates", ()))
            for language, to in (alternates or {}).items()
            if to != url
        )
        self._sql.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", links)

    def add_file(self, file: AuditedFile) -> None:
        self._sql.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", (self._files, *file, self.listings))
        self._files += 1

    def note_unread(self, sitemap: str, code: str, message: str) -> None:
        self.unread.setdefault(sitemap, f"{code}: {message}")

    @property
    def has_read_nothing(self) -> bool:
        """A sitemap that is whole and empty is something."""
        return not self.listings and (bool(self.unread) or not self._files)

    def listed_after(self, listing: int) -> Iterator[tuple[str, int]]:
        """The URLs and lines of the listings that were added after so many."""
        return self._sql.execute("SELECT url, line FROM listings WHERE id > ?", [listing])

    def rename(self, sitemap: str, name: str) -> None:
        for table in ("files", "findings"):
            self._sql.execute(f"UPDATE {table} SET sitemap = ? WHERE sitemap = ?", [name, sitemap])
        if sitemap in self.unread:
            self.unread[name] = self.unread.pop(sitemap)

    def add(self, findings: Iterable[Finding]) -> None:
        self._sql.executemany("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", findings)

    def compare(self, is_chosen: Callable[[str], bool] = bool) -> None:
        """Find what takes all the listings to see: duplicates, and alternates that do not link back.

        An alternate is said to be in no sitemap only if every file was read, and it `is_chosen` by the filters.
        """
        self._sql.create_function("would_be_listed", 1, lambda url: not self.unread and is_chosen(url))
        self._sql.execute("CREATE INDEX listings_by_url ON listings (url)")
        self._sql.execute("CREATE INDEX links_by_pair ON links (pair)")
        self.distinct = self.listings - self._sql.execute(_REPEATS).rowcount
        self._sql.execute(_LATEST_LASTMODS)
        self._sql.execute(_DUPLICATES, [AuditCode.DUPLICATE])
        self._sql.execute(_ONE_WAY, [AuditCode.NO_RETURN_LINK])

    def pages(self, sample: int | None, *, others: bool) -> Iterator[tuple[Listing, bool]]:
        """Each URL's first listing with its latest lastmod, and whether it is in a random sample. None takes all."""
        if sample:
            chosen = "SELECT id FROM listings WHERE id NOT IN (SELECT id FROM repeats) ORDER BY random() LIMIT ?"
            self._sql.execute(f"INSERT INTO sample {chosen}", [min(sample, self.distinct)])
        for file in self._sql.execute("SELECT sitemap, last - urls, last FROM files ORDER BY sitemap").fetchall():
            for *listing, in_sample in self._sql.execute(_PAGES, [*file, others or sample is None]):
                yield Listing(*listing), sample is None or bool(in_sample)

    def has_allowed_page(self, origin: str) -> bool:
        disallowed = "SELECT url FROM findings WHERE code = ? AND url IS NOT NULL"
        query = f"SELECT 1 FROM listings WHERE instr(url, ?) = 1 AND url NOT IN ({disallowed})"
        return bool(self._sql.execute(query, [f"{origin}/", AuditCode.PAGE_DISALLOWED]).fetchone())

    def drop(self, code: str, origin: str) -> int:
        """Delete the findings of a code about an origin's pages and files, and count them."""
        query = "DELETE FROM findings WHERE code = ? AND instr(coalesce(url, sitemap), ?) = 1"
        return self._sql.execute(query, [code, f"{origin}/"]).rowcount

    def index_findings(self) -> None:
        self._sql.execute("CREATE INDEX findings_by_url ON findings (url)")

    def about(self, url: str) -> list[Finding]:
        """Slow before `index_findings`."""
        query = f"SELECT * FROM findings WHERE url = ? ORDER BY {_ORDER}"
        return list(map(Finding._make, self._sql.execute(query, [url])))

    def count_beside_pages(self) -> int:
        """The findings that concern no listed page."""
        query = "SELECT count(*) FROM findings WHERE NOT EXISTS (SELECT 1 FROM listings WHERE url = findings.url)"
        return int(self._sql.execute(query).fetchone()[0])

    def files(self) -> Iterator[AuditedFile]:
        query = "SELECT sitemap, kind, urls, children, bytes FROM files ORDER BY kind != 'index', sitemap"
        return map(AuditedFile._make, self._sql.execute(query))

    def findings(self) -> Iterator[Finding]:
        """Where a finding's `url` is not a listed page, it is masked."""
        return map(Finding._make, self._sql.execute(_FINDINGS))

    def tally(self) -> Counter[tuple[str, str]]:
        """By sitemap and code."""
        rows = self._sql.execute("SELECT sitemap, code, count(*) FROM findings GROUP BY 1, 2")
        return Counter({(sitemap, code): findings for sitemap, code, findings in rows})
