"""What a harvest forgives in silence and sitemaps.org's protocol does not. Pure."""

import re
from collections.abc import Iterator

from harvester.audit import extensions
from harvester.audit.findings import AuditCode
from harvester.core.model import Code
from harvester.formats import urls
from harvester.formats.batch import Columns
from harvester.formats.document import PROTOCOL_URL
from harvester.formats.fields import FIELDS, NAMESPACE
from harvester.formats.markup import PREFIX, Root, blanked
from harvester.formats.notes import quoted

Flaw = tuple[str, str]

_DECLARED = re.compile(r"""<\?xml[^<>]{0,100}?encoding\s*=\s*["']([^"']{1,40})""")
_DECLARATION = re.compile(r"<\?xml\s")
_OPENING = re.compile(rf"<({PREFIX})(\w+)")
_W3C_DATE = r"\d{4}(-\d\d(-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?)?)?"
_VALUES = {
    "lastmod": (_W3C_DATE, "a W3C date, such as 2026-05-10 or 2026-05-10T09:33:30Z"),
    "changefreq": ("[a-z]+", "in lower case"),
    "priority": (r"\+?[0-9]*\.?[0-9]*", "a decimal number, such as 0.5"),
}


def head_flaws(head: str, root: Root) -> Iterator[Flaw]:
    if _DECLARATION.search(blanked(head[: root.body_at].removeprefix("\ufeff")), 1):
        yield Code.REPAIRED, "not well formed: nothing may stand before <?xml, not even white space or a comment"
    if root.name not in ("urlset", "sitemapindex"):
        return
    tag = _root_tag(head, root)
    if (opening := _OPENING.match(tag)) and opening[2] != opening[2].lower() == root.name:
        yield Code.WRONG_ELEMENT, f"<{opening[2]}> must be in lower case"
    if not re.search(rf"""xmlns[^\s=]*\s*=\s*["']{re.escape(NAMESPACE)}["']""", tag):
        yield AuditCode.NAMESPACE, f'<{root.name}> needs xmlns="{NAMESPACE}"'
    if (declared := _DECLARED.search(head, 0, 4096)) and declared[1].lower() not in ("utf-8", "utf8", "us-ascii"):
        yield AuditCode.ENCODING, f"the file declares {quoted(declared[1])}; a sitemap must be in UTF-8"


def _root_tag(head: str, root: Root) -> str:
    return head[head.rfind("<", 0, root.body_at) : root.body_at]


def element_pattern(head: str, root: Root) -> re.Pattern[str]:
    """Finds the unknown and the empty elements of the root's namespace. Other matches are text to pass over."""
    opening = _OPENING.match(_root_tag(head, root))
    own = re.escape(opening[1]) if opening else ""
    return re.compile(
        rf"""<(?!/|url>|loc>|lastmod>\d|changefreq>\w|priority>\d|xhtml:|image:)  # the usual tags, quickly
             (?: !--.*?(?:-->|\Z) | !\[CDATA\[.*?(?:\]\]>|\Z)
               | (?P<foreign>[\w.-]++)(?=\s)[^<>]*?\sxmlns\s*=\s*["'](?!{re.escape(NAMESPACE)})[^<>]*+
                 (?:(?<=/)>|.*?(?:</(?P=foreign)\s*>|\Z))
               | {own}(?P<empty>lastmod|changefreq|priority)\s*+(?:/>|>\s*+(?:<!\[CDATA\[\s*+\]\]>\s*+)?</)
               | {own}(?!(?:urlset|sitemapindex|url|sitemap|loc|lastmod|changefreq|priority)[\s/>])
                 (?P<unknown>[^\W\d][\w.-]*+)(?=[\s/>]) )""",
        re.S | re.VERBOSE,
    )


def element_flaws(piece: str, pattern: re.Pattern[str], line: int) -> Iterator[tuple[str, str, int]]:
    """Each with its line, given that at which the piece starts."""
    counted = 0
    for match in pattern.finditer(piece):
        line, counted = line + piece.count("\n", counted, match.start()), match.start()
        if name := match["empty"]:
            yield Code.BAD_VALUE, f"<{name}> is empty; give it a value or leave it out", line
        elif name := match["unknown"]:
            hint = "; its names are in lower case" * (name != name.lower())
            yield Code.WRONG_ELEMENT, f"the protocol has no element {quoted(name)}{hint}", line


def entry_flaws(raw: Columns, kind: str) -> Iterator[Flaw]:
    """The flaws of some entries as they were written. A value that cannot be read at all is the cleaner's to report."""
    if kind in ("rss", "atom"):
        return
    texts = raw["url"]
    if urls.all_normal(texts) != texts:
        for text in map(urls.trim, texts):
            if not urls.is_absolute(text):
                yield Code.BAD_URL, f"{quoted(text)} is not absolute; start it with the scheme and the host"
            elif re.search(r"\s", text):
                yield Code.BAD_URL, f"{quoted(text)} has white space in it; write a space as %20"
    if max(map(len, texts)) > PROTOCOL_URL and (longest := max(map(len, map(urls.trim, texts)))) > PROTOCOL_URL:
        yield Code.URL_TOO_LONG, f"the URL has {longest:,} characters; the protocol allows {PROTOCOL_URL:,}"
    for name, (pattern, form) in _VALUES.items():
        matches = re.compile(rf"\s*(?:{pattern})\s*", re.ASCII).fullmatch
        for text in dict.fromkeys(raw.get(name, ())):
            if text and not matches(text) and FIELDS[name].read(text) is not None:
                yield Code.BAD_VALUE, f"the {name} {quoted(text)} is not {form}"
    yield from extensions.entry_flaws(raw)
    if kind == "urlset" and any(raw.get("child", ())):
        yield Code.WRONG_ELEMENT, "a urlset lists <url> elements, not <sitemap>"
