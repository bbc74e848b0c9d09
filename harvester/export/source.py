"""Reads the input of `export` and `diff`: a list of URLs, JSON Lines, or a table under a header."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from typing import IO

import orjson

from harvester.core.errors import InputError
from harvester.core.model import Row
from harvester.crawl.scope import is_chosen
from harvester.export import liveness
from harvester.export.checks import KEYS, EntryChecker, flawless
from harvester.export.header import find_header, unquoted
from harvester.formats import table, urls
from harvester.formats.batch import MOST, Batch, Columns
from harvester.formats.date_column import DateColumn, is_like_a_date
from harvester.formats.fields import CHANGEFREQS
from harvester.formats.notes import quoted

Warn = Callable[[int, str], None]
"""Takes a line's number, or 0 if the entry had no line, and what is wrong."""

Checked = tuple[int, Row] | tuple[Sequence[int], Batch]
"""A clean entry after its line's number, or a batch of them after theirs."""

Lines = list[tuple[int, str]]
"""Each after its number."""

_ROWS_ABOVE_A_HEADER = 50
_CHARACTERS_AT_ONCE = 64_000  # few, since one odd line sends all of them the slow way
_DATED = ("url", "lastmod")
_AFTER_A_SPACE = re.compile(r"(?:https?:)?/\S*+[^\S\t]++\S", re.I)
_VALUE = rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?:[T ][\d:.Z+-]+)?|[01]\.\d\d?|{'|'.join(sorted(CHANGEFREQS))}"
_WITH_VALUES = re.compile(rf"""[,;|]"?(?:{_VALUE})"?(?:[,;|]|$)|[,;|]{{2}}$|"[,;|]""", re.I)
_OF_DATES = re.compile(r"dat[eua]|fecha|modif|changed|ändert", re.I)
_CELLS_TRIED = 20


class _BadRowError(Exception):
    """Says why a row is left out."""


