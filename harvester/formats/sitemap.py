"""Urlsets and indexes (sitemaps.org, 0.9), with Google's hreflang, image, video and news extensions."""

from collections.abc import Iterable, Iterator

from harvester.core.model import Code, Row
from harvester.formats import extended, plain
from harvester.formats.batch import Columns
from harvester.formats.elements import XmlReader, name_of, text_of
from harvester.formats.fields import FIELDS, NESTED, Shape
from harvester.formats.markup import Piece, Tags
from harvester.formats.notes import Notes
from harvester.formats.repair import Element

_BY_ELEMENT = {field.element: (field.name, field.shape) for field in FIELDS.values()}
_LINKS, _DETAILS, _LIST = Shape.LINKS, Shape.DETAILS, Shape.LIST_OF_DETAILS  # an enum's attributes are slow to get
_LONGEST_NAME = 64
_MOST_ATTRIBUTES = 16  # lxml lists them in quadratic time


class UrlsetReader(XmlReader):
    kind, roots, tags = "urlset", ("urlset",), Tags(root="urlset|sitemapindex", entry="url|sitemap")

    def columns(self, piece: Piece, notes: Notes) -> Columns:
        return self._by_pattern(piece.text) or super().columns(piece, notes)

    def _by_pattern(self, text: str) -> Columns | None:
        return plain.columns(text) or extended.columns(text, self.root.bindings, self.options.max_url_length)

    def split(self, text: str, expected: int | None) -> list[str]:
        parts = text.split("<url>")  # nearly always the entries, and far quicker than the pattern
        return parts if len(parts) - 1 == expected and "<!--" not in text else super().split(text, expected)

    def rows(self, entries: Iterable[Element], notes: Notes) -> Iterator[Row]:
        return rows(entries, notes, self.kind == "index")


class IndexReader(UrlsetReader):
    kind, roots = "index", ("sitemapindex",)

    def _by_pattern(self, text: str) -> Columns | None:
        quick = plain.columns(text, "sitemap")
        return quick and quick | {"child": [True] * len(quick["url"])}


def rows(entries: Iterable[Element], notes: Notes, in_index: bool = False) -> Iterator[Row]:
    """Yield each entry's raw values. A `<sitemap>` is marked as a child, wherever it stands."""
    for entry in entries:
        kind = name_of(entry.tag)
        if kind in ("url", "sitemap"):
            yield from _entry(entry, kind == "sitemap", notes)
        elif kind == "loc":
            notes.add(Code.REPAIRED, "took a <loc> that stands outside any entry")
            yield {"url": text_of(entry)} | ({"child": True} if in_index else {})
        elif len(entry):
            notes.add(Code.REPAIRED, "took entries from inside an element that the protocol does not have")
            yield from rows(entry, notes, in_index)


def _entry(entry: Element, child: bool, notes: Notes) -> list[Row]:
    row: Row = {"child": True} if child else {}
    found, nested = [row], []
    for element in entry:
        name = name_of(element.tag)
        # Some sites put the whole file in the image namespace.
        if name == "loc" or (name == "image:loc" and element.tag[:-3] == entry.tag[:-3]):
            if "url" in row:
                notes.add(Code.REPAIRED, "took every <loc> of an entry that has several")
                found.append(row := {"child": child})
            row["url"] = text_of(element)
        elif name in _BY_ELEMENT:
            field, shape = _BY_ELEMENT[name]
            if shape is _LINKS:
                if (language := element.get("hreflang")) and element.get("rel", "alternate").lower() == "alternate":
                    row.setdefault(field, {})[language.strip()] = element.get("href", "")
            elif shape is _LIST:
                row.setdefault(field, []).append(_details(element))
            else:
                row[field] = _details(element) if shape is _DETAILS else text_of(element)
        elif name in ("url", "sitemap"):
            nested.append(element)
    if nested:
        notes.add(Code.REPAIRED, "took entries from inside another entry")
        return [*(found if "url" in row else []), *rows(nested, notes)]
    if "url" not in row:
        row["url"] = entry.text or ""
        if row["url"].strip():
            notes.add(Code.REPAIRED, "took the text of an entry that has no <loc>")
    return found


def _details(parent: Element, prefix: str = "") -> Row:
    """An extension's values under their elements' names. Nested ones and attributes are `outer_inner`."""
    details: Row = {}
    if len(parent) == 0 and (text := (parent.text or "").strip()):
        details["loc"] = text
    for element in parent:
        name = prefix + name_of(element.tag).removeprefix("image:")
        if len(name) > _LONGEST_NAME:
            continue
        if name in NESTED:
            details |= _details(element, name + "_")
        elif not (text := _value(element, name).strip()):
            continue
        elif name == "tag":
            details.setdefault(name, []).append(text)
        elif name == "price":
            details.setdefault(name, []).append({"value": text, **dict(_attributes(element))})
        else:
            details[name] = text
            for key, value in _attributes(element):
                details[f"{name}_{key}"] = value
    return details


def _value(element: Element, name: str) -> str:
    """Markup in a title or a caption is dropped. In a URL it is damage."""
    return "".join(map(str, element.itertext())) if len(element) and not name.endswith("loc") else text_of(element)


def _attributes(element: Element) -> list[tuple[str, str]]:
    if not 0 < len(element.attrib) <= _MOST_ATTRIBUTES:
        return []
    return [(name_of(str(key)), str(value)) for key, value in element.items() if value]
