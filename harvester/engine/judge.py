"""Compares what consumers have been told with what the files now list. Every moved lastmod is found here.

Consumers hold each URL with the latest lastmod that the site's listed and left batches give it (batches.lua explains
those states). Each step below keeps that true. So judging can be cut off anywhere and begun again, and no event is
lost or repeated.

A stand-in is a left batch that is made here, to hold announced lastmods that no other batch has for the moment.
"""

from collections import defaultdict
from collections.abc import Iterator

from harvester.crawl.removals import LONGEST_WAIT, mark_fleeting
from harvester.engine.evidence import Weigher
from harvester.formats.batch import MOST, Batch
from harvester.snapshots import compare, cut
from harvester.snapshots.stored import BatchRef
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Lease
from harvester.store.sites import contents
from harvester.store.sites.holdings import Holdings
from harvester.store.sites.steps import NO_NEWS, Steps

_MOST_RIVALS = 16
"""A visit reads so many rivals: batches of other files, which may give the same URLs other lastmods."""


class Judge:
    def __init__(self, lease: Lease, steps: Steps, claim: Claim | None = None) -> None:
        self._lease, self._steps = lease, steps
        self._weigher = Weigher(lease.run, steps, claim)
        self._backdated: list[tuple[BatchRef, BatchRef]] = []
        self._redated = compare.Redated()

    def site(self, held: Holdings) -> list[BatchRef]:
        """Judge all the site's batches. Gives the batches of the URLs that no file lists, each URL once."""
        left = mark_fleeting(held.left, held.records)
        found = compare.differences(held.listed + left, held.listed + held.unjudged, self.load, held.urls)
        self._note_moves(held, found.redated, found.overlapping)
        self._announce_later_dates(held.unjudged, found.redated, found.overlapping)
        return self._shrink_left(held.left, found)

    def files(self, visited: Holdings) -> bool:
        """Judge the batches of the files that a visit has read. Gives whether a sweep is needed soon.

        One is if URLs are unlisted, or if judging is put off because it would take reading too many rivals.
        """
        left = [ref for ref in visited.left if ref.sitemap in visited.records]
        unjudged = [ref for ref in visited.unjudged if ref.sitemap in visited.records]
        old, new = visited.listed + mark_fleeting(left, visited.records), visited.listed + unjudged
        found = compare.differences(old, new, self.load)

        redated: compare.Redated | None = found.redated
        has_news = found.redated.count or found.earliest_unmatched
        # If the comparison has met every duplicate entry that the site has, no other file lists these URLs.
        duplicates_on_site = visited.entries - visited.urls
        if has_news and found.repeats != duplicates_on_site:
            redated = self._against_other_files(old, new, visited)
        if redated is None:
            return True
        self._note_moves(visited, redated, found.overlapping)
        self._announce_later_dates(unjudged, redated, found.overlapping)
        return bool(self._shrink_left(left, found))

    def announce_earlier_dates(self, *, are_held: bool) -> list[BatchRef]:
        """After `site`, in a sweep's last pass. Gives the stand-ins of those that wait for another sweep.

        They wait as removals do, since the entry with the later date may only have moved to a file that was not read.
        """
        waiting = []
        for stand_in, ref in self._backdated:
            if are_held and stand_in.waited < LONGEST_WAIT:
                waiting.append(stand_in)
            else:
                backdated = _moved(self._redated.batch(ref, self.load), forward=False)
                self._steps.drop(stand_in, self._weigher.news(ref, backdated))
        return waiting

    def load(self, ref: BatchRef) -> Batch:
        return contents.load(self._lease.run.store, self._lease.run.site, ref)

    def _against_other_files(
        self, old: list[BatchRef], new: list[BatchRef], visited: Holdings
    ) -> compare.Redated | None:
        """Compare again, with the other files' newest batches on both sides. None if older ones could matter."""
        held = self._lease.holdings()
        others = [ref for ref in held.listed + held.left if ref.sitemap not in visited.records and not ref.undated]
        others.sort(key=lambda ref: ref.newest, reverse=True)
        rivals, unread = others[:_MOST_RIVALS], others[_MOST_RIVALS:]
        found = compare.differences(old + rivals, new + rivals, self.load)

        newest_unread = unread[0].newest if unread else ""
        if not newest_unread or found.repeats == held.entries - held.urls:
            return found.redated
        # An unread batch may have the earlier date of a URL for which none was found, or a date that was announced.
        later_dates = (_moved(batch, forward=True) for _, batch in found.redated.batches(self.load))
        may_be_announced = any(date <= newest_unread for batch in later_dates for date in batch.columns["lastmod"])
        return None if found.earliest_unmatched or may_be_announced else found.redated

    def _note_moves(self, held: Holdings, redated: compare.Redated, overlapping: set[str]) -> None:
        """A URL that moved in two files is redated in only one, so such files are also compared each by itself."""
        moved = redated.by_file.copy()
        for sitemap in moved.keys() & {ref.sitemap for ref in held.unjudged if ref.digest in overlapping}:
            old, new = ([ref for ref in refs if ref.sitemap == sitemap] for refs in (held.left, held.unjudged))
            moved[sitemap] = max(moved[sitemap], compare.differences(old, new, self.load).redated.count)
        self._weigher.note_moves(moved, held.records)

    def _announce_later_dates(self, unjudged: list[BatchRef], redated: compare.Redated, overlapping: set[str]) -> None:
        """A batch's lastmods count as announced once it is judged.

        So a batch that shares URLs with another unjudged one, which may have the news of them, is judged after all the
        announcements. Meanwhile its own changed entries stand in for it.
        """
        postponed: list[BatchRef] = []
        stand_ins: list[BatchRef] = []
        for ref in unjudged:
            changed = _moved(redated.batch(ref, self.load), forward=True) if ref in redated else None
            if ref.digest not in overlapping or len(changed or ()) == ref.entries:
                self._steps.judged(ref, self._weigher.news(ref, changed))
                continue
            postponed.append(ref)
            if changed:
                stand_in, packed = BatchRef.of(ref.sitemap, changed.known())
                self._steps.put(stand_in, packed, self._weigher.news(ref, changed))
                stand_ins.append(stand_in)
        for ref in postponed:
            self._steps.judged(ref, NO_NEWS)
        for stand_in in stand_ins:
            self._steps.drop(stand_in)

    def _shrink_left(self, left: list[BatchRef], found: compare.Differences) -> list[BatchRef]:
        """Replace left batches by just those entries that still matter. Gives the batches of the unlisted ones."""
        stored = {ref.name: ref for ref in left}
        kept: set[str] = set()

        def put(ref: BatchRef, packed: bytes | None) -> BatchRef:
            kept.add(ref.name)
            if stored.get(ref.name) != ref:
                self._steps.put(ref, None if ref.name in stored else packed)
            return ref

        unlisted = [put(ref, packed) for ref, packed in self._unlisted_entries(found.unlisted)]

        # A date that has moved back stays as it was, in a stand-in, until the step that announces it drops that.
        self._redated = found.redated
        for ref, batch in found.redated.batches(self.load):
            if backdated := _moved(batch, forward=False):
                columns = dict(backdated.columns)
                columns["lastmod"] = columns.pop("previous_lastmod")
                stand_in, packed = BatchRef.of(ref.sitemap, Batch(columns))
                stand_in = stand_in.but(waited=stored.get(stand_in.name, stand_in).waited)
                self._backdated.append((put(stand_in, packed), ref))

        for ref in left:
            if ref.name not in kept:
                self._steps.drop(ref)
        return unlisted

    def _unlisted_entries(self, masks: compare.Masks) -> Iterator[tuple[BatchRef, bytes | None]]:
        """In few batches, or each visit to a busy feed would leave one more. New batches come with their entries."""
        alike: dict[BatchRef, list[BatchRef]] = defaultdict(list)
        for ref, mask in masks.items():
            if all(mask) and ref.entries > MOST // 4:
                yield ref, None
            else:
                alike[ref.but(digest="", entries=0, size=0, newest="", since="")].append(ref)
        for marks, refs in alike.items():
            for batch in cut.joined(self.load(ref).select(masks[ref]) for ref in refs):
                joined, packed = BatchRef.of(marks.sitemap, batch)
                content = {name: getattr(joined, name) for name in ("digest", "entries", "size", "newest")}
                yield marks.but(**content), packed


def _moved(redated: Batch, *, forward: bool) -> Batch:
    dates = zip(
        redated.columns["lastmod"], redated.columns.get("previous_lastmod") or [None] * len(redated), strict=True
    )
    return redated.select((date > (previous or "")) == forward for date, previous in dates)
