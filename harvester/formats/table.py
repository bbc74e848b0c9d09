"""Reads a list or a table as people save it: with any separator, a title, comments and empty rows, or as Parquet."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice
from typing import IO

from harvester.core.errors import InputError
from harvester.core.settings import Options
from harvester.formats import parquet, urls
from harvester.formats.decode import decode
from harvester.formats.notes import Notes, UnreadableError
from harvester.formats.unpack import unpack

LONGEST_LINE = 4_000_000
"""A longer one is cut, but stays longer than this."""

_DELIMITERS = ",;\t|"
_LINES_OF_A_CELL = 20
_NO_COMMENT = r'(?:N/A|DIV/0!|[A-Z]+[!?])"?[,;\t|]|"?[,;]'  # after a #: a failed cell, or the heading of row numbers
_NO_ROW = re.compile(  # a comment, Excel's hint, Markdown's fences and rules
    rf'"?#(?!{_NO_COMMENT})|// |sep=|```|[-=|:+,;"\s]*$', re.I
)
_OPEN_CELL = re.compile(r'(?:^|[,;\t|]) *+"(?:[^"]|"")*+$')
_QUERY = re.compile(r"https?://[^\s/,;|]++/[^\s?=]*+[?=]\S*[^,;]")
PAGE_HEADINGS = (
    *("url", "loc", "pageurl", "address", "adresse", "dirección", "indirizzo"),
    *("location", "permalink", "link", "page", "toppage", "path"),
)
"""The likeliest first."""


def rows(file: IO[bytes], name: str) -> Iterator[tuple[int, str]]:
    """Each line that may be a row, after its number. A quoted cell may run on over the lines that follow."""
    lines = parquet.csv_lines(file, name) if parquet.is_parquet(file) else _lines(file, name)
    numbered = enumerate(lines, 1)
    ahead: list[tuple[int, str]] = []
    while row := ahead.pop(0) if ahead else next(numbered, None):
        number, line = row[0], row[1].strip("\ufeff\x1a")
        if not line.startswith("h") and _NO_ROW.match(urls.trim(line)):
            continue
        if not line.lstrip().startswith("{") and line.count('"') % 2 and _OPEN_CELL.search(line):
            ahead += islice(numbered, _LINES_OF_A_CELL - len(ahead))
            end = next((at for at, (_, later) in enumerate(ahead, 1) if later.count('"') % 2), 0)
            line, ahead = " ".join([line, *(later for _, later in ahead[:end])]), ahead[end:]
        yield number, line


def cells(line: str, delimiter: str | None = None) -> list[str]:
    """The cells of a row. With no header to show the delimiter, any will do, and a comment may follow."""
    if '"' in line:
        if len(line) > csv.field_size_limit():  # the process has only one, so it is left alone until it is in the way
            csv.field_size_limit(len(line))
        found = next(csv.reader([line], delimiter=delimiter or delimiter_of(line), skipinitialspace=True))
    elif delimiter:
        found = line.split(delimiter)
    else:
        line = re.split(r"\s#(?!\d)", line)[0] if "#" in line else line
        found = [line] if _QUERY.fullmatch(urls.trim(line)) else re.split(f"[{_DELIMITERS}]", line)
    return [cell.strip("'`") if cell.startswith(("'", "`")) else cell for cell in map(urls.trim, found)]


def delimiter_of(header: str) -> str:
    return max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", header).count)


def heading(cell: str) -> str:
    """What is left of a column's name however it is spelled: `Last-Modified (UTC)` gives `lastmodified`."""
    return re.sub(r"\([^(]*\)|[\W_]", "", cell[:100].lower())


def page_column(row: list[str]) -> int | None:
    """If the row is the header of a table of pages, the column that has their URLs."""
    if any(urls.is_absolute(cell) or cell.startswith("/") for cell in row):
        return None
    headings = [heading(cell).replace("urls", "url").replace("pages", "page") for cell in row]
    return next((headings.index(name) for name in PAGE_HEADINGS if name in headings), None)


def is_table(lines: Iterable[str]) -> bool:
    """Whether a header comes before the first URL. Columns that follow the URL's after a tab leave it a list."""
    for line in filterfalse(_NO_ROW.match, map(urls.trim, lines)):
        row = cells(line[:1000])
        if (column := page_column(row)) is not None and len(row) > 1:
            return column > 0 or delimiter_of(line) != "\t"
        if urls.is_absolute(row[0]):
            break
    return False


def _lines(file: IO[bytes], name: str) -> Iterator[str]:
    notes, rest = Notes(), ""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        texts = decode(unpack(file, sys.maxsize, Options.max_gzip_layers, notes), None, notes)
        head = next(texts)
        if head.count("\0", 0, 512) > 8:
            raise InputError(f"{name} is not a text file; save it as a list or as CSV")
        for text in chain([head], texts, ["\n"]):
            if not notes.whole:  # half of a list would unlist the other half
                raise InputError(f"{name}: the gzip data ends early")
            *lines, rest = (rest + newlines.decode(text)).split("\n")
            rest = rest[: LONGEST_LINE + 1]
            yield from lines
    except UnreadableError as error:
        raise InputError(f"{name}: {str(error).partition('; raise')[0]}") from None
