"""Text sitemaps: one absolute URL to a line."""

import io
import re
from collections.abc import Iterator
from itertools import chain

from harvester.core.model import Code
from harvester.formats import parquet, table, urls
from harvester.formats.batch import Columns
from harvester.formats.decode import DAMAGE
from harvester.formats.markup import Piece, is_web_page
from harvester.formats.notes import Notes, UnreadableError, quoted
from harvester.formats.reader import Head, Reader

_LONGEST_LINE = 1024 * 1024
_BREAK = re.compile(r"<br ?/?>", re.I)
_MARKUP = re.compile(r"<(?!br?[ />])")  # PHP's warnings start with <br> or <b>, and may stand before a text sitemap


class TextReader(Reader):
    kind = "text"

    @classmethod
    def takes(cls, head: Head) -> bool:
        return not (is_web_page(head.text) or _MARKUP.match(urls.trim(head.text)))

    def pieces(self, texts: Iterator[str], notes: Notes) -> Iterator[Piece]:
        start = self.head.text[:65536]
        if start.startswith(parquet.MAGIC.decode()) or table.is_table(start.splitlines()[:50]):
            raise UnreadableError(
                Code.NOT_A_SITEMAP, "a table, not a sitemap; `harvester export` makes sitemaps of one"
            )
        rest, newlines = "", io.IncrementalNewlineDecoder(None, translate=True)
        for more in chain([self.head.text], texts):
            text = rest + newlines.decode(more, final=not more)
            if "<" in text and _BREAK.search(text):
                notes.add(Code.REPAIRED, "took <br> for the end of a line")
                text = _BREAK.sub("\n", text)
            end = text.rfind("\n") + 1
            rest = text[end:] if len(text) - end <= _LONGEST_LINE else text[end : end + 100] + DAMAGE
            yield Piece(text[:end])
        if notes.whole:  # the last line of a cut file may be half a URL
            yield Piece(rest)

    def columns(self, piece: Piece, notes: Notes) -> Columns:
        lines = list(filter(None, piece.text.split("\n")))
        if lines and urls.all_normal(lines):
            return {"url": lines}
        found = []
        for line in map(urls.trim, lines):
            if line.startswith('"') and line.endswith('"'):  # as a spreadsheet saves a line that holds a comma
                line = line[1:-1]
            if urls.is_absolute(line):
                url, tab, _ = line.partition("\t")
                if tab:
                    notes.add(Code.REPAIRED, f"ignored what follows a tab, as in {quoted(line)}")
                found.append(url)
            elif line and not line.startswith("#"):
                notes.add(Code.BAD_URL, f"dropped lines that are not absolute URLs, such as {quoted(line)}")
        return {"url": found}
