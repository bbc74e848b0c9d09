"""What a sink is, and trying again until it has taken its events."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from harvester.core.errors import RefusedError, SinkError
from harvester.core.model import Op, Reason, Row
from harvester.core.settings import check

log = logging.getLogger("harvester")

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_LONGEST_WAIT = 86_400.0


@dataclass
class Sink(ABC):
    """A receiver of events. To have options in `feed`, a subclass is a dataclass with `settings.option` fields."""

    ops: ClassVar[frozenset[Op]] = frozenset(Op)
    """The operations that it takes. Other events are acknowledged unsent."""
    reasons: ClassVar[tuple[Reason, ...]] = (Reason.UNLISTED, Reason.WITHDRAWN)
    """The removals that it takes unless `--reason` says otherwise. After the others, the page is still wanted."""
    unit: ClassVar[str] = "Events"
    """What `select` gives."""
    example: ClassVar[str]
    """What follows `harvester feed NAME` in the help."""

    def __post_init__(self) -> None:
        check(self)

    @abstractmethod
    def open(self) -> None:
        """Get ready to send. A library that needs an extra, which has the sink's name, is first imported here."""

    @classmethod
    def select(cls, events: list[Row]) -> list[Row]:
        """What is to be sent of a batch of events."""
        return events if cls.ops == set(Op) else [event for event in events if event["op"] in cls.ops]

    @abstractmethod
    def send(self, events: list[Row]) -> None:
        """Return once the receiver has all the events, or raise `SinkError` if it is worth trying again.

        A sink that fails halfway may delete from the list those that arrived, so as not to be given them again.
        One that finds an event unacceptable deletes that event too, and raises `RefusedError` with it. It is then
        called again with the events that are left, even if there are none.
        Sending none checks that the receiver can be reached, if that can be done unnoticed.
        """


def _stop(refusal: RefusedError) -> None:
    raise refusal


def deliver(sink: Sink, events: list[Row], patience: float, on_refusal: Callable[[RefusedError], None] = _stop) -> None:
    """Send the events, and give up only when the sink has taken none for `patience` seconds."""
    events = events.copy()  # the sink deletes from it
    pause, deadline, failed = _FIRST_PAUSE, time.monotonic() + patience, False
    while True:
        before = len(events)
        try:
            sink.send(events)
            break
        except RefusedError as refusal:
            on_refusal(refusal)
            pause, deadline = _FIRST_PAUSE, time.monotonic() + patience
            continue
        except SinkError as error:
            if len(events) < before:
                pause, deadline = _FIRST_PAUSE, time.monotonic() + patience
            left, asked = deadline - time.monotonic(), min(error.wait, _LONGEST_WAIT)
            if left <= asked:
                why = f"{error}, and asks for a pause of {asked:.0f} s" if asked else error
                raise SinkError(f"{why}; gave up (--retry-for {patience:g}), and the events stay unread") from None
            wait = max(asked, min(pause, left))
            log.warning("%s; trying again in %g s", error, round(wait, 2))
        time.sleep(wait)
        pause, failed = min(pause * 2, _LONGEST_PAUSE), True
    if failed:
        log.warning("the sink works again")
