"""Parses a piece of XML strictly; failing that, repairs it; failing that, salvages it entry by entry.

lxml's own `recover` is never used: it turns `?a=1&b=2` into `?a=1=2` and yields half a URL from a cut file.
"""

import html
import re
from collections.abc import Iterator
from html.entities import html5

from lxml import etree

from harvester.core.model import Code
from harvester.formats.decode import DAMAGE
from harvester.formats.markup import PREFIX, Root, Tags, base_of, blanked
from harvester.formats.notes import Notes, quoted

Element = etree._Element

_CDATA_OR_COMMENT = r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
_FLAWS = re.compile(
    rf"""{_CDATA_OR_COMMENT}
       | &(?!(?:amp|lt|gt|quot|apos);)(?:(?P<name>[\w.:-]{{1,80}});|\#(?P<number>[0-9]{{1,9}}|[xX][0-9a-fA-F]{{1,8}});)?
       | (?P<stray><\?[^<>]*>|<!DOCTYPE[^<>]*>|</?{PREFIX}(?:urlset|sitemapindex)\b[^<>]*>)
       | <(?![^\W\d]|/)
       | \]\]>""",
    re.S | re.VERBOSE,
)
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]+")
_ILLEGAL_AT_EDGE = re.compile(rf"(?<=>)(\s*+){DAMAGE}\0|{DAMAGE}\0(?=\s*+<)")
_USED_PREFIX = re.compile(r"(?:<|\s(?=[\w.:-]{3,80}+=))(?!xml)([A-Za-z_][\w.-]{0,40}):[A-Za-z_]", re.ASCII)
_LONGEST_NAMESPACE = 256
_LONG_NAMESPACE = re.compile(
    rf"""xmlns(?<=\sxmlns)[^\s=<>]*+\s*+=\s*+(?:"[^"<]{{{_LONGEST_NAMESPACE}}}|'[^'<]{{{_LONGEST_NAMESPACE}}})"""
)
_ATTRIBUTE = re.compile(r"""\s++([^\s=<>]++)\s*+=\s*+("[^"<]*+"|'[^'<]*+')""")
_WITH_ATTRIBUTES = re.compile(
    rf"{_CDATA_OR_COMMENT}|<\?.*?(?:\?>|\Z)|(?P<tag><[^\s<>]++(?:{_ATTRIBUTE.pattern})++)", re.S
)
_FIELD = re.compile(
    rf"""{_CDATA_OR_COMMENT}
       | (<({PREFIX}\w++)(?:\s[^<>]*)?(?:/>|>(?:[^<]|<!\[CDATA\[(?:[^\]<]|\](?!\]>))*+\]\]>)*+</\2\s*>))""",
    re.S | re.VERBOSE,
)
_NESTED = re.compile(rf"<({PREFIX}(?:image|video|news|source|author))[\s>].*?(?:</\1\s*>|\Z)", re.S | re.I)
_TAG = re.compile(rf"{_CDATA_OR_COMMENT}|(</?[\w.:-]+)", re.S)


def entries(piece: str, root: Root, tags: Tags, notes: Notes) -> Iterator[Element]:
    """Yield the elements of one piece of the root's content."""
    try:
        yield from _parse(piece, root.bindings, root.base)
        return
    except etree.XMLSyntaxError as error:
        cause = re.sub(r", line \d+, column \d+.*| line \d+", "", str(error), flags=re.S)  # the piece's, not the file's
        cause = re.sub(r"\bpiece\b", "the root", cause)
    cause = "an & stands bare; write &amp;" if "EntityRef" in cause else quoted(cause)
    notes.add(Code.REPAIRED, f"repaired XML that is not well formed: {cause}")
    piece = _repaired(piece, root.entities, notes)
    try:
        yield from _parse(piece, _bindings(piece, root), root.base)
    except etree.XMLSyntaxError:
        yield from _salvaged(piece, root, tags, notes)


def _bindings(text: str, root: Root) -> dict[str, str]:
    """A namespace for each prefix that the text uses, declared or not."""
    used = list(dict.fromkeys(_USED_PREFIX.findall(text)))[:100]
    return {f"xmlns:{prefix}": root.bindings.get(f"xmlns:{prefix}", f"undeclared:{prefix}") for prefix in used}


