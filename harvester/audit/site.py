"""Audits a site, or a start sitemap, as it is served."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from harvester.audit import placement
from harvester.audit.database import AuditDatabase
from harvester.audit.findings import AuditCode, AuditedFile, Finding
from harvester.audit.lines import NumberedDocument
from harvester.core.model import Code, Problem, State, utc
from harvester.core.settings import Scope
from harvester.crawl.records import Home, Plan, Record
from harvester.crawl.scope import Pages
from harvester.formats import urls
from harvester.formats.batch import Batch
from harvester.local.run import LocalRun, Read

Judge = Callable[[list[str]], Iterable[placement.Misplaced]]

_CLOCKS_DIFFER = 24 * 3600  # a date with no zone is read as UTC, and may be of the far east


def audit_site(plan: Plan, db: AuditDatabase, tick: Callable[[], None]) -> LocalRun:
    """Every page is kept, so that those which a harvest would drop for their place can be reported."""
    unscoped = replace(plan, options=replace(plan.options, scope=Scope.ANY, alternates=False))
    run = LocalRun(unscoped, max(2, min(plan.options.per_host, 8)), document=NumberedDocument)
    child_lines: dict[str, dict[str, int]] = {}
    names: dict[str, list[str]] = {}  # by address: redirects can lead several to one file
    with closing(run.reads()) as reads:
        for read in reads:
            sitemap, document = read.task.key, read.document
            (aliases := names.setdefault(read.record.address or sitemap, [])).append(sitemap)
            if len(aliases) > 1:
                continue
            assert isinstance(document, NumberedDocument)
            record_file(db, sitemap, document, read.batches(), _judge(plan, run, read), tick)
            told = {*document.found.codes, Code.WRONG_SCHEME}
            db.add(of_problems(one for one in read.record.problems if one.code not in told))
            child_lines[sitemap] = document.found.child_lines
    for address, aliases in names.items():  # whichever came first, the file has the same name
        if (name := address if address in aliases else min(aliases)) != aliases[0]:
            db.rename(aliases[0], name)
            child_lines[name] = child_lines.pop(aliases[0])
    found, site = run.survey(), plan.site.name
    db.add(_misplaced_children(found.live, child_lines))
    if plan.options.scope is not Scope.ANY:
        db.add(_foreign_children(found.live, child_lines, run.home))
    db.add(_unread(found.live, child_lines))
    read_files = (record for record in found.live.values() if record.kind)
    db.add(of_problems(one for record in read_files for one in record.problems if one.code is Code.WRONG_SCHEME))
    # The survey also sums up, under the site's name, the files' problems that it has no room for.
    rest = (one for one in found.problems if one.sitemap != site or one.code is Code.TOO_MANY_SITEMAPS)
    db.add(of_problems(one for one in rest if one.sitemap not in found.live))
    if found.state is State.NO_SITEMAP:
        db.add([Finding(site, AuditCode.NO_SITEMAP, "robots.txt names no sitemap, and none is at the usual paths")])
    return run


def record_file(
    db: AuditDatabase,
    sitemap: str,
    document: NumberedDocument,
    batches: Iterable[Batch],
    judge: Judge,
    tick: Callable[[], None],
) -> None:
    """Put one file in the database, with its listings and its flaws."""
    before, horizon = db.listings, utc(time.time() + _CLOCKS_DIFFER)
    try:
        for batch in batches:
            db.add_listings(batch)
            pages, lines = batch.urls, batch.columns["line"]
            db.add(Finding(sitemap, code, text, lines[row] or None, pages[row]) for row, code, text in judge(pages))
            db.add(_future(sitemap, zip(pages, batch.lastmods, lines, strict=True), horizon))
            tick()
    except BaseException:
        if db.listings > before:  # or they would be taken for the next file's
            db.add_file(AuditedFile(sitemap, document.kind, db.listings - before, 0, document.size))
        raise
    db.add_file(AuditedFile(sitemap, document.kind, db.listings - before, len(document.children), document.size))
    db.add(Finding(sitemap, *flaw) for flaw in document.found.flaws)
    children = ((url, date, document.found.child_lines.get(url, 0)) for url, date, _ in document.children)
    db.add(_future(sitemap, children, horizon))
    if not document.found.listed and document.found.whole:
        db.add([Finding(sitemap, AuditCode.EMPTY, "the file lists nothing")])


def _future(sitemap: str, entries: Iterable[tuple[str, str | None, int]], horizon: str) -> Iterator[Finding]:
    for url, date, line in entries:
        if date and date > horizon:
            yield Finding(sitemap, AuditCode.FUTURE_LASTMOD, f"its lastmod, {date}, is yet to come", line or None, url)


def nested(index: str, parent: str, line: int | None) -> Finding:
    return Finding(
        parent, AuditCode.NESTED_INDEX, "an index lists another index; search engines refuse that", line, index
    )


def of_problems(problems: Iterable[Problem]) -> Iterator[Finding]:
    return (Finding(one.sitemap, one.code, one.message, times=one.count) for one in problems)


def _unread(records: dict[str, Record], lines: dict[str, dict[str, int]]) -> Iterator[Finding]:
    """The files that could not be read, each with where it is listed."""
    places = {
        child: f"; it is listed in {parent}" + f" at line {line}" * bool(line)
        for parent in sorted(lines, reverse=True)
        for child, line in lines[parent].items()
    }
    for one in of_problems(one for record in records.values() if not record.kind for one in record.problems):
        yield one._replace(message=one.message + places.get(one.sitemap, ""))


def _misplaced_children(records: dict[str, Record], lines: dict[str, dict[str, int]]) -> Iterator[Finding]:
    for parent, record in records.items():
        for child in record.children if parent in lines else ():
            kind = records[child.url].kind if child.url in records else None
            if kind and child.guess:
                message = "a sitemap is listed as if it were a page; list it in an index"
                yield Finding(parent, Code.WRONG_ELEMENT, message, url=child.url)
            elif kind == "index":
                yield nested(child.url, parent, lines[parent].get(child.url) or None)


def _foreign_children(records: dict[str, Record], lines: dict[str, dict[str, int]], home: Home) -> Iterator[Finding]:
    for parent, record in records.items():
        allowed = {urls.origin(parent), urls.origin(record.address or parent), home.base, home.moved_to, *home.named}
        for child, line in lines.get(parent, {}).items():
            if urls.origin(child) not in allowed:
                message = "not on the index's scheme and host, nor on one that robots.txt names"
                yield Finding(parent, AuditCode.OUTSIDE_HOST, message, line or None, child)


def _judge(plan: Plan, run: LocalRun, read: Read) -> Judge:
    options, home, address = plan.options, run.home, read.record.address or read.task.key
    folders = Pages.of(plan.site.name, home, read.task.key, address, options).folders
    if read.record.kind in ("rss", "atom"):  # the rule of folders is the sitemap formats' own
        folders = tuple(f"{urls.origin(folder)}/" for folder in folders)
    copies = {urls.origin(folder): run.driver.robots(urls.origin(folder)) for folder in folders}
    copies |= dict.fromkeys(filter(None, (home.base, home.moved_to)), run.driver.robots(home.base))

    def judge(pages: list[str]) -> Iterator[placement.Misplaced]:
        if options.scope is not Scope.ANY:
            yield from placement.outside(pages, folders)
        for origin, copy in copies.items():
            if copy and copy.text and not options.ignore_robots:
                yield from placement.disallowed(pages, origin, copy.text, options.user_agent)

    return judge
