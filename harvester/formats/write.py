"""Entries to bytes. What is written here, `sitemap.py` reads back the same."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache, partial
from itertools import repeat
from typing import Any, NamedTuple

from harvester.core.model import Child, Row
from harvester.formats.batch import Batch
from harvester.formats.fields import FIELDS, NAMESPACE, NESTED, Field, Shape

_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML 1.0, 2.2: not even as references
_REFERENCES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"} | {
    space: f"&#{ord(space)};"
    for space in "\t\n\r"  # a parser changes it if it is not a reference (2.11, 3.3.3)
}
_NAME_START = (
    "A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f\u2c00-\u2fef"
    "\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd\U00010000-\U000effff"
)
NAME = re.compile(f"(?!xmlns$)[{_NAME_START}][{_NAME_START}0-9.\xb7\u0300-\u036f\u203f\u2040-]*")
"""What an element or an attribute may be called (XML 1.0, 2.3)."""

_MOST_ATTRIBUTES = 16

_PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n'
_XMLNS = f'xmlns="{NAMESPACE}"'
_NAMESPACES = {field.tag.partition(":")[0]: field.namespace for field in FIELDS.values() if field.namespace}
_EXTENSIONS = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _NAMESPACES.items())


class Frame(NamedTuple):
    """What stands before and after a file's entries."""

    head: bytes
    foot: bytes

    @property
    def size(self) -> int:
        return len(self.head) + len(self.foot)


class Syntax(NamedTuple):
    extension: str
    frame: Frame
    entry: Callable[[Row], bytes]
    entries: Callable[[Batch], list[bytes]]
    """What `entry` gives for each row, in less time."""


def xml_entry(row: Row) -> bytes:
    """A clean entry as a `<url>`, on one line."""
    text = f"<url><loc>{_escaped(row['url'])}</loc>"
    for name, written in _WRITERS:
        if name in row:
            text += written(row[name])
    return f"{text}</url>\n".encode()


def xml_entries(batch: Batch) -> list[bytes]:
    locs = _referenced(" ".join(batch.urls)).split(" ")  # a normal URL is printable, and has no space
    parts: list[Iterable[str]] = [repeat("<url><loc>"), locs, repeat("</loc>")]
    for name, written in _WRITERS:
        if not (column := batch.columns.get(name)):
            continue
        field = FIELDS[name]
        if None in column:
            parts.append(["" if value is None else written(value) for value in column])
        elif field.shape in (Shape.DATE, Shape.WORD):
            parts += repeat(f"<{field.tag}>"), column, repeat(f"</{field.tag}>")
        else:
            parts.append(map(written, column))
    return list(map(str.encode, map("".join, zip(*parts, repeat("</url>\n"), strict=False))))


def text_entry(row: Row) -> bytes:
    return f"{row['url']}\n".encode()


def text_entries(batch: Batch) -> list[bytes]:
    return [f"{url}\n".encode() for url in batch.urls]


def index_entry(child: Child) -> bytes:
    lastmod = f"<lastmod>{child.lastmod}</lastmod>" if child.lastmod else ""
    return f"<sitemap><loc>{_escaped(child.url)}</loc>{lastmod}</sitemap>\n".encode()


XML = Syntax(
    ".xml", Frame(f"{_PROLOG}<urlset {_XMLNS} {_EXTENSIONS}>\n".encode(), b"</urlset>\n"), xml_entry, xml_entries
)
TEXT = Syntax(".txt", Frame(b"", b""), text_entry, text_entries)
INDEX = Frame(f"{_PROLOG}<sitemapindex {_XMLNS}>\n".encode(), b"</sitemapindex>\n")


def writable(text: str) -> str:
    """The text without the characters that XML cannot hold. Those that part words, such as a form feed, are spaces."""
    return text if text.isprintable() else _ILLEGAL.sub(lambda found: " " * found[0].isspace(), text)


def _escaped(text: str) -> str:
    return _referenced(writable(text))


def _referenced(text: str) -> str:
    for special in _REFERENCES:
        if special in text:
            text = text.replace(special, _REFERENCES[special])
    return text


def _writer(field: Field) -> Callable[[Any], str]:
    """A function that gives the elements for a value of the field."""
    tag, order = field.tag, field.order.split()
    match field.shape:
        case Shape.DATE | Shape.WORD:
            return f"<{tag}>%s</{tag}>".__mod__
        case Shape.NUMBER:  # the schema's decimals have no exponent
            return lru_cache(maxsize=256)(lambda number: f"<{tag}>{Decimal(repr(number)):f}</{tag}>")
        case Shape.LINKS:
            return partial(_links, tag)
        case Shape.DETAILS:
            return partial(_extension, tag, order)
        case Shape.LIST_OF_DETAILS:
            return lambda items: "".join([_extension(tag, order, item) for item in items])


def _links(tag: str, links: dict[str, str]) -> str:
    pairs = sorted(links.items())
    return "".join([f'<{tag} rel="alternate" hreflang="{_escaped(key)}" href="{_escaped(to)}"/>' for key, to in pairs])


def _extension(tag: str, order: list[str], details: Row) -> str:
    """Unfolds the `outer_inner` names. Those that the schema lacks come last, so that no stored value is lost."""
    prefix, left, text = tag.partition(":")[0], dict(sorted(details.items())), ""
    for name in order:
        if name in NESTED:
            inner = "".join(_take(prefix, part, f"{name}_{part}", left) for part in NESTED[name])
            text += inner and f"<{prefix}:{name}>{inner}</{prefix}:{name}>"
        elif name in left:
            text += _take(prefix, name, name, left)
    for name in list(left):
        text += _take(prefix, name, name, left)
    return f"<{tag}>{text}</{tag}>"


def _take(prefix: str, name: str, key: str, left: Row) -> str:
    """Write the value under `key`, and remove it and its attributes from `left`."""
    if (value := left.pop(key, None)) is None:
        return ""
    tag = f"{prefix}:{name}"
    if name == "tag":
        return "".join(_element(tag, item, ()) for item in value)
    if name == "price":
        return "".join(
            _element(tag, item["value"], sorted(pair for pair in item.items() if pair[0] != "value")) for item in value
        )
    start = key + "_"
    own = [other for other in left if other.startswith(start) and NAME.fullmatch(other[len(start) :])]
    return _element(tag, value, [(other[len(start) :], left.pop(other)) for other in own[:_MOST_ATTRIBUTES]])


def _element(tag: str, text: str, attributes: Iterable[tuple[str, str]]) -> str:
    written = "".join(f' {name}="{_escaped(value)}"' for name, value in attributes)
    return f"<{tag}{written}>{_escaped(text)}</{tag}>"


_WRITERS = [(name, _writer(field)) for name, field in FIELDS.items()]
