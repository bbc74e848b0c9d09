import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import Field, asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from harvester.audit import profile_page
from harvester.audit.profile import Profiler, SiteProfile
from harvester.audit.profile_page import Subject
from harvester.cli.location import has_store, open_store
from harvester.cli.output import replacing
from harvester.cli.report import Report
from harvester.cli.site_options import as_flags
from harvester.cli.target import site_named
from harvester.cli.terminal import json_line, printable, say
from harvester.core.errors import InputError
from harvester.core.masking import all_masked
from harvester.core.model import State, utc
from harvester.core.remedies import GRAVE
from harvester.core.scratch import scratch_database
from harvester.core.settings import Location, Options, Use
from harvester.crawl import scope
from harvester.crawl.records import Plan
from harvester.crawl.roots import Site
from harvester.formats.batch import Batch
from harvester.inputs import overrides
from harvester.local.run import LocalRun
from harvester.store.connect import Store
from harvester.store.sites import contents, listing, registry


def profile(
    options: Annotated[Options, Use.PROFILE],
    location: Location,
    roots: Annotated[
        list[str], typer.Argument(metavar="ROOT", help="A domain, or the address of a site or a sitemap.")
    ],
    top: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="How many sections and languages to name.")
    ] = 20,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write charts to this .html file.")
    ] = None,
) -> int:
    """Count sites' URLs by section, age and language.

    A stored site is counted as it is stored, unless you give --force or an option that needs its sitemaps, such as
    --scope. Any other site is read now, and is not stored. It exits with 1 if any site is partial or failed.

    \b
    Examples:
      harvester profile example.com example.org
      harvester profile example.com example.org -o profile.html
    """
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o writes a web page; end {output.name} with .html")
    sites = list(dict.fromkeys(map(_site, roots)))
    with ExitStack() as stack:
        subjects: list[Subject] = []
        page = output and stack.enter_context(replacing(output, lambda: _read_nothing(subjects)))
        # A stored site's pages can be filtered by their URLs. Any other choice of pages needs the sitemaps.
        must_read = options.force or any(one.name not in ("include", "exclude") for one in _choices(options))
        store = stack.enter_context(open_store(location)) if has_store(location) and not must_read else None
        profiler = Profiler(stack.enter_context(scratch_database()), time.time())
        subjects += [_stored(site, options, store, profiler) or _live(site, options, profiler) for site in sites]
        profiles = profiler.profiles(top)
        if page:
            page.write(profile_page.html(subjects, profiles, printable))
    if json:
        rows = [
            {"site": one.name, "state": one.state, "stored": one.stored, "read": one.read, "filters": one.filters}
            | asdict(counts)
            for one, counts in zip(subjects, profiles, strict=True)
        ]
        sys.stdout.buffer.write(json_line(all_masked({"sites": rows})))
    else:
        _print(subjects, profiles)
    return int(any(one.state in (State.PARTIAL, State.FAILED) for one in subjects))


def _read_nothing(subjects: list[Subject]) -> bool:
    return all(one.state is State.FAILED and not one.stored for one in subjects)


def _choices(options: Options) -> dict[Field[Any], Any]:
    return {one: value for one, value in options.given().items() if one.metadata["chooses"]}


def _filters(options: Options) -> list[str]:
    return list(as_flags(overrides.plain(options, (one.name for one in _choices(options)))))


def _stored_filters(store: Store, name: str) -> list[str]:
    """A site that was harvested but never added keeps no options, only the count of what they dropped."""
    if added := registry.find_readable(store, name):
        return _filters(added.plan.options)
    dropped = sum(record.filtered for record in contents.records(store, name, to_show=True).values())
    return [f"(its harvest's filters dropped {dropped:,} entries)"] if dropped else []


def _site(root: str) -> Site:
    if not (site := site_named(root)):
        raise InputError(f"profile takes sites, such as example.com, and {root} is a file's name")
    return site


def _stored(site: Site, options: Options, store: Store | None, profiler: Profiler) -> Subject | None:
    """None unless it is stored. A sitemap's address means that file alone, which a site's set does not give."""
    if not (store and site.discover and any(listing.have(store, site.names))):
        return None
    name = listing.stored(store, site)
    runs = list(contents.history(store, name))
    batches = (batch for _, batch in contents.entries(store, name))
    profiler.add(name, (scope.matching(batch, options.include, options.exclude) for batch in batches))
    filters = _filters(options) + _stored_filters(store, name)
    if condition := contents.condition(store, name):
        return Subject(name, True, utc(runs[0].at_ms / 1000), condition.state, condition.problems, filters)
    return Subject(name, True, None, None, (), filters)


def _live(site: Site, options: Options, profiler: Profiler) -> Subject:
    name = site.starts[0] if site.starts else site.name
    run = LocalRun(Plan.of(site, options), min(options.per_host, 8) + 1)
    if sys.stderr.isatty():
        say(f"Reading {name}")

    def batches() -> Iterator[Batch]:
        with closing(run.reads()) as reads:
            for read in reads:
                yield from read.batches()

    profiler.add(site.name, batches())
    found = run.survey()
    return Subject(name, False, utc(time.time()), found.state, found.problems, _filters(options))


def _print(subjects: list[Subject], profiles: list[SiteProfile]) -> None:
    report = Report(sys.stdout)
    pairs = zip(subjects, profiles, strict=True)
    report.table(("Site", "URLs", "Sitemaps"), ((one.label, counts.urls, one.origin) for one, counts in pairs))
    labels = [one.label for one in subjects]
    for one in subjects:
        if one.filters:
            report.line(f"{one.label} is filtered, so this is not the whole site: {' '.join(one.filters)}", "yellow")
    for heading, rows in profile_page.tables(profiles).items():
        if rows:
            report.line()
            cells = ((label, *(f"{one.urls:,} {one!s:>4}" for one in shares)) for label, shares in rows)
            report.table((heading, *labels), cells, figures=True)
        if rows and heading == "Section":
            report.line()
            medians = ((label, *(one.median for one in ages)) for label, ages in profile_page.section_ages(profiles))
            report.table(("Median age", *labels), medians)
    for one in subjects:
        if one.caveat:
            report.line()
            report.line(f"{one.label}: {one.caveat}", "yellow")
            report.problems(problem for problem in one.problems if problem.code in GRAVE)
