import sys
from typing import Annotated

import typer

from harvester.admin.add import set_defaults
from harvester.cli.location import open_store
from harvester.cli.options import given
from harvester.cli.site_options import Timing, Unset, as_flags, typed
from harvester.cli.terminal import json_line, printable, say
from harvester.core.settings import Location, Options
from harvester.inputs import overrides


def defaults(
    context: typer.Context,
    timing: Timing,
    options: Options,
    location: Location,
    unset: Unset = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show or set the options for sites that lack their own.

    A change makes a sweep due at once for each added site that it affects. Only flags set a default; HARVESTER_*
    variables do not.

    Every site would receive a default header, so only From and Accept-Language are accepted. Give a login or any
    other header to its own site with `harvester add`.

    \b
    Examples:
      harvester defaults --user-agent "Acme/1.0 (+https://acme.example/bot)" --per-host 1
      harvester defaults --unset per-host
      harvester defaults
    """
    # A variable that is set for this shell's other commands must not become the whole fleet's option.
    changes = typed(given(context, ("COMMANDLINE",)), options, timing, unset)
    with open_store(location) as store:
        shown = overrides.shown(set_defaults(store, changes))
    if json:
        sys.stdout.buffer.write(json_line(shown))
    elif shown:
        print(*map(printable, as_flags(shown)), sep="\n")
    else:
        say("No defaults are set.")
