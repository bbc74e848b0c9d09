"""What a task does and what it leads to. The library and the fleet both come through here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from harvester.core.model import Code
from harvester.crawl import read
from harvester.crawl.discover import Discovery, read_robots
from harvester.crawl.driver import Step
from harvester.crawl.records import ROBOTS, Home, Record, Sources, Task


class Result(NamedTuple):
    record: Record
    tasks: Sequence[Task] = ()
    home: Home | None = None
    """Only robots.txt shows it."""


def perform(step: Step, previous: Record, sources: Sources, *, site_is_full: bool) -> Result:
    """Read robots.txt or a sitemap, given what the last run left. Raises `Wait` if the task must be done later."""
    if step.task.key != ROBOTS:
        return Result(*read.read_sitemap(step, previous, site_is_full))
    record, home = read_robots(step, previous, sources)
    return Result(record, Discovery(step.run, step.site, step.options, home, sources, {ROBOTS: record}).tasks(), home)


def crashed(step: Step, previous: Record, message: str) -> Result:
    """The result of a task that Harvester itself could not do."""
    record = read.failed(step, previous, Code.CRASHED, message)
    return Result(record.but(problems=[replace(problem, sitemap=step.address) for problem in record.problems]))
