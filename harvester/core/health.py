"""A standing process shows that it works by touching the file HARVESTER_HEALTH_FILE, if that is set."""

import os
import time
from contextlib import suppress
from pathlib import Path

from harvester.core.errors import InputError

VARIABLE = "HARVESTER_HEALTH_FILE"
STALE_SECONDS = 30

_touched = -float("inf")


def beat() -> None:
    """After a round of work in which Redis took a write."""
    global _touched
    if time.monotonic() - _touched > 1 and (path := os.environ.get(VARIABLE)):
        _touched = time.monotonic()
        with suppress(OSError):  # the check then fails, and says why
            Path(path).touch()


def trouble() -> str | None:
    if not (path := os.environ.get(VARIABLE)):
        raise InputError(f"set {VARIABLE} to a file's path, for the process and for this check")
    try:
        age = time.time() - os.stat(path).st_mtime
    except OSError as error:
        return f"the process has done no work yet, or cannot write {path}: {error.strerror}"
    return f"the process has done no work for {age:.0f} s" if age > STALE_SECONDS else None
