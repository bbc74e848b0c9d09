import os
from typing import NamedTuple


class Size(NamedTuple):
    sites: int = 100
    pages: int = 10_000
    faults: int = 100
    lease: float = 4
    """Seconds. Short, so that freezes outlast it and late workers come back to find their tasks gone."""
    pause: float = 1.5
    """The mean seconds between faults."""
    store: str = os.environ.get("TEST_STORE", "")
    """Where the sites are: beside the queue, or on `redis`, a `cluster` or `kvrocks`.

    With `sentinel` both the queue and the store fail over, and with `sentinel-alone` the one server that has both.
    """
    consumers: str = "calm"
    """If `rough`, the faults include replays, a small stream, a restore and a receiver that refuses events."""
    only: str = ""
    """The one kind of fault, such as kill_store."""

    @property
    def fails_over(self) -> bool:
        return self.store.startswith("sentinel")
