"""What users type, and the lists they save, as sites."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import IO, NamedTuple
from urllib.parse import unquote

from harvester.core.errors import InputError
from harvester.formats import table, urls
from harvester.formats.notes import quoted

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)
_HOST = re.compile(r"\[[0-9a-f:.]+\]|[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?")
_DOTTED = re.compile(r"(localhost|\[.+\]|\d+\.\d+\.\d+\.\d+|[^/:@]+\.[^\W\d][^/:.@]+\.?)(:\d+)?([/?#].*)?", re.I | re.S)
_PLAIN_ROOT = re.compile(r"(?!.*xn--)(https?://)?((?:[a-z0-9-]{1,63}\.){1,4}[a-z]{2,63})/?")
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

    @property
    def names(self) -> list[str]:
        """The stored sites that a user may mean. With no scheme, it may be one that was harvested over http."""
        return [self.name, self.name.replace("https:", "http:").removesuffix(":80")] if self.bare else [self.name]

    def at(self, name: str) -> "Site":
        """The same root, as if it had been typed with the scheme of `name`, which is one of its `names`."""
        starts = tuple(name + url.removeprefix(self.name) for url in self.starts)
        return replace(self, name=name, bare=False, starts=starts)

    def merged(self, other: "Site") -> "Site":
        starts = tuple(dict.fromkeys(self.starts + other.starts))
        return Site(
            self.name, self.bare or other.bare, self.discover or other.discover, starts, self.auth or other.auth
        )


class RootRow(NamedTuple):
    site: Site
    line: int
    cells: Sequence[tuple[str, str]] = ()
    """The row's other cells, each after its column's heading."""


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
    authority, path = urls.without_route(url).split("/", 3)[2:]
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


def read_roots(file: IO[bytes], name: str) -> Iterator[RootRow | InputError]:
    """Read a list or a table. A bad line yields its error, and the rest go on."""
    header: list[str] = []
    columns: list[int] = []
    delimiter, started = None, False
    for number, line in table.rows(file, name):
        cells = _cells(line, delimiter)
        if not any(cells) or cells == header:
            continue
        if not started and (named := _named_columns(cells)):
            header, columns, delimiter = cells, named, table.delimiter_of(line) if len(cells) > 1 else None
            continue
        chosen = [cells[at] for at in columns if at < len(cells)] if delimiter and len(cells) > 1 else []
        found = [_site_or_error(cell) for cell in chosen or cells if cell] or [_site_or_error("")]
        if sites := [site for site in found if isinstance(site, Site)]:
            started = True
            if not chosen and len(sites) == len(found) and len({site.bare for site in sites}) == 1:
                yield from (RootRow(site, number) for site in sites)  # a list on one line
            elif chosen:
                named_cells = enumerate(
                    zip_longest(header, table.cells(line, _delimiter(line, delimiter)), fillvalue="")
                )
                yield RootRow(sites[0], number, [pair for at, pair in named_cells if at not in columns])
            else:  # beside an address, a dotted word is just the site's name
                yield RootRow(min(sites, key=lambda site: site.bare), number)
        elif started or any(chosen) or any(map(_looks_meant, cells)):  # else it is a title, a header or units
            is_split = len(cells) > 1 and re.search(":.*@", line[:10_000])  # a cell may be half of a password
            why = "no root; quote an address that holds a comma" if is_split else found[0 if chosen else -1]
            yield InputError(f"{name}, line {number}: {why}")


def _cells(line: str, delimiter: str | None) -> list[str]:
    """A root may be followed by a comment."""
    cells = table.cells(line, _delimiter(line, delimiter))
    return [urls.trim(re.split(r"\s#", cell)[0]).strip("'`") if "#" in cell else cell for cell in cells]


def _delimiter(line: str, of_header: str | None) -> str | None:
    """A row may not keep to its header's."""
    return of_header if of_header and (of_header in line or '"' in line) else None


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
