"""Puts one file that has been read into an audit's database, with its listings and its flaws."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from harvester.audit import extensions
from harvester.audit.database import AuditDatabase
from harvester.audit.findings import AuditCode, AuditedFile, Finding, RowFlaw
from harvester.audit.lines import NumberedDocument, NumberedNotes
from harvester.core.model import Code, utc
from harvester.core.settings import Options
from harvester.crawl.scope import is_chosen
from harvester.formats.batch import Batch

Judge = Callable[[list[str]], Iterable[RowFlaw]]
"""Says which of some pages the file may not list."""

_CLOCKS_DIFFER = 24 * 3600  # a date with no zone is read as UTC, and may be of the far east
_FEWEST_EQUAL = 10  # fewer pages may well have changed together
_OF_THE_WHOLE_FILE = (Code.REPAIRED, Code.ENTRIES_LOST, Code.ENTITIES)


def record_file(
    db: AuditDatabase,
    sitemap: str,
    document: NumberedDocument,
    batches: Iterable[Batch],
    options: Options,
    judge: Judge,
    tick: Callable[[], None],
    is_redated: bool = False,
) -> None:
    """`batches` hold the pages that the filters chose. `is_redated` says that `lastmod-is-now` is reported."""
    before, now, found = db.listings, time.time(), document.found
    lastmods: Counter[str] = Counter()
    try:
        for batch in batches:
            db.add_listings(batch)
            pages, lines = batch.urls, batch.columns["line"]
            flaws = chain(judge(pages), extensions.clean_flaws(batch, now))
            db.add(Finding(sitemap, code, text, lines[row] or None, pages[row]) for row, code, text in flaws)
            db.add(_future(sitemap, zip(pages, batch.lastmods, lines, strict=True), now))
            if len(lastmods) < 2:
                lastmods.update(filter(None, batch.lastmods))
            tick()
    except BaseException:
        if db.listings > before:  # or they would be taken for the next file's
            db.add_file(AuditedFile(sitemap, document.kind, db.listings - before, 0, document.size))
        raise
    db.add_file(AuditedFile(sitemap, document.kind, db.listings - before, len(document.children), document.size))
    db.add(_with_one_mapped_host(_chosen_flaws(sitemap, found, options)))
    db.add(_future(sitemap, ((url, date, found.child_lines.get(url, 0)) for url, date, _ in document.children), now))
    if found.loss:
        db.note_unread(sitemap, *found.loss)
    elif not found.listed:
        db.add([Finding(sitemap, AuditCode.EMPTY, "the file lists nothing")])
    if found.news > extensions.MOST_NEWS:
        message = f"{found.news:,} entries have news; Google takes {extensions.MOST_NEWS:,} in a file"
        db.add([Finding(sitemap, AuditCode.TOO_MANY_NEWS, message)])
    if len(lastmods) == 1 and lastmods.total() >= _FEWEST_EQUAL and not is_redated:
        message = f"all {lastmods.total():,} lastmods are {min(lastmods)}, so search engines may ignore them"
        db.add([Finding(sitemap, AuditCode.LASTMOD_ALL_EQUAL, message)])


def _chosen_flaws(sitemap: str, found: NumberedNotes, options: Options) -> Iterator[Finding]:
    """Without those of the pages that the filters drop. Broken markup spoils the whole file, wherever it stands."""
    for finding in (Finding(sitemap, *flaw) for flaw in found.flaws):
        url = finding.url
        if not url or url in found.child_lines or is_chosen(url, options.include, options.exclude):
            yield finding
        elif finding.code in _OF_THE_WHOLE_FILE:
            yield finding._replace(url=None)


def _with_one_mapped_host(findings: Iterable[Finding]) -> Iterator[Finding]:
    """`--map-host` touches every entry of a file. A finding for each entry would bury the real ones."""
    mapped: Finding | None = None
    for finding in findings:
        if finding.code != Code.MAPPED_HOST:
            yield finding
        elif mapped:
            mapped = mapped._replace(times=mapped.times + finding.times)
        else:
            mapped = finding._replace(line=None, url=None)
    if mapped:
        yield mapped


def _future(sitemap: str, entries: Iterable[tuple[str, str | None, int]], now: float) -> Iterator[Finding]:
    horizon = utc(now + _CLOCKS_DIFFER)
    for url, date, line in entries:
        if date and date > horizon:
            yield Finding(sitemap, AuditCode.FUTURE_LASTMOD, f"its lastmod, {date}, is yet to come", line or None, url)
