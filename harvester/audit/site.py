"""Audits a site, or a start sitemap, as it is served."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from harvester.audit import placement
from harvester.audit.database import AuditDatabase
from harvester.audit.file import Judge, record_file
from harvester.audit.findings import AuditCode, Finding, RowFlaw
from harvester.audit.lines import NumberedDocument
from harvester.core.model import Code, Problem, State
from harvester.core.remedies import GRAVE
from harvester.core.settings import Scope
from harvester.crawl.records import Home, Plan, Record
from harvester.crawl.scope import Pages, is_included
from harvester.formats import urls
from harvester.formats.robots import Robots, product_token
from harvester.local.run import LocalRun, Read

# A guess that fails is no finding. But one that failed so may have been a sitemap last week.
_OUTAGES = (Code.TIMEOUT, Code.CONNECTION_LOST, Code.HTTP_ERROR, Code.REFUSED)
_CLOSED = re.compile("HTTP 40[0135]")  # how many servers answer for any path that they lack


def audit_site(plan: Plan, db: AuditDatabase, tick: Callable[[], None]) -> LocalRun:
    """Every page is kept, so that those which a harvest would drop for their place can be reported."""
    unscoped = replace(plan, options=replace(plan.options, scope=Scope.ANY))
    run = LocalRun(unscoped, max(2, min(plan.options.per_host, 8)), document=NumberedDocument)
    child_lines: dict[str, dict[str, int]] = {}
    names: dict[str, list[str]] = {}  # by address: redirects can lead several to one file
    with closing(run.reads()) as reads:
        for read in reads:
            sitemap, document = read.task.key, read.document
            assert isinstance(document, NumberedDocument)
            if not (is_included(sitemap, plan.options) or document.children):  # it was read in case it is an index
                continue
            (aliases := names.setdefault(read.record.address or sitemap, [])).append(sitemap)
            if len(aliases) > 1:
                continue
            is_redated = read.record.has(Code.LASTMOD_IS_NOW)
            record_file(db, sitemap, document, read.batches(), plan.options, _judge(plan, run, read), tick, is_redated)
            copy = run.driver.robots(origin := urls.origin(sitemap))
            barred = placement.disallowed([sitemap], origin, copy, plan.options)
            db.add(Finding(sitemap, Code.DISALLOWED, message) for _, _, message in barred)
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
    for problem in _left_unread(run, found.problems):
        db.note_unread(problem.sitemap, problem.code, problem.message)
    return run


def sum_up_blanket_rule(run: LocalRun, db: AuditDatabase) -> None:
    """If robots.txt disallows the whole site, put one finding in place of that of each page and file."""
    options, home = run.plan.options, run.home
    copy, origins = run.driver.robots(home.base), set(filter(None, (home.base, home.moved_to)))
    if db.listings:
        code, crawler, rules = (
            AuditCode.PAGE_DISALLOWED.value,
            placement.crawler(options),
            placement.rules(copy, options),
        )
    else:  # the audit itself was kept out
        code, crawler = Code.DISALLOWED.value, product_token(options.user_agent)
        rules = Robots((copy and copy.text) or "").rules(options.user_agent)
    if not rules.has_blanket_rule or any(map(db.has_allowed_page, origins)):
        return
    if sum(db.drop(one, origin) for one in (AuditCode.PAGE_DISALLOWED, Code.DISALLOWED) for origin in origins):
        hint = "" if db.listings else "; on your own site, use --ignore-robots"
        db.add([Finding(f"{home.base}/robots.txt", code, f"it disallows the whole site for {crawler}{hint}")])


def _left_unread(run: LocalRun, problems: list[Problem]) -> Iterator[Problem]:
    """The problems for which pages may be missing."""
    yield from (one for one in problems if one.code in GRAVE or one.code is Code.DISALLOWED)
    for record in run.records.values():
        yield from (one for one in record.problems if one.code in _OUTAGES and not _CLOSED.search(one.message))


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

    def judge(pages: list[str]) -> Iterator[RowFlaw]:
        if options.scope is not Scope.ANY:
            yield from placement.outside(pages, folders)
        for origin, copy in copies.items():
            yield from placement.disallowed(pages, origin, copy, options)

    return judge
