"""The shapes of the synthetic web: how many sites, which files each has, and what its second edition changes."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from random import Random
from typing import Literal, NamedTuple

from benchmarks import sitemaps

EDITED_ONE_IN = 100


class Changes(NamedTuple):
    added: int = 0
    changed: int = 0
    removed: int = 0


@dataclass(frozen=True)
class Shape:
    """Each site has a robots.txt that names an index of `files` files, each of `entries` entries."""

    kind: Literal["xml", "xml.gz", "rich", "text"]
    sites: int
    files: int
    entries: int
    latency: float = 0.0
    scheme: Literal["http", "https"] = "http"

    @property
    def urls_per_site(self) -> int:
        return self.files * self.entries

    @property
    def urls(self) -> int:
        return self.sites * self.urls_per_site

    @property
    def revision(self) -> Changes:
        """What the second edition changes in each site."""
        edited = len(range(0, self.entries, EDITED_ONE_IN))
        if self.kind == "text":
            return Changes(added=edited * self.files, removed=edited * self.files)
        return Changes(edited, edited, edited)


DEEP = Shape("xml.gz", sites=1, files=20, entries=50_000)
RICH = Shape("rich", sites=1, files=10, entries=20_000)
WIDE = Shape("xml", sites=1000, files=3, entries=100, latency=0.1)
WIDE_HTTPS = replace(WIDE, scheme="https")
MANY = Shape("xml", sites=10_000, files=3, entries=100, latency=0.1)
LARGE = Shape("text", sites=1, files=125, entries=20_000)
HUGE = Shape("text", sites=1, files=1250, entries=20_000)


def files(shape: Shape, site: int, root: str, revised: bool) -> Iterator[tuple[str, bytes]]:
    """The path and body of everything that one site serves."""
    children = []
    for number in range(shape.files):
        edited = revised and (shape.kind == "text" or number == 0)
        date = "2025-06-02" if edited else "2025-06-01"
        if shape.kind == "text":
            path, body = f"/sitemaps/{date}-{number}.txt.gz", _text(shape, site, root, number, edited)
        else:
            suffix = "xml" if shape.kind == "xml" else "xml.gz"
            path, body = f"/sitemaps/pages-{number}.{suffix}", _xml(shape, site, root, number, edited)
        children.append((root + path, date))
        yield path, body
    yield "/sitemap.xml", sitemaps.index(children)
    yield "/robots.txt", f"User-agent: *\nDisallow: /admin/\nDisallow: /cart\n\nSitemap: {root}/sitemap.xml\n".encode()


@cache  # the editions share most files, and are switched between runs
def _xml(shape: Shape, site: int, root: str, number: int, edited: bool) -> bytes:
    random = Random(f"{site}/{number}")
    pages = sitemaps.pages(random, root, _numbers(shape, number))
    if edited:
        for at in range(0, len(pages), EDITED_ONE_IN):
            pages[at] = pages[at]._replace(url=pages[at].url + "-new")
            pages[at + 1] = pages[at + 1]._replace(modified=pages[at + 1].modified + timedelta(days=30))
    body = sitemaps.rich_urlset(random, root, pages) if shape.kind == "rich" else sitemaps.urlset(pages, site + number)
    return body if shape.kind == "xml" else gzip.compress(body, compresslevel=6, mtime=0)


@cache
def _text(shape: Shape, site: int, root: str, number: int, edited: bool) -> bytes:
    urls = sitemaps.urls(Random(f"{site}/{number}"), root, _numbers(shape, number))
    if edited:
        urls[::EDITED_ONE_IN] = [url + "-new" for url in urls[::EDITED_ONE_IN]]
    # The quickest level, because the largest site is nearly 2 GB of text.
    return gzip.compress("\n".join([*urls, ""]).encode(), compresslevel=1, mtime=0)


def _numbers(shape: Shape, number: int) -> range:
    return range(number * shape.entries, (number + 1) * shape.entries)
