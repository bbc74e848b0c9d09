"""What users type, and the lists they save, as sites."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import unquote

from harvester.errors import InputError
from harvester.formats import urls
from harvester.formats.decode import decode
from harvester.formats.notes import Notes, UnreadableError, quoted
from harvester.formats.unpack import unpack

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)
_HOST = re.compile(r"\[[0-9a-f:.]+\]|[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?")
_DOTTED = re.compile(r"(localhost|\[.+\]|\d+\.\d+\.\d+\.\d+|[^/:@]+\.[^\W\d][^/:.@]+\.?)(:\d+)?([/?#].*)?", re.I | re.S)
_PLAIN_ROOT = re.compile(r"(?!.*xn--)(https?://)?((?:[a-z0-9-]{1,63}\.){1,4}[a-z]{2,63})/?")
_COLUMN = re.compile(
    r"(start|root|site|web ?site|sitemap|domain|host|url|origin|address|homepage)([ _-]?(url|name))?s?"
)
_DELIMITERS = ",;\t|"
_SHEET_ERROR = r'(?:N/A|DIV/0!|[A-Z]+[!?])"?[,;\t|]'  # after a #, a spreadsheet's failed cell and no comment
_NO_ROW = re.compile(  # a comment, Excel's hint, Markdown's fences and rules
    rf'"?#(?!{_SHEET_ERROR})|// |sep=|```|[-=|:+ ]+$', re.I
)
_OPEN_CELL = re.compile(r'(?:^|[,;\t|]) *+"(?:[^"]|"")*+$')
_QUERY = re.compile(r"https?://[^\s/,;|]++/[^\s?=]*+[?=]\S*[^,;]")


@dataclass(frozen=True)
class Site:
    """A scheme, host and port, and how it was named."""

    name: str
    bare: bool = False
    """Named with no scheme, so that it may be fetched at `www.` or over http."""
    discover: bool = True
    starts: tuple[str, ...] = ()
    auth: str = field(default="", repr=False)
    """Credentials that were typed into the root. They move to the options before a run."""

    @property
    def names(self) -> list[str]:
        """The stored sites that a user may mean. With no scheme, it may be one that was harvested over http."""
        return [self.name, self.name.replace("https:", "http:").removesuffix(":80")] if self.bare else [self.name]

    def merged(self, other: "Site") -> "Site":
        starts = tuple(dict.fromkeys(self.starts + other.starts))
        return Site(
            self.name, self.bare or other.bare, self.discover or other.discover, starts, self.auth or other.auth
        )


def parse_root(text: str) -> Site:
    text = urls.trim(text)
    if plain := _PLAIN_ROOT.fullmatch(text):  # most of a long list, at a fifth of the cost
        return Site((plain[1] or "https://") + plain[2], bare=not plain[1])
    bare = not urls.is_absolute(text)
    if bare and _SCHEME.match(text) and ("://" in text or "@" not in text or text.lower().startswith("mailto:")):
        raise _bad(text, "only http and https can be harvested")
    address = text.removeprefix("//")
    url = urls.normalize(f"https://{address}" if bare else text)
    if url is None or not _HOST.fullmatch(urls.host(url)) or re.search(r"[\t\r\n]", text):
        raise _bad(text, "write a domain such as example.com, or an http(s) address")
    authority, path = url.split("/", 3)[2:]
    user = unquote(authority.rpartition("@")[0])
    if bare and not _DOTTED.fullmatch(address.split("@", 1)[1] if ":" in user else address):
        raise _bad(text, "write a domain such as example.com, or an http(s) address")
    name, auth = urls.origin(url), user and (user if ":" in user else f"{user}:")
    if path in ("", "robots.txt"):
        return Site(name, bare, auth=auth)
    return Site(name, bare, discover=False, starts=(f"{name}/{path}",), auth=auth)


def merge(sites: Iterable[Site]) -> list[Site]:
    """Each site once, in the order first named."""
    found: dict[str, Site] = {}
    for site in sites:
        found[site.name] = found[site.name].merged(site) if site.name in found else site
    return list(found.values())


def read_roots(file: IO[bytes], name: str) -> Iterator[Site | InputError]:
    """Read a list or a CSV. A bad line yields its error, and the rest go on."""
    try:
        notes = Notes()
        text = "".join(decode(unpack(file, 2**32, 1, notes), None, notes))
    except UnreadableError as error:
        raise InputError(f"{name}: {error}") from None
    if text.count("\0", 0, 512) > 8:
        raise InputError(f"{name} is not a text file; save it as a list or as CSV")
    header: list[str] = []
    columns: list[int] = []
    delimiter, started = None, False
    for number, line in _lines(text):
        cells = _cells(line, delimiter)
        if not any(cells) or cells == header:
            continue
        if not started and (named := _named_columns(cells)):
            header, columns, delimiter = cells, named, _delimiter(line) if len(cells) > 1 else None
            continue
        chosen = [cells[at] for at in columns if at < len(cells)] if delimiter and len(cells) > 1 else []
        found = [_site_or_error(cell) for cell in chosen or cells if cell] or [_site_or_error("")]
        if sites := [site for site in found if isinstance(site, Site)]:
            started = True
            if not chosen and len(sites) == len(found) and len({site.bare for site in sites}) == 1:
                yield from sites  # a list on one line
            else:  # beside an address, a dotted word is just the site's name
                yield sites[0] if chosen else min(sites, key=lambda site: site.bare)
        elif started or any(chosen) or any(map(_looks_meant, cells)):  # else it is a title, a header or units
            is_split = len(cells) > 1 and re.search(":.*@", line[:10_000])  # a cell may be half of a password
            why = "no root; quote an address that holds a comma" if is_split else found[0 if chosen else -1]
            yield InputError(f"{name}, line {number}: {why}")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that may be a row, after its number. A quoted cell may run on over the lines that follow."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    number = 0
    while number < len(lines):
        line = lines[number].strip("\ufeff\x1a")
        first = number = number + 1
        if _NO_ROW.match(urls.trim(line)):
            continue
        if line.count('"') % 2 and _OPEN_CELL.search(line):
            ahead = lines[number : number + 20]
            rest = next((ahead[: at + 1] for at, later in enumerate(ahead) if later.count('"') % 2), [])
            line, number = " ".join([line, *rest]), number + len(rest)
        yield first, line


def _cells(line: str, delimiter: str | None) -> list[str]:
    """The cells of a row. With no header to show the delimiter, any will do."""
    if '"' in line:
        cells = next(csv.reader([line[:100_000]], delimiter=delimiter or _delimiter(line), skipinitialspace=True))
    elif delimiter and delimiter in line:
        cells = line.split(delimiter)
    else:
        line = re.split(r"\s#(?!\d)", line)[0] if "#" in line else line
        cells = [line] if _QUERY.fullmatch(urls.trim(line)) else re.split(f"[{_DELIMITERS}]", line)
    return [urls.trim(re.split(r"\s#", cell)[0] if "#" in cell else cell).strip("'`") for cell in cells]


def _delimiter(line: str) -> str:
    return max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", line).count)


def _named_columns(cells: list[str]) -> list[int]:
    """If the row is a header, the columns that it says hold roots, the likeliest first."""
    named = [at for at, cell in enumerate(cells) if _COLUMN.fullmatch(cell.lower())]
    if named and any(isinstance(_site_or_error(cell), Site) for cell in cells):
        return []
    return sorted(named, key=lambda at: re.fullmatch(r"site|.*site.?name", cells[at], re.I) is not None)


def _site_or_error(cell: str) -> Site | InputError:
    if cell.isascii() and cell.isdigit():  # a rank, on every row
        return InputError(f"'{cell[:100]}' is not a root: it is a number")
    try:
        return parse_root(re.sub(r"^(\d+[.)]?|[-*]) +", "", cell) if " " in cell else cell)
    except InputError as error:
        return error


def _looks_meant(cell: str) -> bool:
    return re.search(r"[a-z]\.\.?[a-z]|:/", cell.partition(" ")[0], re.I) is not None


def _bad(text: str, advice: str) -> InputError:
    before, _, after = text.rpartition("@")
    if ":" in before:  # credentials are never printed
        text = re.sub(r"(?s)^(\w+://)?.*", r"\1***@", before, count=1) + after
    return InputError(f"{quoted(text)} is not a root: {advice}")
