"""Reads a sitemap as a harvest does, and also says at which line each entry and each problem stands.

The readers work on thousands of entries at once, and their result is what counts. Where they note a problem, the same
entries are read again one by one, to find its place.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, repeat
from typing import IO, Any

from harvester.audit import protocol
from harvester.audit.findings import AuditCode
from harvester.core.model import Child, Code, Problem, Row
from harvester.core.settings import Options
from harvester.formats.batch import Batch, Columns
from harvester.formats.clean import Cleaner
from harvester.formats.document import Document
from harvester.formats.elements import columns_of, in_own_thread
from harvester.formats.markup import Piece
from harvester.formats.notes import Notes
from harvester.formats.reader import Reader
from harvester.local.spool import Spool


class NumberedNotes(Notes):
    """Keeps each note with its line, not just the first of its code. The crawl's notes need only learn of a loss."""

    def __init__(self, crawl: Notes) -> None:
        super().__init__()
        self.loss, self._crawl = crawl.loss, crawl
        self.flaws = Spool()
        self.codes: set[str] = set()
        self.child_lines: dict[str, int] = {}
        self.listed = self.news = 0

    def add(self, code: Code, message: str, count: int = 1) -> None:
        self.flaw(code, message, count=count)

    def lose(self, code: Code, message: str) -> None:
        self.add(code, message)
        self.lost((code, message))

    def lost(self, loss: tuple[Code, str]) -> None:
        self.loss = self.loss or loss
        self._crawl.lose(*loss)

    def flaw(self, code: str, message: str, line: int = 0, url: str | None = None, count: int = 1) -> None:
        self.codes.add(code)
        message = message.removeprefix("repaired XML that is ")  # the owner's file is as broken as it was
        self.flaws.add([code, message or "the entry uses an entity that is never expanded", line or None, url, count])

    def place(self, problems: list[Problem], line: int, url: str | None = None) -> None:
        for problem in problems:
            self.flaw(problem.code, problem.message, line, url, problem.count)


class _EachNote(Notes):
    """An entry's bad date must not stand for its bad priority."""

    def __init__(self) -> None:
        super().__init__()
        self.each: dict[tuple[Code, str], None] = {}

    def add(self, code: Code, message: str, count: int = 1) -> None:
        self.each[code, message] = None


class NumberedDocument(Document):
    """Its batches have a column `line`, with 0 where that is not known."""

    def __init__(self, body: IO[bytes], options: Options, notes: Notes, **where: Any) -> None:
        found = self.found = NumberedNotes(notes)
        super().__init__(body, options, found, wrap=lambda reader: _NumberingReader(reader, found), **where)
        if b"\0" in self.first_bytes:
            found.flaw(AuditCode.ENCODING, "the file is in UTF-16 or UTF-32; a sitemap must be in UTF-8")


