"""A site's batches, by their state. batches.lua explains the states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from harvester.crawl.records import Record
from harvester.snapshots.stored import BatchRef
from harvester.store import codec


@dataclass(frozen=True)
class Holdings:
    """What a site holds at one instant."""

    records: dict[str, Record]
    left: list[BatchRef]
    unjudged: list[BatchRef]
    digests: set[str]
    """Of the batches that are really there."""
    robots_origins: set[str]
    urls: int
    """The size of the set."""
    entries: int
    """Those of all the batches in the three states."""
    tasks: int
    """Those of the run's pass."""
    queued_pages: int
    """Those that wait for a check."""

    @classmethod
    def decode(cls, reply: list[Any]) -> Self:
        """Raises `UnreadableRecordError`."""
        records, left, unjudged, digests, origins, counts = reply
        return cls(
            {
                url.decode(): codec.decode(Record, data)
                for url, data in sorted(zip(records[::2], records[1::2], strict=True))
            },
            sorted(codec.decode(BatchRef, ref) for ref in left),
            sorted(codec.decode(BatchRef, ref) for ref in unjudged),
            {digest.decode() for digest in digests},
            {origin.decode() for origin in origins},
            *counts,
        )

    @cached_property
    def listed(self) -> list[BatchRef]:
        """The judged batches of the records' snapshots."""
        unjudged = {ref.name for ref in self.unjudged}
        return [ref for record in self.records.values() for ref in record.batches if ref.name not in unjudged]

    @property
    def refs(self) -> list[BatchRef]:
        return self.listed + self.left + self.unjudged
