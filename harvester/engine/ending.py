"""Sums a run up, and works out when its site's next run is due."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from harvester.core.model import Code, Problem, RunKind, State, Summary, failure
from harvester.crawl import survey
from harvester.crawl.records import Record
from harvester.crawl.schedule import Backoff, Schedule, next_due
from harvester.crawl.trust import SPARED, CheckOutcome
from harvester.crawl.visits import LastSweep
from harvester.store import counters
from harvester.store.runs.claim import Claim, RunState
from harvester.store.runs.lease import Ending, Lease, Swept
from harvester.store.runs.run import Run
from harvester.store.sites import contents, registry

log = logging.getLogger("harvester")


def of_quiet_visit(claim: Claim, record: Record, *, needs_sweep: bool) -> Ending:
    """For a visit to one file that has not changed. Most runs are such, so its counts are left to be summed."""
    summary = summary_of_visit(claim, [record], urls=claim.run.size, changed=0)
    return Ending(summary, {}, last_sweep=_after_visit(claim, 1, needs_sweep))


def after_quiet_visit(run: Run, summary: Summary, sitemap: str | None) -> None:
    """One log line tells of both the read and the run."""
    run.store.uncounted.put(counters.of_run(summary))
    report(run, summary, sitemap=sitemap)


def of_visit(
    run: Run, claim: Claim, summary: Summary, condition: Summary | None, *, requests: int, needs_sweep: bool
) -> Ending:
    checks_now = claim.plan.options.verify and claim.run.has_new_snapshots
    last_sweep = _after_visit(claim, requests, needs_sweep)
    return Ending(summary, _counts(run, summary), condition, last_sweep, checks_now=checks_now)


def summary_of_visit(claim: Claim, records: Collection[Record], *, urls: int, changed: int) -> Summary:
    site = claim.plan.site.name
    state, problems, read = survey.of_visit(site, records)
    summary = Summary(site, state, urls, claim.run.added, changed, 0, read, claim.seconds, problems, RunKind.VISIT)
    return with_checks(summary, claim) if claim.run.checks else summary


def with_checks(summary: Summary, claim: Claim) -> Summary:
    counts = Counter(claim.run.checks)
    spared = counts.pop(SPARED, 0)
    problems = summary.problems
    if unjudged := {name: pages for name, pages in counts.most_common() if not CheckOutcome(name).is_judged}:
        causes = ", ".join(f"{pages:,} {name}" for name, pages in unjudged.items())
        message = f"pages could not be judged ({causes}), so their dates are trusted"
        problems = [*problems, Problem(summary.site, Code.UNVERIFIED, message, sum(unjudged.values()))]
    return replace(summary, checked=counts.total(), spared=spared, problems=problems)


def of_sweep(run: Run, claim: Claim, swept: Swept) -> Ending:
    summary = swept.summary
    if not claim.schedule or summary.state is State.FAILED:
        return _without_visits(run, claim.run, summary)
    checks_now = claim.plan.options.verify and run.is_scheduled
    if claim.auto:
        last_sweep = LastSweep(claim.now, swept.requests)
        last_sweep = last_sweep.after(claim.now, claim.auto.longest, waiting=swept.is_unfinished)
        failures = 0 if run.is_scheduled else None
        return Ending(summary, _counts(run, summary), summary, last_sweep, failures=failures, checks_now=checks_now)

    # On a fixed schedule, the visits between the sweeps only check pages.
    ending = _without_visits(run, claim.run, summary)
    last_sweep = claim.last_sweep if ending.due is None else LastSweep(claim.now, next_due=ending.due)
    return ending._replace(last_sweep=last_sweep, due=None, checks_now=checks_now)


def abandon(lease: Lease, code: Code, message: str) -> None:
    """End a run that cannot go on. What it has stored is left for the next sweep to judge."""
    run, state = lease.run, RunState.of(lease.claim)
    summary = replace(
        failure(run.site, code, message, contents.progress(run.store, run.site).urls),
        added=state.added,
        changed=state.changed,
        removed=state.removed,
        seconds=round(max(run.store.clock() - state.began / 1000, 0), 3),
        kind=state.kind,
    )
    lease.close(_without_visits(run, state, summary))
    report(run, summary)


def report(run: Run, summary: Summary, **fields: object) -> None:
    if log.isEnabledFor(logging.INFO):
        counts = {name: getattr(summary, name) for name in ("kind", "urls", "added", "changed", "removed", "seconds")}
        log.info("run %s", summary.state, extra={"fields": {"site": run.site, "run": run.id, **fields, **counts}})


def _after_visit(claim: Claim, requests: int, needs_sweep: bool) -> LastSweep:
    if not claim.auto:
        return claim.last_sweep
    return claim.last_sweep.after(claim.now, claim.auto.longest, requests=requests, waiting=needs_sweep)


def _without_visits(run: Run, state: RunState, summary: Summary) -> Ending:
    """For a run after which the site's next is a sweep."""
    ending = Ending(summary, _counts(run, summary), summary)
    if not run.is_scheduled:
        return ending
    added = registry.find_readable(run.store, run.site)
    failures = registry.backoff(run.store, run.site).failures + 1 if summary.state is State.FAILED else 0
    due = next_due(added.schedule if added else Schedule(), Backoff(failures), state.began / 1000)
    return ending._replace(due=due, failures=failures)


def _counts(run: Run, summary: Summary) -> counters.Counts:
    """With all that this process has summed, so that the metrics have a run's requests once it has ended."""
    run.store.uncounted.put(counters.of_run(summary))
    return counters.take_uncounted(run.store)
