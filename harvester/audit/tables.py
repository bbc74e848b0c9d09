"""The rows of an audit's two tables: one for each finding, and one for each page."""

from collections.abc import Iterable

from harvester.audit.advice import remedy
from harvester.audit.findings import AuditCode, Finding, severity
from harvester.audit.pages import CheckedPage
from harvester.core.masking import masked

FINDINGS = dict.fromkeys(("severity", "code", "sitemap", "line", "url", "message", "remedy"), "string") | {
    "line": "int64"
}
PAGES = {
    "url": "string",
    "sitemap": "string",
    "lastmod": "date",
    "status": "int16",
    "final_url": "string",
    "problem": "string",
}

_LONGEST_CELL = 30_000  # Excel's hold 32,767 characters


def finding_row(one: Finding) -> tuple[object, ...]:
    return severity(one.code), one.code, masked(one.sitemap), one.line, one.url, masked(one.text), remedy(one.code)


def page_row(page: CheckedPage, findings: Iterable[Finding]) -> tuple[object, ...]:
    url, sitemap, _, lastmod = page.listing
    problem = " | ".join(dict.fromkeys(f"{one.code}: {masked(_seen_from_first(one, sitemap))}" for one in findings))
    if len(problem) > _LONGEST_CELL:
        problem = problem[:_LONGEST_CELL] + "... --findings has them all"
    return url, masked(sitemap), lastmod, page.status, page.final_url, problem or None


def unread_row(sitemap: str, problem: str) -> tuple[object, ...]:
    """A row with no URL tells `diff` and `export` that the table may lack this file's pages."""
    return None, masked(sitemap), None, None, None, masked(problem)


def _seen_from_first(finding: Finding, sitemap: str) -> str:
    """A duplicate is found at its later listing, and a page's row is that of its first."""
    if finding.code != AuditCode.DUPLICATE:
        return finding.message
    where = f" in {finding.sitemap}" * (finding.sitemap != sitemap) + f" at line {finding.line}" * bool(finding.line)
    return f"also listed{where}"
