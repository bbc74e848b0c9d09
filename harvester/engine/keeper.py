"""Stores the batches of one read of a file, and so adds its new URLs to the site."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from harvester.crawl.driver import Wait
from harvester.formats.batch import Batch
from harvester.snapshots.stored import BatchFile, BatchRef
from harvester.store import counters
from harvester.store.events import shared
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Lease, Named
from harvester.store.runs.run import ScriptAnswer
from harvester.store.sites import contents, steps


class Keeper:
    def __init__(self, lease: Lease, claim: Claim, *, resends_all: bool) -> None:
        """Unless it `resends_all`, it sends no batch that the file's last snapshot has."""
        self._lease, self._store, self._site = lease, lease.run.store, lease.run.site
        self._stored = set() if resends_all else {ref.digest for ref in claim.record.batches}
        self._is_first_run = claim.run.size == 0
        # A new file's only batch is held back to go with the commit, which saves a call. Any other read must know how
        # many URLs it has added before it commits.
        is_new_file = claim.record.read_at is None and not claim.record.batches and claim.run.pass_number == 1
        room = claim.plan.options.max_urls - claim.run.size - claim.run.added
        self._most_held_back = room if is_new_file else 0
        self._held_back: tuple[BatchRef, bytes, Batch] | None = None
        self.added = 0
        self.is_full = False
        """Whether the site had no room for some URLs."""
        self.delays: Counter[str] = Counter()
        """For the metrics: how long after their lastmods the new URLs were announced."""

    def keep(self, sitemap: str, batches: Iterable[Batch]) -> list[BatchRef]:
        """As `Driver.keep`. All the batches are set aside first, so that the parser never waits for Redis."""
        with closing(BatchFile()) as file:
            refs: list[BatchRef] = []
            origins: set[str] = set()
            for batch in batches:
                ref = file.add(sitemap, batch)
                refs.append(ref)
                if ref.digest not in self._stored:
                    file[f"{ref.digest} urls"] = steps.joined_urls(batch)
                    origins |= batch.origins()
            shared.register(self._store, self._site, origins)

            if len(refs) == 1 and refs[0].entries <= self._most_held_back:
                self._held_back = refs[0], file[refs[0].digest], batch
                return refs

            kept: list[BatchRef] = []
            for ref in refs:
                is_stored = ref.digest in self._stored
                kept += [ref] if is_stored else self._send(ref, file[ref.digest], file[f"{ref.digest} urls"])
            return kept

    def load(self, ref: BatchRef) -> Batch:
        if self._held_back and self._held_back[0].digest == ref.digest:
            return self._held_back[2]
        return contents.load(self._store, self._site, ref)

    def batch_for_commit(self, snapshot: list[BatchRef]) -> Named | None:
        """The batch that was held back, if the file's new snapshot has it."""
        if not (self._held_back and snapshot):
            return None
        ref, packed, batch = self._held_back
        return steps.to_keep(ref, packed, steps.joined_urls(batch))

    def after_commit(self, answer: ScriptAnswer) -> None:
        """If the commit has refused the batch, add its new URLs, so that the commit can be made again without it.

        It adds all of them or none. A full site reads no new file, so no snapshot might ever list a part of them.
        """
        if not self._held_back:
            return
        ref, packed, batch = self._held_back
        while answer.known:
            batch = _new_entries(batch, answer)
            if len(batch) > answer.room:
                raise Wait(0)  # other files have filled the site meanwhile, and this one's record must say so
            part, packed = BatchRef.of(ref.sitemap, batch)
            answer = self._lease.keep(steps.to_keep(part, packed, steps.joined_urls(batch)))
        self._count(packed, answer)

    def _send(self, ref: BatchRef, packed: bytes, urls: bytes) -> list[BatchRef]:
        return self._follow_up(ref, packed, self._lease.keep(steps.to_keep(ref, packed, urls)))

    def _send_part(self, sitemap: str, part: Batch) -> list[BatchRef]:
        return self._send(*BatchRef.of(sitemap, part), steps.joined_urls(part)) if part else []

    def _follow_up(self, ref: BatchRef, packed: bytes, answer: ScriptAnswer) -> list[BatchRef]:
        """Do what commit.lua's `keep` has left to its caller. Gives the batch, or as much as there is room for."""
        self._count(packed, answer)
        if not answer.known:
            return [ref]

        batch = Batch.unpack(packed)
        new = _new_entries(batch, answer)
        if len(new) > answer.room:
            self.is_full = True
            beyond_limit = set(new.urls[int(answer.room) :])
            return self._send_part(ref.sitemap, batch.select(url not in beyond_limit for url in batch.urls))
        if sum(part.entries for part in self._send_part(ref.sitemap, new)) < len(new):
            return self._send_part(ref.sitemap, batch)  # other files have taken the room meanwhile
        return [ref]

    def _count(self, packed: bytes, answer: ScriptAnswer) -> None:
        self.added += answer.added
        if answer.added and not self._is_first_run:
            self.delays.update(counters.of_new(Batch.unpack(packed).lastmods, time.time()))


def _new_entries(refused: Batch, answer: ScriptAnswer) -> Batch:
    return refused.select(digit == "0" for digit in answer.known.ljust(len(refused), "0"))
