import sys
from enum import StrEnum
from typing import Annotated

import typer

from harvester.cli import pipes
from harvester.cli.consume import GroupOptions, consume
from harvester.cli.location import open_store
from harvester.cli.output import OutputFormat
from harvester.cli.rows import RowWriter
from harvester.cli.terminal import json_line, say
from harvester.core.model import Row
from harvester.core.settings import Location
from harvester.formats.fields import FIELDS
from harvester.store.events.groups import Group

_FIRST_COLUMNS = ("op", "url", "lastmod", "previous_lastmod", "reason", "seen", "site", "sitemap", "id", "labels")
_COLUMNS = dict.fromkeys((*_FIRST_COLUMNS, *FIELDS, "evidence", "status"), "string")


class EventFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def changes(
    group_options: GroupOptions,
    location: Location,
    format: Annotated[
        EventFormat, typer.Option(help="The format to print. Both formats have every field.")
    ] = EventFormat.JSONL,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the group instead of printing its events.")] = False,
) -> int:
    """Print the events that a consumer group has not read yet.

    An event counts as read once it has been written to a file or terminal, or taken out of the pipe.

    \b
    Examples:
      harvester changes --group indexer
      harvester changes --group weekly --format csv > changes.csv
      harvester changes --group cleaner --op removed --follow
      harvester changes --group embedder --evidence lastmod,content
      harvester changes --group latecomer --replay
    """
    if not delete:
        table = RowWriter(sys.stdout.buffer, _COLUMNS, OutputFormat.CSV) if format is EventFormat.CSV else None
        return consume(group_options, location, lambda events, _: _print(table, events))
    with open_store(location) as store, Group(store, group_options.group) as group:
        group.delete()
    say(f"Deleted group {group_options.group}.")
    return 0


def _print(table: RowWriter | None, events: list[Row]) -> None:
    if table:
        table.write(list(map(event.get, _COLUMNS)) for event in events)
    else:
        sys.stdout.buffer.write(b"".join(map(json_line, events)))
    sys.stdout.flush()
    pipes.wait_until_taken(sys.stdout.fileno(), "standard output")
