"""The limits on requests in flight, and backing off. Sites can share a server, so its slots live beside the queue."""

import math
from collections.abc import Sequence

import orjson

from harvester.crawl import backoff, retry
from harvester.crawl.limits import Limit
from harvester.formats import urls
from harvester.model import Code
from harvester.store import keys
from harvester.store.runs.ledger import LEASE_MS, Lease, Ledger
from harvester.store.servers.script import Script
from harvester.store.servers.server import Pending

_SCRIPT = Script(__file__, "slot")


class Slot:
    """One lease's place among the requests to an origin's host, to its domain and to its address."""

    def __init__(self, lease: Lease, origin: str, limits: Sequence[Limit]) -> None:
        self._lease, self._store = lease, lease.ledger.store
        self._origin, self._host = origin, urls.host(origin)
        self._limits = orjson.dumps([{"key": keys.SLOTS.format(limit.name), "most": limit.most} for limit in limits])
        self._asker = f"{lease.ledger.run} {origin}"
        self._silences = 0
        self.is_awaited = False
        """Whether other requests were waiting in line when it was taken."""

    def enter(self, delay: float) -> float | None:
        """As `Driver.enter_host`."""
        ledger = self._lease.ledger
        reply = self._post(
            "enter",
            waiter=f"{ledger.site} {ledger.run} {self._lease.key}",
            lease=LEASE_MS,
            delay=_ms(delay),
            site=ledger.site,
            domains=urls.domains(self._origin),
            asker=self._asker,
        )
        match reply():
            case [b"taken", int(lines), int(silences)]:
                self.is_awaited, self._silences = lines > 0, silences
            case [b"busy", int(line_length), _]:
                return retry.line_wait(line_length)
            case [b"paused", int(milliseconds), _]:
                return milliseconds / 1000
            case [b"closed", int(milliseconds), _]:
                raise backoff.closed(self._host, milliseconds / 1000)
            case [b"blocked"]:
                raise backoff.blocked(self._host)
            case [b"silent", bytes(code)]:
                raise backoff.silent(self._origin, Code(code.decode()))
        return None

    def renew(self) -> None:
        self._post("renew", lease=LEASE_MS)()

    def leave(self, rest: backoff.Rest) -> Pending:
        """Start to free the slots. The result waits for that, and wakes the tasks whose turn has come."""
        request: dict[str, object] = {"pause": _ms(rest.pause), "closure": _ms(rest.closure)}
        if rest.silence or self._silences:
            request["silence"] = {"asker": self._asker, "code": rest.silence or "", "most": backoff.MOST_SILENCES}
        reply = self._post("leave", **request)

        def wake_waiters() -> None:
            for waiter in reply():
                site, run, task = waiter.decode().split(" ", 2)
                Ledger(self._store, site, run).wake(task)

        return wake_waiters

    def _post(self, op: str, **request: object) -> Pending:
        named = orjson.dumps({"token": self._lease.token, **request})
        return self._store.post(_SCRIPT, self._host, op, self._limits, named)


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)
