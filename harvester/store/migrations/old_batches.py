"""The batches of formats 1 and 2. What consumers had been told was kept in three places:

    settled   a field of `meta`: the batches as of the last sweep, with those whose removal waited
    fresh     every batch that had been stored since
    told      the lastmods that visits had announced since, by URL

Format 3 says the same with listed, left and unjudged batches.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from harvester.core.errors import UnreadableRecordError
from harvester.formats.batch import Batch
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchRef
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.servers.server import Arg
from harvester.store.sites import contents


def steps(store: Store, site: str) -> Iterator[None]:
    call, meta = store.sites.call, keys.site(site, "meta")
    if call("EXISTS", meta) and not call("HEXISTS", meta, "entries"):  # which is written last
        yield from _Conversion(store, site).steps()
    call("HDEL", meta, "settled")
    call("UNLINK", *(keys.site(site, part) for part in ("fresh", "told", "loose", "staged")))


class _Conversion:
    def __init__(self, store: Store, site: str) -> None:
        self._store, self._site = store, site
        self._left: dict[str, BatchRef] = {}
        self._digests = {digest.decode() for digest in self._call("HKEYS", "batches")}
        self._told = {url.decode(): date.decode() or None for url, date in self._call("HGETALL", "told").items()}

    def steps(self) -> Iterator[None]:
        records = contents.records(self._store, self._site, to_show=True)
        snapshots = {ref.name: ref for record in records.values() for ref in record.batches}
        in_snapshots = {ref.digest for ref in snapshots.values()}
        settled, fresh = self._settled_and_fresh()

        judged = {ref.digest for ref in settled}
        for ref in settled:
            if ref.digest not in in_snapshots:
                self._leave(ref, self._load(ref))
                yield

        arrived = compare.differences(settled, settled + fresh, self._load).arrived
        for ref in fresh:
            batch = self._load(ref)
            announced = self._announced_part(batch, arrived.get(ref, bytearray(ref.entries)))
            is_wholly_announced = announced.lastmods == batch.lastmods
            # Format 1 marked each batch whose changes it had announced, in the run.
            has_no_news = is_wholly_announced or self._call("HEXISTS", "run", f"changed {ref.digest}")
            if has_no_news and ref.digest in in_snapshots:
                judged.add(ref.digest)
            else:
                self._leave(ref, announced)
            yield

        for ref in snapshots.values():
            if ref.digest not in judged:
                self._write("HSET", "unjudged", ref.name, codec.encode(ref))
        refs = (self._left | snapshots).values()
        for digest, uses in Counter(ref.digest for ref in refs).items():
            if uses > 1:
                self._write("SADD", "reused", digest)
        self._write("HSET", "meta", "entries", sum(ref.entries for ref in refs))

    def _settled_and_fresh(self) -> tuple[list[BatchRef], list[BatchRef]]:
        """Without what is lost or unreadable, for which the site's next sweep makes up."""
        settled: list[BatchRef] = []
        fresh: list[BatchRef] = []
        with suppress(UnreadableRecordError):
            fresh = sorted(codec.decode(BatchRef, ref) for ref in self._call("HVALS", "fresh"))
            if packed := self._call("HGET", "meta", "settled"):
                settled = codec.decompress(list[BatchRef], packed)
        return [r for r in settled if r.digest in self._digests], [r for r in fresh if r.digest in self._digests]

    def _announced_part(self, batch: Batch, is_new: bytearray) -> Batch:
        """The entries of a fresh batch that were new or that a visit announced, with their lastmods as announced."""
        part = batch.select(new or url in self._told for new, url in zip(is_new, batch.urls, strict=True))
        dates = [self._told.get(url, date) for url, date in zip(part.urls, part.lastmods, strict=True)]
        return part if dates == part.lastmods else part.plus(lastmod=dates)

    def _leave(self, source: BatchRef, batch: Batch) -> None:
        """A run that was cut off may have removed some of the URLs already."""
        if batch and (batch := batch.select(self._call("SMISMEMBER", "urls", *batch.urls))):
            ref, packed = BatchRef.of(source.sitemap, batch)
            ref = ref.but(undated=source.undated, fleeting=source.fleeting, waited=source.waited)
            self._left[ref.name] = ref
            self._write("HSET", "batches", ref.digest, packed)
            self._write("HSET", "left", ref.name, codec.encode(ref))

    def _load(self, ref: BatchRef) -> Batch:
        return contents.load(self._store, self._site, ref)

    def _call(self, command: str, part: str, *args: str) -> Any:
        return self._store.sites.call(command, keys.site(self._site, part), *args)

    def _write(self, command: str, part: str, *args: Arg) -> None:
        self._store.sites.even_if_full(command, keys.site(self._site, part), *args)
