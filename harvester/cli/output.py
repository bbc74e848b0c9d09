"""Writes entries as text, JSON Lines, CSV or Parquet."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated

import typer

from harvester.cli.terminal import OutputFile, json_line
from harvester.core.errors import InputError
from harvester.core.masking import all_masked
from harvester.formats.batch import Batch
from harvester.formats.parquet import ENTRY_KINDS, Kinds, ParquetWriter, entry_columns


class OutputFormat(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"


OutputPath = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the stored URLs to a .txt, .jsonl, .csv or .parquet file, or to standard output for -.",
    ),
]
FormatOption = Annotated[
    OutputFormat | None,
    typer.Option(help="The format to write. Default: the one that the name in -o ends with, or else text."),
]

_EXTENSIONS = {
    "": OutputFormat.TEXT,
    ".txt": OutputFormat.TEXT,
    ".jsonl": OutputFormat.JSONL,
    ".ndjson": OutputFormat.JSONL,
    ".csv": OutputFormat.CSV,
    ".parquet": OutputFormat.PARQUET,
}


class EntryWriter:
    def __init__(self, file: IO[bytes], format: OutputFormat) -> None:
        self._file, self._format = file, format
        self.spares_earlier = False
        """Whether a file that is already there should stay as it is."""
        self._parquet = parquet_writer(file, ENTRY_KINDS) if format is OutputFormat.PARQUET else None
        if format is OutputFormat.CSV:
            file.write(",".join(ENTRY_KINDS).encode() + b"\r\n")

    def write(self, batch: Batch, **shared: str) -> None:
        """`shared` is the entries' site and sitemap, which are masked. The entries are data, and stay as they are."""
        shared = all_masked(shared)
        if self._parquet:
            return self._parquet.write(entry_columns(batch, **shared))
        if self._format is OutputFormat.TEXT:
            data = "\n".join([*batch.urls, ""]).encode()
        elif self._format is OutputFormat.JSONL:
            data = b"".join(map(json_line, batch.rows(**shared)))
        else:
            text, rows = io.StringIO(), batch.known().rows(**shared)
            csv.writer(text).writerows([_cell(row.get(name)) for name in ENTRY_KINDS] for row in rows)
            data = text.getvalue().encode()
        self._file.write(data)

    def close(self) -> None:
        """The file stays open."""
        if self._parquet:
            self._parquet.close()


def _cell(value: object) -> object:
    """A cell is a URL, a date, a known word, a number or JSON, so none can begin as a formula does.

    A spreadsheet that splits at semicolons must not find one after those either.
    """
    return json_line(value).decode().rstrip().replace(";", "\\u003b") if isinstance(value, dict | list) else value


def parquet_writer(file: IO[bytes], kinds: Kinds) -> ParquetWriter:
    if file.isatty():
        raise InputError("Parquet is not for a terminal; send it to a file")
    return ParquetWriter(file, kinds)


def format_of(path: Path) -> OutputFormat:
    if (format := _EXTENSIONS.get(path.suffix.lower())) is None:
        raise InputError(f"cannot tell a format from {path.name}; end it with .txt, .jsonl, .csv or .parquet")
    return format


@contextmanager
def writing(path: Path = Path("-"), format: OutputFormat | None = None) -> Iterator[EntryWriter]:
    """By default in the format that the extension names."""
    format = format or format_of(path)
    writer: EntryWriter
    with replacing(path, lambda: writer.spares_earlier) as file, closing(EntryWriter(file, format)) as writer:
        yield writer


@contextmanager
def replacing(path: Path, spares_earlier: Callable[[], bool] = bool) -> Iterator[IO[bytes]]:
    """Standard output for `-`. An earlier file stays as it is until the new one is whole."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    in_place = path.exists() and not (path.is_file() and os.access(path, os.W_OK))  # a pipe; or to learn the error
    target = path.resolve()
    draft = path if in_place else target.with_name(f".{target.name[:200]}.{os.getpid()}")
    try:
        file = io.BufferedWriter(OutputFile(draft, "w", str(path)))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
        if not in_place and not (spares_earlier() and target.exists()):
            draft.replace(target)
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
