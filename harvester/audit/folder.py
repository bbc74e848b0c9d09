"""Audits a local file, and those of an index's children that lie beside it. Nothing is fetched."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from harvester.audit import placement
from harvester.audit.book import Book
from harvester.audit.findings import Breach, Finding
from harvester.audit.lines import NumberedDocument
from harvester.audit.site import enter, nested
from harvester.crawl import scope
from harvester.formats import urls
from harvester.formats.batch import Batch
from harvester.formats.notes import Notes, UnreadableError
from harvester.settings import Options, Scope

_DEEPEST = 8  # folders of a child's address that are looked for


class FolderAudit:
    def __init__(self, options: Options, book: Book, tick: Callable[[], None]) -> None:
        self._options, self._book, self._tick = options, book, tick

    def audit(self, body: IO[bytes], path: Path, address: str | None) -> None:
        top = self._read(body, path, address)
        indexes, seen = [(path, top.child_lines if top else {})], {path.resolve()}
        for parent, children in indexes:  # it grows meanwhile
            for url, line in children.items():
                if not scope.is_fetched(url, 1, self._options):
                    continue
                child = None if str(path) == "-" else _beside(path.parent, url)
                if child is None:
                    message = "no such file lies beside the index; check the site's address to follow it"
                    self._book.add([Finding(_name(parent), Breach.NOT_CHECKED, message, line or None, url)])
                elif child.resolve() in seen:
                    if any(child.resolve() == index.resolve() for index, _ in indexes):
                        self._book.add([nested(url, _name(parent), line or None)])
                else:
                    seen.add(child.resolve())
                    with child.open("rb") as file:
                        document = self._read(file, child, url)
                    if document and document.kind == "index":
                        self._book.add([nested(url, _name(parent), line or None)])
                        indexes.append((child, document.child_lines))

    def _read(self, body: IO[bytes], path: Path, address: str | None) -> NumberedDocument | None:
        folders = [urls.folder(address)] if address else []

        def judge(pages: list[str]) -> Iterator[placement.Misplaced]:
            if not folders:  # wherever the file is served, its pages must share a host
                folders.append(f"{urls.origin(pages[0])}/")
            if self._options.scope is not Scope.ANY:
                yield from placement.outside(pages, tuple(folders))

        try:
            document = NumberedDocument(body, self._options, Notes(), address=address)
            enter(self._book, _name(path), document, self._chosen(document), judge, self._tick)
        except UnreadableError as error:
            self._book.add([Finding(_name(path), error.code, str(error))])
            return None
        return document

    def _chosen(self, document: NumberedDocument) -> Iterator[Batch]:
        include, exclude = self._options.include, self._options.exclude
        for batch in document:
            if include:
                batch = batch.select(scope.matches(include, url) for url in batch.urls)
            if exclude:
                batch = batch.select(not scope.matches(exclude, url) for url in batch.urls)
            if batch:
                yield batch


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _beside(folder: Path, url: str) -> Path | None:
    """The file under `folder` whose path is the longest end of the URL's."""
    names = unquote(url.partition("?")[0]).split("/")[3:][-_DEEPEST:]
    if ".." in names:
        return None
    paths = (folder.joinpath(*names[at:]) for at in range(len(names)))
    return next((path for path in paths if os.path.isfile(path)), None)