class _NumberingReader(Reader):
    """Stands between a document and the reader of its format."""

    def __init__(self, reader: Reader, found: NumberedNotes) -> None:
        super().__init__(reader.head, reader.options)
        self._reader, self._found, self._line = reader, found, 1
        self._unnamed: list[tuple[str, str, int, str | None, int]] = []
        """Flaws with their entries' URLs as written, until there is a cleaner to say how those are listed."""
        text, root = reader.head
        if root:
            root_line = 1 + text.count("\n", 0, root.body_at)
            for code, message in protocol.head_flaws(text, root):
                found.flaw(code, message, root_line if code in (AuditCode.NAMESPACE, Code.WRONG_ELEMENT) else 1)
        self._elements = protocol.element_pattern(text, root) if root and reader.kind in ("urlset", "index") else None

    def pieces(self, texts: Iterator[str], notes: Notes) -> Iterator[Piece]:
        for piece in self._reader.pieces(texts, notes):
            self._line += piece.skipped_lines
            yield piece
            self._line += piece.text.count("\n")

    def columns(self, piece: Piece, notes: Notes) -> Columns:
        whole = Notes()
        columns = self._reader.columns(piece, whole)
        if whole.loss:
            self._found.lost(whole.loss)
        is_flawed = whole.problems("") or any(self._element_flaws(piece.text, self._line))
        expected = None if is_flawed else len(columns["url"])
        parts = self._reader.split(piece.text, expected)
        firsts = list(accumulate(map(str.count, parts[:-1], repeat("\n")), initial=self._line))
        lines = firsts[1:]
        if len(lines) != expected:
            lines = in_own_thread(lambda: self._one_by_one(zip(firsts, parts, strict=True), whole, columns["url"]))
        if not lines:
            self._name(lambda _: None)
        return columns | {"line": lines}

    def _element_flaws(self, text: str, line: int) -> Iterable[tuple[str, str, int]]:
        return protocol.element_flaws(text, self._elements, line) if self._elements else ()

    def _name(self, listed_as: Callable[[str], str | None]) -> None:
        for code, message, line, text, count in self._unnamed:
            self._found.flaw(code, message, line, listed_as(text) if text else None, count)
        self._unnamed.clear()

    def _one_by_one(self, parts: Iterable[tuple[int, str]], whole: Notes, texts: list[str]) -> list[int]:
        """Report the piece's problems, and give the line of each of its entries."""
        codes = {problem.code for problem in whole.problems("")}
        placed: set[Code] = set()
        found: list[tuple[str, int]] = []
        for line, part in parts:
            notes = Notes()
            own = self._reader.parse(part, notes)["url"]
            found += [(url, line) for url in own]
            problems = [problem for problem in notes.problems("") if problem.code in codes]
            placed.update(problem.code for problem in problems)
            text = own[0] if own else None
            self._unnamed += [(one.code, one.message, line, text, one.count) for one in problems]
            self._unnamed += [(*flaw, text, 1) for flaw in self._element_flaws(part, line)]
        self._found.place([problem for problem in whole.problems("") if problem.code not in placed], 0)
        if [url for url, _ in found] == texts:
            return [line for _, line in found]
        return list(map(dict(found).get, texts, repeat(0)))

    def cleaned(self, raw: Columns, cleaner: Cleaner) -> tuple[Batch, list[Child]]:
        kind, found = self._reader.kind, self._found
        found.listed += len(raw["url"])
        found.news += sum(map(bool, raw.get("news", ())))
        self._name(replace(cleaner, notes=Notes()).url)
        if kind != "index" and "child" not in raw:
            batch, children = self._reader.cleaned(raw, replace(cleaner, notes=(notes := Notes())))
            is_sound = all(one.code is Code.MAPPED_HOST for one in notes.problems(""))
            if is_sound and not (children or any(protocol.entry_flaws(raw, kind))):
                found.place(notes.problems(""), 0)
                return batch, []
        rows: list[Row] = []
        children = []
        for at, line in enumerate(raw["line"]):
            page, child = self._entry({name: column[at : at + 1] for name, column in raw.items()}, cleaner, line)
            rows += page.rows()
            children += child
        return Batch(columns_of(rows) | {"line": [row["line"] for row in rows]}), children

    def _entry(self, raw: Columns, cleaner: Cleaner, line: int) -> tuple[Batch, list[Child]]:
        found, notes = self._found, _EachNote()
        batch, children = self._reader.cleaned(raw, replace(cleaner, notes=notes))
        child = children[0].url if children else None
        url = batch.urls[0] if batch else child
        for code, message in notes.each:
            found.flaw(code, message, line, url)
        for flaw in protocol.entry_flaws(raw, self._reader.kind) if url else ():
            found.flaw(*flaw, line, url)
        if child in found.child_lines:
            found.flaw(AuditCode.DUPLICATE, f"also listed at line {found.child_lines[child]}", line, child)
        elif child:
            found.child_lines[child] = line
        return batch, children
