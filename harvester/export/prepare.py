"""Turns clean entries into what the shards will hold: filled in, under each host, and in bytes."""

from collections.abc import Iterable, Iterator
from itertools import chain

from harvester.core.errors import InputError
from harvester.core.model import Row
from harvester.crawl.scope import split_guesses
from harvester.export import estimate, hosts
from harvester.export.database import Pile, pile_of
from harvester.export.options import ExportOptions
from harvester.export.source import Checked, Warn, one_by_one
from harvester.formats import urls
from harvester.formats.batch import Batch
from harvester.formats.document import PROTOCOL_URL
from harvester.formats.notes import quoted

_MOST_NAMES = 100


def host_names(entries: Iterable[Checked]) -> set[str]:
    """The hosts of the pages. With --base-url, a link may name one of them before any page does."""
    names = set()
    for _, row in chain.from_iterable(map(one_by_one, entries)):
        names.add(urls.host(row["url"]))
        if len(names) > _MOST_NAMES:
            raise InputError(f"--base-url is for one site's pages, but these are on more than {_MOST_NAMES} hosts")
    return names


def prepared(
    entries: Iterable[Checked], options: ExportOptions, names: set[str], warn: Warn
) -> Iterator[tuple[str, Pile]]:
    """The entries after their origins. `names` are the hosts that --base-url replaces, beside its own."""
    names = names.union(map(urls.host, options.bases))
    for checked in entries:
        if isinstance(checked[1], Batch) and (whole := _at_once(checked[1], options)):
            yield whole
        else:
            yield from _each(one_by_one(checked), options, names, warn)


def _at_once(batch: Batch, options: ExportOptions) -> tuple[str, Pile] | None:
    """What `_each` gives, if the entries are of one host, and it would neither change one nor warn of one."""
    if not batch or options.bases or (options.default_priority and None in batch.columns.get("priority", [None])):
        return None
    pages, origin = batch.urls, urls.origin(batch.urls[0])
    # URLs that share a prefix sort between the least and the greatest.
    if not (min(pages).startswith(origin + "/") and max(pages).startswith(origin + "/") and hosts.is_usable(origin)):
        return None
    if max(map(len, pages)) > PROTOCOL_URL or split_guesses(batch)[1]:
        return None
    bodies = options.syntax.entries(batch)
    if max(map(len, bodies)) > options.room.size:
        return None
    return origin, pile_of(zip(pages, batch.lastmods, bodies, strict=True))


def _each(
    rows: Iterable[tuple[int, Row]], options: ExportOptions, names: set[str], warn: Warn
) -> Iterator[tuple[str, Pile]]:
    written, room, bases = options.syntax.entry, options.room.size, options.bases
    for number, given in rows:
        _fill(given, options)
        for row in [hosts.rebased(given, names, base) for base in bases] if bases else (given,):
            url, body = row["url"], written(row)
            origin = urls.origin(url)
            if not url.startswith(origin + "/"):
                warn(number, f"left out: a URL on {quoted(origin)} holds a user name or a password")
            elif not hosts.is_usable(origin):
                warn(number, f"left out: {quoted(url)} has no valid host name")
            elif len(url) > PROTOCOL_URL:
                warn(number, f"left out: {quoted(url)} is over the protocol's {PROTOCOL_URL:,} characters")
            elif len(body) > room:
                warn(number, f"left out: {quoted(url)} takes {len(body):,} bytes, and a shard has room for {room:,}")
            else:
                if ".xml" in url.lower() and split_guesses(Batch({"url": [url]}))[1]:
                    warn(number, f"{quoted(url)} is written, but by its name harvesters read it as a sitemap")
                yield origin, pile_of([(url, row.get("lastmod"), body)])


def _fill(row: Row, options: ExportOptions) -> None:
    if (
        options.estimate_changefreq
        and "changefreq" not in row
        and (word := estimate.changefreq(row.get("modified", ())))
    ):
        row["changefreq"] = word
    if options.default_priority and "priority" not in row:
        row["priority"] = estimate.priority(row["url"])
