"""Checks the entries of the input, in which any field may hold any JSON value."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import NoneType
from typing import Any

from harvester.core.model import Row
from harvester.formats import dates, urls, write
from harvester.formats.batch import Batch, Columns
from harvester.formats.fields import FIELDS, NESTED, Field, Shape
from harvester.formats.notes import quoted

_LONGEST_DATE = 100
_date = lru_cache(maxsize=4096)(dates.lastmod)


@dataclass(frozen=True)
class EntryChecker:
    """As in a harvest, a bad URL loses its entry, and a bad value loses only itself."""

    base: str | None
    warn: Callable[[str], None]

    def entry(self, raw: Row) -> Row | None:
        given = raw.get("url")
        if not isinstance(given, str):
            self.warn('left out: it has no "url"')
            return None
        if not (url := self._url(given)):
            hint = "; --base-url gives paths a host" if given.startswith("/") and not self.base else ""
            self.warn(f"left out: {quoted(given)} is not a web URL{hint}")
            return None
        row = {"url": url}
        for name, value in raw.items():
            if name in _READERS and (read := self._read(_READERS[name], name, value)) is not None:
                row[name] = read
        return row

    def _read(self, reader: Callable[["EntryChecker", Any], Any], name: str, value: Any) -> Any:
        """A reader gives None for a bad value, and an empty one if there is nothing more to say."""
        if value is None or value == "":
            return None
        if (read := reader(self, value)) is None:
            shown = (
                f"(a JSON {'list' if isinstance(value, list) else 'object'})" if _nests(value) else quoted(str(value))
            )
            advice = "or is ambiguous; write it as YYYY-MM-DD" if reader is EntryChecker._date else ""
            self.warn(f"ignored the {name[:64]} {shown}, which is not valid {advice}".rstrip())
        return read if read or read == 0 else None

    def _each(self, reader: Callable[["EntryChecker", Any], Any], name: str, items: Any) -> list[Any]:
        listed = items if isinstance(items, list) else [items]
        return [read for item in listed if (read := self._read(reader, name, item))]

    def _url(self, value: Any) -> str | None:
        if not isinstance(value, str):
            return None
        return urls.normalize(value, self.base if value.startswith("/") else None)

    def _date(self, value: Any) -> str | None:
        return _date(value) if isinstance(value, str) and len(value) < _LONGEST_DATE else None

    def _text(self, value: Any) -> str | None:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return None if _nests(value) else write.writable(str(value)).strip()

    def _alternates(self, links: Any) -> Row | None:
        if not isinstance(links, dict):
            return None
        named = (
            (self._text(language), self._read(EntryChecker._url, "alternate", url)) for language, url in links.items()
        )
        return {language: url for language, url in named if language and url}

    def _located(self, given: Any) -> Row | None:
        """Details that have a `loc`, as an image has, may be given as just that."""
        return self._details({"loc": given} if isinstance(given, str) else given)

    def _details(self, given: Any) -> Row | None:
        """An image, a video or a news story."""
        if not isinstance(given, dict):
            return None
        flat = dict(given)
        for outer in NESTED:
            if isinstance(flat.get(outer), dict):
                flat |= {f"{outer}_{inner}": value for inner, value in flat.pop(outer).items()}
        return {name: read for name, value in self._named(flat).items() if (read := self._detail(name, value))}

    def _detail(self, name: str, value: Any) -> Any:
        if name in ("tag", "price"):
            return self._each(EntryChecker._text if name == "tag" else EntryChecker._price, name, value)
        if name in NESTED:
            return self._read(lambda *_: None, name, value)
        reader = (
            EntryChecker._url
            if name.endswith("loc")
            else EntryChecker._date
            if name.endswith("_date")
            else EntryChecker._text
        )
        return self._read(reader, name, value)

    def _price(self, given: Any) -> Row | None:
        named = self._named(given if isinstance(given, dict) else {"value": given})
        price = {name: text for name, value in named.items() if (text := self._read(EntryChecker._text, name, value))}
        return price if "value" in price else None

    def _named(self, given: Row) -> Row:
        named = {}
        for name, value in given.items():
            if write.NAME.fullmatch(name.lower()):
                named[name.lower()] = value
            else:
                self.warn(f"ignored the field {quoted(name)}, whose name XML does not allow")
        return named


def flawless(raw: Columns) -> Batch | None:
    """What `EntryChecker.entry` gives for each row, if that is several times as quick to prove as to work out.

    It is if the URLs are plainly normal, the dates are W3C's, and the other values are valid words or numbers.
    """
    columns = {name: _flawless(name, column) for name, column in raw.items()}
    return Batch(columns) if "url" in columns and all(columns.values()) else None


def _flawless(name: str, column: list[Any]) -> list[Any]:
    """Empty if some value needs the checker."""
    kinds = set(map(type, column))
    if name == "url":
        return (kinds == {str} and urls.all_normal(column)) or []
    if kinds == {NoneType}:
        return column
    shape = FIELDS[name].shape if name in FIELDS else None
    if shape is Shape.DATE and kinds == {str} and all(column):
        return dates.iso_lastmods(column) or []
    if not kinds <= {str, int, float, NoneType}:  # True is equal to 1, but is not read as 1 is
        return []
    values = list(set(column) - {None, ""})
    if shape is Shape.DATE and values and kinds <= {str, NoneType}:
        readings: list[Any] = dates.iso_lastmods(values) or [None]
    elif shape in (Shape.WORD, Shape.NUMBER):
        readings = [_READERS[name](_QUIET, value) for value in values]
    else:
        return []
    return [] if None in readings else list(map(dict(zip(values, readings, strict=True)).get, column))


def _nests(value: Any) -> bool:
    return isinstance(value, list | dict)


def _reader(field: Field) -> Callable[[EntryChecker, Any], Any]:
    read = field.read
    match field.shape:
        case Shape.DATE:
            return EntryChecker._date
        case Shape.WORD:
            return lambda _, value: read(value) if isinstance(value, str) else None
        case Shape.NUMBER:
            return lambda _, value: None if _nests(value) else read(str(value))
        case Shape.LINKS:
            return EntryChecker._alternates
        case Shape.DETAILS:
            return EntryChecker._details
        case Shape.LIST_OF_DETAILS:
            item = EntryChecker._located if "loc" in field.order.split() else EntryChecker._details
            return lambda self, items: self._each(item, field.element, items)


_READERS = {name: _reader(field) for name, field in FIELDS.items()}
_READERS["modified"] = lambda self, items: self._each(EntryChecker._date, "modified date", items)
_QUIET = EntryChecker(None, lambda _: None)

KEYS = frozenset({"url", *_READERS})
"""Those of an entry's keys that are not ignored."""
