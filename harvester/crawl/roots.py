"""What users type, and the lists they save, as sites."""

import csv
import io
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
_PLAIN_DOMAIN = re.compile(r"(?!.*xn--)(?:[a-z0-9-]{1,63}\.)+[a-z]{2,63}")
_COLUMN = re.compile(
    r"(start|root|site|web ?site|sitemap|domain|host|url|origin|address|homepage)([ _-]?(url|name))?s?"
)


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

    def merged(self, other: "Site") -> "Site":
        starts = tuple(dict.fromkeys(self.starts + other.starts))
        return Site(
            self.name, self.bare or other.bare, self.discover or other.discover, starts, self.auth or other.auth
        )


def parse_root(text: str) -> Site:
    text = urls.trim(text)
    if _PLAIN_DOMAIN.fullmatch(text):
        return Site(f"https://{text}", bare=True)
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
    if "\0" in text[:4096]:
        raise InputError(f"{name} is not a text file; save it as a list or as CSV")
    column: int | None = None
    started = False
    for number, cells in _rows(text):
        if not started and (named := [at for at, cell in enumerate(cells) if _COLUMN.fullmatch(cell.lower())]):
            column = named[0]
            continue
        if column is not None and column < len(cells) and len(cells) > 1:
            cells = [cells[column]]
        found = [_site_or_error(cell) for cell in cells if cell] or [_site_or_error("")]
        sites = [site for site in found if isinstance(site, Site)]
        if sites:
            started = True
            yield min(sites, key=lambda site: site.bare)  # beside an address, a dotted word is just the site's name
        elif started or any(map(_looks_meant, cells)):  # else it is a title or a header
            yield InputError(f"{name}, line {number}: {found[-1]}")


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that has any, after its line number."""
    lines = io.StringIO(text.replace("\r\n", "\n").replace("\r", "\n")).readlines()
    number = 0
    while number < len(lines):
        first, line = number + 1, urls.trim(lines[number]).strip("\x1a")
        number += 1
        if line.lstrip('"').startswith(("#", "// ")) or line.lower().startswith("sep="):
            continue
        if '"' in line:
            if line.count('"') % 2 and (rest := _rest_of_cell(lines[number : number + 20])):
                line, number = " ".join([line, *map(urls.trim, rest)]), number + len(rest)
            delimiter = max(",;\t|", key=re.sub(r'"[^"]*"', "", line).count)
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
        elif re.fullmatch(r"https?://[^\s/,;|]+/\S*[?=]\S*[^,;]", line):
            cells = [line]  # a comma in a query is part of the address
        else:
            cells = re.split(r"[,;\t|]", lines[first - 1])
        cells = [urls.trim(re.split(r"\s#", cell)[0]).strip("'\x1a") for cell in cells]
        if any(cells):
            yield first, cells


def _rest_of_cell(lines: list[str]) -> list[str]:
    """The lines over which a quoted cell runs on."""
    return next((lines[: at + 1] for at, line in enumerate(lines) if line.count('"') % 2), [])


def _site_or_error(cell: str) -> Site | InputError:
    try:
        return parse_root(re.sub(r"^(\d+[.)]?|[-*]) +", "", cell))
    except InputError as error:
        return error


def _looks_meant(cell: str) -> bool:
    return " " not in cell and re.search(r"[a-z]\.\.?[a-z]|:/", cell, re.I) is not None


def _bad(text: str, advice: str) -> InputError:
    return InputError(f"{quoted(re.sub(r'(?<=:)[^/:@][^@]*@', '***@', text))} is not a root: {advice}")
