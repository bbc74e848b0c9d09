"""RSS 0.9 to 2.0, and Atom (RFC 4287), read as lists of pages."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import ClassVar
from urllib.parse import urljoin

from harvester.core.model import Row
from harvester.formats import urls
from harvester.formats.elements import XmlReader, name_of, text_of
from harvester.formats.markup import Tags
from harvester.formats.notes import Notes
from harvester.formats.repair import Element

_DATES = ("updated", "modified", "pubdate", "date", "published", "issued")  # the best first
_BASE = "{http://www.w3.org/XML/1998/namespace}base"


class RssReader(XmlReader):
    kind, tags = "rss", Tags(root="rss|rdf", entry="item", has_header=True)
    roots: ClassVar[tuple[str, ...]] = ("rss", "rdf")

    def rows(self, entries: Iterable[Element], notes: Notes) -> Iterator[Row]:
        for entry in entries:
            if name_of(entry.tag) in ("item", "entry"):
                fields = {name_of(element.tag): element for element in entry}
                date = next(filter(str.strip, (text_of(fields[name]) for name in _DATES if name in fields)), None)
                url = _link(entry) or _permalink(fields.get("guid", fields.get("id")))
                yield {"url": url, "lastmod": date}


class AtomReader(RssReader):
    kind, roots, tags = "atom", ("feed",), Tags(root="feed", entry="entry", has_header=True)


def _link(entry: Element) -> str | None:
    """RSS's link; else Atom's link to the entry itself, as a web page if there is a choice."""
    links = [element for element in entry if name_of(element.tag) == "link"]
    for link in links:
        if text := text_of(link).strip():
            return _resolved(text, link)
    links = [link for link in links if link.get("href") and link.get("rel", "alternate").endswith("alternate")]
    if not links:
        return None
    link = min(links, key=lambda link: "html" not in link.get("type", "text/html"))
    return _resolved(link.get("href", ""), link)


def _resolved(url: str, link: Element) -> str | None:
    """The URL under each `xml:base` that is in force at the link."""
    if urls.is_absolute(url):
        return url
    bases = [base for element in (link, *link.iterancestors()) if (base := element.get(_BASE))]
    try:
        return reduce(urljoin, [*reversed(bases), url])
    except ValueError:
        return None


def _permalink(guid: Element | None) -> str:
    if guid is None or guid.get("isPermaLink", "true").lower() == "false":
        return ""
    text = text_of(guid).strip()
    return text if urls.is_absolute(text) else ""
