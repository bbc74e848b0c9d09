"""How many replicas must have an event before it is passed on, lest a failover take back what a consumer has seen.

All of a primary's replicas count, even one that is frozen or has gone, since that may be the one which is promoted.
A replica that stays silent is given up on, and counts again once it has caught up.
"""

from dataclasses import dataclass
from typing import Any

WAIT_MILLISECONDS = 1000
"""How long one WAIT lasts."""
_PATIENCE = 25  # WAITs


@dataclass(frozen=True)
class Replicas:
    """What is noted about one primary's replicas, in `keys.REPLICAS`, so that all processes wait for the same ones."""

    primary: str
    """Its replication ID, which changes in a failover. Kvrocks has none, so its primaries share one note."""
    needed: int
    given_up_at: int
    """The primary's offset when a replica was last given up on. A replica that is behind it does not count."""

    @classmethod
    def noted(cls, info: dict[str, Any], notes: dict[bytes, bytes]) -> "Replicas":
        """Takes the primary's `INFO replication`, and all the fields of `keys.REPLICAS`."""
        primary = str(info.get("master_replid", "kvrocks"))
        needed = int(notes.get(primary.encode(), 0))
        given_up_at = int(notes.get(f"{primary} given up at".encode(), 0))
        return cls(primary, needed, given_up_at)

    def fields(self) -> dict[str, int]:
        return {self.primary: self.needed, f"{self.primary} given up at": self.given_up_at}

    def after_waiting(self, info: dict[str, Any], acknowledged: int, waits: int) -> "Replicas":
        """What to note when a call has sent this primary so many WAITs, and the last one gave `acknowledged`."""
        needed = max(self.needed, self._connected(info))
        if acknowledged < needed and waits > _PATIENCE:
            return Replicas(self.primary, acknowledged, given_up_at=info["master_repl_offset"])
        return Replicas(self.primary, needed, self.given_up_at)

    def _connected(self, info: dict[str, Any]) -> int:
        # `lag` is of no use here. It is seconds on Redis but writes on Kvrocks, and a late replica can be promoted too.
        listed = [value for name, value in info.items() if name.startswith("slave") and isinstance(value, dict)]
        # Redis also lists a replica that is still being sent its first copy. Kvrocks does not, and gives no state.
        online = [replica for replica in listed if replica.get("state", "online") == "online"]
        return sum(replica["offset"] >= self.given_up_at for replica in online)
