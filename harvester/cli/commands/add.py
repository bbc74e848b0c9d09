from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from harvester.admin import add as adding
from harvester.cli.location import open_store
from harvester.cli.naming import Roots, RootsFile, named_sites
from harvester.cli.options import given
from harvester.cli.site_options import Timing, Unset, typed
from harvester.cli.terminal import confirm, printable, say
from harvester.core.errors import InputError
from harvester.core.settings import Location, Options, flag, option, repeatable
from harvester.formats.notes import quoted
from harvester.store.runs import workers
from harvester.store.sites import listing

_MOST_NAMED = 20


@dataclass(frozen=True)
class Tagging:
    label: tuple[str, ...] = repeatable(
        "Schedule", "Label the site. Its events carry the label, and commands can choose sites by it.", "NAME=VALUE"
    )
    priority: str = option(
        "",
        "Schedule",
        "The site's share of the workers when they are all busy: high, normal or low. Default: normal.",
        "LEVEL",
    )


def add(
    context: typer.Context,
    timing: Timing,
    tags: Tagging,
    options: Options,
    location: Location,
    roots: Roots = None,
    roots_file: RootsFile = None,
    update: Annotated[
        bool, typer.Option("--update", help="Change only the given options of sites that are already added.")
    ] = False,
    unset: Unset = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also remove the added sites and start sitemaps that you do not name.")
    ] = False,
    announce: Annotated[
        bool, typer.Option("--announce", help="With --sync, send a `removed` event for each URL that is removed.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --sync, do not ask for confirmation.")] = False,
) -> None:
    """Add sites to the fleet, which harvests them on a schedule.

    A new site is due at once. Adding a site again replaces its options, unless you give --update. It keeps its
    schedule unless you give a new one. In a table of roots, a column that is named after an option sets that option
    for its row.

    \b
    Examples:
      harvester add example.com --every 6h
      harvester add example.com --update --exclude /tag/
      harvester add --roots customers.csv --sync --dry-run
    """
    if unset and not update:
        raise InputError("--unset needs --update; without that, the options that are not given are all dropped")
    own = typed(given(context), options, timing, unset, label=tags.label, priority=tags.priority)
    named = named_sites(roots, roots_file, with_options=True)
    if named.ignored:
        say(f"Ignored, as they name no option: the columns {', '.join(map(quoted, [*named.ignored][:_MOST_NAMED]))}.")
    with open_store(location) as store:
        named.resolve(partial(listing.resolve, store))
        wanted, how = named.with_options(own), {"update": update, "dry_run": dry_run}
        if sync:
            ask = (lambda _: None) if yes else (lambda doubt: confirm(f"--sync {doubt}"))
            report = adding.sync(store, wanted, ask, bad_lines=len(named.bad_lines), announce=announce, **how)
        else:
            report = adding.add(store, wanted, **how)
        if not (dry_run or workers.count(store)):
            say("No worker is running. Sites are harvested once `harvester scheduler` and `harvester worker` are.")
    if not update:
        _tell_of_replaced_options(report, dry_run=dry_run)
    _tell(report, dry_run=dry_run, sync=sync)


def _tell_of_replaced_options(report: adding.AddReport, *, dry_run: bool) -> None:
    """A line for each site. The sites of a long list share the last line, which still names every option."""
    sites = [site for site in report.changed if site in report.dropped or report.given_anew(site)]
    groups = {site: [site] for site in sites[:_MOST_NAMED]}
    if others := sites[_MOST_NAMED:]:
        groups[f"... and {len(others):,} more"] = others
    for subject, group in groups.items():
        changed = dict.fromkeys(flag(name) for site in group for name in report.given_anew(site))
        dropped = dict.fromkeys(flag(name) for site in group for name in report.dropped.get(site, []))
        clauses = []
        if changed:
            clauses.append(f"{'would change' if dry_run else 'changed'} its {', '.join(changed)}")
        if dropped:
            clauses.append(f"{'would drop' if dry_run else 'dropped'} its {', '.join(dropped)}")
            clauses.append("--update keeps what is not given")
        say(f"{subject}: {'; '.join(clauses)}.")


def _tell(report: adding.AddReport, *, dry_run: bool, sync: bool) -> None:
    if dry_run:
        changed = (f"change {site}: {', '.join(names)}" for site, names in report.changed.items())
        for line in (*map("add {}".format, report.new), *changed, *map("remove {}".format, report.removed)):
            print(printable(line))
    for site in report.blocked[:_MOST_NAMED]:
        say(f"{site}: skipped, as its domain is blocked.")
    if unnamed := report.blocked[_MOST_NAMED:]:
        say(f"... and {len(unnamed):,} more.")
    counts = f"{len(report.new):,} added, {len(report.changed) + report.unchanged:,} updated"
    if dry_run:
        counts = f"{len(report.new):,} added, {len(report.changed):,} changed"
    counts += f", {len(report.removed):,} removed" * sync
    say(f"Nothing was done. There would be {counts}." if dry_run else f"Sites: {counts}.")
