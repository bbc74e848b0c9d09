"""What `add` and `defaults` share: the schedule's options, and options as they would be typed."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from harvester.core.errors import InputError
from harvester.core.model import Row
from harvester.core.settings import Options, flag, option
from harvester.inputs import overrides

Unset = Annotated[
    list[str] | None, typer.Option(metavar="OPTION", help="Remove a stored option, such as exclude. Repeatable.")
]


@dataclass(frozen=True)
class Timing:
    every: str = option(
        "",
        "Schedule",
        "How often to harvest, such as 30m, 6h or 2d. With auto, each sitemap gets its own pace. Default: auto.",
        "TIME",
    )
    at: str = option("", "Schedule", "Harvest once a day at this time, in UTC.", "HH:MM")
    min_every: str = option(
        "",
        "Schedule",
        "Under the auto schedule, the shortest wait between two visits to a sitemap. Default: 15m.",
        "TIME",
    )
    max_every: str = option(
        "",
        "Schedule",
        "Under auto, the longest wait between two sweeps. It also caps a failing site's growing wait. Default: 7d.",
        "TIME",
    )


def typed(
    names: set[str], options: Options, timing: Timing, unset: list[str] | None, **more: Any
) -> overrides.Overrides:
    """The options that have these names, and those to unset."""
    values = asdict(timing) | more
    found = overrides.parse({name: value for name, value in values.items() if value and name in names}, flag)
    found |= overrides.plain(options, names & overrides.OPTIONS.keys())
    taken_back = overrides.parse({name.lstrip("-").replace("-", "_"): None for name in unset or ()})
    if both := found.keys() & taken_back.keys():
        raise InputError(f"{flag(min(both))} is both given and unset")
    return found | taken_back


def as_flags(shown: Row) -> Iterator[str]:
    for name, value in shown.items():
        for item in value if isinstance(value, list) else [] if value is False else [value]:
            yield flag(name) if item is True else f"{flag(name)} {'...' if item == '***' else shlex.quote(str(item))}"
