"""Reads the input of `export` and `diff`: a list of URLs, JSON Lines, or a table under a header."""

import csv
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import orjson

from harvester.core.errors import InputError
from harvester.core.model import Row
from harvester.export.checks import KEYS, EntryChecker, flawless
from harvester.formats import table, urls
from harvester.formats.batch import MOST, Batch, Columns
from harvester.formats.elements import columns_of
from harvester.formats.fields import CHANGEFREQS, FIELDS
from harvester.formats.notes import quoted

Warn = Callable[[int, str], None]
"""Takes a line's number, or 0 if the entry had no line, and what is wrong."""

Checked = tuple[int, Row] | tuple[Sequence[int], Batch]
"""A clean entry after its line's number, or a batch of them after theirs."""

_ROWS_ABOVE_A_HEADER = 50
_CHARACTERS_AT_ONCE = 64_000  # few, since one odd line sends all of them the slow way
_HEADINGS = {name: (name,) for name in FIELDS} | {
    "lastmod": ("lastmod", "lastmodified", "lastmodifieddate", "datemodified", "modified", "lastupdated", "updated"),
    "changefreq": ("changefreq", "changefrequency", "frequency"),
}
_AFTER_A_SPACE = re.compile(r"(?:https?:)?/\S*+[^\S\t]++\S", re.I)
_VALUE = rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?:[T ][\d:.Z+-]+)?|[01]\.\d\d?|{'|'.join(sorted(CHANGEFREQS))}"
_WITH_VALUES = re.compile(rf"""[,;|]"?(?:{_VALUE})"?(?:[,;|]|$)|[,;|]{{2}}$|"[,;|]""", re.I)


class _BadRowError(Exception):
    """Says why a row is left out."""


def entries(
    file: IO[bytes], name: str, base: str | None, warn: Warn, tell: Callable[[str], None] = lambda _: None
) -> Iterator[Checked]:
    """The rows' clean entries. Paths are resolved against `base`. `tell` takes a remark."""
    rows, header = _body(file, name)
    if header and header.ignored:
        tell(f"ignored the columns {', '.join(map(quoted, header.ignored[:20]))}")
    while some := _some(rows, _CHARACTERS_AT_ONCE):
        if batch := _at_once(some, header):
            yield [number for number, _ in some], batch
        else:
            yield from _checked(some, header.read if header else _listed, base, warn)


def one_by_one(checked: Checked) -> Iterable[tuple[int, Row]]:
    return zip(checked[0], checked[1].rows(), strict=True) if isinstance(checked[1], Batch) else [checked]


def dated_urls(file: IO[bytes], name: str, warn: Warn) -> Iterator[Batch]:
    """The URLs and lastmods of `entries`. Rows that are as Harvester writes them are read thousands at a time."""
    rows, header = _body(file, name)

    def read(line: str) -> Row | None:
        raw = header.read(line) if header else _listed(line)
        return raw and {name: raw.get(name) for name in ("url", "lastmod")}

    while some := _some(rows, table.LONGEST_LINE):
        if not (batch := _at_once(some, header, ("url", "lastmod"))):
            batch = Batch(columns_of(row for _, row in _checked(some, read, None, warn)))
        if batch:
            yield batch


def _body(file: IO[bytes], name: str) -> tuple[Iterator[tuple[int, str]], "_Header | None"]:
    """The lines below the header, if there is one."""
    rows = table.rows(file, name)
    top = []
    for number, line in islice(rows, _ROWS_ABOVE_A_HEADER):
        top.append((number, line))
        cells = table.cells(line[:100_000])
        if line.lstrip().startswith(("{", "<", "[{")) or urls.is_absolute(cells[0]) or cells[0].startswith("/"):
            break
        if table.page_column(cells) is not None:
            return rows, _Header(line)
    if top:
        _check_start(urls.trim(top[0][1]), name)
    return chain(top, rows), None


def _checked(
    rows: Iterable[tuple[int, str]], read: Callable[[str], Row | None], base: str | None, warn: Warn
) -> Iterator[tuple[int, Row]]:
    number = 0
    checker = EntryChecker(base, lambda message: warn(number, message))
    for number, line in rows:
        try:
            if len(line) > table.LONGEST_LINE:
                raise _BadRowError(f"longer than {table.LONGEST_LINE:,} characters")
            if (raw := read(line)) is not None and (row := checker.entry(raw)):
                yield number, row
        except _BadRowError as error:
            warn(number, f"left out: {error}")


