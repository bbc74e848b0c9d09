"""What Harvester raises. Trouble with a site is not an exception: it is a `Problem` in the run's summary."""


class HarvesterError(Exception):
    """The root of all of Harvester's errors. The message is one line, fit to show to a user."""


class InputError(HarvesterError):
    """A root, an option or a local file cannot be used."""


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
