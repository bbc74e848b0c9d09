"""A cluster's nodes, noted on the queue server so that a new process gets in while those in the URL are down."""

import time
from contextlib import suppress

from harvester.core.errors import StoreError
from harvester.store import keys
from harvester.store.servers.clients import redacted
from harvester.store.servers.server import Server

_REFRESH_SECONDS = 10


def remembered_nodes(queue: Server, store_url: str) -> list[str]:
    nodes: bytes = queue.call("HGET", keys.STORE_NODES, redacted(store_url)) or b""
    return nodes.decode().split()


def remember_nodes(queue: Server, sites: Server) -> None:
    """Call it as often as you like. It does nothing unless `sites` is a cluster that has not been asked lately."""
    if not sites.is_cluster or time.monotonic() - sites.nodes_listed_at < _REFRESH_SECONDS:
        return
    with suppress(StoreError):  # as for a user who may only read
        nodes = sites.cluster_nodes()
        if nodes and nodes != remembered_nodes(queue, sites.name):
            queue.even_if_full("HSET", keys.STORE_NODES, sites.name, " ".join(nodes))
