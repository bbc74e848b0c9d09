"""Sends many threads' scripts down one connection.

A busy worker makes thousands of small calls a second. Sent together they cost both ends far fewer system calls, and
they pass by the layers of redis-py's client, which would cost more than the calls themselves. Like calls that wait
together are merged into one run of their script.
"""

import re
import threading
import time
from collections import defaultdict
from itertools import chain
from queue import SimpleQueue
from typing import Any

import hiredis
import redis
from redis.exceptions import MasterDownError, ReadOnlyError

_GATHERING_STEP, _LONGEST_GATHERING = 0.001, 0.03  # seconds


def is_demoted(error: Exception) -> bool:
    """Whether the connection's server has become a replica. A new connection may find the primary."""
    return isinstance(error, ReadOnlyError | MasterDownError) or bool(re.search("READONLY|^UNBLOCKED", str(error)))


class _Call:
    __slots__ = ("answered", "args", "may_merge", "reply")
    reply: Any

    def __init__(self, args: tuple[Any, ...], may_merge: bool) -> None:
        self.args, self.may_merge, self.answered = args, may_merge, threading.Lock()
        self.answered.acquire()

    def result(self) -> Any:
        with self.answered:
            if isinstance(self.reply, Exception):
                raise self.reply
            return self.reply


class Multiplexer:
    def __init__(self, pool: redis.ConnectionPool) -> None:
        self._connection: Any = pool.connection_class(**pool.connection_kwargs)
        self._calls: SimpleQueue[_Call] = SimpleQueue()
        threading.Thread(target=self._serve, name="redis", daemon=True).start()

    def call(self, args: tuple[Any, ...], *, may_merge: bool = False) -> Any:
        """For commands that do not block, and whose replies need no parsing.

        An EVALSHA that `may_merge` goes as one command with others of the same script and operation.
        """
        call = _Call(args, may_merge)
        self._calls.put(call)
        return call.result()

    def _serve(self) -> None:
        while True:
            calls = [self._calls.get()]
            if calls[0].may_merge and not self._calls.empty():
                _wait_while_busy()
            calls += [self._calls.get() for _ in range(self._calls.qsize())]
            self._exchange(_grouped(calls))
            if any(isinstance(call.reply, redis.ResponseError) and is_demoted(call.reply) for call in calls):
                self._connection.disconnect()
            for call in calls:
                call.answered.release()

    def _exchange(self, groups: list[list[_Call]]) -> None:
        """Give every call its reply or its error."""
        answered = 0
        try:
            packed = b"".join(hiredis.pack_command(_command(group)) for group in groups)
            self._connection.connect()  # only this asks the sentinels where the primary is
            self._connection.send_packed_command([packed], check_health=False)
            for group in groups:
                for call, reply in zip(group, self._replies(len(group)), strict=True):
                    call.reply = reply
                answered += 1
        except Exception as error:
            self._connection.disconnect()  # or a late reply would go to the next caller
            for call in chain.from_iterable(groups[answered:]):
                call.reply = error

    def _replies(self, calls: int) -> list[Any]:
        try:
            reply = self._connection.read_response()
        except redis.ResponseError as error:
            return [error] * calls
        return reply if calls > 1 else [reply]


def _wait_while_busy() -> None:
    """Let more calls gather for as long as the process has other work. The callers could not run any sooner."""
    until = time.monotonic() + _LONGEST_GATHERING
    while (began := time.monotonic()) < until:
        cpu_before = time.process_time()
        time.sleep(_GATHERING_STEP)
        if time.process_time() - cpu_before < (time.monotonic() - began) / 2:
            return


def _grouped(calls: list[_Call]) -> list[list[_Call]]:
    groups: dict[object, list[_Call]] = defaultdict(list)
    for call in calls:
        args = call.args  # EVALSHA DIGEST COUNT KEY... OPERATION ARGUMENT...
        groups[(args[1], args[3 + args[2]]) if call.may_merge else call].append(call)
    return list(groups.values())


def _command(group: list[_Call]) -> tuple[Any, ...]:
    """merged.lua describes the form of several calls."""
    first = group[0].args
    if len(group) == 1:
        return first
    after_keys = 3 + first[2]
    merged = [*first[:after_keys], b"merged"]
    for call in group:
        merged += (call.args[3], len(call.args) - after_keys, *call.args[after_keys:])
    return tuple(merged)
