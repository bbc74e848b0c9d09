"""Writes small sitemaps, and reads a file to its end."""

import io
from typing import NamedTuple

from harvester.core.settings import Options
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError

SITE = "https://shop.test"
A, B, C = (f"{SITE}/{name}" for name in "abc")
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
EXTENSIONS = {
    "xhtml": "http://www.w3.org/1999/xhtml",
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
}
BINDINGS = f'xmlns="{NAMESPACE}"' + "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in EXTENSIONS.items())


class Reading(NamedTuple):
    kind: str | None
    """None if the file was unreadable."""
    entries: list
    children: list
    codes: set
    whole: bool

    @property
    def urls(self):
        return [entry["url"] for entry in self.entries]


def read(body, address=f"{SITE}/maps/sitemap.xml", charset=None, codings=(), **limits):
    notes = Notes()
    file = io.BytesIO(body.encode() if isinstance(body, str) else body)
    try:
        document = Document(
            file, Options(**limits), notes, address=address, site=SITE, charset=charset, codings=codings
        )
        entries = [row for batch in document for row in batch.rows()]
    except UnreadableError as error:
        return Reading(None, [], [], {error.code}, False)
    children = [(child.url, child.lastmod) for child in document.children]
    return Reading(document.kind, entries, children, {problem.code for problem in notes.problems("")}, notes.whole)


def url(loc, more=""):
    return f"<url><loc>{loc}</loc>{more}</url>"


def urlset(*entries, bindings=BINDINGS, encoding="UTF-8"):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n<urlset {bindings}>\n{"".join(entries)}\n</urlset>'


def index(*locs):
    return f"<sitemapindex>{''.join(f'<sitemap><loc>{loc}</loc></sitemap>' for loc in locs)}</sitemapindex>"


def rss(*items, attributes=""):
    header = f"<title>Shop</title><link>{SITE}/</link><image><url>{SITE}/logo.png</url></image>"
    return f"<rss {attributes}><channel>{header}{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>"


def atom(*entries, attributes=""):
    return f'<feed xmlns="http://www.w3.org/2005/Atom" {attributes}><link href="{SITE}/"/>{"".join(entries)}</feed>'
