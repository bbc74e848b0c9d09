import sys
from typing import Annotated

import orjson
import typer

from harvester.admin.history import in_words
from harvester.admin.lookup import lookup as look_up
from harvester.cli.location import open_store
from harvester.cli.terminal import json_line, printable
from harvester.core.settings import Location


def lookup(
    location: Location,
    url: Annotated[str, typer.Argument(metavar="URL", help="A page's address.")],
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> int:
    """Show whether a URL is stored, and its last 30 days of events.

    For a stored URL it shows the entry. For any other it gives the reason and any similar URLs that are stored, and
    exits with 1.

    \b
    Example:
      harvester lookup https://example.com/about
    """
    with open_store(location) as store:
        found = look_up(store, url)
    if json:
        sys.stdout.buffer.write(json_line(found))
        return int(not found["stored"])
    if found["stored"]:
        fields = {name: value for name, value in (found["entry"] or {}).items() if name != "url"}
        texts = (f"  {name}: {v if isinstance(v, str) else orjson.dumps(v).decode()}" for name, v in fields.items())
        lines = [f"{found['url']} is stored for {found['site']}.", *texts]
    else:
        lines = [f"{found['url']} is not stored: {found['reason']}.", *(f"  {near}" for near in found["near"])]
    if found["history"]:
        lines += ["In the last 30 days:", *(f"  {seen}  {what}" for seen, what in in_words(found["history"]))]
    elif not found["near"]:
        lines.append("It has had no event in the last 30 days.")
    print(*map(printable, lines), sep="\n")
    return int(not found["stored"])
