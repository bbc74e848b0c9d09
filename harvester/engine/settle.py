"""The task that follows when a run has no other left. It judges what was read, and begins another pass or ends the run.

It can die at any point and be done again, by this run or the next.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from harvester.core.errors import BatchGoneError
from harvester.core.model import State, Summary
from harvester.crawl import removals, scope, survey
from harvester.crawl.discover import Discovery
from harvester.crawl.records import ROBOTS, Record, Task
from harvester.engine import ending, mend, rounds
from harvester.engine.driver import RedisDriver
from harvester.engine.judge import Judge
from harvester.formats import urls
from harvester.snapshots.stored import BatchRef
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Commit, Garbage, Lease, Swept
from harvester.store.sites import contents, pages
from harvester.store.sites.holdings import Holdings
from harvester.store.sites.steps import Steps


def settle(driver: RedisDriver) -> None:
    if driver.claim.is_visit:
        _end_visit(driver.lease, driver.claim)
    elif driver.claim.run.is_checking:
        _end_round(driver)
    else:
        _end_pass(driver)


def ready_to_judge(lease: Lease, steps: Steps, held: Holdings, files: Collection[str]) -> Holdings:
    """Mend the site if it has lost batches, and empty the snapshots of the `files` that are to go.

    Their batches are then left. Should such a file come back, it is read in full.
    """
    if mend.is_damaged(held):
        mend.mend(lease.run, held, steps)
        held = lease.holdings()
    with_entries = [url for url in files if held.records[url].batches]
    for url in with_entries:
        steps.rewrite(url, held.records[url], held.records[url].but(batches=[], validators=None))
    steps.flush()
    return lease.holdings() if with_entries else held


def _end_visit(lease: Lease, claim: Claim) -> None:
    """A visit removes nothing: a URL that has left one file may be in another that the visit has not read."""
    visited = lease.holdings(only_visited=True)
    needs_sweep = claim.run.needs_sweep
    with Steps(lease) as steps:
        try:
            needs_sweep |= claim.run.has_new_snapshots and Judge(lease, steps, claim).files(visited)
        except BatchGoneError:
            needs_sweep = True  # to mend the site

    changed = claim.run.changed + steps.changed
    summary = ending.summary_of_visit(claim, visited.records.values(), urls=visited.urls, changed=changed)
    condition = _condition(lease, visited) if claim.run.has_new_problems else None
    lease.close(ending.of_visit(lease.run, claim, summary, condition, requests=visited.tasks, needs_sweep=needs_sweep))
    ending.report(lease.run, summary)


def _condition(lease: Lease, visited: Holdings) -> Summary | None:
    """The site's state and problems, now that a visit has found other problems in some of its files."""
    store, site = lease.run.store, lease.run.site
    before = contents.condition(store, site)
    if before is None:
        return None
    state, problems = survey.after_visit(site, before.problems, visited.records, contents.records(store, site))
    return replace(before, state=state, problems=problems)


