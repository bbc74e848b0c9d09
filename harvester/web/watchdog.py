"""Ends a download at its deadline. A socket's timeout cannot: a server that drips bytes never trips it."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Self

called_off: ContextVar[Callable[[], bool]] = ContextVar("called_off", default=lambda: False)
"""Once this says so, the thread's download has no time left, whatever its deadline."""

_watched: set["Deadline"] = set()
_watching_in = 0  # the process whose watchdog runs; a forked child needs its own


class Deadline:
    """While entered, shuts the watched socket once `at` has passed. The reader may see that as a clean end."""

    def __init__(self, seconds: float) -> None:
        self.at = time.monotonic() + seconds
        self.socket: socket.socket | None = None
        self.struck = False
        self._called_off = called_off.get()

    @property
    def left(self) -> float:
        return 0 if self._called_off() else self.at - time.monotonic()

    def __enter__(self) -> Self:
        global _watching_in
        if _watching_in != os.getpid():
            _watching_in = os.getpid()
            threading.Thread(target=_watch, name="watchdog", daemon=True).start()
        _watched.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watched.discard(self)


def _watch() -> None:
    while True:
        time.sleep(0.1)
        for deadline in _watched.copy():
            if deadline.left <= 0 and (watched := deadline.socket):
                deadline.struck = True
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(watched, socket.SHUT_RDWR)  # beneath TLS, whose state is the reader's
