"""A site's entries a page at a time, for a caller that keeps nothing between pages but its place.

Between two pages, a URL can move into a sitemap that the caller has already been given. So the sitemaps are divided
into shares, and the place has a checksum of each share that was given. A share that has changed since is given again.
The listing ends when the caller has had every share as it now stands.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from harvester.core.errors import BatchGoneError
from harvester.core.masking import masked
from harvester.core.model import Row
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchRef
from harvester.store.connect import Store
from harvester.store.sites import contents, pages

_SHARES = 128
"""More would repeat fewer entries after a change, but make the cursor longer. It is now about 1 KB at most."""

_masks: dict[tuple[BatchRef, ...], compare.Masks] = {}
"""Of the last few sites that list some URL twice, since finding those takes all of a site's batches."""


class EntryPlace(NamedTuple):
    given: dict[int, int]
    """The checksum of each share that the caller has had in full."""
    share: int = 0
    """The share that is being given."""
    checksum: int = 0
    entries: int = 0
    """How many of that share's entries the caller has passed. They count only while its checksum is the same."""


def page(store: Store, site: str, place: EntryPlace, size: int) -> tuple[list[Row], EntryPlace | None]:
    """With the place of the next page, if there is one. Each URL comes once, unless the site changes meanwhile."""
    held = contents.of(store, site)
    while True:
        try:
            found = list(islice(_onward(store, site, held, place), size + 1))
            return [row for _, row in found[:size]], found[size][0] if found[size:] else None
        except BatchGoneError:
            if held == (held := contents.of(store, site)):  # else a run has dropped the batch meanwhile
                raise


def _onward(store: Store, site: str, held: contents.Contents, place: EntryPlace) -> Iterator[tuple[EntryPlace, Row]]:
    masks, given = _masks_of(store, site, held), place.given
    shares: dict[int, list[BatchRef]] = defaultdict(list)
    for ref in sorted(held.refs, key=lambda ref: ref.sitemap):
        shares[zlib.crc32(masked(ref.sitemap).encode()) % _SHARES].append(ref)

    # The shares before the caller's place come last, so that a busy sitemap cannot hold up the others.
    for share in sorted(shares, key=lambda share: (share - place.share) % _SHARES):
        checksum = _checksum(shares[share], masks)
        if given.get(share) == checksum:
            continue
        skip = place.entries if (share, checksum) == (place.share, place.checksum) else 0
        for number, row in _rows(store, site, shares[share], masks, skip):
            yield EntryPlace(given, share, checksum, number), row
        given = given | {share: checksum}


def _masks_of(store: Store, site: str, held: contents.Contents) -> compare.Masks:
    """Which of a URL's entries is the one to give. Empty if every entry is."""
    if sum(ref.entries for ref in held.refs) == held.urls:
        return {}
    masks = _masks.get(tuple(held.refs))
    if masks is None:
        if len(_masks) > 8:
            _masks.clear()
        masks = _masks[tuple(held.refs)] = compare.latest(held.refs, partial(contents.load, store, site))
    return masks


def _checksum(refs: list[BatchRef], masks: compare.Masks) -> int:
    """It covers the masks too, because an unchanged batch takes over a URL when another stops listing it."""
    checksum = 0
    for ref in refs:
        checksum = zlib.crc32(ref.digest.encode(), checksum)
        if masks and 0 in masks[ref]:
            checksum = zlib.crc32(masks[ref], checksum)
    return checksum


def _rows(store: Store, site: str, refs: list[BatchRef], masks: compare.Masks, skip: int) -> Iterator[tuple[int, Row]]:
    """The entries after the first `skip`, each with its number in these batches."""
    first, has_pages = 0, pages.checking(store, site).has_pages
    for ref in refs:
        if first + ref.entries > skip and (not masks or any(masks[ref])):
            batch = contents.load(store, site, ref)
            if has_pages:
                batch = pages.as_told(store, site, batch)
            stored = contents.has(store, site, batch.urls) if masks else []  # a removal may have been cut off
            for at, row in enumerate(batch.rows(site=site, sitemap=masked(ref.sitemap))):
                if first + at >= skip and (not masks or (masks[ref][at] and stored[at])):
                    yield first + at, row
        first += ref.entries
