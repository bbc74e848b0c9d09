"""One sitemap or feed, told from its bytes and read in bounded batches."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import IO

from harvester.core.model import Child, Code
from harvester.core.settings import MIB, Options
from harvester.formats import markup, urls
from harvester.formats.batch import Batch, Columns
from harvester.formats.clean import Cleaner
from harvester.formats.decode import decode
from harvester.formats.hosts import HostMap
from harvester.formats.notes import Notes, UnreadableError, quoted
from harvester.formats.reader import Head, Reader
from harvester.formats.unpack import checked, unpack

READERS = (  # a file goes to the first that takes it
    "harvester.formats.sitemap:UrlsetReader",
    "harvester.formats.sitemap:IndexReader",
    "harvester.formats.feed:RssReader",
    "harvester.formats.feed:AtomReader",
    "harvester.formats.text:TextReader",
)

VERSION = 3
"""Raise this whenever the same bytes would give other entries: every file is then read again."""

LONGEST_PARSE = 120
"""Seconds, unless --timeout is longer. A file made of nothing but flaws could hold a process for far longer."""

PROTOCOL_ENTRIES = 50_000
PROTOCOL_BYTES = 50 * MIB
PROTOCOL_URL = 2047  # sitemaps.org: a <loc> "must be less than 2,048 characters"

_BATCH = 3000  # entries. While Redis doubles the table of a huge set, each can take it ten times as long as usual
_READERS: list[type[Reader]] = list(map(resolve_name, READERS))
_ROOTS = [name for reader in _READERS for name in reader.roots]


class Document:
    """Iterate once, for batches of entries; `kind`, `children` and the notes are complete afterwards.

    Opening and iterating raise `UnreadableError` if the body is not a sitemap. If the body is known to be cut short,
    `notes` must already say so. `wrap` may put another reader in front of the format's own. With no `hosts`, the site
    is taken to be where the file is.
    """

    def __init__(
        self,
        body: IO[bytes],
        options: Options,
        notes: Notes,
        *,
        address: str | None = None,
        site: str | None = None,
        hosts: HostMap | None = None,
        charset: str | None = None,
        codings: Sequence[str] = (),
        wrap: Callable[[Reader], Reader] = lambda reader: reader,
    ) -> None:
        self.kind = "text"
        self.children: list[Child] = []
        self._options, self._notes, self._address, self._site = options, notes, address, site
        self._packed, self._charset, self._wrap = (body, options.max_bytes, options.max_gzip_layers), charset, wrap
        self._hosts, self._codings = hosts or HostMap(address and urls.origin(address), options.map_host), codings
        first = next(unpack(*self._packed, Notes(), codings))
        self.first_bytes = first[:8]
        self.size = len(first)
        """Bytes, unpacked. Until the iteration begins, those of the first block alone."""

    def __iter__(self) -> Iterator[Batch]:
        self.size, blocks = checked(*self._packed, self._notes, self._codings)
        texts = decode(blocks, self._charset, self._notes)
        head = self._head(next(texts))
        if not (format := next((one for one in _READERS if one.takes(head)), None)):
            raise _not_a_sitemap(head.text)
        self.kind, reader = format.kind, self._wrap(format(head, self._options))
        base = (head.root and head.root.base) or self._address
        cleaner = Cleaner(base, self._site, self._options.max_url_length, self._notes, self._hosts)
        listed, is_sitemap = 0, head.root is not None
        for columns in self._in_time(reader, texts):
            count = len(columns["url"])
            listed += count
            is_sitemap = is_sitemap or any(map(urls.normalize, columns["url"]))
            for raw in _in_batches(columns, count):
                batch, children = reader.cleaned(raw, cleaner)
                self.children += children
                if batch:
                    yield batch
            if len(self.children) > self._options.max_sitemaps:
                del self.children[self._options.max_sitemaps :]
                message = f"lists more than {len(self.children):,} sitemaps; raise --max-sitemaps to read the rest"
                self._notes.lose(Code.TOO_MANY_SITEMAPS, message)
                break
        if not is_sitemap:
            raise _not_a_sitemap(head.text)
        if listed > PROTOCOL_ENTRIES or self.size > PROTOCOL_BYTES:
            message = f"{listed:,} entries in {self.size:,} bytes; search engines stop at 50,000 or 50 MiB"
            self._notes.add(Code.OVER_PROTOCOL_LIMIT, message)

    def _head(self, text: str) -> Head:
        root = markup.find_root(text, self._notes, *_ROOTS)
        return Head(text, root and replace(root, base=root.base and urls.normalize(root.base, self._address)))

    def _in_time(self, reader: Reader, texts: Iterator[str]) -> Iterator[Columns]:
        left = most = max(self._options.timeout, LONGEST_PARSE)
        for piece in reader.pieces(texts, self._notes):
            if left < 0:
                return self._notes.lose(Code.TIMEOUT, f"not parsed within {most:g} s; raise --timeout")
            began = time.monotonic()
            columns = reader.columns(piece, self._notes)
            left -= time.monotonic() - began
            yield columns


def _in_batches(columns: Columns, count: int) -> Iterator[Columns]:
    cuts = math.ceil(count / _BATCH)
    for at in range(cuts):
        rows = slice(count * at // cuts, count * (at + 1) // cuts)
        yield columns if cuts == 1 else {name: column[rows] for name, column in columns.items()}


def _not_a_sitemap(head: str) -> UnreadableError:
    start = urls.trim(head)
    if markup.is_web_page(head) or (start.startswith("<") and not start.startswith("<?xml")):
        return UnreadableError(Code.WEB_PAGE, "a web page, not a sitemap")
    return UnreadableError(Code.NOT_A_SITEMAP, f"not a sitemap: it starts {quoted(start)}" if start else "it is empty")
