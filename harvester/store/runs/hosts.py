"""The limits on requests in flight, and backing off. Sites can share a server, so its slots live beside the queue."""

import math
from collections.abc import Sequence
from typing import Any

from harvester.core.model import Code
from harvester.crawl import backoff, retry
from harvester.crawl.limits import Limit
from harvester.formats import urls
from harvester.store import keys
from harvester.store.runs.lease import Lease, Named
from harvester.store.runs.run import LEASE_MS, wake
from harvester.store.servers.script import Script, named

_SCRIPT = Script(__file__, "slot")


class Slot:
    """One lease's place among the requests to an origin's host, to its domain and to its address."""

    def __init__(self, lease: Lease, origin: str, limits: Sequence[Limit], delay: float) -> None:
        self.origin, self.limits = origin, limits
        self._store, self._token, self._host = lease.run.store, lease.token, urls.host(origin)
        self._limits = [{"key": keys.SLOTS.format(limit.name), "most": limit.most} for limit in limits]
        self._request: Named = {
            "token": lease.token,
            "waiter": f"{lease.run.site} {lease.run.id} {lease.task}",
            "lease": LEASE_MS,
            "delay": _ms(delay),
            "site": lease.run.site,
            "domains": urls.domains(origin),
            "asker": f"{lease.run.id} {origin}",
            "silences": keys.SILENCES.format(self._host),
        }
        self.silences = 0
        """The run's timeouts in a row at this host, when the slot was taken."""
        self.is_awaited = False
        """Whether other requests were waiting in line when it was taken."""
        self.has_woken_others = False
        """Whether the slot that was freed for it was awaited."""

    def enter(self, after: "Slot | None" = None) -> float | None:
        """As `Driver.enter_host`. `after` is the lease's last slot, of the same limits, which is freed first."""
        before = after._leaving(backoff.Rest()) if after else None
        match self._call("enter_again" if before else "enter", self._request, before):
            case [b"woken", waiters]:
                wake(self._store, [waiter.decode() for waiter in waiters])
                self.has_woken_others = True
                return self.enter()
            case [b"taken", int(lines), int(silences)]:
                self.is_awaited, self.silences = lines > 0, silences
            case [b"busy", int(line_length), _]:
                return retry.line_wait(line_length)
            case [b"paused", int(milliseconds), _]:
                return milliseconds / 1000
            case [b"closed", int(milliseconds), _]:
                raise backoff.closed(self._host, milliseconds / 1000)
            case [b"blocked"]:
                raise backoff.blocked(self._host)
            case [b"silent", bytes(code), *_]:
                raise backoff.silent(self.origin, Code(code.decode()))
        return None

    def renew(self) -> None:
        self._call("renew", self._request)

    def leave(self, rest: backoff.Rest) -> bool:
        """Gives whether any request was waiting for it."""
        waiters = [waiter.decode() for waiter in self._call("leave", self._leaving(rest))]
        wake(self._store, waiters)
        return bool(waiters)

    def handed_in(self, *, again: bool = False) -> Named:
        """For a run's script to free it in place of `leave`. With `again`, it is taken anew for the next task."""
        slots = {"limits": self._limits, "leave": self._leaving(backoff.Rest()), "origin": self.origin}
        return slots | {"enter": self._request} if again else slots

    def _leaving(self, rest: backoff.Rest) -> Named:
        request: Named = {"token": self._token, "pause": _ms(rest.pause), "closure": _ms(rest.closure)}
        if rest.silence or self.silences:
            row = {"key": self._request["silences"], "asker": self._request["asker"]}
            request["silence"] = row | {"code": rest.silence or "", "most": backoff.MOST_SILENCES}
        return request

    def _call(self, op: str, request: Named, before: Named | None = None) -> Any:
        return self._store.run(_SCRIPT, "", op, *named(limits=self._limits, request=request, before=before))


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)
