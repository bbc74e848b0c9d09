"""Writes the tables of docs/problems.md."""

from harvester.audit.advice import FINDINGS
from harvester.audit.findings import severity
from harvester.core.remedies import GRAVE, MILD, REMEDIES
from tests.generated.markdown import DOCS, as_code, page, table

FILE = DOCS / "problems.md"


def _table(remedies):
    rows = [(f"`{code}`", _cause(remedy), remedy.action) for code, remedy in remedies.items()]
    return table(("Code", "Cause", "What to do"), rows)


def _cause(remedy):
    if remedy.stricter_in_check:
        return f"{remedy.cause} `check` also uses this code for {remedy.stricter_in_check}."
    return remedy.cause


def _findings(wanted):
    return _table({code: remedy for code, remedy in FINDINGS.items() if severity(code) == wanted})


def rewritten():
    warnings = as_code([code for code in REMEDIES if severity(code) == "warning"])
    blocks = [
        "## The file was not read, or not whole",
        "The file keeps the entries that were stored for it earlier, and the site ends `partial` or `failed`.",
        _table(GRAVE),
        "## The site can still be complete",
        _table(MILD),
        "## Findings of check",
        "When [`check`](check.md) meets a problem above, it uses the same code and gives advice for the site's owner."
        f" It counts {warnings} as warnings, and the others as errors.",
        "Only `check` reports the codes below. It requests pages only if you give it `--pages` or `--sample`.",
        "### Errors",
        _findings("error"),
        "### Warnings",
        _findings("warning"),
    ]
    return page(FILE, blocks)