@dataclass
class RowFilter:
    """Which of its input's pages an export takes."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    left_out: Counter[str] = field(default_factory=Counter)
    """By reason."""

    @property
    def has_filters(self) -> bool:
        return bool(self.include or self.exclude)

    def takes(self, url: str) -> bool:
        is_taken = is_chosen(url, self.include, self.exclude)
        self.left_out["by the filters"] += not is_taken
        return is_taken

    def mask(self, batch: Batch) -> list[bool]:
        return list(map(self.takes, batch.urls)) if self.has_filters else [True] * len(batch)


def entries(
    file: IO[bytes],
    name: str,
    base: str | None,
    warn: Warn,
    tell: Callable[[str], None] = lambda _: None,
    row_filter: RowFilter | None = None,
) -> Iterator[Checked]:
    """The clean entries of the live pages. Paths are resolved against `base`. `tell` takes a remark."""
    source, row_filter = _Source(file, name), row_filter or RowFilter()
    if source.header and (unused := list(source.header.unused.values())):
        tell(f"ignored the columns {', '.join(map(quoted, unused[:20]))}")

    def read(line: str) -> Row | None:
        raw = source.read(line)
        if raw and (sitemap := _failed_sitemap(raw)):
            raise _BadRowError(f"the pages of {quoted(sitemap)}, which could not be read when the table was made")
        if not (raw and row_filter.has_filters and isinstance(raw.get("url"), str)):
            return raw
        # A page that the filters drop must not be warned of for its values.
        url = urls.normalize(raw["url"], base)
        return raw if not url or row_filter.takes(url) else None

    for some in source.chunks(_CHARACTERS_AT_ONCE):
        if not (some := source.live(some, row_filter.left_out)):
            continue
        if batch := _at_once(source.columns(some), KEYS):
            mask = row_filter.mask(batch)
            yield [number for number, _ in compress(some, mask)], batch.select(mask)
        else:
            yield from ((number, row) for number, row, _ in _checked(some, read, KEYS, base, warn))


def one_by_one(checked: Checked) -> Iterable[tuple[int, Row]]:
    return zip(checked[0], checked[1].rows(), strict=True) if isinstance(checked[1], Batch) else [checked]


def dated_urls(file: IO[bytes], name: str, warn: Warn, failed: set[str]) -> Iterator[Batch]:
    """Every row's URL and lastmod, and any `sitemap` and `status`. The sitemaps that it gives as unread join `failed`.

    Dates that cannot be used raise, since their pages would all seem unchanged.
    """
    source = _Source(file, name)

    def read(line: str) -> Row | None:
        raw = source.read(line, refuse_ambiguous=True)
        if raw and (sitemap := _failed_sitemap(raw)):
            failed.add(sitemap)
            return None
        return raw

    for some in source.chunks(table.LONGEST_LINE):
        raw = source.columns(some)
        source.refuse_unplaced_dates(some, raw)
        if not (batch := _at_once(raw, _DATED)):
            checked = list(_checked(some, read, _DATED, None, warn))
            batch = Batch({key: [row.get(key) for _, row, _ in checked] for key in _DATED})
            raw = {key: [given.get(key) for _, _, given in checked] for key in ("sitemap", "status")}
        statuses = [
            liveness.status_of(str(cell).strip()) if cell is not None else None for cell in raw.get("status", ())
        ]
        sitemaps = [cell.strip() if isinstance(cell, str) else None for cell in raw.get("sitemap", ())]
        if batch:
            yield batch.plus(status=statuses, sitemap=sitemaps)


class _Source:
    """The rows of one file, below any title and header."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        rows = table.rows(file, name)
        top = list(islice(rows, _ROWS_ABOVE_A_HEADER))
        self.header, self._skipped = find_header([line for _, line in top])
        if top and not self.header:
            _check_start(urls.trim(top[0][1]), name)
        self._rows = chain(top[self._skipped :], rows)
        self._dates = DateColumn(self._lastmod_cells)

    def chunks(self, characters: int) -> Iterator[Lines]:
        """A batch's worth of lines at a time, or fewer if they are long."""
        some, size = [], 0
        for row in self._rows:
            some.append(row)
            size += len(row[1])
            if size > characters or len(some) == MOST:
                yield some
                some, size = [], 0
        if some:
            yield some

    def columns(self, some: Lines) -> Columns:
        """The lines' values, by their names. Empty if some line needs `read`."""
        lines = [line for _, line in some]
        if len(lines[-1]) > table.LONGEST_LINE:  # a chunk ends with such a line
            return {}
        if not self.header:
            return _listed_columns(lines)
        cells = self.header.columns(lines)
        return {name: [cell or None for cell in cells[at]] for name, at in self.header.placed.items()} if cells else {}

    def read(self, line: str, *, refuse_ambiguous: bool = False) -> Row | None:
        """One line's values, by their names. None for an empty row, or for the header again."""
        row = self._as_written(line)
        if row and isinstance(cell := row.get("lastmod"), str):
            date = self._dates.rewritten(cell)
            if date is None and refuse_ambiguous:
                why = "no other date settles the order of day and month; write the dates as YYYY-MM-DD"
                raise InputError(f"{self._name}: the lastmod {quoted(cell)} is ambiguous, and {why}")
            row["lastmod"] = date or cell
        return row

    def live(self, some: Lines, left_out: Counter[str]) -> Lines:
        """Without the rows whose own columns say that they are no live pages. Those are counted by their reasons."""
        if not (self.header.kinds if self.header else some[0][1].lstrip().startswith("{")):
            return some
        reasons = [self._objection(line) for _, line in some]
        left_out.update(filter(None, reasons))
        return [row for row, reason in zip(some, reasons, strict=True) if not reason]

    def refuse_unplaced_dates(self, some: Lines, read: Columns) -> None:
        """Raise if the lines have no lastmods, and another column holds dates. `read` is what `columns` gave."""
        if "lastmod" in (self.header.placed if self.header else read):
            return
        rows = [self._unplaced(line) for _, line in some]
        for name in dict.fromkeys(chain.from_iterable(rows)):
            cells = list(islice(filter(None, (row.get(name) for row in rows)), _CELLS_TRIED))
            dated = sum(is_like_a_date(cell, serials=bool(_OF_DATES.search(name))) for cell in cells)
            if dated > len(cells) / 2:
                advice = "if they are the pages' own, give them the heading lastmod; or else delete them"
                raise InputError(f"{self._name}: cannot tell what the dates under {quoted(name)} are; {advice}")

    def _unplaced(self, line: str) -> dict[str, str]:
        """The line's texts that are not read, by their columns' names."""
        if self.header:
            cells = self.header.split(line) if self.header.unused else []
            return {name: cells[at] for at, name in self.header.unused.items() if at < len(cells)}
        if not line.lstrip().startswith("{"):
            return (
                {f"column {at}": cell.strip() for at, cell in enumerate(line.split("\t")[1:], 2)}
                if "\t" in line
                else {}
            )
        row = _object_in(line)
        return {} if "lastmod" in row else {key: value for key, value in row.items() if isinstance(value, str)}

    def _as_written(self, line: str) -> Row | None:
        if not (header := self.header):
            return _listed(line)
        cells = header.split(line)
        if cells == header.cells or not any(cells):
            return None
        if any(cells[len(header.cells) :]):
            raise _BadRowError(f"more cells than the header has; quote a value that holds {header.delimiter!r}")
        return {name: _value(cells[at]) for name, at in header.placed.items() if at < len(cells) and cells[at]}

    def _objection(self, line: str) -> str | None:
        if not self.header:
            return _objection_in_json(line) if '"status' in line else None
        cells, column = self.header.split(line), self.header.placed["url"]
        if column >= len(cells) or not cells[column] or any(cells[len(self.header.cells) :]):
            return None  # `read` says what is wrong with it
        return liveness.objection(cells[column], self.header.kinds, cells)

    def _lastmod_cells(self) -> Iterator[str]:
        """Reads the file again from its start, and then goes back to where the reading was."""
        position = self._file.tell()
        for _, line in islice(table.rows(self._file, self._name), self._skipped, None):
            with suppress(_BadRowError):
                yield str((self._as_written(line) or {}).get("lastmod"))
        self._file.seek(position)


