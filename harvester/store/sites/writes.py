"""Everything that changes a site's data. There is no way to do that but through a lease."""

from collections import deque
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from harvester.crawl.records import Record, RobotsCopy, Sources
from harvester.crawl.visits import LastSweep
from harvester.formats.batch import Batch
from harvester.masking import masked
from harvester.model import Reason, Summary
from harvester.snapshots.stored import BatchFile, BatchRef
from harvester.store import codec
from harvester.store.events import shared
from harvester.store.events.relay import relay, relay_for_good
from harvester.store.runs.ledger import Lease
from harvester.store.servers.script import Script
from harvester.store.servers.server import Arg, Pending
from harvester.store.sites import contents

_SCRIPT = Script(__file__)
_SENT_AHEAD = 8  # batches
_STEPS = ("withdraw", "withdraw_expired", "stage", "close", "drop_sitemaps", "rewrite_records")


class RunTotals(NamedTuple):
    milliseconds: int
    urls: int
    tasks: int
    told: int
    """URLs that visits have announced since the last sweep."""
    urls_before: int
    unread: int
    """Sitemaps that were left out for --max-sitemaps."""
    added: int
    changed: int
    """By a visit."""
    removed: int
    needs_sweep: bool
    """Whether a visit saw something that only a sweep can settle."""
    asked_again: bool
    """Whether a sweep has asked for the neighbours of the files that lost URLs, and none has changed since."""


class Settlement(NamedTuple):
    """What a site keeps after a run, and what nothing refers to any more."""

    batches: list[BatchRef]
    sources: Sources
    unconfirmed: bool
    dead_digests: Collection[str]
    dead_sitemaps: Collection[str]
    dead_origins: Collection[str]


