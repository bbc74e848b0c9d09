"""Turns the text that a reader found into entries: normal URLs and checked values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from harvester.core.model import Code, Row
from harvester.formats import dates, urls
from harvester.formats.batch import Batch, Columns
from harvester.formats.fields import FIELDS, Field, Shape
from harvester.formats.hosts import HostMap
from harvester.formats.notes import Notes, quoted


class Cleaned(list[Any]):
    """A column that its reader has cleaned already. A slice is a plain list, and is cleaned again to no effect."""

    def __init__(self, column: list[Any], links: list[str]) -> None:
        super().__init__(column)
        self.links = links


class _Readings(dict[str | None, Any]):
    """Reads each text once: a column has few that differ."""

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __missing__(self, text: str | None) -> Any:
        return self.setdefault(text, self._read(text) if text else None)


@dataclass(frozen=True)
class Cleaner:
    """Cleans the entries of the file at `address`. A bad URL loses its entry; a bad value loses only itself.

    What it is given stays as it was: the audit cleans a flawed batch a second time, to find the lines.
    """

    address: str | None
    site: str | None
    max_url_length: int
    notes: Notes
    hosts: HostMap = HostMap()

    def batch(self, raw: Columns) -> Batch:
        columns: Columns = {"url": self._each(raw["url"], self._page)}
        for name, column in raw.items():
            if name not in FIELDS:
                columns.setdefault(name, column)
            elif any(column):
                is_clean = isinstance(column, Cleaned) and self.hosts.keeps(column.links)
                columns[name] = column if is_clean else self._column(FIELDS[name], column)
        batch = Batch(columns)
        return batch if batch.urls is raw["url"] or all(batch.urls) else batch.select(batch.urls)

    def url(self, text: str) -> str | None:
        """The normal form of what the text was meant to say. None if it is not a web URL."""
        if urls.has_chunk_size(text):
            self.notes.lose(Code.ENTRIES_LOST, f"dropped URLs with an HTTP chunk's size inside, such as {quoted(text)}")
            return None
        meant = urls.unescaped(text)
        url = urls.normalize(meant, self.address, self.site)
        if url and meant != text:
            self.notes.add(Code.ESCAPED_TWICE, f"read an escape that was left in a query as &, as in {quoted(text)}")
        if url and url != text:
            self._note_repair(urls.trim(text))
        return url and self.hosts.apply(url, self.notes)

    def _note_repair(self, text: str) -> None:
        if "\n" in text or "\r" in text:
            self.notes.add(
                Code.REPAIRED_URL, f"joined the lines of a URL with a line break in it, as in {quoted(text)}"
            )
        elif urls.has_encoded_scheme(text):
            self.notes.add(Code.REPAIRED_URL, f"decoded a URL whose scheme is percent-encoded, as in {quoted(text)}")

    def _each(self, texts: list[Any], clean: Callable[[str], str | None]) -> list[Any]:
        normal = urls.all_normal(texts, self.max_url_length)
        return normal if normal and self.hosts.keeps(normal) else list(map(clean, texts))

    def _page(self, text: str) -> str | None:
        url = self.url(text)
        if url is None:
            hint = "" if self.address or urls.is_absolute(urls.trim(text)) else "; --base resolves relative ones"
            self.notes.add(Code.BAD_URL, f"dropped what is not a web URL, such as {quoted(text)}{hint}")
        elif len(url) > self.max_url_length:
            message = f"dropped URLs over {self.max_url_length:,} bytes, such as {quoted(url)}; raise --max-url-length"
            self.notes.add(Code.URL_TOO_LONG, message)
            return None
        return url

    def _column(self, field: Field, column: list[Any]) -> list[Any]:
        if field.shape in (Shape.DATE, Shape.WORD, Shape.NUMBER):
            return self._values(field, column)
        if field.shape is Shape.LINKS:
            return self._alternates(column)
        if field.shape is Shape.DETAILS:
            column = [item and dict(item) for item in column]
            self._details(list(filter(None, column)))
            return [item or None for item in column]
        column = [items and list(map(dict, items)) for items in column]
        every = list(chain.from_iterable(filter(None, column)))
        self._details(every)
        return column if all(every) else [(items and list(filter(None, items))) or None for items in column]

    def _values(self, field: Field, texts: list[Any]) -> list[Any]:
        is_date = field.shape is Shape.DATE
        if is_date and (quick := dates.iso_lastmods(texts if all(texts) else list(filter(None, texts)))):
            each = iter(quick)
            return quick if len(quick) == len(texts) else [next(each) if text else None for text in texts]
        read = _Readings(field.read)
        column = list(map(read.__getitem__, texts))
        if bad := {text for text, value in read.items() if value is None and text and not text.isspace()}:
            found = [text for text in texts if text in bad]
            self._bad_value(field.name, found[0], len(found))
        return column

    def _alternates(self, column: list[dict[str, str] | None]) -> list[Any]:
        texts = [text for links in column if links for text in links.values()]
        cleaned = self._each(texts, partial(self._link, "alternate"))
        if cleaned is texts:
            return column
        each = iter(cleaned)
        if all(cleaned):
            return [dict(zip(links, each, strict=False)) if links else None for links in column]
        return [(links and {language: url for language in links if (url := next(each))}) or None for links in column]

    def _details(self, items: list[Row]) -> None:
        """Clean the URLs and dates of images, videos or news stories, in place."""
        for name in dict.fromkeys(chain.from_iterable(items)):
            if name.endswith(("loc", "_date")):
                having = [item for item in items if name in item]
                texts = [item[name] for item in having]
                cleaned = (
                    self._each(texts, partial(self._link, name)) if name.endswith("loc") else self._dates(name, texts)
                )
                for item, value in zip(having, cleaned, strict=True) if cleaned is not texts else ():
                    if value:
                        item[name] = value
                    else:
                        del item[name]

    def _dates(self, name: str, texts: list[str]) -> list[Any]:
        return dates.iso_lastmods(texts) or [dates.lastmod(text) or self._bad_value(name, text) for text in texts]

    def _link(self, name: str, text: str) -> str | None:
        url = self.url(text)
        return url if url and len(url) <= self.max_url_length else self._bad_value(name, text)

    def _bad_value(self, name: str, text: str, count: int = 1) -> Any:
        self.notes.add(Code.BAD_VALUE, f"ignored values that are not valid, such as the {name} {quoted(text)}", count)
