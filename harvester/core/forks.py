"""Keeps a forked child from waiting for ever on a lock that one of its parent's threads held."""

# concurrent.futures and logging, which it imports, have fork hooks too. Ours must be the newer, so that it runs first.
import concurrent.futures.thread  # noqa: F401
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

_gate = threading.RLock()
_busy: set[object] = set()


def imported(name: str) -> ModuleType:
    """Import a module that is too slow to import at the start. A fork waits until it is whole."""
    with _gate:
        return import_module(name)


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Goes round calls into OpenSSL, which takes locks of the whole process."""
    with _gate:
        _busy.add(call := object())
    try:
        yield
    finally:
        _busy.discard(call)


def _before_fork() -> None:
    _gate.acquire()
    until = time.monotonic() + 1  # a call that takes longer is waiting for the network, and holds no lock
    while _busy and time.monotonic() < until:
        time.sleep(0.001)
    _busy.clear()


os.register_at_fork(before=_before_fork, after_in_parent=_gate.release, after_in_child=_gate.release)


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property:
        """That of Python 3.11 holds one lock for all instances while it computes."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute

        def __get__(self, instance: Any, _: type) -> Any:
            return (
                self if instance is None else vars(instance).setdefault(self._compute.__name__, self._compute(instance))
            )
