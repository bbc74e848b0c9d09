"""A site's schedule, and its next run wherever its files' paces do not decide that. Pure, but for the jitter."""

import random
import re
from dataclasses import dataclass

from harvester.core.errors import InputError

DAY = 86_400

_JITTER = 0.05
_LONGEST_JITTER = 300


@dataclass(frozen=True)
class Schedule:
    """All in seconds. With neither `every` nor `at`, it is `auto`: each file has its own pace, within the bounds."""

    every: float | None = None
    at: int | None = None
    """After midnight, UTC."""
    shortest: float = 900
    longest: float = 7 * DAY

    @property
    def is_auto(self) -> bool:
        return self.every is None and self.at is None

    @classmethod
    def of(cls, every: float | None, at: int | None, shortest: float | None, longest: float | None) -> "Schedule":
        """A bound that is not given makes way for one that is."""
        return cls(
            every, at, shortest or min(cls.shortest, longest or cls.longest), longest or max(cls.longest, shortest or 0)
        )


@dataclass(frozen=True)
class Backoff:
    failures: int = 0
    """A site's scheduled runs that failed, in a row."""


def time_of_day(name: str, text: str) -> int:
    """The seconds after midnight that the option `name` gives."""
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text)):
        raise InputError(f"{name} takes a time of day such as 02:00, not {text!r}")
    return int(clock[1]) * 3600 + int(clock[2]) * 60


def next_due(schedule: Schedule, backoff: Backoff, began: float) -> float:
    """When the run after one that `began` then is due. Each failure after the first doubles the wait."""
    usual = DAY if schedule.at is not None else schedule.every or schedule.shortest
    wait: float = min(usual * 2 ** min(max(backoff.failures - 1, 0), 30), max(usual, schedule.longest))
    if schedule.at is None:
        return began + wait + random.uniform(-1, 1) * min(wait * _JITTER, _LONGEST_JITTER)
    return began - (began - schedule.at) % DAY + wait // DAY * DAY + random.uniform(0, _LONGEST_JITTER)
