"""The standard streams, and what is said on standard error. No secret or control character gets through."""

import io
import logging
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

import orjson

from harvester.core.errors import InputError
from harvester.core.masking import all_masked, masked

_UNSAFE = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"  # C1 controls, line breaks, changes of direction
_IN_TEXT = re.compile(f"[\0-\x1f{_UNSAFE}\ud800-\udfff]")
_IN_JSON = re.compile(f"[{_UNSAFE}]")


class OutputFile(io.FileIO):
    """Its write errors name it. With `optional`, what is written after its reader has gone is dropped."""

    def __init__(self, file: Path | int, mode: str, name: str = "", *, optional: bool = False) -> None:
        super().__init__(file, mode, closefd=isinstance(file, Path))
        self._name, self._optional = name or str(file), optional

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self._optional and isinstance(error, BrokenPipeError):
                return len(data)
            error.filename = self._name
            raise


def reopened(stream: TextIO, name: str, *, optional: bool) -> TextIO:
    """A standard stream as an `OutputFile`. Always buffered, since a raw write can stop halfway."""
    buffer = io.BufferedWriter(OutputFile(stream.fileno(), "w", name, optional=optional))
    by_line = bool(stream.line_buffering) or isinstance(stream.buffer, io.RawIOBase)
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=by_line)


def printable(text: str) -> str:
    return _IN_TEXT.sub(_escaped, masked(text))


def json_line(value: object) -> bytes:
    line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    return line if line.isascii() and b"\x7f" not in line else _IN_JSON.sub(_escaped, line.decode()).encode()


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def confirm(doubt: str) -> None:
    """Raise unless the user, at a terminal, agrees to go ahead."""
    if sys.stdin.closed or not sys.stdin.isatty():
        raise InputError(f"{doubt}; nothing was changed. Give --yes to go ahead")
    print(f"{printable(doubt)}. Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("nothing was changed")


def log_to_stderr(*, as_json: bool) -> None:
    """A standing process logs everything, as JSON lines. A command says only what is wrong."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if as_json else _LineFormatter("harvester: %(message)s"))
    log = logging.getLogger("harvester")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO if as_json else logging.WARNING)


class _LineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return masked(super().format(record))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": printable(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info).encode(errors="replace").decode()
        return json_line(all_masked(line)).decode().rstrip()


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
