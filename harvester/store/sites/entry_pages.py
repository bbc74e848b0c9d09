"""A site's entries a page at a time, for a caller that keeps nothing between pages but its place."""

import zlib
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from harvester.core.errors import BatchGoneError
from harvester.core.masking import masked
from harvester.core.model import Row
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchRef
from harvester.store.connect import Store
from harvester.store.sites import contents

_masks: dict[tuple[BatchRef, ...], compare.Masks] = {}
"""Of the last few sites that list some URL twice, since finding those takes all of a site's batches."""


class EntryPlace(NamedTuple):
    sitemap: str = ""
    """Masked, as in the entries. Sitemaps that differ only in their secrets count as one."""
    snapshot: int = 0
    """A checksum. If the sitemap has changed, it is begun again, so that none of its entries is missed."""
    entries: int = 0


def page(store: Store, site: str, place: EntryPlace, size: int) -> tuple[list[Row], EntryPlace | None]:
    """Each stored URL comes once, after the sitemap that lists it. With the place of the next page, if there is one."""
    held = contents.of(store, site)
    while True:
        try:
            found = list(islice(_onward(store, site, held, place), size + 1))
            return [row for _, row in found[:size]], found[size][0] if found[size:] else None
        except BatchGoneError:
            if held == (held := contents.of(store, site)):  # else a run has dropped the batch meanwhile
                raise


def _onward(store: Store, site: str, held: contents.Contents, place: EntryPlace) -> Iterator[tuple[EntryPlace, Row]]:
    refs, load = tuple(held.refs), partial(contents.load, store, site)
    masks = _masks.get(refs)
    if masks is None and sum(ref.entries for ref in refs) != held.urls:
        if len(_masks) > 8:
            _masks.clear()
        masks = _masks[refs] = compare.latest(list(refs), load)
    left = sorted((ref for ref in refs if _shown(ref) >= place.sitemap), key=_shown)
    for sitemap, group in groupby(left, _shown):
        batches = list(group)
        snapshot = zlib.crc32("".join(ref.digest for ref in batches).encode())
        skip, first = place.entries if place[:2] == (sitemap, snapshot) else 0, 0
        for ref in batches:
            if first + ref.entries > skip and (not masks or any(masks[ref])):
                batch = load(ref)
                stored = contents.has(store, site, batch.urls) if masks else []  # a removal may have been cut off
                for at, row in enumerate(batch.rows(site=site, sitemap=sitemap)):
                    if first + at >= skip and (not masks or (masks[ref][at] and stored[at])):
                        yield EntryPlace(sitemap, snapshot, first + at), row
            first += ref.entries


def _shown(ref: BatchRef) -> str:
    return masked(ref.sitemap)