def _end_pass(driver: RedisDriver) -> None:
    lease, claim = driver.lease, driver.claim
    site, options, pass_id = claim.plan.site, claim.plan.options, claim.run.pass_id()
    held = lease.holdings()

    # What the pass has read may lead to further sources, such as more guesses.
    discovery = Discovery(pass_id, site, options, claim.home, claim.sources, held.records)
    further_tasks = discovery.tasks()
    if further_tasks and lease.add_tasks(further_tasks):
        return driver.commit(Commit())

    found = survey.survey(pass_id, site.name, options, discovery, claim.sources, held.records, claim.run.unread)
    if found.left_alone:
        # An unlisted URL may have moved to the site's other sources, so a second pass reads them too. It must not
        # do that under other filters, which would remove their URLs.
        others = [record for record in found.live.values() if record.run != pass_id]
        may_read_others = scope.were_read_alike(others, options, claim.home)
        is_second_pass = claim.run.pass_number > 1
        if (
            may_read_others
            and is_second_pass
            and lease.add_tasks([found.live[url].task(url) for url in found.left_alone])
        ):
            return driver.commit(Commit())
        if is_second_pass or not may_read_others:
            found = replace(found, holds_removals=True, skipped=True)

    dead_files = held.records.keys() - found.live.keys() - {ROBOTS}
    with Steps(lease) as steps:
        is_damaged = mend.is_damaged(held)
        may_lose_events = is_damaged and mend.may_lose_events(held)
        held = ready_to_judge(lease, steps, held, dead_files)

        judge = Judge(lease, steps, claim)
        this_pass = removals.Pass(claim.run.pass_number, is_steady=not claim.run.has_moves)
        unlisted = [this_pass.missed(ref) for ref in judge.site(held)]
        steps.flush()
        size, was_doubted = claim.run.size, claim.was_doubted
        verdict = removals.decide(unlisted, found, held.records, this_pass, size=size, was_doubted=was_doubted)

        must_read_again = is_damaged and this_pass.number < removals.MOST_PASSES
        if verdict.needs_another_pass or must_read_again:
            for ref in unlisted:
                steps.put(ref, None)
            steps.flush()
            flags = ["was_mended"] if may_lose_events else []
            return driver.commit(Commit(flags=flags, tasks=[Task(ROBOTS, guess=True)], next_pass=this_pass.number + 1))

        waiting = [
            *verdict.waiting,
            *judge.announce_earlier_dates(are_held=found.holds_removals or bool(found.left_alone)),
        ]
        _remove(verdict.removed, driver, held, judge, steps)
        for ref in waiting:
            steps.put(ref.but(waited=ref.waited + 1, missed_from=0), None)

        # No check follows a sweep that has failed, so nothing may be left waiting for one.
        will_check = options.verify and found.state is not State.FAILED
        if not will_check and (held.queued_pages or options.verify):
            steps.flush()
            rounds.release(lease.run, steps)

    problems = found.problems + verdict.problems(site.name)
    if may_lose_events or claim.run.was_mended:
        problems.append(mend.problem(site.name))
    summary = Summary(
        site.name,
        found.state,
        urls=held.urls - steps.removed,
        added=claim.run.added,
        changed=claim.run.changed + steps.changed,
        removed=claim.run.removed + steps.removed,
        sitemaps=found.sitemaps,
        seconds=claim.seconds,
        problems=problems,
    )
    is_unfinished = bool(waiting) or found.is_unfinished or found.state is State.NO_SITEMAP
    swept = Swept(summary, held.tasks, is_unfinished)
    garbage = _garbage(held, dead_files, found.origins | {claim.home.base}, waiting, is_doubted=verdict.is_doubted)
    if will_check and not lease.run.is_scheduled:
        lease.tidy(found.sources, garbage)
        return driver.commit(Commit(flags=["is_checking"], swept=swept))
    lease.close(ending.of_sweep(lease.run, claim, swept), found.sources, garbage)
    ending.report(lease.run, summary)


def _end_round(driver: RedisDriver) -> None:
    """In a command's sweep under --verify: begin the next round of page checks, or else end the run."""
    lease, claim = driver.lease, driver.claim
    with Steps(lease) as steps:
        tasks = rounds.of_command(lease, claim, steps)
    if tasks:
        return driver.commit(Commit(tasks=tasks))
    swept = lease.swept()
    summary = replace(swept.summary, changed=claim.run.changed + steps.changed, seconds=claim.seconds)
    summary = ending.with_checks(summary, claim)
    lease.close(ending.of_sweep(lease.run, claim, swept._replace(summary=summary)))
    ending.report(lease.run, summary)


def _remove(refs: list[BatchRef], driver: RedisDriver, held: Holdings, judge: Judge, steps: Steps) -> None:
    claim = driver.claim
    blocked = removals.blocked_hosts(held.records) if refs else set()
    for ref in refs:
        batch, record = judge.load(ref), held.records.get(ref.sitemap, Record())
        is_blocked = urls.host(ref.sitemap) in blocked
        reasons = removals.reasons(claim.plan, claim.home, ref, batch, record, is_blocked=is_blocked)
        if ref.fleeting and held.queued_pages:  # consumers keep a page that expires, so they need its last change
            rounds.release_pages(driver.lease.run, steps, list(map(pages.key_of, batch.urls)))
        steps.remove(ref.sitemap, batch, reasons, ref)


def _garbage(
    held: Holdings, dead_files: set[str], live_origins: set[str], waiting: list[BatchRef], *, is_doubted: bool
) -> Garbage:
    snapshots = [ref for record in held.records.values() for ref in record.batches]
    remaining = {ref.name: ref for ref in [*snapshots, *waiting]}.values()
    uses = Counter(ref.digest for ref in remaining)
    return Garbage(
        files=sorted(dead_files),
        digests=sorted(held.digests - uses.keys()),
        origins=sorted(held.robots_origins - live_origins),
        reused=[digest for digest, count in uses.items() if count > 1],
        entries=sum(ref.entries for ref in remaining),
        doubted=is_doubted,
    )
