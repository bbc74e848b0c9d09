"""What the steps of one run share, kept in memory."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from harvester.core.model import Code
from harvester.crawl import backoff
from harvester.crawl.driver import Exchange
from harvester.crawl.limits import Limit
from harvester.crawl.records import RobotsCopy, Task
from harvester.formats import urls
from harvester.formats.batch import Batch
from harvester.local.spool import Spool
from harvester.local.threads import Halt
from harvester.snapshots.stored import BatchRef

_closed_until: dict[str, float] = {}
"""For all of the process's runs. By host and port, or one server on localhost would close the others."""


class LocalDriver:
    def __init__(self, most_urls: int, halt: Halt) -> None:
        self.room = most_urls
        self.spools: dict[str, Spool] = {}
        """The batches of each sitemap that is being read."""
        self._halt = halt
        self._robots: dict[str, RobotsCopy] = {}
        self._asker: Task | None = None
        self._silences: defaultdict[str, list[Code]] = defaultdict(list)
        self._turn = threading.Condition()
        self._in_flight: Counter[str] = Counter()
        """Requests, by the name of each limit that they count against."""
        self._held: dict[int, list[str]] = {}
        """The names of the limits that each thread holds a slot of."""
        self._not_before: dict[str, float] = {}

    def continued(self, halt: Halt) -> "LocalDriver":
        """A driver for more requests after the run, bound by the same robots.txt and the same pauses."""
        driver = LocalDriver(0, halt)
        driver._robots, driver._not_before, driver._silences = self._robots, self._not_before, self._silences
        return driver

    def enter_host(self, origin: str, limits: Sequence[Limit], delay: float) -> None:
        """Waits in place: no other site needs the thread."""
        host = urls.host(origin)
        with self._turn:
            while True:
                self._halt.check()
                if len(silences := self._silences[origin]) >= backoff.MOST_SILENCES:
                    raise backoff.silent(origin, silences[-1])
                if (left := _closed_until.get(_authority(origin), 0) - time.monotonic()) > 0:
                    raise backoff.closed(host, left)
                wait = self._not_before.get(host, 0) - time.monotonic()
                if wait <= 0 and all(self._in_flight[limit.name] < limit.most for limit in limits):
                    break
                self._turn.wait(wait if 0 < wait < 0.05 else 0.05)
            names = [limit.name for limit in limits]
            self._held[threading.get_ident()] = names
            self._in_flight.update(names)
            self._not_before[host] = time.monotonic() + delay

    def leave_host(self, origin: str, rest: backoff.Rest, exchange: Exchange | None) -> None:
        host, now = urls.host(origin), time.monotonic()
        with self._turn:
            self._in_flight.subtract(self._held.pop(threading.get_ident()))
            self._not_before[host] = max(self._not_before.get(host, 0), now + rest.pause)
            if rest.closure:
                _closed_until[_authority(origin)] = max(_closed_until.get(_authority(origin), 0), now + rest.closure)
            if rest.silence:
                self._silences[origin].append(rest.silence)
            elif len(self._silences[origin]) < backoff.MOST_SILENCES:
                del self._silences[origin]
            self._turn.notify_all()

    def robots(self, origin: str) -> RobotsCopy | None:
        return self._robots.get(origin)

    def claim_robots(self, task: Task) -> bool:
        with self._turn:
            self._asker = self._asker or task
            return self._asker is task

    def keep_robots(self, copies: Mapping[str, RobotsCopy]) -> None:
        self._robots.update(copies)
        self._asker = None

    def ended(self, task: Task) -> None:
        if self._asker is task:
            self._asker = None

    def downloaded(self) -> None:
        pass

    def parsed(self, entries: int, seconds: float) -> None:
        pass

    def keep(self, sitemap: str, batches: Iterable[Batch]) -> list[BatchRef]:
        refs = []
        for batch in batches:
            self._halt.check()
            with self._turn:
                count = min(len(batch), self.room)
                self.room -= count
            if count:
                self.spools[sitemap].add({name: column[:count] for name, column in batch.columns.items()})
                refs.append(BatchRef("", count, 0, sitemap))
        return refs

    def load(self, ref: BatchRef) -> Batch:
        raise NotImplementedError("only a run that follows another loads what was kept")


def _authority(origin: str) -> str:
    return origin.partition("//")[2]
