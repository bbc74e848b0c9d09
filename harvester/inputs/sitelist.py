"""A list of sites whose columns may set each row's options, as a customer list does."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, Any, get_origin

from harvester.core import units
from harvester.core.errors import InputError
from harvester.crawl.roots import Site, read_roots
from harvester.formats import table
from harvester.formats.notes import quoted
from harvester.inputs import overrides
from harvester.inputs.overrides import OPTIONS, Overrides

_BY_HEADING = {table.heading(name) + s: name for name in overrides.NAMES for s in ("", "s")}
_RENAME = "If a column is not meant as an option, rename it"
_NUMBER = re.compile(r"\d{1,3}([, ]\d{3})+")


@dataclass
class SiteList:
    sites: dict[str, Site] = field(default_factory=dict)
    """By name, in the order first named."""
    columns: dict[str, Overrides] = field(default_factory=dict)
    """What its rows set for a site."""
    bad_lines: list[InputError] = field(default_factory=list)
    ignored: dict[str, None] = field(default_factory=dict)
    """The headings of the columns that hold neither roots nor options."""

    def add(self, site: Site) -> None:
        self.sites[site.name] = self.sites[site.name].merged(site) if site.name in self.sites else site

    def read(self, file: IO[bytes], name: str, *, with_options: bool) -> None:
        """A line with no root is passed over. A cell that cannot be used raises, lest its site run without it."""
        for row in read_roots(file, name):
            if isinstance(row, InputError):
                self.bad_lines.append(row)
                continue
            self.add(row.site)
            if with_options and row.cells:
                try:
                    self._take(row.site.name, row.cells)
                except InputError as error:
                    raise InputError(f"{name}, line {row.line}: {error}; nothing was changed. {_RENAME}") from None

    def resolve(self, resolver: Callable[[list[Site]], list[Site]]) -> None:
        """Replace the sites with those that `resolver` says they mean. Two that mean one site are merged."""
        typed, columns = list(self.sites.values()), self.columns
        self.sites, self.columns = {}, {}
        for site, meant in zip(typed, resolver(typed), strict=True):
            self.add(meant)
            if site.name in columns:
                self._set_options(meant.name, columns[site.name])

    def with_options(self, given: Overrides) -> list[tuple[Site, Overrides]]:
        """A row's cells count before what was `given` for all."""
        return [
            (site, _over(given, self.columns[name]) if name in self.columns else given)
            for name, site in self.sites.items()
        ]

    def _take(self, site: str, cells: Sequence[tuple[str, str]]) -> None:
        if cells[-1][1] and not cells[-1][0] and any(_option(heading) for heading, _ in cells):
            raise InputError("the row has more cells than the header; quote a cell that holds the separator")
        self.ignored |= {heading: None for heading, _ in cells if heading and not _option(heading)}
        if own := _parsed(tuple((name, cell) for heading, cell in cells if cell and (name := _option(heading)))):
            self._set_options(site, own)

    def _set_options(self, site: str, own: Overrides) -> None:
        earlier = self.columns.get(site, {})
        if differing := [name for name, value in own.items() if earlier.get(name, value) != value]:
            raise InputError(f"an earlier row gives {site} another {differing[0]}")
        self.columns[site] = _over(earlier, own) if earlier else own


def _over(base: Overrides, row: Overrides) -> Overrides:
    """Keeps what `base` unsets."""
    found = {name: None for name, value in base.items() if value is None} | overrides.merged(base, row)
    overrides.check_bounds(found)
    return found


@lru_cache(maxsize=256)
def _option(heading: str) -> str | None:
    return _BY_HEADING.get(table.heading(heading))


@lru_cache(maxsize=1024)
def _parsed(cells: tuple[tuple[str, str], ...]) -> Overrides:
    """A repeatable option takes as many columns as it has values."""
    values: dict[str, Any] = {}
    for name, cell in cells:
        if name == "label":
            values.setdefault(name, []).extend(re.split(r"[\s,;]+(?=[\w.-]+=)", cell))
        elif name in OPTIONS and get_origin(OPTIONS[name].type) is tuple:
            values.setdefault(name, []).append(cell)
        elif values.setdefault(name, value := _value(name, cell)) != value:
            raise InputError(f"two columns give {name}")
    return overrides.parse(values)


def _value(name: str, cell: str) -> Any:
    if name == "at":
        return re.sub(r"^(\d\d?:\d\d):00$", r"\1", cell)  # as a spreadsheet saves a time
    if name not in OPTIONS or OPTIONS[name].metadata["metavar"] == "BYTES":
        return cell
    kind: type = type(OPTIONS[name].default)
    try:
        if kind is bool:
            return units.FLAGS[cell.lower()]
        if kind is int:
            return int(re.sub("[, ]", "", cell) if _NUMBER.fullmatch(cell) else re.sub(r"[.,]0$", "", cell))
        return float(cell.replace(",", ".")) if kind is float and not _NUMBER.fullmatch(cell) else _text(name, cell)
    except (KeyError, ValueError):
        raise InputError(f"{name} takes {'yes or no' if kind is bool else 'a number'}, not {quoted(cell)}") from None


def _text(name: str, cell: str) -> str:
    return cell.lower() if name == "scope" else cell
