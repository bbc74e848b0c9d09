"""Finds an XML file's root and cuts its body between entries, so that it can be parsed a piece at a time.

Each piece is parsed under a root of its own. That bounds memory, confines a repair to the piece that needs it, and
keeps the DOCTYPE, with any entities that it declares, away from the parser.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from harvester.core.forks import cached_property
from harvester.core.model import Code
from harvester.formats.notes import Notes, quoted

PREFIX = r"(?:[\w.-]{1,40}:)?"
_OWN_PREFIX = rf"(?!image:|video:|news:|media:){PREFIX}"
_ATTRIBUTES = r"""(?:[^<>"']|"[^<"]*"|'[^<']*')*+"""

_LARGEST_ENTRY = 4 * 1024 * 1024
_MOST_FEED_TRIES = 5  # each scans the rest of the head
_TAIL = 4096  # characters, in which an entry nearly always ends
# Starts at the "!": a search is quickest for a rare first character.
_OPAQUE = re.compile(r"(!(?<=<!)(?:--.*?(?:-->|\Z)|\[CDATA\[.*?(?:\]\]>|\Z)))", re.S)
_ROOTLESS = re.compile(r"<(?:url|(sitemap))>\s*+<loc>", re.I)
_FEED_ENTRY = re.compile(rf"<{PREFIX}(?:item|entry)[\s>]", re.I)
_FEED_LINK = re.compile(rf"<{PREFIX}(?:link|guid|id)[\s>]", re.I)
_PROLOG = re.compile(r"[\s\ufeff]+|<\?[^<>]*>|<!--.*?(?:-->|\Z)|<!DOCTYPE[^\[<>]*+(?:\[.*?(?:\]\s*+>|\Z)|>)", re.S)
_BINDING = re.compile(r"""\s(xmlns(?::(?!xml)[A-Za-z_][\w.-]{0,40})?)\s*=\s*["']([^"']*)""", re.ASCII)
_BASE = re.compile(r"""\sxml:base\s*=\s*("[^"]{0,2048}"|'[^']{0,2048}')""")
_ENTITY = re.compile(r"<!ENTITY\s+(?:%\s+)?([^\s<>]+)")


@dataclass(frozen=True)
class Tags:
    """The names of a format's root and of its entries, as regular expressions."""

    root: str
    entry: str
    has_header: bool = False
    """Whether the root holds things other than entries, as a feed's does."""

    @cached_property
    def opening(self) -> re.Pattern[str]:
        return re.compile(rf"<({_OWN_PREFIX}(?:{self.entry}))(?=[\s/>]){_ATTRIBUTES}>?", re.I)

    @cached_property
    def closing(self) -> re.Pattern[str]:
        return re.compile(rf"</{_OWN_PREFIX}(?:{self.entry})\s*>", re.I)

    @cached_property
    def boundary(self) -> re.Pattern[str]:
        return re.compile(rf"{self.closing.pattern}(?=\s*<{_OWN_PREFIX}(?:{self.entry})[\s>])", re.I)

    @cached_property
    def end(self) -> re.Pattern[str]:
        return re.compile(rf"</{PREFIX}(?:{self.root})\s*>", re.I)


@dataclass(frozen=True)
class Root:
    """What the head of an XML file says."""

    name: str
    bindings: dict[str, str]
    base: str | None
    entities: frozenset[str]
    empty: bool
    body_at: int


class Piece(NamedTuple):
    """A run of whole entries."""

    text: str
    skipped_lines: int = 0
    """The line ends between the last piece, or the start of the file, and this one."""


@cache
def _roots_and_pages(*names: str) -> re.Pattern[str]:
    roots = "|".join(("urlset", "sitemapindex", *names))
    return re.compile(
        rf"""<(?: !--.*?(?:-->|\Z)
                | (?P<quoting>script|textarea)\b.*?(?:</(?P=quoting)|\Z)
                | (?P<page>html|head|body|!doctype\s+html)\b
                | {PREFIX}(?P<root>{roots})(?=[\s/>])(?P<attributes>[^<>]*)>? )""",
        re.S | re.I | re.VERBOSE,
    )


def find_root(head: str, notes: Notes, *names: str) -> Root | None:
    """A sitemap's root, or one with these names, whatever was printed before it."""
    in_page, feed_tries = False, _MOST_FEED_TRIES
    for match in _roots_and_pages(*names).finditer(head):
        in_page = in_page or bool(match["page"])
        name = (match["root"] or "").lower()
        is_root = name in ("urlset", "sitemapindex") or bool(name and not in_page)
        if name and not is_root and feed_tries:
            is_root, feed_tries = _has_feed_entry(head[match.end() :], name), feed_tries - 1
        if is_root:
            before, attributes = head[: match.start()], match["attributes"]
            if junk := _beside_prolog(before):
                notes.add(Code.REPAIRED, f"skipped text before the XML: {quoted(junk)}")
            if entities := frozenset(_ENTITY.findall(before)):
                notes.add(Code.ENTITIES, "the file declares entities, which are never expanded or fetched")
            # Of a namespace only the words matter, and lxml refuses one that is not a valid URI.
            declared = _BINDING.findall(attributes)[:100]
            bindings = {key: "urn:" + re.sub("[^A-Za-z]", "", uri[:100]) for key, uri in declared}
            return Root(name, bindings, base_of(attributes), entities, match[0].endswith("/>"), match.end())
    if not in_page and (first := _ROOTLESS.search(blanked(head))):
        notes.add(Code.REPAIRED, "took entries that stand in no <urlset> or <sitemapindex>")
        return Root("sitemapindex" if first[1] else "urlset", {}, None, frozenset(), False, first.start())
    return None


def _has_feed_entry(rest: str, root: str) -> bool:
    """A web page may have an element that is named like a feed's root, such as a licence in RDF or a component."""
    content = re.split(rf"</{PREFIX}{root}\s*>", blanked(rest), maxsplit=1, flags=re.I)[0]
    entry = _FEED_ENTRY.search(content)
    return bool(entry and _FEED_LINK.search(content, entry.end()))


def _beside_prolog(text: str) -> str:
    """What stands there but declarations, comments and white space."""
    return " ".join(filter(None, _PROLOG.split(text[:65536])))


def base_of(tag: str) -> str | None:
    """The `xml:base` in an opening tag."""
    found = _BASE.search(tag)
    return found and html.unescape(found[1][1:-1])


def is_web_page(head: str) -> bool:
    return any(match["page"] for match in _roots_and_pages().finditer(head))


def blanked(text: str) -> str:
    """The text with spaces for its comments and CDATA sections, so that any tag found in it is a real one."""
    if "!" not in text:
        return text
    *parts, rest = _OPAQUE.split(text)
    sections = zip(parts[::2], parts[1::2], strict=True)
    return "".join([*(before[:-1] + " " * (1 + len(section)) for before, section in sections), rest])


def pieces(texts: Iterator[str], tags: Tags, notes: Notes, skipped: int) -> Iterator[Piece]:
    """Yield the root's content, before which `skipped` lines end."""
    held, in_header = "", tags.has_header
    for text in texts:
        held += text
        if in_header and (first := tags.opening.search(blanked(held))):
            skipped += held.count("\n", 0, first.start())
            held, in_header = held[first.start() :], False
        if len(held) < 65536:
            continue
        cut = _last_boundary(held, tags)
        if not cut and len(held) > _LARGEST_ENTRY // 2 and (opening := _last(tags.opening, blanked(held))):
            cut = opening.start()
        if cut:
            yield Piece(held[:cut], skipped)
            held, skipped = held[cut:], 0
        elif len(held) > _LARGEST_ENTRY:
            notes.lose(Code.ENTRIES_LOST, f"skipped more than {_LARGEST_ENTRY:,} characters in which no entry ends")
            if not blanked(held + "x").endswith("x"):
                return  # inside a comment: what follows only looks like entries
            held, skipped = "", skipped + held.count("\n")
    yield Piece(_last_piece(held, tags, notes), skipped)


def _last_boundary(text: str, tags: Tags) -> int:
    """Where the last entry that another follows ends, or 0."""
    # Where there is no comment, all is visible again after any "]]>". So the tail can be blanked alone.
    tail = max(0, text.rfind("]]>", 0, -_TAIL)) if "!" in text and text.rfind("<!--") < 0 else 0
    for start in (tail, 0) if tail else (0,):
        if boundary := _last(tags.boundary, blanked(text[start:])):
            return start + boundary.end()
    return 0


def _last_piece(text: str, tags: Tags, notes: Notes) -> str:
    visible = blanked(text)
    end, opening, closing = (_last(pattern, visible) for pattern in (tags.end, tags.opening, tags.closing))
    closed_to, last_at = closing.end() if closing else 0, opening.start() if opening else -1
    if end and last_at < end.start():
        if after := _beside_prolog(text[end.end() :]):
            notes.add(Code.REPAIRED, f"skipped text after the XML: {quoted(after)}")
        return text[: closed_to if tags.has_header and last_at < closed_to else end.start()]
    if notes.whole:
        notes.lose(Code.TRUNCATED, "the file ends before its closing tag; the entries before the cut were kept")
    return text[: max(closed_to, 0 if tags.has_header else last_at)]


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    for start in (max(0, len(text) - 256), max(0, len(text) - _TAIL), 0):
        if matches := list(pattern.finditer(text, start)):
            return matches[-1]
    return None
