"""A folder that a crawler reads, in which files appear whole and sort in the order they were written."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from harvester.core.errors import InputError, SinkError

_NAME = re.compile(r"harvester-(\d{20})-")


class Folder:
    def __init__(self, path: str) -> None:
        if "://" in path:  # not shown, as it may hold a password
            raise InputError("--to must be a local folder for this sink, not a URL")
        self._path = Path(path)
        # Nutch and Heritrix take any file in the folder, hidden or not, but neither looks in a subfolder.
        self._drafts = self._path / ".drafts"
        try:
            self._drafts.mkdir(parents=True, exist_ok=True)
            names = os.listdir(self._path)
        except OSError as error:
            raise InputError(f"cannot write to {path}: {error.strerror}") from None
        if not all(os.access(folder, os.W_OK | os.X_OK) for folder in (self._path, self._drafts)):
            raise InputError(f"cannot write to {path}: Permission denied")
        self._stamp = max((int(match[1]) for name in names if (match := _NAME.match(name))), default=0)

    def write(self, suffix: str, lines: Iterable[str]) -> None:
        """Add a file of these lines, if there are any. It is on disk when this returns."""
        if not (text := "".join(f"{line}\n" for line in lines)):
            return
        self._stamp = max(time.time_ns(), self._stamp + 1)  # even if the clock is set back
        name = f"harvester-{self._stamp:020}-{os.urandom(4).hex()}{suffix}"  # groups may share a folder
        try:
            self._publish(name, text.encode())
        except OSError as error:
            raise SinkError(f"cannot write to {self._path}: {error.strerror}") from None

    def _publish(self, name: str, content: bytes) -> None:
        self._drafts.mkdir(exist_ok=True)  # the folder may have been emptied since
        draft = self._drafts / name
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(self._path / name)
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could undo the rename after the events were acknowledged
        finally:
            os.close(folder)
