"""One run of one site, from robots.txt to its survey."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from harvester.core.model import Code, Problem, State
from harvester.crawl.discover import Discovery
from harvester.crawl.driver import Step
from harvester.crawl.records import ROBOTS, Home, Plan, Record, Sources, Task
from harvester.crawl.survey import Survey, survey
from harvester.crawl.tasks import perform
from harvester.formats.batch import Batch
from harvester.formats.document import Document
from harvester.local.driver import LocalDriver
from harvester.local.spool import Spool
from harvester.local.threads import Halt, Threads
from harvester.web.fetch import Send
from harvester.web.transport import Transport

_RUN = "local"


@dataclass
class Read:
    """A sitemap that has been read."""

    task: Task
    record: Record
    follow: Sequence[Task]
    """Its children. Whoever is given it may thin them out before asking for the next."""
    spool: Spool
    document: Document | None = None

    def batches(self) -> Iterator[Batch]:
        return map(Batch, self.spool)


@dataclass
class LocalRun:
    plan: Plan
    parallelism: int
    deadline: float | None = None
    send: Send | None = None
    document: Callable[..., Document] = Document

    def __post_init__(self) -> None:
        self.home = Home(self.plan.site.name)
        self._halt = Halt(self.deadline)
        self.transport = Transport(self.send)
        self.driver = LocalDriver(self.plan.options.max_urls, self._halt)
        self.records: dict[str, Record] = {}
        self._waiting = deque([Task(ROBOTS)])
        self._taken: set[str] = set()
        self._counted = self._unread = 0

    def reads(self) -> Generator[Read, None, None]:
        """Each sitemap as it is read. No download begins while the caller holds one, or after it closes this."""
        with closing(self.transport), closing(Threads[Read](self.parallelism, self._halt)) as threads:
            while threads.busy or self._waiting or self._add(self._discovery().tasks(), again=True):
                halted = self._halt()
                while self._waiting and threads.has_room and not halted:
                    threads.start(partial(self._perform, self._waiting.popleft()))
                done = list(threads.ready())
                if halted and not done:
                    return
                for read in done:
                    self.records[read.task.key] = read.record
                    if read.record.kind:
                        yield read
                    self._add(read.follow)

    def halt(self) -> None:
        """Cut the downloads and end the reads. Unlike closing those, this may be done from any thread."""
        self._halt.set()

    def survey(self) -> Survey:
        """What the run came to, once its reads have ended."""
        site, options = self.plan.site.name, self.plan.options
        found = survey(_RUN, site, options, self._discovery(), Sources(), self.records, self._unread)
        if left := len({ROBOTS, *self._taken} - self.records.keys()):
            late = Problem(site, Code.TIMEOUT, f"the deadline of {self.deadline:g} s passed with files unread", left)
            state = State.PARTIAL if found.sitemaps else State.FAILED
            return replace(found, state=state, problems=[late, *found.problems])
        return found

    def step(self, task: Task, driver: LocalDriver) -> Step:
        return Step(_RUN, self.plan.site, self.plan.options, self.home, task, driver, self.transport, is_stored=False)

    def _perform(self, task: Task) -> Read:
        step, read = self.step(task, self.driver), Read(task, Record(), [], Spool())

        def opened(*args: object, **keywords: object) -> Document:
            read.document = self.document(*args, **keywords)
            return read.document

        step.document = opened
        self.driver.spools[task.key] = read.spool
        try:
            read.record, read.follow, home = perform(step, Record(), Sources(), site_is_full=not self.driver.room)
            self.home = home or self.home
            self.driver.ended(task)
        finally:
            del self.driver.spools[task.key]
        return read

    def _discovery(self) -> Discovery:
        return Discovery(_RUN, self.plan.site, self.plan.options, self.home, Sources(), self.records)

    def _add(self, tasks: Iterable[Task], *, again: bool = False) -> bool:
        """Take each task once, within the limit. With `again`, those that are over it have been counted before."""
        for task in tasks:
            if task.key in self._taken:
                continue
            if task.counts:
                if self._counted >= self.plan.options.max_sitemaps:
                    self._unread += not again
                    continue
                self._counted += 1
            self._taken.add(task.key)
            self._waiting.append(task)
        return bool(self._waiting)
