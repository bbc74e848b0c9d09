"""A page's text while the rules work on it."""

import re
from html import unescape
from itertools import compress

from harvester.formats.maintext.outline import Outline, Span
from harvester.formats.maintext.tags import BREAK

_OVERLONG_ENTITY = re.compile(r"&(?=#\d{10})")  # `unescape` raises on a number of thousands of digits


class Page:
    """Each piece of text is main text, or is dropped, or lies beside the main text, where only a price counts.

    The attributes named `is_...` and `in_...` hold a 0 or a 1 for each piece.
    """

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.spans = outline.spans
        self.pieces = outline.pieces
        self.sizes = list(map(len, map(str.strip, self.pieces)))
        self.unlinked = self.sizes.copy()
        """The sizes again, but 0 inside links."""
        self.is_link_start = self.marks([])
        for start, end in self.spans["link"]:
            self.is_link_start[start] = any(self.sizes[start:end])
            self.unlinked[start:end] = [0] * (end - start)
        self.is_dropped = self.marks([])
        self.is_main = self.marks([(0, len(self.pieces))])
        self.in_content = self.marks(self.spans["main"] + self.spans["article"])
        for start, end in self.spans["unseen"]:
            self.drop(start, end)
        self.unlinked_at_first = sum(self.unlinked)
        titles = outline.facts["title"]
        self.title = " ".join(lines_of(titles[0][1])) if titles else ""
        self.headline = self._headline()
        """The span of the page's own headline, if it has one."""
        self._anchors = [start for start, _ in self.headline + self.spans["main"][:1]]

    def holds_anchor(self, start: int, end: int) -> bool:
        """Whether the headline or `<main>` is in the span, which then wraps the content whatever it is called."""
        return any(start <= anchor < end for anchor in self._anchors)

    def drop(self, start: int, end: int) -> None:
        self.pieces[start:end] = [BREAK] * (end - start)
        self.sizes[start:end] = self.unlinked[start:end] = [0] * (end - start)
        self.is_link_start[start:end] = bytes(end - start)
        self.is_dropped[start:end] = b"\1" * (end - start)

    def set_main(self, start: int, end: int, is_main: bool) -> None:
        self.is_main[start:end] = bytes([is_main]) * (end - start)

    def lines(self, start: int, end: int) -> list[str]:
        return lines_of("".join(self.pieces[start:end]))

    def marks(self, spans: list[Span]) -> bytearray:
        marks = bytearray(len(self.pieces))
        for start, end in spans:
            marks[start:end] = b"\1" * (end - start)
        return marks

    def size(self, marks: bytearray) -> int:
        return sum(compress(self.sizes, marks))

    def text(self, marks: bytearray) -> str:
        return "".join(compress(self.pieces, marks))

    def _headline(self) -> list[Span]:
        """The first h1 in the content, or else the first that is not a link, as a site's logo is.

        Without either, it is the first heading that is marked as the headline or that begins the title.
        """
        headlines = self.spans["headline"]
        in_content = [(start, end) for start, end in headlines if self.in_content[start]]
        if found := in_content or [(start, end) for start, end in headlines if any(self.unlinked[start:end])]:
            return found[:1]
        marked = {place for place, _ in self.outline.facts["headline"]}
        for start, end in self.spans["heading"]:
            words = " ".join(self.lines(start, end))
            if any(self.unlinked[start:end]) and (start in marked or self.title.startswith(words)):
                return [(start, end)]
        return []


def lines_of(text: str) -> list[str]:
    """The blocks of a text, with entities decoded and each run of white space as one space."""
    blocks = unescape(_OVERLONG_ENTITY.sub("&amp;", text)).split(BREAK)
    return [" ".join(block.split()) for block in filter(str.strip, blocks)]
