"""Sums up a pass whose tasks are all done: which sitemaps live on, what is reported, and the state. Pure."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from harvester.core.model import Code, Problem, State
from harvester.core.settings import Options
from harvester.crawl import scope
from harvester.crawl.discover import Discovery
from harvester.crawl.records import ROBOTS, Outcome, Record, Sources
from harvester.formats import urls

FAILURES_THAT_HOLD = 2
"""A file holds removals back in so many failed runs in a row."""

_MOST_PROBLEMS = 1000
_READ = (Outcome.READ, Outcome.UNCHANGED, Outcome.CUT)
# Repairs to robots.txt, which are no reason to take a site without a sitemap for a failed one.
_CORRECTED = (
    Code.LOCAL_ADDRESS,
    Code.MAPPED_HOST,
    Code.BAD_SITEMAP_LINE,
    Code.ESCAPED_TWICE,
    Code.BAD_HEADER,
    Code.WRONG_LENGTH,
)
_LACKING = (Outcome.CUT, Outcome.FAILED, Outcome.BEYOND_LIMIT)


@dataclass(frozen=True)
class Survey:
    state: State
    problems: list[Problem]
    sitemaps: int
    """How many were read or unchanged."""
    live: dict[str, Record]
    sources: Sources
    holds_removals: bool
    saw_all: bool
    """Whether the run asked for every sitemap that the site has."""
    skipped: bool
    """Whether it chose not to ask for some, as under --since. No number of such runs adds up to a removal."""
    left_alone: list[str]
    """In a run from start sitemaps: the site's other sources, which it has not read."""

    @property
    def is_unfinished(self) -> bool:
        """Whether an index failed, or a file with entries is gone but not yet retired."""
        return any((r.failures and r.children) or (r.absences and r.batches) for r in self.live.values())

    @cached_property
    def empty(self) -> set[str]:
        """The sitemaps that were read whole and list nothing at all."""
        whole = ((url, record) for url, record in self.live.items() if record.kind and record.outcome.is_whole)
        return {url for url, record in whole if not (record.batches or record.children or record.filtered)}

    @cached_property
    def foreign(self) -> set[str]:
        """The sitemaps that list pages, but none in scope."""
        return {url for url, record in self.live.items() if not record.batches and record.has(Code.OUT_OF_SCOPE)}

    @property
    def origins(self) -> set[str]:
        """Where the site's sitemaps are fetched from."""
        return {urls.origin(one) for url, record in self.live.items() for one in (url, record.address) if one}


def survey(
    run: str, site: str, options: Options, found: Discovery, stored: Sources, records: Mapping[str, Record], unread: int
) -> Survey:
    """`unread` counts the sitemaps that were left out for --max-sitemaps."""
    listed = found.listed if found.whole_site else stored.listed
    starts = list(dict.fromkeys(found.starts + stored.starts))
    # A guess that was only ever named by robots.txt, and is now unnamed and absent, has simply been renamed.
    guesses = found.remembered + [url for url in found.guesses if not _is_absent(records.get(url), run)]
    reached, named = _walk(starts + listed, guesses, records)
    live = {url: record for url, record in reached.items() if record.kind or url in named}
    counted = [record for url, record in reached.items() if record.run == run and _counts(url, record, named, stored)]
    read = sum(record.outcome in _READ for record in counted)

    robots = found.robots
    problems = [problem for problem in robots.problems if problem.code is not Code.REFUSED or not read]
    if not read:  # a miss is silent, unless it may be why nothing was found
        misses = (record for url, record in reached.items() if record.run == run and url not in live)
        counted += [record for record in misses if not _is_absent(record, run)]
    problems += [problem for record in counted for problem in record.problems] + found.problems
    if unread:
        message = f"sitemaps beyond the first {options.max_sitemaps:,} were not read; raise --max-sitemaps"
        problems.append(Problem(site, Code.TOO_MANY_SITEMAPS, message, unread))

    lacking = any(map(_is_lacking, [robots, *counted]))
    if read:
        state = State.PARTIAL if lacking or unread else State.COMPLETE
    elif any(problem.code not in _CORRECTED for problem in problems):
        state = State.FAILED
    else:
        excluded = any(not scope.is_fetched(url, 0, options) for url in [*starts, *listed, *live])
        state = State.COMPLETE if excluded else State.NO_SITEMAP

    holders = [robots, *counted] if found.whole_site else [robots, *live.values()]
    has_failed = any(0 < r.failures <= FAILURES_THAT_HOLD or r.outcome is Outcome.BEYOND_LIMIT for r in holders)
    others = () if found.whole_site else dict.fromkeys(starts + listed + stored.guessed)
    left_alone = [url for url in others if url in live and live[url].kind and live[url].run != run]
    left_alone = [url for url in left_alone if scope.is_fetched(url, 0, options)]
    holds = has_failed or bool(unread)
    under_sources = _walk(starts + listed, [], records)[0]
    sources = Sources(
        listed,
        [url for url in dict.fromkeys(guesses) if url in live and (url in stored.guessed or url not in under_sources)],
        [url for url in starts if url in live and live[url].kind],
        [url for url in dict.fromkeys(found.guesses) if url in records] if state is State.NO_SITEMAP else [],
        [url for url in dict.fromkeys(stored.feeds + found.feeds) if url in guesses and url in live],
    )
    asked = (r.run == run and r.outcome is not Outcome.DISALLOWED for r in live.values() if r.kind)
    saw_all = all(asked) and (found.whole_site or not listed)
    skipped = bool(options.since) and any(scope.recent(r.children, options) != r.children for r in counted)
    return Survey(state, capped(problems, site), read, live, sources, holds or skipped, saw_all, skipped, left_alone)


