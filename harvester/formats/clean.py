"""Turns the text that a reader found into entries: normal URLs and checked values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harvester.formats import urls, values
from harvester.formats.batch import Batch, Columns
from harvester.formats.notes import Notes, quoted
from harvester.model import Code, Row

_VALUES: dict[str, Callable[[str], Any]] = {
    "lastmod": values.lastmod,
    "changefreq": values.changefreq,
    "priority": values.priority,
}


@dataclass(frozen=True)
class Cleaner:
    """Cleans the entries of the file at `address`. A bad URL loses its entry; a bad value loses only itself."""

    address: str | None
    site: str | None
    max_url_length: int
    notes: Notes

    def batch(self, raw: Columns) -> Batch:
        columns: Columns = {"url": self._urls(raw["url"])}
        for name, column in raw.items():
            if name != "url" and any(column):
                columns[name] = self._column(name, column)
        batch = Batch(columns)
        return batch if all(batch.urls) else batch.select(batch.urls)

    def _urls(self, texts: list[str]) -> list[Any]:
        if urls.shared_prefix(texts) and max(map(len, texts)) <= self.max_url_length:
            return texts
        return [self._page(text) for text in texts]

    def _page(self, text: str) -> str | None:
        url = urls.normalize(text, self.address, self.site)
        if url is None:
            hint = "" if self.address or urls.is_absolute(urls.trim(text)) else "; --base resolves relative ones"
            self.notes.add(Code.BAD_URL, f"dropped what is not a web URL, such as {quoted(text)}{hint}")
        elif len(url) > self.max_url_length:
            message = f"dropped URLs over {self.max_url_length:,} bytes, such as {quoted(url)}; raise --max-url-length"
            self.notes.add(Code.URL_TOO_LONG, message)
            return None
        return url

    def _column(self, name: str, column: list[Any]) -> list[Any]:
        if name in _VALUES:
            return self._values(name, column)
        if name == "alternates":
            return [links and self._alternates(links) for links in column]
        if name == "news":
            return [story and self._details(story) for story in column]
        return [(items and list(filter(None, map(self._details, items)))) or None for items in column]

    def _values(self, name: str, texts: list[Any]) -> list[Any]:
        if name == "lastmod" and (quick := values.iso_lastmods(list(filter(None, texts)))):
            dates = iter(quick)
            return quick if len(quick) == len(texts) else [next(dates) if text else None for text in texts]
        read = {text: _VALUES[name](text) if text else None for text in dict.fromkeys(texts)}
        if bad := {text for text, value in read.items() if value is None and text and not text.isspace()}:
            found = [text for text in texts if text in bad]
            self._bad_value(name, found[0], len(found))
        return list(map(read.__getitem__, texts))

    def _alternates(self, links: dict[str, str]) -> dict[str, str] | None:
        return {language: url for language, text in links.items() if (url := self._link("alternate", text))} or None

    def _details(self, details: Row) -> Row | None:
        """An image, a video or a news story, with its URLs and dates cleaned."""
        for name, text in list(details.items()):
            if name.endswith("loc"):
                details[name] = self._link(name, text)
            elif name.endswith("_date"):
                details[name] = values.lastmod(text) or self._bad_value(name, text)
            if not details[name]:
                del details[name]
        return details or None

    def _link(self, name: str, text: str) -> str | None:
        url = urls.normalize(text, self.address, self.site)
        return url if url and len(url) <= self.max_url_length else self._bad_value(name, text)

    def _bad_value(self, name: str, text: str, count: int = 1) -> Any:
        self.notes.add(Code.BAD_VALUE, f"ignored values that are not valid, such as the {name} {quoted(text)}", count)
