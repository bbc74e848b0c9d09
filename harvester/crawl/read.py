"""Reads one sitemap into a record."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from harvester.core.model import Child, Code, Problem
from harvester.crawl import answers, disguise, links, scope, validation
from harvester.crawl.download import retry_later
from harvester.crawl.driver import Step
from harvester.crawl.records import Outcome, Record, Task, Validators
from harvester.crawl.request import request
from harvester.formats.alternates import with_alternates
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError, quoted
from harvester.formats.unpack import BLOCK
from harvester.snapshots import compare, cut
from harvester.snapshots.stored import BatchRef
from harvester.snapshots.turns import Turns
from harvester.web.fetch import FetchError, Response

ABSENCES_TO_RETIRE = 3

_BIG = BLOCK // 2  # a document that is not yet read knows only the size of its first block
_TURNS = Turns()


def read_sitemap(step: Step, previous: Record, site_is_full: bool) -> tuple[Record, list[Task]]:
    """The sitemap's new record, and tasks for the children that it leads to. Raises `Wait`."""
    record, children = _read(step, previous, site_is_full)
    depth = step.task.depth + 1
    children = scope.recent(children, step.options)
    wanted = (child for child in children if scope.is_fetched(child.url, depth, step.options))
    return record, [Task(child.url, depth, child.guess, child.lastmod, parent=step.task.key) for child in wanted]


def failed(step: Step, previous: Record, code: Code, message: str) -> Record:
    """A sitemap that could not be read keeps its last entries and children, until it is retired."""
    if code is Code.BLOCKED:  # retired at once
        return _kept(step, Record(), Outcome.DISALLOWED, code, message)
    if code is Code.DISALLOWED:
        return _kept(step, previous, Outcome.DISALLOWED, code, message)
    record = _kept(step, previous, Outcome.FAILED, code, message)
    absences = previous.absences + 1 if code is Code.NOT_FOUND else 0
    if absences >= ABSENCES_TO_RETIRE:
        record = Record(step.run, Outcome.FAILED, record.problems)
    return record.but(failures=previous.failures + 1, absences=absences)


def _kept(step: Step, previous: Record, outcome: Outcome, code: Code, message: str) -> Record:
    problems = [Problem(step.task.key, code, message)]
    return previous.but(run=step.run, outcome=outcome, problems=problems, failures=0, absences=0)


def _read(step: Step, previous: Record, site_is_full: bool) -> tuple[Record, list[Child]]:
    task, options = step.task, step.options
    if task.depth > options.max_depth:
        message = f"not read: it is below more than {options.max_depth} indexes; raise --max-depth"
        return _kept(step, previous, Outcome.BEYOND_LIMIT, Code.TOO_DEEP, message), []
    if site_is_full and previous.kind is None:
        return _kept(step, previous, Outcome.BEYOND_LIMIT, Code.TOO_MANY_URLS, _full(step)), []
    if task.guess and task.key == step.home.page and previous.kind is None and "/" not in options.path:
        return links.read_home_page(step), []
    rules = scope.rules_digest(options, step.home)
    known = previous.validators
    if known and (options.force or known.rules != rules):
        known = None
    if known and validation.are_stale(known, previous.read_at):
        known = replace(known, etag=None, modified=None, lastmod=None)  # the digest still spares a parse
    if known and options.trust_lastmod and task.lastmod and task.lastmod == known.lastmod and not previous.failures:
        return _unchanged(step, previous, known)
    try:
        disguise.decide(step, previous)  # after a wait, before the file is asked for again
        response, faults = request(step, task.key, most=options.max_bytes, known=known, listed=not task.guess)
        with response.body:
            record, children = _from_response(step, previous, response, known, rules)
    except FetchError as error:
        retry_later(step, error)
        return failed(step, previous, error.code, str(error)), []
    if response.status != 304 and record.kind and validation.is_from_future(response):
        message = f"Last-Modified is {quoted(response.headers['Last-Modified'])}, so no request is conditional"
        faults.append(Problem(task.key, Code.MODIFIED_IN_FUTURE, message))
    return record.but(problems=record.problems + faults), children


def _from_response(
    step: Step, previous: Record, response: Response, known: Validators | None, rules: str
) -> tuple[Record, list[Child]]:
    if known and response.status == 304:
        return _unchanged(step, previous, known)
    if response.cut:
        retry_later(step, response.cut)
    elif known and (known.address, known.digest) == (response.url, response.digest):
        return _unchanged(step, previous, validation.of(response, rules, step.task.lastmod, known.problems))
    try:
        return _parse(step, previous, response, rules)
    except disguise.Suspected:
        disguise.decide(step, previous)
        return _parse(step, previous, response, rules)


def _unchanged(step: Step, previous: Record, known: Validators) -> tuple[Record, list[Child]]:
    record = previous.but(
        run=step.run,
        outcome=Outcome.UNCHANGED,
        problems=known.problems,
        validators=replace(known, lastmod=step.task.lastmod),
        failures=0,
        absences=0,
    )
    return record, record.children


