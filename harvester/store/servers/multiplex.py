"""Sends many threads' scripts down one connection.

A busy worker makes thousands of small calls a second. Sent together they cost both ends far fewer system calls, and
they pass by the layers of redis-py's client, which would cost more than the calls themselves.
"""

import re
import threading
from queue import SimpleQueue
from typing import Any

import hiredis
import redis
from redis.exceptions import MasterDownError, ReadOnlyError


def is_demoted(error: Exception) -> bool:
    """Whether the connection's server has become a replica. A new connection may find the primary."""
    return isinstance(error, ReadOnlyError | MasterDownError) or bool(re.search("READONLY|^UNBLOCKED", str(error)))


class _Call:
    __slots__ = ("answered", "packed", "reply")
    reply: Any

    def __init__(self, packed: bytes) -> None:
        self.packed, self.answered = packed, threading.Lock()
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

    def call(self, args: tuple[Any, ...]) -> Any:
        """For commands that do not block, and whose replies need no parsing."""
        call = _Call(hiredis.pack_command(args))
        self._calls.put(call)
        return call.result()

    def _serve(self) -> None:
        while True:
            calls = [self._calls.get()]
            calls += [self._calls.get() for _ in range(self._calls.qsize())]
            answered = 0
            try:
                self._connection.connect()  # only this asks the sentinels where the primary is
                self._connection.send_packed_command([b"".join(call.packed for call in calls)], check_health=False)
                for call in calls:
                    try:
                        call.reply = self._connection.read_response()
                    except redis.ResponseError as error:
                        call.reply = error
                    answered += 1
            except Exception as error:
                self._connection.disconnect()  # or a late reply would go to the next caller
                for call in calls[answered:]:
                    call.reply = error
            if any(isinstance(call.reply, redis.ResponseError) and is_demoted(call.reply) for call in calls):
                self._connection.disconnect()
            for call in calls:
                call.answered.release()
