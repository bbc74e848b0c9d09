"""Which pages and which sitemaps count."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

import ada_url
import orjson

from harvester.core.model import Child, Code
from harvester.core.settings import Options, Scope
from harvester.crawl.records import Home, Record
from harvester.formats import document, parameters, urls
from harvester.formats.batch import Batch
from harvester.formats.clean import Cleaner
from harvester.formats.hosts import HostMap
from harvester.formats.notes import Notes, quoted
from harvester.formats.since import Since

_SITEMAP_NAME = re.compile(r"(?=.*sitemap).*\.xml(\.gz)?", re.I)


def matches(patterns: tuple[str, ...], url: str) -> bool:
    """A normal URL escapes spaces and letters beyond ASCII, so a pattern with one is tried on the unescaped URL."""
    return any(
        re.search(pattern, url) or ((" " in pattern or not pattern.isascii()) and re.search(pattern, _as_typed(url)))
        for pattern in patterns
    )


def is_chosen(url: str, include: tuple[str, ...], exclude: tuple[str, ...]) -> bool:
    return (not include or matches(include, url)) and not matches(exclude, url)


def matching(batch: Batch, include: tuple[str, ...], exclude: tuple[str, ...]) -> Batch:
    return batch.select(is_chosen(url, include, exclude) for url in batch.urls) if include or exclude else batch


def _as_typed(url: str) -> str:
    host = urls.host(url)
    return unquote(url.replace(host, ada_url.idna_to_unicode(host), 1) if "xn--" in host else url)


def is_fetched(url: str, depth: int, options: Options) -> bool:
    """A source is fetched even if --sitemap-include does not match it: it may be an index of files that do."""
    return not matches(options.sitemap_exclude, url) and (depth == 0 or is_included(url, options))


def recent(children: list[Child], options: Options) -> list[Child]:
    """Without those that their index dates before --since."""
    since = Since.of("--since", options.since)
    return [child for child in children if since.keeps(child.lastmod)]


def is_included(sitemap: str, options: Options) -> bool:
    return not options.sitemap_include or matches(options.sitemap_include, sitemap)


def rules_digest(options: Options, home: Home) -> str:
    """Changes whenever the same bytes could give another snapshot, which voids the validators.

    An option counts only when it is given, so that a new one has no site read again.
    """
    where = [home.base, home.named] if options.scope is Scope.DIRECTORY else []
    return hashlib.sha256(orjson.dumps([document.VERSION, home.moved_to, where, options.rereading])).hexdigest()[:12]


def were_read_alike(records: Iterable[Record], options: Options, home: Home) -> bool:
    """Whether reading these files again, unchanged, would give the same entries."""
    rules = rules_digest(options, home)
    return all(record.validators and record.validators.rules == rules for record in records if record.batches)


def bare_host(url: str) -> str:
    return urls.host(url).rstrip(".").removeprefix("www.")


def host_map(home: Home, options: Options) -> HostMap:
    """Local addresses go where the site is fetched, or follow its robots.txt to https or to `www.`."""
    is_same = home.moved_to and bare_host(home.moved_to) == bare_host(home.base)
    return HostMap(home.moved_to if is_same else home.base, options.map_host)


def cleaner(address: str, site: str, home: Home, options: Options, notes: Notes) -> Cleaner:
    """For the addresses in a file that is no sitemap."""
    return Cleaner(address, site, options.max_url_length, notes, host_map(home, options))


def split_guesses(batch: Batch) -> tuple[Batch, list[Child]]:
    """Set aside the entries that are named like sitemaps: some sites write an index as a urlset."""
    joined = "\n".join(batch.urls).lower()
    if ".xml" not in joined or "sitemap" not in joined:
        return batch, []
    named = [bool(_SITEMAP_NAME.fullmatch(url.partition("?")[0].rpartition("/")[2])) for url in batch.urls]
    guesses = batch.select(named)
    children = [Child(url, lastmod, guess=True) for url, lastmod in zip(guesses.urls, guesses.lastmods, strict=True)]
    return batch.select(not one for one in named), children


@dataclass(frozen=True)
class Pages:
    """The pages that one sitemap may list."""

    options: Options
    hosts: tuple[str, ...]
    folders: tuple[str, ...]

    @classmethod
    def of(cls, site: str, home: Home, sitemap: str, address: str, options: Options) -> "Pages":
        own = [origin for origin in (site, home.base, home.moved_to) if origin]
        # sitemaps.org, "Sitemap file location": its own folder; or the root, if robots.txt names it on another host.
        folders = [f"{origin}/" for origin in own] if urls.origin(sitemap) in home.named else []
        hosts = {"." + bare_host(origin) for origin in own}
        return cls(options, tuple(hosts), tuple(folders or {urls.folder(sitemap), urls.folder(address)}))

    def in_scope(self, url: str) -> bool:
        if self.options.scope is Scope.DIRECTORY:
            return url.startswith(self.folders)
        return self.options.scope is Scope.ANY or f".{urls.host(url).rstrip('.')}".endswith(self.hosts)

    def select(self, batch: Batch, notes: Notes) -> Batch:
        # URLs that share a prefix sort between the least and the greatest, so two checks often stand for all.
        least, greatest = min(batch.urls), max(batch.urls)
        shared = urls.folder(least) if self.options.scope is Scope.DIRECTORY else f"{urls.origin(least)}/"
        if not (least.startswith(shared) and greatest.startswith(shared) and self.in_scope(shared)):
            inside = list(map(self.in_scope, batch.urls))
            if not all(inside):
                example = quoted(batch.urls[inside.index(False)])
                message = f"dropped URLs outside the {self.options.scope}, such as {example}; --scope any keeps them"
                notes.add(Code.OUT_OF_SCOPE, message, inside.count(False))
            batch = batch.select(inside)
        if self.options.strip_param and batch:
            batch = parameters.stripped_batch(batch, self.options.strip_param)
        in_scope = len(batch)
        batch = matching(batch, self.options.include, self.options.exclude)
        notes.filtered += in_scope - len(batch)
        return batch
