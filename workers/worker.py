"""An RQ worker that runs many jobs at once, in threads: fetching is mostly waiting."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

import redis
import rq
from rq.serializers import JSONSerializer
from rq.utils import import_attribute

from harvester.core.errors import StoreError, StoreMovedError
from harvester.engine.driver import RedisDriver, at_work
from harvester.engine.schedule import reconcile
from harvester.store import counters, keys
from harvester.store.connect import Store
from harvester.store.runs import queue, workers
from workers import jobs

log = logging.getLogger("harvester")

_HEARTBEAT_SECONDS = 2
_LIFETIME_SECONDS = 20


class ThreadedWorker(rq.SimpleWorker):
    """Shows in `rq info` as any worker does, but keeps no per-job registries: the runs have their job."""

    def __init__(self, store: Store, slots: int) -> None:
        super().__init__(
            [keys.QUEUE_NAME],
            connection=cast(redis.Redis, store.queue.client),
            serializer=JSONSerializer,
            worker_ttl=_LIFETIME_SECONDS,
            prepare_for_work=False,
        )
        self.hostname, self.pid = socket.gethostname(), os.getpid()
        self.birth_date = datetime.now(UTC)
        self._store, self._slots = store, slots
        self._busy = 0
        self._slot_freed = threading.Condition()
        self._threads = ThreadPoolExecutor(slots, "job")
        self._stopping = False

    def serve(self, should_stop: Callable[[], bool]) -> None:
        """Run jobs until `should_stop`, which is asked many times a second."""
        jobs.use(self._store, may_go_on=lambda: not self._stopping)
        for server in self._store.servers.values():
            server.multiplex()
        for chore in (self._take_jobs, self._reconcile, self._beat):
            threading.Thread(target=self._repeat, args=[chore], name=chore.__name__, daemon=True).start()
        while not (self._stopping or should_stop()):
            time.sleep(0.02)
        self._stopping = True

    def drain(self, out_of_time: Callable[[], bool]) -> None:
        """Let the running jobs end until `out_of_time`, and hand back the rest. The process must then exit."""
        while self._busy and not out_of_time():
            time.sleep(0.02)
        farewell = threading.Thread(target=self._leave, daemon=True)
        farewell.start()
        farewell.join(3)  # Redis may be down, and then the leases will expire

    def _leave(self) -> None:
        handed_back: set[RedisDriver] = set()
        while self._busy:
            time.sleep(0.02)  # for a job that was just taken to claim its task
            if not (held := at_work.drivers.copy() - handed_back):
                break
            for one in held:
                one.hand_back()
            handed_back |= held
        with suppress(StoreError):
            counters.flush(self._store)
            workers.left(self._store, self.name)

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._stopping:
            try:
                chore()
            except StoreMovedError:
                self._stopping = True  # the supervisor starts a process that looks in the new place
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, StoreError))
                time.sleep(1)

    def _take_jobs(self) -> None:
        with self._slot_freed:
            self._slot_freed.wait_for(lambda: self._busy < self._slots)
        if cpu_bound := sum(one.is_cpu_bound for one in at_work.drivers.copy()):
            time.sleep(0.02 * min(cpu_bound, 3))  # this process has its hands full: let an idle one get there first
        taken = [] if self._stopping else queue.take(self._store, min(self._slots - self._busy, self._share))
        if taken is None:
            return time.sleep(0.5)
        with self._slot_freed:
            self._busy += len(taken)
        for data in taken:
            self._threads.submit(self._run, data)
        if not taken:
            queue.wait_for_jobs(self._store, 5)

    @property
    def _share(self) -> int:
        """A few jobs should spread over the processes, and many should be taken in few calls."""
        return 1 + self._busy // 2

    def _run(self, data: bytes) -> None:
        try:
            job = queue.decode(data)
            import_attribute(job.function)(*job.args, **job.kwargs)
        except Exception as error:
            log.error("a job failed: %s", error, exc_info=not isinstance(error, StoreError))
        finally:
            with self._slot_freed:
                self._busy -= 1
                self._slot_freed.notify()

    def _reconcile(self) -> None:
        counters.flush(self._store)
        time.sleep(min(reconcile(self._store), 0.2))

    def _beat(self) -> None:
        """The whole record each time, since Redis may have lost it."""
        self.last_heartbeat = datetime.now(UTC)
        state = {"state": "busy" if self._busy else "idle", "slots": self._slots, "busy_slots": self._busy}
        workers.seen(self._store, self.name, self.serialize() | state, _LIFETIME_SECONDS)
        time.sleep(_HEARTBEAT_SECONDS)
