"""A batch in its stored form, and the reference by which a snapshot names it."""

import hashlib
import os
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import msgspec

from harvester.formats.batch import Batch

_IN_MEMORY = 256 * 1024


class BatchRef(msgspec.Struct, array_like=True, frozen=True, order=True, omit_defaults=True):
    """One stored batch of a sitemap's snapshot."""

    digest: str
    entries: int
    size: int
    """The length of all its URLs."""
    sitemap: str
    undated: bool = False
    """Its lastmods are only the time of the request."""
    waited: int = 0
    """For URLs that are no longer listed: the sweeps for which their removal has waited."""
    fleeting: bool = False
    """It is of a feed or a news sitemap, which drop live pages by design."""
    newest: str = ""
    """Its latest lastmod."""
    missed_from: int = 0
    """For URLs that are no longer listed: the first of the sweep's passes that have lacked them."""
    since: str = ""
    """For a batch that is not yet judged: when its file was read before. A first lastmod after that is a change."""
    lasting: bool = False
    """For URLs that are no longer listed: a file that is not fleeting has listed them, whatever `sitemap` is."""

    @classmethod
    def of(cls, sitemap: str, batch: Batch) -> tuple[Self, bytes]:
        """The reference, and the packed batch that it names."""
        packed, size = batch.pack(), sum(map(len, batch.urls))
        digest = hashlib.sha256(packed).hexdigest()[:32]
        is_news = sum(map(bool, batch.columns.get("news", ()))) * 2 > len(batch)
        newest = max(filter(None, batch.columns.get("lastmod", ())), default="")
        return cls(digest, len(batch), size, sitemap, fleeting=is_news, newest=newest), packed

    @property
    def name(self) -> str:
        """Unique within a site. Two files that have the same entries share a digest."""
        return f"{self.digest} {self.sitemap}"

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class BatchFile:
    """Bytes by name, and packed batches by digest, in a temporary file once there are many."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __setitem__(self, name: str, data: bytes) -> None:
        self._places[name] = self._file.seek(0, os.SEEK_END), self._file.write(data)

    def __getitem__(self, name: str) -> bytes:
        start, size = self._places[name]
        self._file.seek(start)
        return self._file.read(size)

    def add(self, sitemap: str, batch: Batch) -> BatchRef:
        ref, self[ref.digest] = BatchRef.of(sitemap, batch)
        return ref

    def load(self, ref: BatchRef) -> Batch:
        return Batch.unpack(self[ref.digest])

    def close(self) -> None:
        self._file.close()
