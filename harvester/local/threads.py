"""Does a few jobs at a time, and only while someone asks for their results."""

import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

from harvester.crawl.driver import Wait
from harvester.web import watchdog

_T = TypeVar("_T")
_PARTING_SECONDS = 0.5  # a thread that is resolving or connecting cannot be interrupted, and is left to end by itself


class HaltedError(Exception):
    """Unwinds a job whose result nobody wants any more."""


class Halt:
    """Tells jobs to end: when it is set, or after so many seconds."""

    def __init__(self, seconds: float | None = None) -> None:
        self._at = time.monotonic() + (math.inf if seconds is None else seconds)

    def __call__(self) -> bool:
        return time.monotonic() >= self._at

    def set(self) -> None:
        self._at = -math.inf

    def check(self) -> None:
        if self():
            raise HaltedError

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self() and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
        self.check()


class Threads(Generic[_T]):
    """Daemon threads, so that an iterator that was dropped half way never keeps the interpreter from exiting."""

    def __init__(self, most: int, halt: Halt) -> None:
        self._most, self._halt = most, halt
        self._jobs: queue.SimpleQueue[Callable[[], _T] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[_T | BaseException] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self.busy = 0
        """Jobs whose results have not been taken."""

    @property
    def has_room(self) -> bool:
        return self.busy < self._most

    def start(self, job: Callable[[], _T]) -> None:
        """A job that raises `Wait` is run again after it."""
        self.busy += 1
        if len(self._threads) < self.busy:
            self._threads.append(threading.Thread(target=self._work, name="harvester", daemon=True))
            self._threads[-1].start()
        self._jobs.put(job)

    def ready(self) -> Iterator[_T]:
        """The next result, if one comes within a moment. What a job raised is raised here."""
        try:
            result = self._results.get(timeout=0.05)
        except queue.Empty:
            return
        self.busy -= 1
        if isinstance(result, BaseException):
            raise result
        yield result

    def close(self) -> None:
        self._halt.set()
        for _ in self._threads:
            self._jobs.put(None)
        until = time.monotonic() + _PARTING_SECONDS
        for thread in self._threads:
            with suppress(RuntimeError):  # the garbage collector can close an iterator from one of its own threads
                thread.join(max(0, until - time.monotonic()))

    def _work(self) -> None:
        watchdog.called_off.set(self._halt)
        while job := self._jobs.get():
            try:
                self._results.put(self._finished(job))
            except HaltedError:
                continue
            except BaseException as error:
                self._results.put(error)

    def _finished(self, job: Callable[[], _T]) -> _T:
        while True:
            try:
                result = job()
            except Wait as wait:
                self._halt.sleep(wait.seconds)
            else:
                self._halt.check()  # else a download that the halt cut would pass for the site's fault
                return result
