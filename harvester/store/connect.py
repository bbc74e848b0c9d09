"""Opens a store, and makes sure that it is one that this release can use."""

from dataclasses import dataclass, field, replace

from harvester.errors import InputError, StoreError
from harvester.store import keys
from harvester.store.server import Server, redacted

FORMAT = 1


@dataclass(frozen=True)
class Store:
    queue: Server
    sites: Server
    """The same server, unless --store named another."""
    url: str = field(default="", repr=False)
    """The queue server's, which is all that a worker needs."""

    @classmethod
    def connect(cls, url: str, store_url: str | None = None) -> "Store":
        return replace(cls.beside(Server.connect(url), store_url), url=url)

    @classmethod
    def beside(cls, queue: Server, store_url: str | None = None) -> "Store":
        """The queue server remembers where the sites' data is, so that workers need no other address."""
        if queue.is_cluster:
            raise InputError(f"{queue.name} is a cluster, on which RQ cannot run; give it as --store, beside a --redis")
        _check_format(queue)
        known = (queue.call("GET", keys.STORE) or b"").decode()
        if not (store_url or known):
            return cls(queue, queue)
        sites = Server.connect(store_url or known)
        _check_format(sites)
        if store_url and store_url != known:
            first = queue.call("ZRANGE", keys.SITES, 0, 0)
            if first and not sites.call("EXISTS", *(keys.site(first[0].decode(), part) for part in ("meta", "run"))):
                raise InputError(f"the sites' data is at {redacted(known) or queue.name}, not at --store {sites.name}")
            queue.call("SET", keys.STORE, store_url)
        return cls(queue, sites)

    def be_patient(self, seconds: float) -> None:
        self.queue.patience = self.sites.patience = seconds


def _check_format(server: Server) -> None:
    found = server.call("GET", keys.FORMAT)
    if found is None:
        server.call("SETNX", keys.FORMAT, FORMAT)
    elif found != b"%d" % FORMAT:
        version = found[:20].decode(errors="replace")
        raise StoreError(f"{server.name} holds storage format {version!r} and this release knows {FORMAT}; upgrade it")
