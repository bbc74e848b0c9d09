import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from harvester.admin import choose, describe
from harvester.cli.location import open_store
from harvester.cli.report import Report
from harvester.cli.site_options import as_flags
from harvester.cli.terminal import json_line
from harvester.core.errors import InputError
from harvester.core.masking import all_masked
from harvester.core.model import Row
from harvester.core.settings import Location
from harvester.crawl.roots import parse_root
from harvester.inputs import overrides
from harvester.store.sites import listing
from harvester.store.status import overview


def status(
    location: Location,
    root: Annotated[
        str | None,
        typer.Argument(metavar="ROOT", help="The site to show. Leave it out for the fleet.", show_default=False),
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="STATE", help=f"List the sites in one state: {', '.join(listing.STATES)}; or all."),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="List the sites that have this label. Repeatable.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the state of the fleet, or of one site.

    For one site, it shows the options, the sitemaps with their counts, and the problems.

    \b
    Examples:
      harvester status
      harvester status --state failed
      harvester status example.com --json
    """
    if state and (root or state not in (*listing.STATES, "all")):
        raise InputError(f"--state takes one of {', '.join(listing.STATES)} or all, and no ROOT")
    labels = choose.labels("--label", label or [])
    if labels and root:
        raise InputError("--label lists sites, and takes no ROOT")
    with open_store(location) as store:
        if state or labels:
            return _list(listing.rows(store, "" if state in (None, "all") else str(state), labels), json)
        row = describe.site(store, listing.stored(store, parse_root(root))) if root else asdict(overview(store))
    if json:
        sys.stdout.buffer.write(json_line(all_masked(row)))
    else:
        (_show_site if root else _show_fleet)(row, Report(sys.stdout))


def _list(rows: Iterator[listing.Listed], json: bool) -> None:
    for one in rows:
        if json:
            sys.stdout.buffer.write(json_line(one.row()))
        else:
            ended = describe.time(one.ended) or ""
            print(f"{one.state:10} {one.urls:>11,} URLs  {ended:20}  {one.site}  {one.problem or ''}".rstrip())


def _show_site(row: Row, report: Report) -> None:
    report.line(f"{row['site']}: {row['state']}, {row['urls']:,} URLs", "bold")
    options, priority = row["options"] or {}, row["priority"]
    shared = {name: options.pop(name) for name in row["from_defaults"]}
    timing = {name: options.pop(name) for name in overrides.TIMING if name in options}
    options |= {"label": [*map("=".join, row["labels"].items())], "priority": priority != "normal" and priority}
    for words, some in (("It was added with", options), ("Its schedule is", timing), ("The defaults give it", shared)):
        if typed := " ".join(as_flags(some)):
            report.line(f"{words} {typed}")
    if row["paused"]:
        report.line("It is paused.")
    if row["redirects_to"]:
        report.line(f"Its root redirects to {row['redirects_to']}.")
    if row["filtered"]:
        report.line(f"Its filters dropped {row['filtered']:,} entries.")
    if row["fingerprints"] or row["page_requests_today"]:
        spent = f"{row['page_requests_today']:,} requests of today's --verify-budget are spent"
        report.line(f"{row['fingerprints']:,} of its pages have a fingerprint, and {spent}.")
    if row["ended"]:
        report.line(f"Its last run, a {row['kind']}, ended at {row['ended']}.")
    if row["due"]:
        report.line(f"Its next run is due at {row['due']}.")
    if row["running"]:
        report.line("A run is under way.")
    if row["sitemaps"]:
        report.line()
        times = [name for name in ("last_read", "last_change", "next_visit") if any(s[name] for s in row["sitemaps"])]
        headings = (name.replace("_", " ").capitalize() for name in times)
        report.table(
            ("Sitemap", "Kind", "Last run", "URLs", "Dates", "Children", *headings, "Problems"),
            (
                (
                    s["sitemap"],
                    s["kind"] or "",
                    s["outcome"],
                    s["urls"],
                    s["dates"] or "",
                    s["children"],
                    *(s[t] or "" for t in times),
                    _codes(s),
                )
                for s in row["sitemaps"]
            ),
        )
    if row["problems"]:
        report.line()
        report.problems(row["problems"])


def _codes(sitemap: Row) -> str:
    return ", ".join(problem.code for problem in sitemap["problems"])


def _show_fleet(row: Row, report: Report) -> None:
    states = ", ".join(f"{count:,} {state}" for state, count in row["states"].items() if count)
    report.line(f"Sites    {row['sites']:,}" + (f" ({states})" if states else ""))
    report.line(f"URLs     {row['urls']:,}")
    report.line(f"Added    {row['added']:,}, of which {row['overdue']:,} overdue")
    report.line(f"Runs     {row['running']:,} under way, {row['waiting_sitemaps']:,} sitemaps to go")
    report.line(f"Queue    {row['queued']:,} jobs")
    report.line(f"Workers  {row['workers']:,}")
    if row["paused"] or row["paused_sites"]:
        report.line("Paused   " + ("the whole fleet" if row["paused"] else f"{row['paused_sites']:,} sites"))
    if row["blocked"]:
        report.line(f"Blocked  {row['blocked']:,} domains")
    if row["groups"]:
        report.line()
        report.table(
            ("Group", "Unread events", "Dropped unread", "Refused"), (list(lag.values()) for lag in row["groups"])
        )