def of_visit(site: str, visited: Collection[Record]) -> tuple[State, list[Problem], int]:
    """The state and problems of a visit itself, and how many sitemaps it read."""
    counted = [record for record in visited if _is_more_than_a_guess(record)]
    read = sum(record.outcome in _READ for record in counted)
    problems = capped([problem for record in counted for problem in record.problems], site)
    if all(record.outcome.is_whole or record.outcome is Outcome.DISALLOWED for record in counted):
        return State.COMPLETE, problems, read
    return State.PARTIAL if read else State.FAILED, problems, read


def after_visit(
    site: str, earlier: list[Problem], visited: Mapping[str, Record], records: Mapping[str, Record]
) -> tuple[State, list[Problem]]:
    """The site's state and problems, by the latest read of each file. `earlier` are its problems before the visit."""
    problems = [problem for problem in earlier if problem.sitemap not in visited]
    problems += [one for record in visited.values() if _is_more_than_a_guess(record) for one in record.problems]
    sitemaps = [record for url, record in records.items() if url != ROBOTS and _is_more_than_a_guess(record)]
    if not any(record.outcome in _READ for record in sitemaps):
        return State.FAILED, capped(problems, site)
    has_unread = any(problem.code is Code.TOO_MANY_SITEMAPS for problem in problems)
    is_partial = has_unread or any(map(_is_lacking, [records[ROBOTS], *sitemaps] if ROBOTS in records else sitemaps))
    return State.PARTIAL if is_partial else State.COMPLETE, capped(problems, site)


def _is_more_than_a_guess(record: Record) -> bool:
    return record.kind is not None or not record.is_guess


def _is_lacking(record: Record) -> bool:
    return record.outcome in _LACKING or record.has(Code.TOO_MANY_URLS)


def reachable(sources: Sources, records: Mapping[str, Record]) -> dict[str, Record]:
    return _walk(sources.starts + sources.listed, sources.guessed, records)[0]


def _walk(sources: list[str], guesses: list[str], records: Mapping[str, Record]) -> tuple[dict[str, Record], set[str]]:
    """Every record that can be reached, those under the sources first, and the URLs that are more than guesses."""
    reached: dict[str, Record] = {}
    named = set(sources)
    stack = (sources + guesses)[::-1]
    while stack:
        url = stack.pop()
        if url in records and url not in reached:
            reached[url] = record = records[url]
            named.update(child.url for child in record.children if not child.guess)
            stack += [child.url for child in reversed(record.children)]
    return reached, named


def _counts(url: str, record: Record, named: set[str], stored: Sources) -> bool:
    """A guess that has never been a sitemap is only a miss. One that is retired in this run is reported once more."""
    return record.kind is not None or url in named or url in stored.guessed


def _is_absent(record: Record | None, run: str) -> bool:
    return record is not None and record.run == run and record.has(Code.NOT_FOUND, Code.WEB_PAGE)


def capped(problems: list[Problem], site: str) -> list[Problem]:
    rest: Counter[Code] = Counter()
    for problem in problems[_MOST_PROBLEMS:]:
        rest[problem.code] += problem.count
    more = [Problem(site, code, "in further sitemaps; `harvester status` lists them", n) for code, n in rest.items()]
    return problems[:_MOST_PROBLEMS] + more
