"""What the XML formats share. Elements are read by what they are called, whatever their namespace or case."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain, pairwise
from typing import ClassVar, TypeVar

from harvester.core.model import Row
from harvester.formats import markup, repair
from harvester.formats.batch import Columns
from harvester.formats.decode import DAMAGE
from harvester.formats.fields import COLUMNS
from harvester.formats.markup import Piece, Root, Tags
from harvester.formats.notes import Notes
from harvester.formats.reader import Reader
from harvester.formats.repair import Element

_T = TypeVar("_T")


class XmlReader(Reader):
    tags: ClassVar[Tags]

    @abstractmethod
    def rows(self, entries: Iterable[Element], notes: Notes) -> Iterator[Row]:
        """Yield each entry's raw values."""

    @property
    def root(self) -> Root:
        assert self.head.root
        return self.head.root

    def pieces(self, texts: Iterator[str], notes: Notes) -> Iterator[Piece]:
        text, root = self.head.text, self.root
        body = (f"</{root.name}>" if root.empty else "") + text[root.body_at :]
        return markup.pieces(chain([body], texts), self.tags, notes, text.count("\n", 0, root.body_at))

    def columns(self, piece: Piece, notes: Notes) -> Columns:
        return in_own_thread(lambda: self.parse(piece.text, notes))

    def split(self, text: str, expected: int | None) -> list[str]:
        starts = [match.start() for match in self.tags.opening.finditer(markup.blanked(text))]
        return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]

    def parse(self, text: str, notes: Notes) -> Columns:
        return columns_of(self.rows(repair.entries(text, self.root, self.tags, notes), notes))


def in_own_thread(parse: Callable[[], _T]) -> _T:
    """lxml keeps each element name for as long as the thread lives, and past 100 MB of them refuses any new one.

    So one hostile file would otherwise spoil a worker's thread for good.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(parse).result()


@lru_cache(maxsize=256)
def name_of(tag: str) -> str:
    """The local name in lower case. An image's or a video's `loc` is told apart, as `image:loc`."""
    namespace, _, name = tag.lower().rpartition("}")
    return "image:loc" if name == "loc" and ("image" in namespace or "video" in namespace) else name


def text_of(element: Element) -> str:
    """The element's text. Markup inside a value would cut it short, so that counts as damage."""
    if len(element) == 0:
        return element.text or ""
    if len(element) == 1 and not (element.text or "").strip() and not (element[0].tail or "").strip():
        return text_of(element[0])
    return (element.text or "") + DAMAGE


def columns_of(rows: Iterable[Row]) -> Columns:
    rows = list(rows)
    present = {"url"}.union(*rows)
    return {name: [row.get(name) for row in rows] for name in (*COLUMNS, "child") if name in present}
