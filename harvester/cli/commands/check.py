import io
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import groupby, islice, starmap
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

from harvester.audit import tables
from harvester.audit.advice import remedy
from harvester.audit.database import AuditDatabase, open_database
from harvester.audit.findings import AuditCode, Finding, severity
from harvester.audit.folder import FolderAudit
from harvester.audit.pages import CheckedPage, check_pages
from harvester.audit.site import audit_site, sum_up_blanket_rule
from harvester.cli.options import opened
from harvester.cli.output import OutputFormat
from harvester.cli.report import Report
from harvester.cli.rows import RowWriter, writing_rows
from harvester.cli.target import site_named, spare
from harvester.cli.terminal import OutputFile, json_line, say
from harvester.core.errors import InputError
from harvester.core.masking import all_masked, masked
from harvester.core.model import Code
from harvester.core.settings import Options, Signing, Use
from harvester.crawl.records import Plan
from harvester.crawl.roots import Site, parse_root
from harvester.crawl.scope import is_chosen
from harvester.formats import parquet, urls
from harvester.formats.notes import quoted
from harvester.local.run import LocalRun
from harvester.web import identity

_SHOWN_OF_A_CODE = 20
_ROWS_OF_A_TABLE = 1000
_ALL_SHOWN = (AuditCode.PAGE_FAILED, AuditCode.PAGE_REDIRECTS)
_NOWHERE = Site("https://file.invalid")  # for a file with no --base: no address is opened, and no host gets credentials


def check(
    options: Annotated[Options, Use.CHECK],
    signing: Signing,
    target: Annotated[
        str, typer.Argument(metavar="ROOT|FILE", help="A site, a sitemap's address, a file, or - for standard input.")
    ],
    base: Annotated[str | None, typer.Option(metavar="URL", help="The address at which FILE is served.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object that has every finding.")] = False,
    pages: Annotated[bool, typer.Option("--pages", help="Also request each listed page.")] = False,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Also request N of the listed pages, chosen at random.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write a row for each page to a .csv or .parquet file."),
    ] = None,
    findings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each finding to a .csv or .parquet file.")
    ] = None,
) -> int:
    """Audit a site's sitemaps, or a local sitemap file.

    The rules are those of the sitemap protocol and of search engines. Pages are judged by robots.txt as Googlebot
    would judge them, unless --user-agent names another crawler.

    It needs no Redis. It exits with 1 if it finds an error.

    \b
    Examples:
      harvester check example.com
      harvester check public/sitemap.xml --base https://example.com/sitemap.xml --strict
      harvester check example.com --pages --findings findings.csv -o pages.csv
    """
    site, address = site_named(target), base and urls.normalize(base)
    if base and (site or not address):
        raise InputError("--base is for a file" if site else f"--base must be an http(s) address, not {quoted(base)}")
    identity.assume(signing)
    spare("-o", output, target)
    spare("--findings", findings, target, output)
    with (
        _table_file(output) as start_table,
        writing_rows(findings, tables.FINDINGS, _format("--findings", findings))
        if findings
        else nullcontext() as sheet,
        open_database() as db,
        closing(_AuditProgress(db)) as progress,
    ):
        if site:
            run = audit_site(Plan.of(site, options), db, progress.reading)
        else:
            with opened(Path(target)) as body:
                FolderAudit(options, db, progress.reading).audit(body, Path(target), address)
            run = LocalRun(Plan.of(parse_root(address) if address else _NOWHERE, options), 1)
        reads_every_file = not (options.sitemap_include or options.sitemap_exclude)
        db.compare(lambda url: reads_every_file and is_chosen(url, options.include, options.exclude))
        table = None if db.has_read_nothing else start_table()
        if pages or sample or table:
            _check_pages(run, db, sample or (None if pages else 0), table, progress)
        progress.close()
        sum_up_blanket_rule(run, db)
        rows = map(tables.finding_row, db.findings()) if sheet else iter(())
        while sheet and (some := list(islice(rows, _ROWS_OF_A_TABLE))):
            sheet.write(some)
        tally = db.tally()
        errors = sum(n for (_, code), n in tally.items() if severity(code) == "error")
        warnings = tally.total() - errors
        asked_for = sum(n for (_, code), n in tally.items() if code == Code.MAPPED_HOST)
        failed = bool(errors or (strict and warnings > asked_for))
        totals = {"urls": db.distinct, "requested": progress.requested, "errors": errors, "warnings": warnings}
        if json:
            _print_json(db, {"ok": not failed, **totals})
        else:
            _print_table(db, tally, totals)
        sys.stdout.flush()
        if output and not table:
            say(f"No page could be read, so {output} was not written.")
        elif output and not findings and (others := db.count_beside_pages()):
            say(f"{output} has only pages, and so lacks {others:,} of the findings; --findings FILE writes them all.")
    return int(failed)


def _format(option: str, path: Path) -> OutputFormat:
    if (ending := path.suffix.lower()) not in (".csv", ".parquet"):
        raise InputError(f"{option} writes a table; end {path.name} with .csv or .parquet")
    if ending == ".parquet":
        parquet.arrow()
    return OutputFormat(ending[1:])


@contextmanager
def _table_file(path: Path | None) -> Iterator[Callable[[], RowWriter | None]]:
    """Gives a function that starts the table. Until then the file is only known to be writable, and stays as it is."""
    if path is None:
        yield lambda: None
        return
    format = _format("-o", path)
    is_new = not os.path.lexists(path)
    try:
        file = io.BufferedWriter(OutputFile(path, "a"))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None

    def start() -> RowWriter:
        if path.is_file():  # a pipe cannot be truncated
            file.seek(0)
            file.truncate()
        return started.enter_context(closing(RowWriter(file, tables.PAGES, format)))

    with file, ExitStack() as started:
        try:
            yield start
        finally:
            started.close()
            if is_new and not file.tell():
                path.unlink(missing_ok=True)


