"""Audits a local file, and those of an index's children that lie beside it. Nothing is fetched."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from harvester.audit import placement
from harvester.audit.database import AuditDatabase
from harvester.audit.file import record_file
from harvester.audit.findings import AuditCode, Finding, RowFlaw
from harvester.audit.lines import NumberedDocument
from harvester.audit.site import nested
from harvester.core.settings import Options, Scope
from harvester.crawl import scope
from harvester.formats import urls
from harvester.formats.notes import Notes, UnreadableError

_DEEPEST = 8  # folders of a child's address that are looked for


class FolderAudit:
    def __init__(self, options: Options, db: AuditDatabase, tick: Callable[[], None]) -> None:
        self._options, self._db, self._tick = options, db, tick
        self._filters = scope.Pages(replace(options, scope=Scope.ANY), (), ())  # a page's place is judged apart

    def audit(self, body: IO[bytes], path: Path, address: str | None) -> None:
        top = self._read(body, path, address)
        indexes = [(path, top.found.child_lines if top else {})]
        read_as = {path.resolve(): address}
        for parent, children in indexes:  # it grows meanwhile
            for url, line in children.items():
                if not scope.is_fetched(url, 1, self._options):
                    continue
                child = None if str(path) == "-" else local_file(path.parent, url, address)
                if child is None or read_as.get(child.resolve(), url) != url:
                    why = (
                        f"{_name(child)} stands for another address" if child else "no such file lies beside the index"
                    )
                    message = f"{why}; check the site's address to follow it"
                    self._db.add([Finding(_name(parent), AuditCode.NOT_CHECKED, message, line or None, url)])
                    self._db.note_unread(url, AuditCode.NOT_CHECKED, why)
                elif child.resolve() in read_as:
                    if any(child.resolve() == index.resolve() for index, _ in indexes):
                        self._db.add([nested(url, _name(parent), line or None)])
                else:
                    read_as[child.resolve()] = url
                    with child.open("rb") as file:
                        document = self._read(file, child, url)
                    if document and document.kind == "index":
                        self._db.add([nested(url, _name(parent), line or None)])
                        indexes.append((child, document.found.child_lines))

    def _read(self, body: IO[bytes], path: Path, address: str | None) -> NumberedDocument | None:
        before, judges_places = self._db.listings, self._options.scope is not Scope.ANY
        origins: Counter[str] = Counter()

        def judge(pages: list[str]) -> Iterator[RowFlaw]:
            if judges_places and address:
                yield from placement.outside(pages, (urls.folder(address),))
            elif judges_places:
                origins.update(map(urls.origin, pages))

        try:
            document = NumberedDocument(body, self._options, Notes(), address=address)
            chosen = filter(None, (self._filters.select(batch, Notes()) for batch in document))
            record_file(self._db, _name(path), document, chosen, self._options, judge, self._tick)
        except UnreadableError as error:
            self._db.add([Finding(_name(path), error.code, str(error))])
            self._db.note_unread(_name(path), error.code, str(error))
            return None
        if len(origins) > 1:  # wherever the file is served, its pages must share a host: that which most of them have
            root = f"{origins.most_common(1)[0][0]}/"
            for url, line in self._db.listed_after(before):
                flaws = placement.outside([url], (root,))
                self._db.add(Finding(_name(path), code, message, line or None, url) for _, code, message in flaws)
        return document


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def local_file(folder: Path, url: str, address: str | None) -> Path | None:
    """The URL's file under `folder`, which holds `address`. With no address, that with the longest end of its path."""
    served = urls.folder(address) if address else f"{urls.origin(url)}/"
    names = unquote(url.partition("?")[0].removeprefix(served)).split("/")
    if ".." in names or (address and not url.startswith(served)):
        return None
    starts = [0] if address else range(len(names))[-_DEEPEST:]
    paths = (folder.joinpath(*names[at:]) for at in starts)
    return next((path for path in paths if os.path.isfile(path)), None)