class SiteWriter:
    """Its methods raise `LeaseLostError` once the lease has expired."""

    def __init__(self, lease: Lease) -> None:
        self._store, self._site = lease.ledger.store, lease.ledger.site
        self._lease = self._site, lease.ledger.run, lease.key, lease.token
        self._in_outbox = False
        self._staged = self._steps = 0
        self.is_visit = False
        self.added = 0
        self.on_added: Callable[[Batch], None] | None = None

    def keep(
        self, sitemap: str, batches: Iterable[Batch], stored: Container[str] = (), room: int = 0
    ) -> list[BatchRef]:
        """Store the batches, or as much as the site has room for. None is sent whose digest is among `stored`.

        All are set aside before the first is sent, so that whatever makes them never waits for Redis. If there is
        `room` for all their entries, several are sent at a time.
        """
        with closing(BatchFile()) as file:
            refs, origins = [], set()
            for batch in batches:
                refs.append(ref := file.add(sitemap, batch))
                file[f"{ref.digest} urls"] = _joined(batch.urls)
                origins |= batch.origins()
                if self.is_visit:
                    file[f"{ref.digest} lastmods"] = _joined(date or "" for date in batch.lastmods)
            shared.register(self._store, self._site, origins)
            ahead = _SENT_AHEAD if sum(ref.entries for ref in refs) <= room else 1
            kept: list[BatchRef] = []
            sent: deque[tuple[BatchRef, Pending | None]] = deque()
            for ref in refs:
                sent.append((ref, None if ref.digest in stored else self._send(ref, file)))
                while len(sent) >= ahead or (sent and ref is refs[-1]):
                    kept += self._kept(*sent.popleft(), file, stored)
            return kept

    def _send(self, ref: BatchRef, file: BatchFile) -> Pending:
        self._in_outbox = True  # until the reply says otherwise
        lists = (file[f"{ref.digest} {name}"] for name in (("urls", "lastmods") if self.is_visit else ("urls",)))
        shown = masked(ref.sitemap)
        return self._post("keep", ref.digest, codec.encode(ref), shown, file[ref.digest], ref.entries, *lists)

    def _kept(self, ref: BatchRef, sent: Pending | None, file: BatchFile, stored: Container[str]) -> list[BatchRef]:
        match sent and sent():
            case [b"full", room, known]:
                fits = file.load(ref).select(has == ord("1") or (room := room - 1) >= 0 for has in known)
                return self.keep(ref.sitemap, [fits] if fits else [], stored)
            case [b"kept", in_outbox, added, known]:
                self._in_outbox = bool(in_outbox)
                self.added += added
                if added and self.on_added:
                    self.on_added(file.load(ref).select(has == ord("0") for has in known))
        return [ref]

    def redate(self, sitemap: str, batch: Batch) -> None:
        """For a visit: announce that these entries have changed, unless that has been done."""
        self._in_outbox = True
        dates = _joined(date or "" for date in batch.lastmods)
        self._call("redate", sitemap, batch.pack(), len(batch), _joined(batch.urls), dates)

    def claim_robots(self) -> bool:
        return bool(self._call("claim_robots"))

    def keep_robots(self, copies: Mapping[str, RobotsCopy]) -> None:
        self._call("keep_robots", *(one for origin, copy in copies.items() for one in (origin, codec.compress(copy))))

    def rewrite_records(self, records: Mapping[str, Record]) -> None:
        for sitemap, record in records.items():
            self._call("rewrite_records", sitemap, codec.encode(record))

    def keep_waiting(self, source: BatchRef, batch: Batch) -> BatchRef:
        """Store entries of `source` whose removal waits one more run."""
        ref, packed = BatchRef.of(source.sitemap, batch)
        self._call("keep_waiting", ref.digest, packed)
        return ref.but(undated=source.undated, fleeting=source.fleeting, waited=source.waited + 1)

    def withdraw(self, sitemap: str, batch: Batch, reasons: list[Reason] | None) -> None:
        """Take URLs out of the set and, given a reason for each, announce that."""
        self._in_outbox = True
        entries: list[Arg] = [sitemap, batch.plus(reason=reasons).pack()] if reasons else []
        if reasons and Reason.EXPIRED in reasons:
            entries.append(contents.expired_item(sitemap, batch.select(one is Reason.EXPIRED for one in reasons)))
        self._call("withdraw", len(batch), _joined(batch.urls), *entries)

    def withdraw_expired(self, sitemap: str, batch: Batch) -> None:
        self._in_outbox = True
        self._call("withdraw_expired", len(batch), sitemap, batch.plus(reason=[Reason.WITHDRAWN] * len(batch)).pack())

    def forget_expired(self, feeds: Collection[str]) -> None:
        self._call("forget_expired", codec.encode([masked(feed) for feed in feeds]))

    def stage_changed(self, source: BatchRef, batch: Batch) -> None:
        """Have `close` announce that these entries of `source` have changed. No other event may come in between."""
        self._staged += 1
        self._call("stage", self._staged, source.digest, source.sitemap, batch.pack(), len(batch))

    def totals(self) -> RunTotals:
        return RunTotals(*self._call("totals"))

    def close(self, summary: Summary, settlement: Settlement | None, last_sweep: LastSweep | None = None) -> int:
        """End the run, and relay its events. Gives the server's time in milliseconds. Visits need `last_sweep`."""
        settled: list[Arg] = []
        if settlement:
            batches, sources, unconfirmed, *dead = settlement
            settled = [codec.compress(batches), int(self._staged > 0), codec.encode(sources), int(unconfirmed)]
            settled += map(codec.encode, dead)
            if self._staged:  # they are to take the outbox's place
                relay(self._store, self._site)
        due_ms = int(last_sweep.next_due * 1000) if last_sweep else 0
        at_ms, self._in_outbox = self._call("close", codec.encode(summary), codec.encode(last_sweep), due_ms, *settled)
        self.relay()
        return int(at_ms)

    def drop_records(self) -> None:
        self._call("drop_records")

    def drop_sitemaps(self, settled: list[BatchRef], sources: Sources, sitemaps: set[str], digests: set[str]) -> int:
        """Gives the size of the set."""
        return int(
            self._call("drop_sitemaps", codec.compress(settled), *map(codec.encode, (sources, sitemaps, digests)))
        )

    def drop_site(self) -> None:
        """Once this returns, no failover can bring the site back or lose its last events."""
        self._steps += 1
        self._store.run(_SCRIPT, self._site, "drop_site", *self._lease, self._steps, replicated=True)
        relay_for_good(self._store, self._site)

    def relay(self) -> None:
        """Carry the events that these writes have made to the stream."""
        if self._in_outbox:
            self._in_outbox = False
            relay(self._store, self._site)

    def _call(self, op: str, *args: Arg) -> Any:
        return self._post(op, *args)()

    def _post(self, op: str, *args: Arg) -> Pending:
        self._steps += (is_step := op in _STEPS)
        return self._store.post(_SCRIPT, self._site, op, *self._lease, self._steps * is_step, *args)


def _joined(texts: Iterable[str]) -> bytes:
    return "\0".join([*texts, ""]).encode()
