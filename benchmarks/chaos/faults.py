"""What goes wrong in a chaos run."""

import itertools
import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

import psutil

from benchmarks.chaos.consumers import Follower, Receiver
from benchmarks.chaos.sites import ChangingSite
from benchmarks.chaos.size import Size
from harvester.core.model import utc
from harvester.store.events import stream
from harvester.store.events.groups import lags
from tests.rig.fleet import HARVESTER, Fleet, kill
from tests.rig.servers import Redis, until

_SMALL_CAP, _USUAL_CAP = 20_000, 2**30


class Faults:
    """Under sentinels the servers fail over, and lose their last writes. Else they are killed, and keep them."""

    def __init__(self, fleet: Fleet, size: Size, seed: int, follower: Follower) -> None:
        self._fleet, self._size, self._random, self._follower = fleet, size, random.Random(seed), follower
        self.outages: list[float] = []
        """For each failover, the seconds until the consumer had an event that was made after it."""
        self.workers = [self._worker() for _ in range(3)]
        self.schedulers = [self._scheduler() for _ in range(2)]
        self._thaws: list[threading.Timer] = []

    def kinds(self) -> list[Callable[[], None]]:
        kinds = [self.kill_worker, self.kill_worker_process, self.freeze_worker]
        kinds += [self.kill_scheduler, self.freeze_scheduler, self.cut_connections]
        if not self._size.fails_over:
            return kinds + [self.kill_redis] + [self.kill_store] * (self._size.store == "kvrocks")
        kinds += [self.move_queue, self.kill_queue_primary]
        return kinds + [self.move_store, self.kill_store_primary] * bool(self._fleet.nodes)

    def strike(self) -> Counter[str]:
        kinds = [getattr(self, self._size.only)] if self._size.only else self.kinds()
        plan = list(itertools.islice(itertools.cycle(kinds), self._size.faults))
        self._random.shuffle(plan)
        for fault in plan:
            time.sleep(self._random.uniform(0, 2 * self._size.pause))
            fault()
        for thaw in self._thaws:
            thaw.join()
        return Counter(fault.__name__.replace("_", " ") for fault in plan)

    def kill_worker(self) -> None:
        kill(self.workers.pop(self._random.randrange(len(self.workers))))
        self.workers.append(self._worker())

    def kill_worker_process(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self._random.choice(self.workers).pid).children():
                child.kill()

    def freeze_worker(self) -> None:
        self._freeze(self._random.choice(self.workers).pid)

    def kill_scheduler(self) -> None:
        kill(self.schedulers.pop(self._random.randrange(len(self.schedulers))))
        self.schedulers.append(self._scheduler())

    def freeze_scheduler(self) -> None:
        self._freeze(self._random.choice(self.schedulers).pid)

    def cut_connections(self) -> None:
        for _ in range(20):  # often enough to lose some replies
            for server in (self._fleet.redis, *self._fleet.nodes):
                server.client.client_kill_filter(_type="normal")
            time.sleep(0.01)

    def kill_redis(self) -> None:
        self._restart(self._fleet.redis)

    def kill_store(self) -> None:
        self._restart(self._fleet.nodes[0])

    def move_queue(self) -> None:
        self._resumed(self._fleet.redis.fail_over(kill=False))

    def move_store(self) -> None:
        self._resumed(self._fleet.nodes[0].fail_over(kill=False))

    def kill_queue_primary(self) -> None:
        self._resumed(self._fleet.redis.fail_over(kill=True))

    def kill_store_primary(self) -> None:
        self._resumed(self._fleet.nodes[0].fail_over(kill=True))

    def _restart(self, server: Redis) -> None:
        server.kill()
        time.sleep(self._random.uniform(0, 1))
        server.start()

    def _resumed(self, began: float) -> None:
        promoted = utc(time.time())
        until(lambda: self._follower.has_event_after(promoted), 120)
        self.outages.append(round(time.time() - began, 1))

    def _freeze(self, group: int) -> None:
        def send(number: int) -> None:
            with suppress(ProcessLookupError):
                os.killpg(group, number)

        send(signal.SIGSTOP)
        self._thaws.append(threading.Timer(self._random.uniform(0.5, 2) * self._size.lease, send, [signal.SIGCONT]))
        self._thaws[-1].start()

    def _worker(self) -> Popen[str]:
        return self._fleet.worker("--slots", 20)

    def _scheduler(self) -> Popen[str]:
        return self._fleet.spawn(HARVESTER, "scheduler")


class RoughFaults(Faults):
    """With those that consumers meet."""

    def __init__(
        self,
        fleet: Fleet,
        size: Size,
        seed: int,
        follower: Follower,
        receiver: Receiver,
        sites: list[ChangingSite],
        folder: Path,
    ) -> None:
        super().__init__(fleet, size, seed, follower)
        self._receiver, self._sites, self._backup = receiver, sites, folder / "backup"
        receiver.refuses_one_in = 500

    def kinds(self) -> list[Callable[[], None]]:
        return [self.restore, self.shrink_stream, self.replay, self.refuse_all, *super().kinds()]

    def replay(self) -> None:
        consumer = self._random.choice([self._follower, self._receiver])
        consumer.stop()
        time.sleep(1)  # so that it has unread events
        consumer.start("--replay")

    def shrink_stream(self) -> None:
        """Both consumers are away until they have lost events."""
        for consumer in (self._follower, self._receiver):
            consumer.stop()
        stream.bound(self._fleet.store, _SMALL_CAP)
        until(lambda: all(lag.dropped for lag in lags(self._fleet.store)), 120)
        for consumer in (self._follower, self._receiver):
            consumer.start()
        time.sleep(2)
        stream.bound(self._fleet.store, _USUAL_CAP)

    def refuse_all(self) -> None:
        self._receiver.refuse_all_until_the_feed_exits()

    def restore(self) -> None:
        """The fleet and its consumers go on after the backup. Then everything stored is lost."""
        fleet = self._fleet
        for site in self._sites:
            site.spare_new_pages(True)
        assert fleet.command("backup", self._backup).returncode == 0
        time.sleep(5)
        for process in (*self.workers, *self.schedulers):
            kill(process)
        for consumer in (self._follower, self._receiver):
            consumer.stop()
        for server in (fleet.redis, *fleet.nodes):
            server.client.flushall()
        restored = fleet.command("restore", self._backup, *(["--store", fleet.store.at] if fleet.nodes else []))
        assert restored.returncode == 0, restored.stderr
        for site in self._sites:
            site.spare_new_pages(False)
        self.workers = [self._worker() for _ in self.workers]
        self.schedulers = [self._scheduler() for _ in self.schedulers]
        for consumer in (self._follower, self._receiver):
            consumer.start()
