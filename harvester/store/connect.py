"""Opens a store, and makes sure that it is one that this release can use."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any

from harvester.core.errors import InputError, StoreError, StoreMovedError
from harvester.store import keys
from harvester.store.servers.clients import redacted
from harvester.store.servers.nodes import remember_nodes, remembered_nodes
from harvester.store.servers.script import Script
from harvester.store.servers.server import Arg, Server

FORMAT = 3


@dataclass(frozen=True)
class Store:
    queue: Server
    sites: Server
    """The same server, unless --store named another."""
    at: str = field(default="", repr=False)
    """That other server's URL."""
    url: str = field(default="", repr=False)
    """The queue server's, which is all that a worker needs."""
    uncounted: SimpleQueue[dict[str, float]] = field(default_factory=SimpleQueue, repr=False, compare=False)
    """What this process has yet to add to the fleet's counters."""

    @classmethod
    def connect(cls, url: str, store_url: str | None = None) -> "Store":
        return replace(cls.around(Server.connect(url), store_url), url=url)

    @classmethod
    def around(cls, queue: Server, store_url: str | None = None) -> "Store":
        """The queue server remembers where the sites' data is, so that workers need no other address."""
        if queue.is_cluster:
            raise InputError(f"{queue.name} is a cluster, on which RQ cannot run; give it as --store, beside a --redis")
        if queue.is_kvrocks:
            raise InputError(
                f"{queue.name} is Kvrocks, which can hold only the sites; give it as --store, beside a --redis"
            )
        formats = {queue: _format(queue)}
        known = (queue.call("GET", keys.STORE) or b"").decode()
        at = store_url or known
        sites = Server.connect(at, remembered_nodes(queue, at)) if at else queue
        formats |= {sites: _format(sites)} if at else {}
        if at != known:
            _check_holds_the_sites(sites, queue, redacted(known) or queue.name)
            queue.call("SET", keys.STORE, at)
        remember_nodes(queue, sites)
        for server, found in formats.items():
            if not found:
                server.call("SETNX", keys.FORMAT, FORMAT)
        store = cls(queue, sites, at)
        if any(0 < found < FORMAT for found in formats.values()):
            from harvester.store import migrations  # which imports this module

            migrations.upgrade(store)
        return store

    @property
    def servers(self) -> dict[str, Server]:
        """By role: `queue`, and `store` if --store names another."""
        return {"queue": self.queue} | ({"store": self.sites} if self.at else {})

    def run(
        self, script: Script, subject: str, op: str, *args: Arg, replicated: bool = False, alone: bool = False
    ) -> Any:
        """Run one of a script's operations, on the server that has its keys. `replicated` is as `Server`'s.

        A call that is `alone` is never merged with others.
        """
        server = self.sites if script.site_keys else self.queue
        program = script.program(server is self.queue)
        command = (*program.head(subject), op, *args)
        if replicated:
            return server.replicated(*command, script=program)
        return server.call(*command, script=program, may_merge=program.can_merge and not alone)

    def wait_out_outages(self, seconds: float) -> None:
        """From now on a call waits so long for a server that is down and, unless that is 0, for one that is full."""
        self.queue.patience = self.sites.patience = seconds

    def check(self) -> None:
        """Raise unless both servers answer, and the sites' data is still where it was on connecting."""
        if (self.queue.call("GET", keys.STORE) or b"").decode() != self.at:
            raise StoreMovedError("--store has changed")
        self.sites.call("EXISTS", keys.FORMAT)

    def clock(self) -> float:
        """The time that schedules go by."""
        seconds, microseconds = self.queue.call("TIME")
        return float(seconds + microseconds / 1e6)

    def close(self) -> None:
        for server in self.servers.values():
            server.close()

    def warnings(self) -> Iterator[str]:
        for server in self.servers.values():
            if (policy := server.info.get("maxmemory_policy", "noeviction")) != "noeviction":
                yield f"Redis at {server.name} may evict keys ({policy}), losing URLs; set maxmemory-policy noeviction"


def _format(server: Server) -> int:
    """0 if it has none yet. Raises, having written nothing, if the server or its data is not for this release."""
    version = str(server.info.get("redis_version", "7"))
    if not server.is_kvrocks and [int(number) for number in version.split(".")[:2] if number.isdigit()] < [6, 2]:
        raise StoreError(f"Redis at {server.name} is version {version}; Harvester needs 6.2 or later")
    found = server.call("GET", keys.FORMAT)
    if found and not (found.isdigit() and 0 < int(found) <= FORMAT):
        theirs = found[:20].decode(errors="replace")
        raise StoreError(
            f"{server.name} holds storage format {theirs}, newer than this release's {FORMAT}; upgrade Harvester"
        )
    return int(found or 0)


def _check_holds_the_sites(sites: Server, queue: Server, known: str) -> None:
    """--store may change, as for a new password or a restored backup, but not so that what is stored is left behind."""
    ended = queue.call("HRANDFIELD", keys.LAST)
    active = [member.partition(b" ")[2] for member in queue.call("ZRANGE", keys.ACTIVE, 0, 0)]
    for site in [ended] if ended else active:
        if not sites.call("EXISTS", keys.site(site.decode(), "meta")):
            raise InputError(f"the sites' data is at {known}, not at --store {sites.name}; copy it there first")
