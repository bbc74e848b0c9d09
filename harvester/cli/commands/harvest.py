import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from typing import Annotated

import typer

from harvester.admin import narrowing, operate
from harvester.cli.commands.urls import tell_of_other_sitemaps, write_sites
from harvester.cli.location import open_store
from harvester.cli.naming import Roots, RootsFile, named_sites
from harvester.cli.options import given
from harvester.cli.output import OutputPath, writing
from harvester.cli.progress import ProgressLine
from harvester.cli.terminal import json_line, say
from harvester.core.errors import InputError
from harvester.core.masking import all_masked
from harvester.core.model import State, Summary
from harvester.core.settings import CHOICE_OF_PAGES, Location, Options, Signing, WorkerOptions, flag
from harvester.crawl.one_off import one_off_plan
from harvester.crawl.records import Plan
from harvester.crawl.roots import Site
from harvester.engine.follow import Follower
from harvester.formats.since import Since
from harvester.inputs import overrides
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.sites import listing, registry
from harvester.web import identity
from workers.supervisor import Supervisor

_PATIENCE_SECONDS = 60
_SINCE_HELP = (
    "Skip the sitemaps that an index dates before this date, or earlier than a duration such as 7d ago."
    " Older pages are also left out of -o."
)


def harvest(
    context: typer.Context,
    options: Options,
    location: Location,
    worker_options: WorkerOptions,
    signing: Signing,
    roots: Roots = None,
    roots_file: RootsFile = None,
    json: Annotated[bool, typer.Option("--json", help="Print each site's summary as a line of JSON.")] = False,
    output: OutputPath = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_SINCE_HELP)] = None,
) -> int:
    """Read sites' sitemaps now, and store their URLs.

    It exits with 1 if any site ends partial or failed. After Ctrl-C, run the same command again to finish the work.

    \b
    Examples:
      harvester harvest example.com -o urls.txt
      harvester harvest https://example.com/news/sitemap.xml -o news.csv
      harvester harvest --roots sites.csv --json --redis redis://localhost
    """
    site_list = named_sites(roots, roots_file)
    wanted = Since.of("--since", since)
    piped = str(output) == "-"
    if json and piped:
        raise InputError("--json and -o - would both write to standard output; give -o a file")
    identity.assume(signing)
    if not worker_options.workers and "signing_key" in given(context, ("COMMANDLINE",)):
        raise InputError("with --workers 0 this command makes no request; give --signing-key to `harvester worker`")
    summaries = []
    with writing(output) if output else nullcontext() as writer, open_store(location) as store:
        site_list.resolve(partial(listing.resolve, store))
        named = list(site_list.sites.values())
        plans = _plans(store, named, replace(options, since=wanted.typed), given(context))
        pauses = brakes.pauses(store)
        for site in named if pauses.sites else named[:1] if any(pauses) else []:
            if why := operate.pause_on(store, site.name):
                raise InputError(why)
        with Supervisor(store.url, worker_options.workers, worker_options.slots) as supervisor:
            for summary in follow(store, supervisor, plans):
                summaries.append(summary)
                if json:
                    sys.stdout.buffer.write(json_line(all_masked(summary)))
                    sys.stdout.flush()
        if writer:
            for plan in plans:
                tell_of_other_sitemaps(store, plan.site, plan.site.name)
            write_sites(store, (plan.site.name for plan in plans), writer, wanted.entries)
            writer.spares_earlier = all(summary.state is State.FAILED and not summary.urls for summary in summaries)
    if not json or sys.stderr.isatty():
        from harvester.cli.report import Report  # rich is slow to import

        Report(sys.stderr if json or piped else sys.stdout).summaries(summaries)
    if sys.stderr.isatty() and not output and any(summary.urls for summary in summaries):
        say("The URLs are stored; `harvester urls ROOT` prints them.")
    return int(any(summary.state in (State.PARTIAL, State.FAILED) for summary in summaries))


def _plans(store: Store, named: list[Site], options: Options, typed: set[str]) -> list[Plan]:
    """An added site has its stored options, and any other site the defaults, but for those that were typed."""
    changes = {one.name: getattr(options, one.name) for one in fields(options) if one.name in typed}
    plans, usual = [], replace(overrides.options(registry.defaults(store)), **changes)
    for site, added in zip(named, registry.find_all(store, [site.name for site in named]), strict=True):
        if added is None:
            plans.append(Plan.of(site, usual))
            _warn_of_narrowing(store, plans[-1], [name for name in CHOICE_OF_PAGES if name in changes])
        else:
            plans.append(one_off_plan(added.plan, site, changes))
    return plans


def _warn_of_narrowing(store: Store, plan: Plan, choices: list[str]) -> None:
    if choices and (removed := narrowing.would_remove(store, plan)):
        say(
            f"harvester: warning: with {' and '.join(map(flag, choices))}, this removes {removed:,} of the URLs stored "
            f"for {plan.site.name} and sends `removed` events for them. Harvesting with the earlier options brings "
            "them back. To print a subset and keep the rest, use `harvester urls ROOT --include REGEX`, or --exclude."
        )


def follow(store: Store, supervisor: Supervisor, plans: list[Plan]) -> Iterator[Summary]:
    """Yield each run's summary as it ends, showing progress meanwhile."""
    store.wait_out_outages(_PATIENCE_SECONDS)
    try:
        with Follower(store, plans) as follower, ProgressLine(store, len(plans)) as progress:
            while True:
                for summary in follower.poll():
                    progress.ended(summary)
                    yield summary
                if follower.done:
                    return
                progress.show(follower.running)
                supervisor.tend()
                time.sleep(0.02 + len(follower.running) / 10_000)
    except KeyboardInterrupt:
        say("Stopped. What was read is stored, and the same command finishes the work.")
        raise
