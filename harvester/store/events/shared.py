"""Finds the removed URLs that another site still holds.

That is asked after a URL has left its own site's set, so of two sites that drop it at once, the later to ask finds it
nowhere. And the answer is published only if no other holder has published since, lest it follow that one's `added`.
"""

from collections.abc import Iterable

import orjson

from harvester.core.model import Reason
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.servers.script import Script

_SCRIPT = Script(__file__, "stream")


def register(store: Store, site: str, origins: Iterable[str]) -> None:
    """Before a site stores URLs of these origins. The second member of each pair is for when it is removed."""
    members = [member for origin in origins if origin != site for member in (f"{origin} {site}", f" {site} {origin}")]
    if members:
        store.queue.call("ZADD", keys.HOLDERS, *(arg for member in members for arg in (0, member)))


def holders(store: Store, origins: Iterable[str], but: str = "") -> dict[str, str]:
    """The sites that may hold URLs of the origins, each with the number of the last events that it published."""
    found: dict[str, str] = orjson.loads(store.run(_SCRIPT, "", "holders", but, orjson.dumps([*origins])))
    return found


class Holders:
    """The other sites that were asked about some batches of one site's `removed` events."""

    def __init__(self, store: Store, site: str) -> None:
        self._store, self._site = store, site
        self._origins: set[str] = set()
        self._published: dict[str, str] = {}

    def marked(self, packed: bytes) -> bytes:
        """The batch, with the reason `shared` for each URL that another site holds."""
        batch = Batch.unpack(packed)
        self._origins |= (origins := batch.origins())
        others = holders(self._store, origins, but=self._site)
        self._published = others | self._published
        reasons = batch.columns["reason"]
        for other in others:
            held = self._store.sites.call("SMISMEMBER", keys.site(other, "urls"), *batch.urls)
            reasons = [Reason.SHARED if has else reason for has, reason in zip(held, reasons, strict=True)]
        return batch.plus(reason=reasons).pack() if others else packed

    def witness(self) -> bytes:
        """For holders.lua to tell whether the answers still stand."""
        return orjson.dumps([[*self._origins], self._published])
