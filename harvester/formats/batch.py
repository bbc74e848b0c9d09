"""Entries by column: the form in which they are checked, stored and sent."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress
from typing import Any

import orjson
import zstandard

from harvester.core.model import Row
from harvester.formats import urls
from harvester.formats.fields import COLUMNS

MOST = 4000
"""Entries that a batch may hold: few enough for Lua's `unpack`."""

Columns = dict[str, list[Any]]


class Batch:
    """Up to `MOST` entries. Each column is as long as `url`; one that holds only None is left out.

    An entry's fields come first. Any other column is kept after them, such as a newer release's field.
    """

    __slots__ = ("columns",)

    def __init__(self, columns: Columns) -> None:
        self.columns = {
            name: column
            for name in dict.fromkeys((*COLUMNS, *columns))
            if (column := columns.get(name)) is not None and (name == "url" or any(v is not None for v in column))
        }

    def __len__(self) -> int:
        return len(self.columns["url"])

    @property
    def urls(self) -> list[str]:
        return self.columns["url"]

    @property
    def lastmods(self) -> list[str | None]:
        return self.columns.get("lastmod") or [None] * len(self)

    def select(self, mask: Iterable[object]) -> "Batch":
        """The entries at which `mask` is true."""
        mask = list(mask)
        return self if all(mask) else Batch({name: list(compress(c, mask)) for name, c in self.columns.items()})

    def distinct(self) -> "Batch":
        """Each URL once: the first of its entries with the latest lastmod."""
        if len(set(self.urls)) == len(self):
            return self
        best: dict[str, int] = {}
        lastmods = self.lastmods
        for row, url in enumerate(self.urls):
            if (lastmods[row] or "") > (lastmods[best.setdefault(url, row)] or ""):
                best[url] = row
        return self.select(best[url] == row for row, url in enumerate(self.urls))

    def plus(self, **columns: list[Any]) -> "Batch":
        return Batch(self.columns | columns)

    def origins(self) -> set[str]:
        shared = urls.origin(min(self.urls))  # URLs that share a prefix sort between the least and the greatest
        return {shared} if urls.origin(max(self.urls)) == shared else set(map(urls.origin, self.urls))

    def known(self) -> "Batch":
        """Without the columns that are no fields of an entry."""
        return Batch({name: column for name, column in self.columns.items() if name in COLUMNS})

    def rows(self, **shared: Any) -> Iterator[Row]:
        """Each entry after the `shared` values, which no column can replace."""
        rows = [shared.copy() for _ in self.urls]
        for name, column in self.columns.items():  # several times as fast as a row at a time
            if name not in shared:
                for row, value in zip(rows, column, strict=True):
                    if value is not None:
                        row[name] = value
        return iter(rows)

    @classmethod
    def of_rows(cls, rows: list[Row]) -> "Batch":
        return cls({name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))})

    def pack(self) -> bytes:
        """The columns as one JSON object in one Zstandard frame. This is a storage format and a public one."""
        return zstandard.compress(orjson.dumps(self.columns), 1)

    @staticmethod
    def may_hold(packed: bytes, url: str) -> bool:
        return orjson.dumps(url) in zstandard.decompress(packed)

    @classmethod
    def unpack(cls, packed: bytes) -> "Batch":
        return cls(orjson.loads(zstandard.decompress(packed)))
