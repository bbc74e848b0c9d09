"""One Redis server or cluster. The only place where redis-py's errors are seen."""

import logging
import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import redis
from redis import exceptions

from harvester.core.errors import (
    InputError,
    LeaseLostError,
    StoreDownError,
    StoreError,
    StoreFullError,
    StoreMovedError,
)
from harvester.store import keys
from harvester.store.servers import clients
from harvester.store.servers.multiplex import Multiplexer, is_demoted
from harvester.store.servers.replicas import WAIT_MILLISECONDS, Replicas
from harvester.store.servers.script import Program

Arg = str | bytes | int | float
Command = Sequence[Arg]

log = logging.getLogger("harvester")

_FIRST_KEY = 3  # in EVALSHA DIGEST COUNT KEY...
# A task reads batches on the connection on which it wrote them. During a failover, another may lead to another primary.
_MULTIPLEXED = ("EVALSHA", "HGET", "HMGET")
_PASSING = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.RedisClusterException,
)
# Redis checks maxmemory only at a script's first write, and always allows DEL. prelude.lua does the same.
_EVEN_IF_FULL = "redis.call('DEL', KEYS[2]) return redis.call(unpack(ARGV))"


class Server:
    """Every write that Harvester makes is safe to repeat, so a call whose reply was lost is simply made again."""

    def __init__(self, client: redis.Redis | redis.RedisCluster, name: str) -> None:
        self.client, self.name = client, name
        self.info: dict[str, Any] = {}
        """What INFO said on connecting."""
        self.patience = 0.0
        """For how many seconds a call waits for a server that is down. With any, it waits out one that is full."""
        self.nodes_listed_at = float("-inf")
        """When `cluster_nodes` was last called, by the monotonic clock."""
        self._complained = 0.0
        self._multiplexer: Multiplexer | None = None
        self._replicas_needed: dict[str, int] = {}
        """By cluster node, or under "": how many replicas the last replicated call needed, and the next waits for."""

    @classmethod
    def connect(cls, url: str, other_nodes: Sequence[str] = ()) -> "Server":
        """A cluster is entered through the first node that answers: those in the URL, and then `other_nodes`."""
        name, named_nodes = clients.redacted(url), clients.node_urls(url)
        remembered_nodes = [clients.with_address(url, address) for address in other_nodes]
        errors: list[StoreError] = []
        for node_url in dict.fromkeys([*named_nodes, *remembered_nodes]):
            try:
                server = cls._through_node(node_url, name)
            except StoreError as error:
                errors.append(error)
                continue
            if server.is_cluster or named_nodes == [node_url]:
                return server
            server.close()  # a remembered address may have passed to another server
            if node_url in named_nodes:
                raise InputError(f"{clients.redacted(node_url)} is not in a cluster, so its URL can name only one node")
        # A refused password says more than a node that is down.
        raise next((error for error in errors if not isinstance(error, StoreDownError)), errors[0])

    @classmethod
    def around(cls, client: redis.Redis, name: str) -> "Server":
        """Ask a client's server what it is. Without that, replicas are not waited for."""
        server = cls(client, name)
        try:
            server.info = server.call("INFO")
        except StoreDownError:
            raise
        except StoreError:  # a user may be denied INFO and nothing else
            server.call("PING")
        return server

    @classmethod
    def _through_node(cls, url: str, name: str) -> "Server":
        server = cls.around(clients.client(url), name)
        if server.info.get("cluster_enabled"):
            server.close()
            try:
                server.client = redis.RedisCluster.from_url(url, max_connections=4096, **clients.SETTINGS)
            except (exceptions.RedisError, exceptions.RedisClusterException) as error:
                raise server._translated(error) from None
        return server

    def close(self) -> None:
        self.client.close()
        if isinstance(self.client, redis.Redis):  # a client leaves open a pool that it was given
            self.client.connection_pool.disconnect()

    def cluster_nodes(self) -> list[str]:
        """The HOST:PORT of each primary and replica, as the cluster gives them now."""
        self.nodes_listed_at = time.monotonic()
        addresses = set()
        for shard in self.call("CLUSTER SLOTS").values():
            for host, port in (shard["primary"], *shard["replicas"]):
                if host:  # a cluster behind a load balancer can be set to give none
                    addresses.add(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        return sorted(addresses)

    @property
    def is_cluster(self) -> bool:
        return isinstance(self.client, redis.RedisCluster)

    @property
    def is_kvrocks(self) -> bool:
        return "kvrocks_version" in self.info

    def multiplex(self) -> None:
        """For a process with many threads, which will not fork."""
        if isinstance(self.client, redis.Redis) and not (self._multiplexer or self.is_kvrocks):
            self._multiplexer = Multiplexer(self.client.connection_pool)

    def call(
        self, *args: Arg, script: Program | None = None, then: Sequence[Command] = (), may_merge: bool = False
    ) -> Any:
        """`script` is the one that an EVALSHA names, and `may_merge` is as the multiplexer's.

        The commands in `then` follow on the same connection, and it gives a list of all the replies.
        """
        began, pause = time.monotonic(), 0.02
        while True:
            try:
                if then or (script and self.is_kvrocks):
                    return self._together(args, then)
                if self._multiplexer and args[0] in _MULTIPLEXED:
                    return self._multiplexer.call(args, may_merge=may_merge)
                return self.client.execute_command(*args)  # type: ignore[no-untyped-call]
            except exceptions.NoScriptError:
                assert script
                args = ("EVAL", script.source, *args[2:])
                continue
            except (exceptions.RedisError, exceptions.RedisClusterException) as error:
                trouble = self._translated(error)
                if is_demoted(error) and isinstance(self.client, redis.Redis):
                    self.client.connection_pool.disconnect(inuse_connections=False)
            waited = time.monotonic() - began
            down, full = isinstance(trouble, StoreDownError), isinstance(trouble, StoreFullError)
            if not ((down and waited < self.patience) or (full and self.patience)):
                raise trouble
            if waited > 0.5 and time.monotonic() - self._complained > 10:
                self._complained = time.monotonic()
                log.warning("%s; waiting", trouble)
            time.sleep(pause := min(pause * 2, 1))

    def even_if_full(self, *command: Arg) -> Any:
        """Run a command on one key, even if the server has reached its maxmemory. Gives the raw reply."""
        key = str(command[2] if command[0] == "XGROUP" else command[1])
        in_same_slot = f"{key}:nothing" if "{" in key else f"harvester:{{{key}}}:nothing"
        return self.call("EVAL", _EVEN_IF_FULL, 2, key, in_same_slot, *command)

    def note_replicas(self) -> None:
        """A process that starts during a failover cannot see the replica that was promoted, so it goes by this note."""
        if self.info and not self.is_cluster:  # a cluster promotes a replica only when its primary takes no writes
            info = self.call("INFO", "replication")
            noted = Replicas.noted(info, self.call("HGETALL", keys.REPLICAS))
            self._note(noted, noted.after_waiting(info, acknowledged=0, waits=0))

    def replicated(self, *command: Arg, script: Program) -> Any:
        """Run a script that is safe to repeat, until the replicas have all that it read. It calls `for_replicas`."""
        if not self.info:  # this user is denied INFO, so cannot count replicas
            return self.call(*command, script=script)
        waits: Counter[str] = Counter()  # by primary, so that the wait starts again after a failover
        node = self._node_name(command)
        while True:
            expected = self._replicas_needed.get(node, 0)
            reply, info, notes, acknowledged = self._call_and_wait(command, script, expected)
            noted = Replicas.noted(info, notes)
            if expected:
                waits[noted.primary] += 1
            replicas = noted.after_waiting(info, acknowledged, waits[noted.primary])
            self._note(noted, replicas)
            self._replicas_needed[node] = replicas.needed
            if acknowledged >= replicas.needed:
                return reply

    def _note(self, noted: Replicas, replicas: Replicas) -> None:
        if replicas != noted:
            fields: list[Arg] = [part for pair in replicas.fields().items() for part in pair]
            self.even_if_full("HSET", keys.REPLICAS, *fields)

    def _call_and_wait(
        self, command: Command, script: Program, replicas: int
    ) -> tuple[Any, dict[str, Any], dict[bytes, bytes], int]:
        """Gives the script's reply, its primary's INFO, the notes on replicas, and how many replicas acknowledged.

        The questions follow the script on its own connection: in a failover, the next may lead to the other primary.
        """
        ask_info, ask_notes = ("INFO", "replication"), ("HGETALL", keys.REPLICAS)
        wait = [("WAIT", replicas, WAIT_MILLISECONDS)] if replicas else []  # Kvrocks refuses WAIT 0
        if self.is_cluster:  # the notes are in a slot of their own, which another node may have
            reply, info, *waited = self.call(*command, script=script, then=[ask_info, *wait])
            notes = self.call(*ask_notes)
        else:
            reply, info, notes, *waited = self.call(*command, script=script, then=[ask_info, ask_notes, *wait])
        return reply, info, notes, waited[0] if waited else 0

    def _node_name(self, script_call: Command) -> str:
        """The cluster node that last had the script's keys."""
        if isinstance(self.client, redis.RedisCluster):
            with suppress(exceptions.SlotNotCoveredError):  # the call itself will wait for the slot
                return str(self.client.get_node_from_key(script_call[_FIRST_KEY]).name)  # type: ignore[no-untyped-call]
        return ""

    def _client_for(self, script_call: Command) -> redis.Redis:
        """Of a cluster, the client of the primary that has the script's keys."""
        if isinstance(self.client, redis.Redis):
            return self.client
        key = script_call[_FIRST_KEY]
        # A node's client follows no failover or moved slot. A command through the cluster's client updates its map.
        self.client.execute_command("EXISTS", key)  # type: ignore[no-untyped-call]
        return self.client.get_redis_connection(self.client.get_node_from_key(key))  # type: ignore[no-untyped-call]

    def _together(self, args: Command, then: Sequence[Command]) -> Any:
        """On one connection. Kvrocks writes a script's changes in one batch only inside a transaction."""
        commands = [("MULTI",), args, ("EXEC",)] if self.is_kvrocks else [args]
        pipeline = self._client_for(args).pipeline(transaction=False)
        for command in (*commands, *then):
            pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
        replies = pipeline.execute(raise_on_error=False)
        reply = replies[len(commands) - 1]
        reply = reply[0] if self.is_kvrocks and isinstance(reply, list) else reply
        if error := next((one for one in (*replies, reply) if isinstance(one, Exception)), None):
            raise error
        return [reply, *replies[len(commands) :]] if then else reply

    def _translated(self, error: Exception) -> StoreError:
        if isinstance(error.__cause__, exceptions.AuthenticationError):  # a cluster's client wraps it
            error = error.__cause__
        text = str(error).partition(" script: ")[0].rstrip(".")
        if isinstance(error, clients.SentinelPasswordError):
            advice = "the URL gives theirs in its sentinel_password setting"
            return StoreError(f"the sentinels at {self.name} refuse this user or password: {text}; {advice}")
        if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
            return StoreError(f"Redis at {self.name} refuses this user or password: {text}")
        if isinstance(error, exceptions.OutOfMemoryError) or "OOM command" in text:
            return StoreFullError(f"Redis at {self.name} is full; raise its maxmemory, or remove sites")
        if "LEASELOST" in text:
            return LeaseLostError("the work has passed to another process")
        if "STOREMOVED" in text:
            return StoreMovedError("--store has changed since this process started; start it again")
        if "MISCONF" in text:
            return StoreFullError(f"Redis at {self.name} cannot write to its disk; free some space there")
        is_passing = isinstance(error, _PASSING) and "same key slot" not in text  # that is the call's own fault
        is_slot_moving = self.is_cluster and isinstance(error, exceptions.AskError | exceptions.MovedError)
        if (
            is_passing
            or is_slot_moving
            or is_demoted(error)
            or re.search("^BUSY |NOREPLICAS|WAIT cannot be used", text)
        ):
            return StoreDownError(f"cannot reach Redis at {self.name}: {text}")
        return StoreError(f"Redis at {self.name} answered with an error: {text}")
