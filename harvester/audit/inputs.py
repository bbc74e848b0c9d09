"""Reads the pages of a local file of any kind: a list or a table, a sitemap, or an index with its children."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO

from harvester.audit.difference import Side
from harvester.audit.folder import local_file
from harvester.core.errors import InputError
from harvester.core.model import Code
from harvester.core.settings import Options
from harvester.export import source
from harvester.formats import parquet
from harvester.formats.batch import Batch
from harvester.formats.decode import decode
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError
from harvester.formats.unpack import unpack

Tell = Callable[[str], None]

_MOST_TOLD = 10
_DROPPED = (Code.BAD_URL, Code.URL_TOO_LONG, Code.BAD_VALUE)
_FLAG_ADVICE = re.compile(r"; (raise )?--[a-z-]+[a-z ]*$")  # of other commands' flags
_MARKUP = re.compile(r"\A\s*<|<\?xml\s|^\s*<(urlset|sitemapindex)\b", re.M)  # a server's warning may come first


def side(file: IO[bytes], path: Path, tell: Tell) -> Side:
    """What is left out is told. A file that is not whole is refused, since what it lacks would seem to be unlisted."""

    def plainly(remark: str) -> None:
        tell(_FLAG_ADVICE.sub("", remark))

    if _is_markup(file):
        return Side(_of_sitemap(file, path, plainly, {}))
    failed: set[str] = set()
    return Side(_of_table(file, str(path), plainly, failed), failed)


def _is_markup(file: IO[bytes]) -> bool:
    with suppress(UnreadableError):  # the table's reader says why
        blocks = unpack(file, Options.max_bytes, Options.max_gzip_layers, Notes())
        return not parquet.is_parquet(file) and bool(_MARKUP.search(next(decode(blocks, None, Notes()))[:1000]))
    return False


def _of_table(file: IO[bytes], name: str, tell: Tell, failed: set[str]) -> Iterator[Batch]:
    numbers, is_empty = count(1), True

    def warn(line: int, message: str) -> None:
        if next(numbers) <= _MOST_TOLD:
            tell(f"{name}, line {line}: {message}")

    for batch in source.dated_urls(file, name, warn, failed):
        is_empty = False
        yield batch
    if (flaws := next(numbers) - 1) and is_empty:
        raise InputError(f"{name} has no URL that can be read; give a sitemap, a list, or a table with a column url")
    if is_empty:
        tell(f"{name} lists no URL")
    if failed:
        more = f" and {len(failed) - 1:,} more" * (len(failed) > 1)
        tell(f"{name} was made while {min(failed)}{more} could not be read; pages that it may lack are unknown")
    if flaws > _MOST_TOLD:
        tell(f"{name}: {flaws - _MOST_TOLD:,} more values were left out")


def _of_sitemap(file: IO[bytes], path: Path, tell: Tell, read_as: dict[Path, str]) -> Iterator[Batch]:
    notes = Notes()
    try:
        yield from (document := Document(file, Options(), notes))
    except UnreadableError as error:
        notes.lose(error.code, str(error))
    if notes.loss:
        raise InputError(f"{path} cannot be read whole: {_FLAG_ADVICE.sub('', notes.loss[1])}")
    for problem in notes.problems(""):
        if problem.code in _DROPPED:
            tell(f"{path}: {problem.code} ({problem.count:,}): {problem.message}")
    for url, *_ in document.children:
        child = None if str(path) == "-" else local_file(path.parent, url, None)
        if child is None or read_as.get(child.resolve(), url) != url:
            raise InputError(f"{path} is an index, and no file beside it is {url}; harvest the site, and name that")
        if child.resolve() not in read_as:
            read_as[child.resolve()] = url
            with child.open("rb") as body:
                yield from _of_sitemap(body, child, tell, read_as)
