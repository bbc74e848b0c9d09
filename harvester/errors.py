"""What Harvester raises. Trouble with a site is a `Problem` in the run's summary, which only the library raises."""

from collections.abc import Sequence

from harvester.model import Problem


class HarvesterError(Exception):
    """The root of all of Harvester's errors. The message is one line, fit to show to a user."""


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


class SinkError(HarvesterError):
    """A sink did not take the events, for now."""
