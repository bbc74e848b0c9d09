"""Reads a sitemap as a harvest does, and also says at which line each entry and each problem stands.

The readers work on thousands of entries at once, and their result is what counts. Where they note a problem, the same
entries are read again one by one, to find its place.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, chain, pairwise, repeat
from typing import IO, Any

from harvester.audit import protocol
from harvester.audit.findings import Breach
from harvester.formats import markup, repair, text
from harvester.formats.batch import FIELDS, Batch, Columns
from harvester.formats.clean import Cleaner
from harvester.formats.document import FORMATS, Document
from harvester.formats.notes import Notes
from harvester.formats.unpack import unpack
from harvester.local.spool import Spool
from harvester.model import Code, Problem
from harvester.settings import Options

_MOST_HELD = 8 * 1024 * 1024  # more than any piece


class _EveryNote(Notes):
    """Keeps each note, not just the first of its code. The crawl's own notes need only learn of a loss."""

    def __init__(self, crawl: Notes) -> None:
        super().__init__()
        self.loss, self._crawl = crawl.loss, crawl
        self.flaws = Spool()
        self.codes: set[str] = set()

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
        self.flaws.add([code, message or "the entry uses an entity that is never expanded", line or None, url, count])


class NumberedDocument(Document):
    """Its batches have a column `line`, with 0 where that is not known."""

    def __init__(self, body: IO[bytes], options: Options, notes: Notes, **where: Any) -> None:
        self.found = _EveryNote(notes)
        self.child_lines: dict[str, int] = {}
        self.listed = 0
        super().__init__(body, options, self.found, **where)
        if b"\0" in next(unpack(body, options.max_bytes, options.max_gzip_layers, Notes()))[:8]:
            self.found.flaw(Breach.ENCODING, "the file is in UTF-16 or UTF-32; a sitemap must be in UTF-8")
        self._held, self._line = "", 1
        """The text that no piece has taken yet, and the line at which that starts."""

    def _text(self, head: str) -> Iterator[Columns]:
        first = 1
        for lines in text.split(_without_crlf(chain([head], self._texts)), self.found):
            whole = Notes()
            columns = text.absolute(lines, whole)
            numbers = [number for number, line in enumerate(lines, first) if line]
            if whole.problems("") or len(numbers) != len(columns["url"]):
                numbers = []
                for number, line in enumerate(lines, first):
                    notes = Notes()
                    numbers += [number] * len(text.absolute([line], notes)["url"])
                    self._report(notes.problems(""), number)
            first += len(lines)
            yield columns | {"line": numbers}

    def _xml(self, root: markup.Root, head: str) -> Iterator[Columns]:
        self._held, self._line = head[root.body_at :], 1 + head.count("\n", 0, root.body_at)
        for code, message in protocol.head_flaws(head, root):
            self.found.flaw(code, message, self._line if code in (Breach.NAMESPACE, Breach.WRONG_ELEMENT) else 1)
        self._elements = protocol.element_pattern(head, root)
        self._texts = map(self._hold, self._texts)
        return super()._xml(root, head)

    def _hold(self, more: str) -> str:
        self._held += more
        self._pass(max(0, len(self._held) - _MOST_HELD))
        return more

    def _pass(self, characters: int) -> None:
        self._line += self._held.count("\n", 0, characters)
        self._held = self._held[characters:]

    def _piece(self, piece: str, root: markup.Root, notes: Notes) -> Columns:
        self._pass(0 if self._held.startswith(piece) else max(0, self._held.find(piece)))  # a feed's header
        if self.kind in ("urlset", "index"):
            for flaw in protocol.element_flaws(piece, self._elements, self._line):
                self.found.flaw(*flaw)
        whole = Notes()
        columns = super()._piece(piece, root, whole)
        if whole.loss:
            self.found.lost(whole.loss)
        count, is_flawed = len(columns["url"]), bool(whole.problems(""))
        parts = piece.split("<url>")  # nearly always the entries, and far quicker than the pattern
        if is_flawed or len(parts) != count + 1 or "<!--" in piece:
            starts = [match.start() for match in FORMATS[root.name].tags.opening.finditer(markup.blanked(piece))]
            parts = [piece[start:end] for start, end in pairwise([0, *starts, len(piece)])]
        firsts = list(accumulate(map(str.count, parts[:-1], repeat("\n")), initial=self._line))
        lines = firsts[1:]
        if is_flawed or len(lines) != count:
            with ThreadPoolExecutor(1) as thread:  # lxml keeps each name that it meets for as long as the thread lives
                numbered = zip(firsts, parts, strict=True)
                lines = thread.submit(self._one_by_one, numbered, root, whole, columns["url"]).result()
        self._pass(len(piece))
        return columns | {"line": lines}

    def _one_by_one(
        self, parts: Iterable[tuple[int, str]], root: markup.Root, whole: Notes, texts: list[str]
    ) -> list[int]:
        """Report the piece's problems, and give the line of each of its entries."""
        _, tags, rows = FORMATS[root.name]
        codes = {problem.code for problem in whole.problems("")}
        placed: set[Code] = set()
        found: list[tuple[str, int]] = []
        for line, part in parts:
            notes = Notes()
            found += [(row["url"], line) for row in rows(repair.entries(part, root, tags, notes), notes)]
            problems = [problem for problem in notes.problems("") if problem.code in codes]
            placed.update(problem.code for problem in problems)
            self._report(problems, line)
        self._report([problem for problem in whole.problems("") if problem.code not in placed], 0)
        if [url for url, _ in found] == texts:
            return [line for _, line in found]
        return list(map(dict(found).get, texts, repeat(0)))

    def _pages(self, raw: Columns, cleaner: Cleaner) -> Batch:
        lines = raw.pop("line")
        self.listed += len(lines)
        if self.kind != "index" and "child" not in raw:
            notes = Notes()
            batch = replace(cleaner, notes=notes).batch(raw)
            if not notes.problems("") and not any(protocol.entry_flaws(raw, self.kind)):
                return Batch(batch.columns | {"line": lines})
        rows = []
        for at, line in enumerate(lines):
            entry = self._entry({name: column[at : at + 1] for name, column in raw.items()}, cleaner, line)
            rows += [row | {"line": line} for row in entry.rows()]
        return Batch({name: [row.get(name) for row in rows] for name in (*FIELDS, "line")})

    def _entry(self, raw: Columns, cleaner: Cleaner, line: int) -> Batch:
        notes, before = Notes(), len(self.children)
        batch = super()._pages(dict(raw), replace(cleaner, notes=notes))
        child = self.children[-1].url if len(self.children) > before else None
        url = batch.urls[0] if batch else child
        self._report(notes.problems(""), line, url)
        for code, message in protocol.entry_flaws(raw, self.kind) if url else ():
            self.found.flaw(code, message, line, url)
        if child in self.child_lines:
            self.found.flaw(Breach.DUPLICATE, f"also listed at line {self.child_lines[child]}", line, child)
        elif child:
            self.child_lines[child] = line
        return batch

    def _report(self, problems: list[Problem], line: int, url: str | None = None) -> None:
        for problem in problems:
            self.found.flaw(problem.code, problem.message, line, url, problem.count)


def _without_crlf(texts: Iterable[str]) -> Iterator[str]:
    """The text reader takes CR LF for two ends of lines."""
    after_cr = False
    for one in texts:
        yield (one.removeprefix("\n") if after_cr else one).replace("\r\n", "\n")
        after_cr = one.endswith("\r")
