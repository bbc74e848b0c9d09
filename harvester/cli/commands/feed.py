import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, make_dataclass, replace
from enum import StrEnum
from pkgutil import resolve_name
from textwrap import indent
from typing import Annotated

import typer

from harvester.cli.consume import GroupOptions, consume
from harvester.cli.terminal import log_to_stderr, say
from harvester.core.errors import InputError, RefusedError, SinkError, needs_extra
from harvester.core.model import Op, Row
from harvester.core.settings import Location, check, flag, option
from harvester.sinks import SINKS
from harvester.sinks.sink import Sink, deliver

_SINKS: dict[str, type[Sink]] = {name: resolve_name(path) for name, path in SINKS.items()}
_OPTIONS = {one.name: one for kind in _SINKS.values() for one in fields(kind)}  # sinks may share an option
_EXAMPLES = "\n".join(f"harvester feed {name} {kind.example}" for name, kind in _SINKS.items())

SinkName = StrEnum("SinkName", list(SINKS))  # type: ignore[misc]
SinkOptions = make_dataclass("SinkOptions", [(name, one.type, copy(one)) for name, one in _OPTIONS.items()])


@dataclass(frozen=True)
class RetryOptions:
    retry_for: float = option(
        60.0, "Sink", "How long to keep trying while the sink is down. With --follow, it never gives up.", "SECONDS", 0
    )

    def __post_init__(self) -> None:
        check(self)


def feed(
    context: typer.Context,
    name: Annotated[SinkName, typer.Argument(metavar="SINK", help="Where to send the events.")],
    sink_options: SinkOptions,  # type: ignore[valid-type]
    retry_options: RetryOptions,
    group_options: GroupOptions,
    location: Location,
) -> int:
    if context.args:  # not shown: it is likely a secret that lacks its --url, --secret or -X
        raise InputError("a value has no option before it; each setting needs its own, such as -X (see --help)")
    ops = group_options.selection().ops
    if ops and ops.isdisjoint(_SINKS[name].ops):
        raise InputError(f"{name} is not sent `{min(ops)}`; `harvester changes --op {min(ops)}` prints those events")
    _refuse_foreign_options(name, context)
    group_options = replace(group_options, reason=group_options.reason or _SINKS[name].reasons)
    log_to_stderr(as_json=False)
    sink, patience = _opened(name, sink_options), math.inf if group_options.follow else retry_options.retry_for
    _probe(sink, patience)
    sent = 0

    def send(events: list[Row], on_refusal: Callable[[RefusedError], None]) -> None:
        nonlocal sent
        sent += len(selected := sink.select(events))
        deliver(sink, selected, patience, on_refusal)

    status = consume(group_options, location, send)
    say(f"{sink.unit} sent to {name}: {sent:,}.")
    return status


feed.__doc__ = f"""Send a group's unread events to a webhook, Kafka or a crawler.

An event counts as read once the sink has taken it. The command exits with 1 if the sink refused an event.

\b
Examples:
{indent(_EXAMPLES, "  ")}
"""


def _refuse_foreign_options(name: str, context: typer.Context) -> None:
    """Only those that were typed: a variable may be there for another feed."""
    owners = {
        setting: [owner for owner, kind in _SINKS.items() if any(own.name == setting for own in fields(kind))]
        for setting in _OPTIONS
    }
    owners["reason"] = [owner for owner, kind in _SINKS.items() if Op.REMOVED in kind.ops]
    for setting, sinks in owners.items():
        if name not in sinks and getattr(context.get_parameter_source(setting), "name", "") == "COMMANDLINE":
            raise InputError(f"{flag(setting)} is for {', '.join(sinks)}, not {name}")


def _probe(sink: Sink, patience: float) -> None:
    """A wrong address or password shows now. A follower does not wait here, where its group would have no lag yet."""
    if patience < math.inf:
        return deliver(sink, [], patience)
    try:
        sink.send([])
    except SinkError as error:
        say(f"harvester: {error}; trying again at the first event")


def _opened(name: str, options: object) -> Sink:
    sink = _SINKS[name](**{one.name: getattr(options, one.name) for one in fields(_SINKS[name])})
    try:
        sink.open()
    except ImportError:
        raise needs_extra(name, name) from None
    return sink