def _some(rows: Iterator[tuple[int, str]], characters: int) -> list[tuple[int, str]]:
    """A batch's worth, or fewer if they are long."""
    some, size = [], 0
    for row in islice(rows, MOST):
        some.append(row)
        if (size := size + len(row[1])) > characters:
            break
    return some


def _at_once(some: list[tuple[int, str]], header: "_Header | None", only: Container[str] = ()) -> Batch | None:
    """The rows' entries, or `only` some of their fields, if each row has one and there is nothing to say of any."""
    lines = [line for _, line in some]
    if len(lines[-1]) > table.LONGEST_LINE:  # `_some` stops at such a line
        return None
    columns = header.columns(lines) if header else _listed_columns(lines)
    return flawless({name: column for name, column in columns.items() if not only or name in only})


def _listed_columns(lines: list[str]) -> Columns:
    """The values of lines with no header. Empty if some line needs `_listed`."""
    if lines[0].startswith("{"):
        with suppress(orjson.JSONDecodeError):
            if set(map(type, objects := list(map(orjson.loads, lines)))) == {dict}:
                return {name: [one.get(name) for one in objects] for name in KEYS.intersection(set().union(*objects))}
    parted = any(map("".join(lines).__contains__, ",;|"))  # far quicker than the pattern
    return {} if parted and any(map(_WITH_VALUES.search, lines)) else {"url": lines}


def _listed(line: str) -> Row | None:
    """A line with no header above it. A URL may hold commas, so only a tab parts it from more columns."""
    line = urls.trim(line)
    if line.startswith("{"):
        try:
            return dict(orjson.loads(line))
        except orjson.JSONDecodeError as error:
            raise _BadRowError(f"not JSON ({error.msg})") from None
    url = line.partition("\t")[0]
    if _WITH_VALUES.search(url):
        raise _BadRowError("columns need a header, such as url,lastmod,priority; if it is all one URL, the header url")
    if _AFTER_A_SPACE.match(line):
        raise _BadRowError("more follows the URL after a space; give the columns a header, or put %20 in a URL")
    return {"url": _unquoted(url)}


def _unquoted(cell: str) -> str:
    """A spreadsheet quotes a cell that holds a comma, even if there is no other."""
    return cell[1:-1] if cell.startswith('"') and cell.endswith('"') else cell


class _Header:
    def __init__(self, line: str) -> None:
        self._delimiter = table.delimiter_of(line)
        self._cells = table.cells(line, self._delimiter)
        headings = list(map(table.heading, self._cells))
        self._columns = {"url": table.page_column(self._cells) or 0}
        for name, spellings in _HEADINGS.items():
            if found := [headings.index(spelling) for spelling in spellings if spelling in headings]:
                self._columns[name] = found[0]
        unused = (cell for at, cell in enumerate(self._cells) if at not in self._columns.values())
        self.ignored = [cell for cell in unused if cell not in ("", "site", "sitemap")]

    def columns(self, lines: list[str]) -> Columns:
        """The rows' cells, untrimmed. Empty if some row needs `read`."""
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True))
            if len(rows) == len(lines) and set(map(len, rows)) == {len(self._cells)}:
                return {name: [row[at] or None for row in rows] for name, at in self._columns.items()}
        return {}

    def read(self, line: str) -> Row | None:
        cells = table.cells(line, self._delimiter) if len(self._cells) > 1 else [_unquoted(urls.trim(line))]
        if cells == self._cells or not any(cells):
            return None
        if any(cells[len(self._cells) :]):
            raise _BadRowError(f"more cells than the header has; quote a value that holds {self._delimiter!r}")
        return {name: _value(cells[at]) for name, at in self._columns.items() if at < len(cells) and cells[at]}


def _value(cell: str) -> object:
    if cell.startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell


def _check_start(line: str, name: str) -> None:
    """One message says more than one for each line of the wrong kind of file."""
    if line.startswith("<"):
        raise InputError(f"{name} is markup; to export a sitemap's entries, pipe in `harvester parse --format jsonl`")
    if line.startswith("[") or line == "{":
        raise InputError(f"{name} is not JSON Lines; put each entry on a line of its own, as `jq -c` does")
