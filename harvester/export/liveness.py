"""What the columns of a crawler's or a CMS's table say of whether a row is a live page that may be indexed."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from harvester.formats import urls

# By the kind of column, its headings as `table.heading` spells them. Crawlers number those that can repeat.
_HEADINGS = re.compile(
    r"""(?P<status> (?:http|page|url|post)?status(?:code)? | (?:http)?responsecode | httpcode | codehttp | statut
                  | codede(?:statut|réponse) | c[oó]digode(?:estado|respuesta) | codicedistato )
      | (?P<indexable> (?:is)?indexable(?:page)? | indexability | indexierbarkeit | indexabilité | indexabilidad )
      | (?P<noindex> (?:is)?noindex(?:ed)? )
      | (?P<robots> (?:meta)?robots\d* | xrobotstag\d* )
      | (?P<canonical> canonical(?:url|link|linkelement)?\d* )
      | (?P<redirect> redirect(?:url|uri|to|sto|edto|target) | finalurl )
      | (?P<content> content(?:type)? | mimetype )
      | (?P<problem> problem )
      | (?P<op> op )""",
    re.VERBOSE,
)
_STATUS = re.compile(r"(?<![\w.])[1-5][0-9][0-9](?![\w.])")
_NOT_LIVE = re.compile(
    r"draft|private|pending|future|scheduled|trash(ed)?|deleted|archived|unpublished"
    r"|not found|gone|moved( permanently| temporarily)?|redirect(ed)?|blocked by robots\.txt",
    re.I,
)
_YES = re.compile(r"yes|y|true|1|x|ja|wahr|oui|vrai|noindex", re.I)
_NO = re.compile(r"(no|non|not|nicht)\b.*|n|false|0|nein|falsch|faux|noindex", re.I)
_NOINDEX = re.compile(r"(?:^|[,;])\s*(?:(?:google|bing)bot:\s*)?(?:noindex|none)\b", re.I)
_ASSET = re.compile(r"(image|font|audio|video)/|text/css|(text|application)/(x-)?javascript", re.I)
_OWN_PROBLEM = re.compile(r"(?:^| \| )(page-(?:failed|redirects|noindex|disallowed)|canonical-elsewhere): ")


def kind_of(heading: str) -> str | None:
    """The kind of column that a heading names, if it is one that can speak against a row."""
    found = _HEADINGS.fullmatch(heading)
    return found and found.lastgroup


def status_of(cell: str) -> int | None:
    """The HTTP status in a cell. Crawlers write 0 for a page that gave no answer."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:  # as in `404 Not Found`
        found = _STATUS.search(cell)
        return int(found[0]) if found else None
    return int(number) if number == 0 or (100 <= number < 600 and number.is_integer()) else None


def objection(url: str, kinds: Mapping[int, str], cells: list[str]) -> str | None:
    """Why the row is no page for a sitemap, in words that can follow a count. `kinds` are by column."""
    reasons = (_objection(url, kind, cells[at]) for at, kind in kinds.items() if at < len(cells) and cells[at])
    return next(filter(None, reasons), None)


def _objection(url: str, kind: str, cell: str) -> str | None:
    match kind:
        case "status" if (status := status_of(cell)) is not None:
            return None if 200 <= status < 300 or status == 304 else f"with status {status}"
        case "status" if _NOT_LIVE.fullmatch(cell):
            return f"with status {cell.lower()}"
        case "indexable" if _NO.fullmatch(cell):
            return "not indexable"
        case "noindex" if _YES.fullmatch(cell):
            return "with noindex"
        case "robots" if _NOINDEX.search(cell):
            return "with noindex"
        case "canonical" if _is_elsewhere(url, cell):
            return "with another canonical"
        case "redirect" if _is_elsewhere(url, cell):
            return "redirected"
        case "content" if _ASSET.match(cell):
            return "not of a page's type"
        case "problem" if found := _OWN_PROBLEM.search(cell):  # in a table of `check -o`
            return f"with {found[1]}"
        case "op" if cell == "removed":  # in a table of `diff`
            return "removed"
    return None


def _is_elsewhere(url: str, cell: str) -> bool:
    """Whether the cell holds the address of another page. Either may be a path."""
    if cell == url or not (urls.is_absolute(cell) or cell.startswith("/")):
        return False
    target = urls.normalize(cell, urls.normalize(url) or "https://site.invalid/")
    page = urls.normalize(url, target)
    return bool(target and page and unquote(target) != unquote(page))
