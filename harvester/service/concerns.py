"""What an operator should know of the fleet before anything else."""

from collections.abc import Iterator
from typing import NamedTuple

from harvester.core.model import State
from harvester.service.vitals import Vitals

_LATE_SECONDS = 60
_NEARLY_FULL = 0.85


class Concern(NamedTuple):
    text: str
    tone: str = "fair"
    link: str = ""


def concerns(vitals: Vitals) -> Iterator[Concern]:
    fleet = vitals.overview
    failed, ended = fleet.states[State.FAILED], sum(fleet.states[state] for state in State)
    if fleet.paused:
        yield Concern("The fleet is paused. `harvester resume` ends a pause, and `rq resume` a suspension.")
    if failed * 2 > ended:
        share = "Every site" if failed == ended else f"{failed:,} of {ended:,} sites"
        advice = " If they have one problem, check this fleet's DNS, proxy and firewall." * (failed > 1)
        yield Concern(f"{share} failed when last swept.{advice}", "bad", "?state=failed#sites")
    if not fleet.workers and (fleet.added or fleet.running):
        yield Concern("No worker is running. Start one with `harvester worker`.")
    elif vitals.oldest_job_age > _LATE_SECONDS and not fleet.paused:
        yield Concern("Jobs are waiting in the queue. Add workers.")
    if vitals.schedule_delay > _LATE_SECONDS and not fleet.paused:
        yield Concern("Sites are overdue." + " Is `harvester scheduler` running?" * (not fleet.queued))
    if any(memory.share > _NEARLY_FULL for memory in vitals.memory.values()):
        yield Concern("Redis is nearly full. Raise its maxmemory, or remove sites.")
    for lag in fleet.groups:
        if lag.dropped:
            yield Concern(f"Group {lag.group} has lost events that it had not read. Its next read is a replay.", "bad")
        if lag.refused:
            advice = "Once its receiver can take them, run its `feed` with `--refused`."
            yield Concern(f"Group {lag.group} has events that were refused. {advice}", "bad")
