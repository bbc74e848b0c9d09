"""The title and main text of an HTML page."""

from collections.abc import Mapping

from lxml import etree

from harvester.formats.elements import in_own_thread

_DEEPEST = 512
_LEAST_TEXT = 20
_LEFT_OUT = {"script", "style", "template", "noscript", "nav", "footer", "title"}


class TooDeepError(Exception):
    """The page's elements are nested more deeply than a browser allows."""


class _Reader:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.data = self.pieces.append
        self.starts: list[int] = []
        self.title = ""
        self.main: list[str] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self.starts) > _DEEPEST:
            raise TooDeepError
        self.pieces.append(" ")
        self.starts.append(len(self.pieces))

    def end(self, tag: str) -> None:
        start = self.starts.pop()
        if tag == "title":
            self.title = self.title or "".join(self.pieces[start:])
        if tag == "main":
            self.main = self.pieces[start:]
        if tag in _LEFT_OUT:
            del self.pieces[start:]

    def close(self) -> None:
        pass


def main_text(html: str) -> str | None:
    """The page's title and main text, or None if it has almost no text."""
    reader = _Reader()
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, target=reader)  # type: ignore[arg-type]
    in_own_thread(lambda: etree.fromstring(html.encode(errors="backslashreplace") or b" ", parser))
    text = " ".join("".join(reader.main or reader.pieces).split())
    return " ".join(reader.title.split()) + "\n" + text if len(text) >= _LEAST_TEXT else None
