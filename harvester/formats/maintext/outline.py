"""An HTML page as a flat list of pieces of text, and the range of that list that each element covers."""

from collections import defaultdict
from dataclasses import dataclass
from operator import add, itemgetter

from harvester.formats.maintext.roles import Role
from harvester.formats.maintext.tags import split

Span = tuple[int, int]
"""The start and end of a range of pieces."""

NO_PARENT = -1

_DEEPEST = 100  # the rules take time for each element that a piece is in, so deeper elements are not recorded
_BLOCKS = "p div ul ol dl table form pre blockquote h1 h2 h3 h4 h5 h6 section article aside nav header footer main"
_ENDS_UNCLOSED = {
    **dict.fromkeys(_BLOCKS.split(), ("p",)),
    **dict.fromkeys(("dd", "dt"), ("p", "dd", "dt")),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    "li": ("p", "li"),
    "tr": ("p", "td", "th", "tr"),
    "a": ("a",),
}
"""The open elements that each start tag ends, since their end tags may be left out."""


@dataclass
class Outline:
    pieces: list[str]
    spans: defaultdict[Role, list[Span]]
    """The elements of each role, children before their parents."""
    parents: dict[int, int]
    """From the start of each paragraph or headline to the start of its parent."""
    facts: defaultdict[str, list[tuple[int, str]]]
    """The values of each kind of `Tag.fact`, each after its place among the pieces."""


def outline_of(html: str) -> Outline:
    tags, texts = split(html)
    pieces = [texts[0], *map(add, map(itemgetter(0), tags), texts[1:]), ""]
    outline = Outline(pieces, defaultdict(list), {}, defaultdict(list))
    opened: list[tuple[str, Role, int]] = [("", "block", NO_PARENT)]
    open_by_name: defaultdict[str, int] = defaultdict(int)

    def close(end: int) -> str:
        name, role, start = opened.pop()
        open_by_name[name] -= 1
        if role == "inline":
            return name
        if len(opened) <= _DEEPEST and not (open_by_name["pre"] or open_by_name["code"]):  # a `comment` in code is text
            outline.spans[role].append((start, end))
            if role == "paragraph" or role == "headline":
                outline.parents[start] = opened[-1][2]
        return name

    for place, (_, step, name, role, fact) in enumerate(tags, 1):
        if fact:
            outline.facts[fact[0]].append((place, fact[1]))
        if step > 0:
            while opened[-1][0] in _ENDS_UNCLOSED.get(name, ()):
                close(place)
            opened.append((name, role, place))
            open_by_name[name] += 1
        elif step and open_by_name[name] and name not in ("body", "html"):
            while close(place) != name:
                pass
    while len(opened) > 1:
        close(len(tags) + 1)
    return outline
