"""One sitemap or feed, told from its bytes and read in bounded batches."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import IO, NamedTuple

from harvester.formats import extended, feed, markup, plain, repair, sitemap, text, urls
from harvester.formats.batch import Batch, Columns
from harvester.formats.clean import Cleaner
from harvester.formats.decode import decode
from harvester.formats.elements import columns_of
from harvester.formats.notes import Notes, UnreadableError, quoted
from harvester.formats.unpack import checked, unpack
from harvester.model import Child, Code, Row
from harvester.settings import MIB, Options

VERSION = 1
"""Raise this whenever the same bytes would give other entries: every file is then read again."""

LONGEST_PARSE = 120
"""Seconds, unless --timeout is longer. A file made of nothing but flaws could hold a process for far longer."""

PROTOCOL_ENTRIES = 50_000
PROTOCOL_BYTES = 50 * MIB

_BATCH = 3000  # entries. While Redis doubles the table of a huge set, each can take it ten times as long as usual
_MARKUP = re.compile(r"<(?!br?[ />])")  # PHP's warnings start with <br> or <b>, and may stand before a text sitemap


class _Format(NamedTuple):
    kind: str
    tags: markup.Tags
    rows: Callable[[Iterable[repair.Element], Notes], Iterator[Row]]


FORMATS = {
    "urlset": _Format("urlset", sitemap.TAGS, sitemap.rows),
    "sitemapindex": _Format("index", sitemap.TAGS, sitemap.rows),
    "rss": _Format("rss", feed.RSS_TAGS, feed.rows),
    "rdf": _Format("rss", feed.RSS_TAGS, feed.rows),
    "feed": _Format("atom", feed.ATOM_TAGS, feed.rows),
}


class Document:
    """Iterate once, for batches of entries; `kind`, `children` and the notes are complete afterwards.

    Opening and iterating raise `UnreadableError` if the body is not a sitemap. If the body is known to be cut short,
    `notes` must already say so.
    """

    def __init__(
        self,
        body: IO[bytes],
        options: Options,
        notes: Notes,
        *,
        address: str | None = None,
        site: str | None = None,
        charset: str | None = None,
    ) -> None:
        self.kind = "text"
        self.children: list[Child] = []
        self._options, self._notes, self._address, self._site = options, notes, address, site
        self._packed, self._charset = (body, options.max_bytes, options.max_gzip_layers), charset
        self.size = len(next(unpack(*self._packed, Notes())))
        """Bytes, unpacked. Until the iteration begins, those of the first block alone."""

    def __iter__(self) -> Iterator[Batch]:
        self.size, blocks = checked(*self._packed, self._notes)
        self._texts = decode(blocks, self._charset, self._notes)
        head = next(self._texts)
        base = self._address
        if root := markup.find_root(head, self._notes):
            declared = root.base and urls.normalize(root.base, self._address)
            found, base = self._xml(replace(root, base=declared), head), declared or base
        elif markup.is_web_page(head) or _MARKUP.match(urls.trim(head)):
            raise _not_a_sitemap(head)
        else:
            found = self._text(head)
        cleaner = Cleaner(base, self._site, self._options.max_url_length, self._notes)
        listed, is_sitemap = 0, root is not None
        for columns in found:
            count = len(columns["url"])
            listed += count
            is_sitemap = is_sitemap or any(map(urls.normalize, columns["url"]))
            for raw in _in_batches(columns, count):
                if batch := self._pages(raw, cleaner):
                    yield batch
            if len(self.children) > self._options.max_sitemaps:
                del self.children[self._options.max_sitemaps :]
                message = f"lists more than {len(self.children):,} sitemaps; raise --max-sitemaps to read the rest"
                self._notes.lose(Code.TOO_MANY_SITEMAPS, message)
                break
        if not is_sitemap:
            raise _not_a_sitemap(head)
        if listed > PROTOCOL_ENTRIES or self.size > PROTOCOL_BYTES:
            message = f"{listed:,} entries in {self.size:,} bytes; search engines stop at 50,000 or 50 MiB"
            self._notes.add(Code.OVER_PROTOCOL_LIMIT, message)

    def _text(self, head: str) -> Iterator[Columns]:
        return text.read(chain([head], self._texts), self._notes)

    def _xml(self, root: markup.Root, head: str) -> Iterator[Columns]:
        self.kind, tags, _ = FORMATS[root.name]
        body = (f"</{root.name}>" if root.empty else "") + head[root.body_at :]
        left = most = max(self._options.timeout, LONGEST_PARSE)
        for piece in markup.pieces(chain([body], self._texts), tags, self._notes):
            if left < 0:
                return self._notes.lose(Code.TIMEOUT, f"not parsed within {most:g} s; raise --timeout")
            began = time.monotonic()
            columns = self._piece(piece, root, self._notes)
            left -= time.monotonic() - began
            yield columns

    def _piece(self, piece: str, root: markup.Root, notes: Notes) -> Columns:
        _, tags, rows = FORMATS[root.name]
        longest = self._options.max_url_length
        if root.name == "urlset" and (quick := plain.columns(piece) or extended.columns(piece, root.bindings, longest)):
            return quick
        if root.name == "sitemapindex" and (quick := plain.columns(piece, "sitemap")):
            return quick | {"child": [True] * len(quick["url"])}
        return _parsed(rows(repair.entries(piece, root, tags, notes), notes))

    def _pages(self, raw: Columns, cleaner: Cleaner) -> Batch:
        """Clean the entries, and set aside those that are children."""
        is_child = [True] * len(raw["url"]) if self.kind == "index" else raw.get("child", [])
        raw.pop("child", None)
        if not any(is_child):
            return cleaner.batch(raw)
        children = cleaner.batch(Batch(raw).select(is_child).columns)
        self.children += map(Child, children.urls, children.lastmods)
        pages = Batch(raw).select(not child for child in is_child)
        return cleaner.batch(pages.columns) if pages else pages


def _in_batches(columns: Columns, count: int) -> Iterator[Columns]:
    cuts = math.ceil(count / _BATCH)
    for at in range(cuts):
        rows = slice(count * at // cuts, count * (at + 1) // cuts)
        yield columns if cuts == 1 else {name: column[rows] for name, column in columns.items()}


def _parsed(rows: Iterator[Row]) -> Columns:
    """Parse a piece in a thread of its own.

    lxml keeps each element name for as long as the thread lives, and past 100 MB of them refuses any new one. So one
    hostile file would otherwise spoil a worker's thread for good.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(columns_of, rows).result()


def _not_a_sitemap(head: str) -> UnreadableError:
    start = urls.trim(head)
    if markup.is_web_page(head) or (start.startswith("<") and not start.startswith("<?xml")):
        return UnreadableError(Code.WEB_PAGE, "a web page, not a sitemap")
    return UnreadableError(Code.NOT_A_SITEMAP, f"not a sitemap: it starts {quoted(start)}" if start else "it is empty")
