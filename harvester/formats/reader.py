"""What a format must provide. A new one is a subclass of `Reader` in a file of its own, and a line in `READERS`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from harvester.core.model import Child, Code
from harvester.core.settings import Options
from harvester.formats import urls
from harvester.formats.batch import Batch, Columns
from harvester.formats.clean import Cleaner
from harvester.formats.markup import Piece, Root
from harvester.formats.notes import Notes

_LINE = re.compile(r"[^\n]++\n*+")


class Head(NamedTuple):
    """The start of a file, from which its format is told."""

    text: str
    root: Root | None
    """If it is XML with a root that some reader names."""


@dataclass
class Reader(ABC):
    """Reads one file in three steps: its text into pieces, a piece into columns of raw text, and those into entries."""

    kind: ClassVar[str]
    roots: ClassVar[tuple[str, ...]] = ()
    """Of an XML format, in lower case."""

    head: Head
    options: Options

    @classmethod
    def takes(cls, head: Head) -> bool:
        return head.root is not None and head.root.name in cls.roots

    @abstractmethod
    def pieces(self, texts: Iterator[str], notes: Notes) -> Iterator[Piece]:
        """Cut the file into runs of whole entries. `texts` are what follows the head."""

    @abstractmethod
    def columns(self, piece: Piece, notes: Notes) -> Columns:
        """The piece's entries as they were written. A column `child` marks those that are sitemaps."""

    def cleaned(self, raw: Columns, cleaner: Cleaner) -> tuple[Batch, list[Child]]:
        """The pages and the children among some entries."""
        is_child = raw.get("child") or [False] * len(raw["url"])
        if self.kind == "index" and not all(is_child):
            message = "an index lists <sitemap> elements; its <url> elements were read as a urlset's"
            cleaner.notes.add(Code.WRONG_ELEMENT, message, sum(not child for child in is_child))
        raw = {name: column for name, column in raw.items() if name != "child"}
        if not any(is_child):
            return cleaner.batch(raw), []
        children = cleaner.batch(Batch(raw).select(is_child).columns)
        pages = Batch(raw).select(not child for child in is_child)
        named = list(map(Child, map(urls.without_route, children.urls), children.lastmods))
        return cleaner.batch(pages.columns) if pages else pages, named

    def split(self, text: str, expected: int | None) -> list[str]:
        """What stands before a piece's first entry, and then each entry. `check` finds lines by this.

        Where the number of entries is `expected`, and that many are found, only their line ends are looked at.
        """
        return [text[: len(text) - len(text.lstrip("\n"))], *_LINE.findall(text)]

    def parse(self, text: str, notes: Notes) -> Columns:
        """Like `columns`, for a caller that reads many small parts in a short-lived thread of its own."""
        return self.columns(Piece(text), notes)
