"""Finds the header of a table of pages, below any title, and says what each of its columns holds."""

import csv
import re
from contextlib import suppress
from functools import cached_property
from itertools import groupby

from harvester.export import liveness
from harvester.formats import table, urls
from harvester.formats.fields import FIELDS

_SPELLINGS = {name: (name,) for name in (*FIELDS, "sitemap")} | {
    "lastmod": (
        *("lastmod", "lastmodified", "lastmodifieddate", "datemodified", "modified", "lastupdated", "updated"),
        *("modifiedat", "updatedat", "modifieddate", "postmodified", "zuletztgeändert", "letzteänderung"),
        *("dernièremodification", "últimamodificación", "ultimamodifica"),
    ),
    "changefreq": ("changefreq", "changefrequency", "frequency"),
}
# Even a mistyped address makes its line a row, which is warned of, and not a title, which is passed over.
_LIKE_A_PAGE = re.compile(r"/|www\.|[\W\d]*+\w*+:?/[/\w.-]+\.[a-z]|https?:|[\w.-]+\.[a-z]+/\S*$", re.I)
_LONGEST = 100_000  # characters of a line that are looked at


class Header:
    def __init__(self, line: str, sample: list[str]) -> None:
        """`sample` is the table's first rows."""
        self.delimiter = table.delimiter_of(line)
        self.cells = table.cells(line, self.delimiter)
        self._sample = [self.split(row[:_LONGEST]) for row in sample]
        headings = list(map(table.heading, self.cells))
        self.placed = {"url": self._url_column(headings)}
        """The column of each of an entry's fields, and of `sitemap` and `status`."""
        for name, spellings in _SPELLINGS.items():
            if found := [headings.index(spelling) for spelling in spellings if spelling in headings]:
                self.placed.setdefault(name, found[0])
        self.kinds = {at: kind for at, heading in enumerate(headings) if (kind := liveness.kind_of(heading))}
        """The columns that say whether a page is live."""
        # A crawler has the status as a number, and again in words.
        statuses = [at for at, kind in self.kinds.items() if kind == "status"]
        if statuses:
            self.placed["status"] = next((at for at in statuses if "code" in headings[at]), statuses[0])
        names_the_pages = headings[self.placed["url"]] in table.PAGE_HEADINGS
        self.known = names_the_pages + len({*self.placed.values(), *self.kinds} - {self.placed["url"]})
        """How many of its headings mean something here."""

    @cached_property
    def unused(self) -> dict[int, str]:
        """The names of the other columns. With no heading, the first is taken for row numbers."""
        used = {*self.placed.values(), *self.kinds}
        others = {at: cell for at, cell in enumerate(self.cells) if at not in used and cell != "site"}
        return {at: cell or f"column {at + 1}" for at, cell in others.items() if cell or (at and self._values(at))}

    def split(self, line: str) -> list[str]:
        """Under a single heading, a separator is part of the URL."""
        return table.cells(line, self.delimiter) if len(self.cells) > 1 else [unquoted(urls.trim(line))]

    def columns(self, lines: list[str]) -> list[list[str]]:
        """The rows' cells by column, untrimmed. Empty if some row needs `split`."""
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
            if len(rows) == len(lines) and set(map(len, rows)) == {len(self.cells)}:
                return list(map(list, zip(*rows, strict=True)))
        return []

    def fits(self) -> bool:
        """Whether the line can be the header of the sample. If not, it is a title."""
        if len(self.cells) == 1:  # any other word could as well be a title, above a list or above columns
            return table.heading(self.cells[0]) == "url"
        alike = sum(len(row) == len(self.cells) for row in self._sample)
        return bool(self.known) or alike > len(self._sample) / 2

    def _url_column(self, headings: list[str]) -> int:
        """The column that is named for the pages, or else that which holds the most."""
        pages = [set(filter(_is_page, self._values(at))) for at in range(len(self.cells))]
        named = table.page_column(self.cells)
        if named is not None and (pages[named] or not any(pages) or headings[named] in ("url", "loc")):
            return named
        return max(range(len(pages)), key=lambda at: len(pages[at]))

    def _values(self, column: int) -> list[str]:
        return [row[column] for row in self._sample if column < len(row) and row[column]]


def find_header(lines: list[str]) -> tuple[Header | None, int]:
    """The header among a file's first lines, if it has one, and how many lines stand above the first row."""
    runs = [list(run) for _, run in groupby(lines, _is_row)]
    if not runs or _is_row(lines[0]):
        runs.insert(0, [])
    # The runs alternate: lines with no page in them, then lines with one.
    above, rows, later_above, later_rows = (*runs, [], [], [])[:4]
    header, skipped = _best(above, rows + later_rows)
    if later_rows and not (header and header.known):
        later, later_skipped = _best(later_above, later_rows)
        if later and _is_title(rows, later):
            return later, len(above) + len(rows) + later_skipped
    return (header, skipped) if header or not rows else (None, len(above))


def _best(lines: list[str], sample: list[str]) -> tuple[Header | None, int]:
    """Of lines that stand above rows, the likeliest header and its number. A title stands above a header."""
    if sample and sample[0].lstrip().startswith("{"):
        return None, 0
    headers = {number: Header(line[:_LONGEST], sample) for number, line in enumerate(lines, 1)}

    def likelihood(number: int) -> tuple[bool, int, int]:
        headings = sum(map(bool, headers[number].cells))
        return headings > 1, min(headers[number].known, 2), number

    best = max((number for number, header in headers.items() if header.fits()), key=likelihood, default=0)
    return headers.get(best), best


def _is_title(lines: list[str], header: Header) -> bool:
    """Whether lines above the header only name the site, though they hold an address."""
    rows, column = list(map(header.split, lines)), header.placed["url"]
    unlabelled = [row for row in rows if not row[0].endswith(":")]
    if not any(_is_page(cell) for row in unlabelled for cell in row[column : column + 1]):
        return True
    return len(rows) == sum(map(bool, rows[0])) == 1 and len(header.cells) > 1 and header.known > 0


def _is_row(line: str) -> bool:
    if line.lstrip().startswith("{"):
        return True
    cells = table.cells(line[:_LONGEST])
    # A header that names the pages' column may well have another heading such as schema.org/Product.
    return any(map(_LIKE_A_PAGE.match, cells)) and table.page_column(cells) is None


def _is_page(cell: str) -> bool:
    return urls.is_absolute(cell) or cell.startswith("/")


def unquoted(cell: str) -> str:
    """A spreadsheet quotes a cell that holds a comma, even if there is no other."""
    return cell[1:-1] if cell.startswith('"') and cell.endswith('"') else cell
