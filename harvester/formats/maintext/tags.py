"""HTML split into tags and text, by one regular expression.

This takes half the time that lxml does, mostly because a site repeats its tags from page to page and each is read
once. It is also linear: the trees of libxml2 and Lexbor take quadratic time for an element with many attributes.
"""

import re
from typing import NamedTuple

from harvester.formats.maintext.roles import Role, role_of

BREAK = "\x1e"
"""Stands between two blocks of text. Python takes it for white space."""

# An unfinished token runs to the end of the page, so that no stretch of text is scanned again and again.
_IN_TAG = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*+"""
_TOKENS = [
    r"/[^>]*+",
    r'a(?= href="[^#"])|img(?= )',  # these seldom repeat, so their attributes are left out
    *(rf"(?i:{name}(?=[\s>])(?![^<>]*/>)[^<]*+(?:<(?!/{name})[^<]*+)*+<?)" for name in ("script", "style", "title")),
    # An icon or a menu is skipped whole, unless it holds a tag that calls for a closer look.
    r"svg[\s>][^<]*+(?:</?(?:path|g|use|circle|rect|line|polyline|polygon|title)\b[^<]*+)*+</svg",
    r"nav[\s>][^<]*+(?:<(?!/?(?:nav|script|main|h1)\b|!)[^<]*+)*+</nav",
    r"!--(?:-?(?=>)|[^-]*+(?:-(?!-!?>)[^-]*+)*+)",
    r"[!?][^>]*+",
    rf"[a-zA-Z]{_IN_TAG}",
]
_TOKEN = re.compile(rf"<({'|'.join(_TOKENS)})(?:>|{_IN_TAG}>?)", re.ASCII)
# Minified pages leave it to their styles to part the words of neighbours, as in <span>Ann</span><span>3 views</span>.
_END_OF_LABEL = re.compile(r"</(?<=\w</)(?:span|a|time|small)>(?=(?:</?(?:span|a|time|small)\b[^<>]*+>){1,6}+\w)")
_NAME = re.compile(r"/?([^\s/>]*)")
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_OFFER_FIELDS = ("price", "lowPrice", "highPrice", "priceCurrency", "availability")
_OFFER_IN_JSON = re.compile(rf'"(?:{"|".join(_OFFER_FIELDS)})"\s*+:\s*+(?:"([^"]{{0,80}})"|([\d.]++))')
_OFFER_IN_META = re.compile("(?:og|product):(?:(?:sale_)?price|availability)")
_EYE_ICON = re.compile(r"\b(?:fa|bi|icon|glyphicon)-eye\b")
_MOST_CACHED = 20_000
_LONGEST_CACHED = 400


class Tag(NamedTuple):
    gap: str
    """What the tag puts between the texts on its two sides."""
    step: int = 0
    """1 if it opens an element, -1 if it closes one, and 0 if it stands alone."""
    name: str = ""
    role: Role = "inline"
    fact: tuple[str, str] | None = None
    """What it says apart from the text, as (kind, value).

    The kinds are "title", "type", "offer", "script", "post" and "row", and schema.org's "headline" and "articleBody".
    """


def split(html: str) -> tuple[list[Tag], list[str]]:
    """The page's tags, and the texts before, between and after them. Entities stay as they are."""
    parts = _TOKEN.split(_END_OF_LABEL.sub(r"\g<0> ", html))
    return list(map(_TAGS.__getitem__, parts[1::2])), parts[::2]


def _read(token: str) -> Tag:
    named = _NAME.match(token)
    assert named
    name, rest = named[1].lower(), token[named.end() :]
    if token[0] in "!?" or name == "style":
        return Tag("")
    if token[0] == "/":
        return Tag(_gap(name, role_of(name)), -1, name)
    if name == "title":
        return Tag("", fact=("title", rest.partition(">")[2].removesuffix("<")))
    if name == "script":
        head, _, code = rest.partition(">")
        if "ld+json" not in head:
            return Tag("", fact=("script", ""))
        offer = " ".join(map("".join, _OFFER_IN_JSON.findall(code))).replace("\\/", "/")
        return Tag("", fact=("offer", offer) if offer else None)
    if token.endswith(("</svg", "</nav")):
        return Tag(BREAK if name == "nav" else "")
    attributes = {key.lower(): one or other or bare for key, one, other, bare in _ATTRIBUTE.findall(rest)}
    role = role_of(name, attributes.get("class", ""), attributes.get("id", ""), attributes.get("role", ""))
    if role == "link" and rest and attributes.get("href", "#").startswith("#"):
        role = "inline"  # it leads to no other page
    stands_alone = name in _VOID or rest.endswith(('"/', "'/", " /")) or rest == "/"
    # The icon is read as the word that it stands for, which shows that the number after it is a counter.
    gap = " views: " if _EYE_ICON.search(attributes.get("class", "")) else _gap(name, role)
    return Tag(gap, 0 if stands_alone else 1, name, role, _fact(name, attributes))


def _gap(name: str, role: Role) -> str:
    return "" if role in ("inline", "link") or name == "code" else BREAK


def _fact(tag: str, attributes: dict[str, str]) -> tuple[str, str] | None:
    if "entry-content" in attributes.get("class", "") and "itemprop" not in attributes:  # the hAtom microformat
        return "post", ""
    if "content" not in attributes and "itemprop" not in attributes:
        return ("row", "") if tag in ("tr", "dl") else None
    name = attributes.get("property") or attributes.get("name", "")
    value = (attributes.get("content") or attributes.get("href", "")).strip()
    if name == "og:type":
        return "type", value.lower()
    if attributes.get("itemprop") in ("headline", "articleBody"):
        return attributes["itemprop"], ""
    if attributes.get("itemprop") in _OFFER_FIELDS or _OFFER_IN_META.match(name):
        return "offer", value
    return None


class _Tags(dict[str, Tag]):
    """A cache of `_read`. Unlike `lru_cache`, it keeps no long key, so a hostile page cannot fill the memory."""

    def __missing__(self, token: str) -> Tag:
        tag = _read(token)
        if len(self) >= _MOST_CACHED:
            self.clear()
        if len(token) <= _LONGEST_CACHED:
            self[token] = tag
        return tag


_TAGS = _Tags()
