"""Keeps some worker processes running."""

import ctypes
import gc
import logging
import os
import resource
import signal
import time
from contextlib import suppress
from typing import NoReturn, Self

from harvester.core.errors import HarvesterError, StoreDownError
from harvester.core.settings import MIB
from harvester.store.connect import Store
from workers.worker import ThreadedWorker

log = logging.getLogger("harvester")

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGUSR1}
# glibc's mallopt(3). By default it gives each freed block back to the system, and faults the next one in page by page;
# and it keeps an arena for each of many threads, though Python runs one at a time.
_MALLOC = {-1: 32 * MIB, -3: 4 * MIB, -8: 1}  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX


class Supervisor:
    """`tend` forks the workers, which then have nothing to import. Call it often, with no other thread running."""

    def __init__(self, url: str, processes: int, slots: int) -> None:
        self._url, self._processes, self._slots = url, processes, slots
        self._children: dict[int, int] = {}  # each process's place among them
        self._next_fork = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(grace=0)

    def tend(self) -> None:
        for pid, status in self._reap():
            log.warning("worker process %d ended with status %d; starting another", pid, status)
        if len(self._children) < self._processes and time.monotonic() >= self._next_fork:
            self._next_fork = time.monotonic() + 1  # a worker that dies at once must not make this spin
            for place in set(range(self._processes)) - set(self._children.values()):
                self._fork(place)

    def stop(self, grace: float) -> None:
        """Workers take no more jobs; after `grace` seconds they hand back what they still hold."""
        for number, seconds in ((signal.SIGTERM, grace), (signal.SIGUSR1, 4), (signal.SIGKILL, 4)):
            for pid in self._children:
                os.kill(pid, number)
            deadline = time.monotonic() + seconds
            with suppress(KeyboardInterrupt):  # another Ctrl-C only hurries it
                while self._children and time.monotonic() < deadline:
                    time.sleep(0.005)
                    self._reap()

    def _reap(self) -> list[tuple[int, int]]:
        waited = [os.waitpid(pid, os.WNOHANG) for pid in self._children]
        ended = [(pid, os.waitstatus_to_exitcode(status)) for pid, status in waited if pid]
        for pid, _ in ended:
            del self._children[pid]
        return ended

    def _fork(self, place: int) -> None:
        parent = os.getpid()
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # until the child has its own handlers
        if pid := os.fork():
            self._children[pid] = place
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        else:
            _pin(place, self._processes)
            _work(self._url, self._slots, parent)


def _pin(place: int, processes: int) -> None:
    """Threads that share a core hand Python's lock over less often, and find their data in its cache.

    Only with a process for each core: fewer could crowd onto the cores that another container's have taken.
    """
    with suppress(AttributeError, OSError):
        if len(cores := sorted(os.sched_getaffinity(0))) == processes:
            os.sched_setaffinity(0, [cores[place]])


def _work(url: str, slots: int, parent: int) -> NoReturn:
    """SIGTERM drains. SIGUSR1, or the death of the supervisor, hands everything back at once."""
    status = 1
    try:
        received: set[int] = set()
        for number in (signal.SIGTERM, signal.SIGUSR1):
            signal.signal(number, lambda number, _: received.add(number))
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the supervisor too
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        _tune_process()
        worker = ThreadedWorker(Store.connect(url), slots)
        worker.serve(lambda: bool(received) or os.getppid() != parent)
        worker.drain(lambda: signal.SIGUSR1 in received or os.getppid() != parent)
        status = 0
    except StoreDownError as error:
        log.warning("%s", error)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, HarvesterError))
    finally:
        os._exit(status)  # job threads may be mid-download, and the parent's exit handlers are not ours to run


def _tune_process() -> None:
    gc.freeze()  # or the collector would touch, and so copy, every page that is shared with the parent
    with suppress(AttributeError, OSError):  # a thread that wakes would take the core, only to wait for Python's lock
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(AttributeError):  # another C library
        for setting in _MALLOC.items():
            ctypes.CDLL(None).mallopt(*setting)
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