def _parse(step: Step, previous: Record, response: Response, rules: str) -> tuple[Record, list[Child]]:
    sitemap, notes = step.task.key, Notes()
    if response.cut:
        notes.lose(response.cut.code, str(response.cut))
    try:
        document = step.document(
            response.body,
            step.options,
            notes,
            address=response.url,
            site=step.site.name,
            hosts=scope.host_map(step.home, step.options),
            charset=response.charset,
            codings=response.codings,
        )
        if document.size > _BIG:
            step.driver.downloaded()
        refs, children, refused = _take(step, document, response, notes)
    except UnreadableError as error:
        return _unreadable(step, previous, response, error, notes), []
    if not scope.is_included(sitemap, step.options):  # it was fetched only in case it is an index
        refs = previous.batches
    if refused:
        notes.add(Code.TOO_MANY_URLS, _full(step), refused)
    problems = notes.problems(sitemap)
    record = Record(
        step.run, Outcome.READ, problems, document.kind, response.url, refs, children, filtered=notes.filtered
    )
    if notes.whole:
        validators = validation.of(response, rules, step.task.lastmod, problems)
        return record.but(validators=None if refused or step.task.sample else validators), children
    named = {child.url for child in children}
    record = record.but(
        outcome=Outcome.CUT if refs or children else Outcome.FAILED,
        batches=_merged(step, refs, previous.batches),
        children=children + [child for child in previous.children if child.url not in named],
        failures=previous.failures + 1,
    )
    return record, children


def _unreadable(step: Step, previous: Record, response: Response, error: UnreadableError, notes: Notes) -> Record:
    if check := answers.bot_check(response):
        raise check
    if error.code is not Code.WEB_PAGE:  # what is left of a cut file says less than why it was cut
        return failed(step, previous, *notes.loss or (error.code, str(error)))
    record, key = failed(step, previous, error.code, str(error)), step.task.key
    is_start = key == step.home.page or step.site.name + key.removeprefix(step.home.base) in step.site.starts
    return links.with_links(record, step, response) if is_start and previous.kind is None else record


def _take(step: Step, document: Document, response: Response, notes: Notes) -> tuple[list[BatchRef], list[Child], int]:
    """Store the document's pages. Gives their batches, its children, and how many pages the site had no room for."""
    sitemap, options = step.task.key, step.options
    pages = scope.Pages.of(step.site.name, step.home, sitemap, response.url, options)
    clock = _Clock(response)
    guesses: list[Child] = []
    sizes: list[int] = []

    def listed() -> Iterator[Batch]:
        for batch in disguise.pages(step, document, notes):
            clock.check(batch)
            batch, named_like_sitemaps = scope.split_guesses(batch)
            if len(guesses) <= options.max_sitemaps:
                guesses.extend(named_like_sitemaps)
            if batch and scope.is_included(sitemap, options):
                yield batch

    def chosen() -> Iterator[Batch]:
        batches = with_alternates(listed()) if options.alternates else listed()
        return filter(None, (pages.select(batch, notes) for batch in batches))

    def to_keep() -> Generator[Batch, None, None]:
        with _TURNS.take(document.size > _BIG):
            for batch in map(Batch.distinct, cut.by_url(chosen())) if step.is_stored else chosen():
                sizes.append(len(batch))
                yield batch

    began = time.monotonic()
    with closing(to_keep()) as batches:
        refs = step.driver.keep(sitemap, batches)
    step.driver.parsed(clock.entries, time.monotonic() - began)
    if clock.is_all_they_show:
        notes.add(Code.LASTMOD_IS_NOW, "every lastmod is just the time of the request, so none counts as a change")
        refs = [ref.but(undated=True) for ref in refs]
    children: dict[str, Child] = {}
    for child in document.children + guesses:
        children.setdefault(child.url, child)
    return refs, list(children.values()), sum(sizes) - sum(ref.entries for ref in refs)


def _merged(step: Step, salvaged: list[BatchRef], kept: list[BatchRef]) -> list[BatchRef]:
    """Both, with each URL once, or a file that is cut in every run would grow without end."""
    refs = compare.distinct(salvaged + kept)
    if not (salvaged and kept):
        return refs
    merged = []
    for ref, mask in compare.latest(refs, step.driver.load).items():
        if all(mask):
            merged.append(ref)
        elif any(mask):
            rest = step.driver.keep(ref.sitemap, [step.driver.load(ref).select(mask)])
            merged += [one.but(undated=ref.undated) for one in rest]
    return merged


def _full(step: Step) -> str:
    return f"the site has reached {step.options.max_urls:,} URLs; raise --max-urls to store the rest"


class _Clock:
    """Notices a file whose every lastmod is the time of the request, by our clock or by the server's."""

    _SLACK = 10

    def __init__(self, response: Response) -> None:
        took = time.time() - response.began
        moments = filter(None, (response.began + took, response.date("Date")))
        self._spans = [(at - took - self._SLACK, at + took + self._SLACK) for at in moments]
        self.entries = 0

    def check(self, batch: Batch) -> None:
        self.entries += len(batch)
        if self._spans:
            dates = [date or "" for date in batch.lastmods]
            self._spans = [(a, b) for a, b in self._spans if _utc(a) <= min(dates) and max(dates) <= _utc(b)]

    @property
    def is_all_they_show(self) -> bool:
        return bool(self._spans) and self.entries >= 10


def _utc(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