class _AuditProgress:
    """One live line on a terminal, and a plain line now and then anywhere else."""

    def __init__(self, db: AuditDatabase) -> None:
        self._db, self._live = db, sys.stderr.isatty()
        self._began = self._shown = time.monotonic()
        self._total = self.requested = 0

    def reading(self) -> None:
        self._show(f"Reading: {self._db.listings:,} URLs")

    def begin(self, total: int) -> None:
        self._began, self._total = time.monotonic(), total

    def requesting(self) -> None:
        line = f"Requesting: {self.requested:,} of {self._total:,} pages"
        if self.requested:
            left = round((time.monotonic() - self._began) / self.requested * (self._total - self.requested))
            line += f", {left // 3600}:{left // 60 % 60:02}:{left % 60:02} left"
        self._show(line)

    def close(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _show(self, line: str) -> None:
        if time.monotonic() - self._shown < (0.2 if self._live else 2 + (self._shown - self._began) / 20):
            return
        self._shown = time.monotonic()
        if not self._live:
            return say(line)
        print(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)


def _check_pages(
    run: LocalRun, db: AuditDatabase, sample: int | None, table: RowWriter | None, progress: _AuditProgress
) -> None:
    """Request a sample of the pages, or all for None, and write each page's row. Each unread file's row follows."""
    db.index_findings()
    progress.begin(db.distinct if sample is None else min(sample, db.distinct))
    try:
        with closing(check_pages(run, db.pages(sample, others=bool(table)), progress.requesting)) as ended:
            for page in ended:
                progress.requested += page.requested
                _record_page(page, db, table)
    except KeyboardInterrupt:
        for file in db.files():
            db.note_unread(file.sitemap, AuditCode.NOT_CHECKED, "the audit was interrupted")
        raise
    finally:
        if table:
            table.write(starmap(tables.unread_row, sorted(db.unread.items())))


def _record_page(page: CheckedPage, db: AuditDatabase, table: RowWriter | None) -> None:
    findings = db.about(page.listing.url)
    if new := [one for one in page.findings if all(known.code != one.code for known in findings)]:
        db.add(new)
    if table:
        table.write([tables.page_row(page, findings + new)])
        if page.requested:
            table.flush()


def _print_json(db: AuditDatabase, totals: dict[str, int]) -> None:
    """One object, written a row at a time, as there may be millions."""
    write = sys.stdout.buffer.write
    write(json_line(totals)[:-2])
    files = (all_masked(one._asdict()) for one in db.files())
    for name, rows in (("sitemaps", files), ("problems", map(_row, db.findings()))):
        write(f',"{name}":['.encode())
        for number, row in enumerate(rows):
            write(b"," * bool(number) + json_line(row)[:-1])
        write(b"]")
    write(b"}\n")


def _row(finding: Finding) -> dict[str, object]:
    finding = finding._replace(sitemap=masked(finding.sitemap), message=masked(finding.message))
    named = {"count" if name == "times" else name: value for name, value in finding._asdict().items()}
    known = {name: value for name, value in named.items() if value is not None}
    return {"severity": severity(finding.code), **known, "remedy": remedy(finding.code)}


def _print_table(db: AuditDatabase, tally: Counter[tuple[str, str]], totals: dict[str, int]) -> None:
    report, files = Report(sys.stdout), db.files()
    by_file, unadvised = Counter[tuple[str, str]](), Counter[str]()
    for (sitemap, code), n in tally.items():
        by_file[sitemap, severity(code)] += n
        unadvised[code] += n
    while some := list(islice(files, _ROWS_OF_A_TABLE)):
        report.table(
            ("Sitemap", "Kind", "URLs", "Children", "Bytes", "Errors", "Warnings"),
            ((*file, by_file[file.sitemap, "error"], by_file[file.sitemap, "warning"]) for file in some),
        )
    for sitemap, findings in groupby(db.findings(), attrgetter("sitemap")):
        report.line()
        report.line(sitemap, "bold")
        _print_findings(report, findings, unadvised)
    names = {"urls": "URL", "requested": "request", "errors": "error", "warnings": "warning"}
    counts = (f"{n:,} {names[name]}{'s' * (n != 1)}" for name, n in totals.items() if n or name != "requested")
    report.line()
    report.line(", ".join(counts) + ".")


def _print_findings(report: Report, findings: Iterable[Finding], unadvised: Counter[str]) -> None:
    """A code's remedy follows its first finding, and the code then leaves `unadvised`."""
    seen: Counter[str] = Counter()
    for one in findings:
        seen[one.code] += one.code not in _ALL_SHOWN
        if seen[one.code] <= _SHOWN_OF_A_CODE:
            where, url = f"line {one.line}: " * bool(one.line), f"{one.url}: " * bool(one.url)
            kind = severity(one.code)
            report.line(f"  {where}{kind}: {one.code}: {url}{one.text}", "yellow" * (kind == "warning"))
            if in_all := unadvised.pop(one.code, 0):
                report.line(f"    To do{f' ({in_all:,} in all)' * (in_all > 1)}: {remedy(one.code)}", "dim")
    for code, count in seen.items():
        if count > _SHOWN_OF_A_CODE:
            report.line(f"  {code}: {count - _SHOWN_OF_A_CODE:,} more; --findings FILE and --json list them all", "dim")