def _parse(text: str, bindings: dict[str, str], base: str | None) -> Element:
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    if _LONG_NAMESPACE.search(text):
        text = _WITH_ATTRIBUTES.sub(
            lambda found: _ATTRIBUTE.sub(_shortened, found[0]) if found["tag"] else found[0], text
        )
    declarations = "".join(f' {name}="{uri}"' for name, uri in bindings.items()) + _base_attribute(base)
    return etree.fromstring(f"<piece{declarations}>{text}</piece>".encode(errors="surrogatepass"), parser)


def _shortened(attribute: re.Match[str]) -> str:
    """lxml copies a namespace into the tag of every element, so a huge one would multiply a file's size."""
    name, value = attribute.groups()
    is_long = name.partition(":")[0] == "xmlns" and len(value) > _LONGEST_NAMESPACE
    return f' {name}="urn:long"' if is_long else attribute[0]


def _base_attribute(base: str | None) -> str:
    return f' xml:base="{html.escape(base)}"' if base else ""


def _repaired(text: str, entities: frozenset[str], notes: Notes) -> str:
    def mend(flaw: re.Match[str]) -> str:
        found, name, number = flaw[0], flaw["name"], flaw["number"]
        if found.startswith("<![CDATA["):
            return found
        if found.startswith("<!--") or flaw["stray"]:
            return "" if flaw["stray"] or found.endswith("-->") else found
        if name in entities:
            notes.lose(Code.ENTITIES, "dropped values that use entities, which are never expanded or fetched")
            return DAMAGE
        if number:
            point = int(number[1:], 16) if number[0] in "xX" else int(number)
            return f"&#{point};" if point <= 0x10FFFF and not _ILLEGAL.match(chr(point)) else DAMAGE
        if name and f"{name};" in html5:
            return "".join(f"&#{ord(character)};" for character in html5[f"{name};"])
        return found.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    # A control character beside a tag is padding. Inside a value it is damage.
    text = _ILLEGAL_AT_EDGE.sub("", _ILLEGAL.sub(DAMAGE + "\0", text)).replace("\0", "")
    return _FLAWS.sub(mend, text)


def _salvaged(text: str, root: Root, tags: Tags, notes: Notes) -> Iterator[Element]:
    visible = blanked(text)
    openings = list(tags.opening.finditer(visible))
    read_to = 0
    for opening, stop in zip(openings, [*(match.start() for match in openings[1:]), len(text)], strict=False):
        _check_skipped(visible[read_to : opening.start()], tags, notes)
        closing = tags.closing.search(visible, opening.end(), stop)
        inside = text[opening.end() : closing.start() if closing else stop]
        read_to = closing.end() if closing else stop
        if (entry := _entry(opening, inside, root, tags)) is not None:
            yield entry
        else:
            notes.lose(Code.ENTRIES_LOST, f"could not read entries such as {quoted(inside.strip())}")
    _check_skipped(visible[read_to:], tags, notes)
    if not blanked(text + "x").endswith("x"):
        notes.lose(Code.ENTRIES_LOST, "a comment or CDATA section is never closed")


def _check_skipped(text: str, tags: Tags, notes: Notes) -> None:
    if tags.closing.search(text) if tags.has_header else re.search(r"loc\s*>", text, re.I):
        notes.lose(Code.ENTRIES_LOST, f"could not read entries such as {quoted(text.strip())}")


def _entry(opening: re.Match[str], inside: str, root: Root, tags: Tags) -> Element | None:
    """The entry as it stands; else with its tags in one case; else just those of its own fields that are whole."""
    name, needed = opening[1], "link|guid" if tags.has_header else "loc"
    for attempt in (str, _lowercased, _whole_fields):
        content = attempt(inside)
        if attempt is _whole_fields and not re.search(rf"<{PREFIX}(?:{needed})\b", content):
            return None
        entry = f"<{name}{_base_attribute(base_of(opening[0]))}>{content}</{name}>"
        try:
            return _parse(entry, _bindings(entry, root), root.base)[0]
        except etree.XMLSyntaxError:
            continue
    return None


def _lowercased(text: str) -> str:
    return _TAG.sub(lambda tag: tag[0].lower() if tag[1] else tag[0], text)


def _whole_fields(text: str) -> str:
    return "".join(field[1] or "" for field in _FIELD.finditer(_NESTED.sub("", _lowercased(text))))
