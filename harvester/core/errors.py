"""What Harvester raises. Trouble with a site is a `Problem` in the run's summary, which only the library raises."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harvester.core.masking import masked
from harvester.core.model import Problem, Row


class HarvesterError(Exception):
    """The root of all of Harvester's errors. The message is one line, fit to show to a user."""

    def __str__(self) -> str:
        return masked(super().__str__())


class InputError(HarvesterError):
    """A root, an option or a local file cannot be used."""


class ReadError(HarvesterError):
    """A site or a file could not be read; or, with `strict`, not all of it."""

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems)


class ProblemWarning(ReadError, UserWarning):
    """Something was read, and there were problems. A warnings filter can make it an error."""


class WaitError(HarvesterError):
    """A run did not end in the time allowed. It goes on in the fleet."""


class StoreError(HarvesterError):
    """Redis cannot be used."""


class StoreDownError(StoreError):
    """Redis does not answer, for now."""


class StoreFullError(StoreError):
    """Redis is out of memory, for now."""


class StoreMovedError(StoreError):
    """The sites' data has been given another server since this process started."""


class LeaseLostError(StoreError):
    """A task's lease or a group's lock has expired, or its run is over, so the write was refused."""


class UnreadableRecordError(StoreError):
    """A stored record is damaged, or is a later release's and asks for what this one cannot do."""


class BatchGoneError(StoreError):
    """A snapshot names a batch that is not stored."""


class SinkError(HarvesterError):
    """A sink did not take the events, for now. `wait` is the seconds for which it asks to be left alone."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class RefusedError(HarvesterError):
    """A receiver will never take this one event as it is, though it may take the others."""

    def __init__(self, message: str, event: Row) -> None:
        super().__init__(message)
        self.event = event


def needs_extra(what: str, extra: str) -> InputError:
    ways = f"pip install '.[{extra}]' in a clone, or pip install 'rq-sitemap-harvester[{extra}] @ git+URL'"
    return InputError(f"{what} needs an extra: {ways}")


def temp_trouble(error: BaseException, folder: str | None = None) -> str:
    """What to say when a temporary file cannot be written or read."""
    folder = folder or tempfile.tempdir  # unset only if no folder can be used, and then the error lists those tried
    where, reason = f"the temporary folder {folder}" if folder else "a temporary folder", getattr(error, "strerror", "")
    return f"cannot use {where}: {reason or error}; choose another with TMPDIR, or a command's --temp-dir"


@contextmanager
def spooling() -> Iterator[None]:
    """Goes round code whose only files are temporary ones."""
    try:
        yield
    except OSError as error:
        raise HarvesterError(temp_trouble(error)) from error