def _failed_sitemap(raw: Row) -> str | None:
    """`check -o` gives each file that it could not read a row with no URL."""
    return str(raw["sitemap"]) if not raw.get("url") and raw.get("sitemap") else None


def _checked(
    some: Lines, read: Callable[[str], Row | None], keys: Collection[str], base: str | None, warn: Warn
) -> Iterator[tuple[int, Row, Row]]:
    """Each good line's number, the clean values of its `keys`, and all its values as they were given."""
    number = 0
    checker = EntryChecker(base, lambda message: warn(number, message))
    for number, line in some:
        try:
            if len(line) > table.LONGEST_LINE:
                raise _BadRowError(f"longer than {table.LONGEST_LINE:,} characters")
            raw = read(line)
            if raw is not None and (row := checker.entry({key: raw[key] for key in raw if key in keys})):
                yield number, row, raw
        except _BadRowError as error:
            warn(number, f"left out: {error}")


def _at_once(raw: Columns, keys: Collection[str]) -> Batch | None:
    """The clean values of the `keys`, if each row has an entry and there is nothing to say of any."""
    return flawless({key: column for key, column in raw.items() if key in keys})


def _listed_columns(lines: list[str]) -> Columns:
    """The values of lines with no header. Empty if some line needs `_listed`."""
    if lines[0].startswith("{"):
        with suppress(orjson.JSONDecodeError):
            if set(map(type, objects := list(map(orjson.loads, lines)))) == {dict}:
                keys = (KEYS | {"sitemap", "status"}).intersection(set().union(*objects))
                return {key: [one.get(key) for one in objects] for key in keys}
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
    return {"url": unquoted(url)}


def _object_in(line: str) -> Row:
    """Empty for a line that `_listed` will complain of."""
    with suppress(_BadRowError):
        return _listed(line) or {}
    return {}


def _objection_in_json(line: str) -> str | None:
    """An object's keys are its columns."""
    row = _object_in(line)
    kinds = {at: kind for at, key in enumerate(row) if (kind := liveness.kind_of(table.heading(key)))}
    cells = ["" if value is None else str(value) for value in row.values()]
    return liveness.objection(str(row.get("url")), kinds, cells)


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
