"""What a job does: the task that its lease holds, and then those that its commits hand to it.

Whatever goes wrong, a task is committed, deferred, or left to its lease's expiry.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from harvester.core.errors import BatchGoneError, LeaseLostError, StoreError, UnreadableRecordError, temp_trouble
from harvester.core.model import Code
from harvester.crawl import tasks
from harvester.crawl.driver import Step, Wait
from harvester.crawl.records import CHECKS, SETTLE
from harvester.engine import check, ending, read, rounds
from harvester.engine.driver import RedisDriver
from harvester.engine.settle import settle
from harvester.store.runs.claim import Claim
from harvester.store.runs.lease import Lease
from harvester.web.transport import Transport

MOST_DEATHS = 5
"""A task whose worker died so many times becomes a problem."""

log = logging.getLogger("harvester")

_suspect = threading.Lock()


def work(lease: Lease, transport: Transport, may_go_on: Callable[[], bool]) -> None:
    """A job that comes late, or twice, has no task in its lease and does nothing."""
    with RedisDriver(lease, may_go_on) as driver, suppress(LeaseLostError):
        while lease.task:
            try:
                step = _begin_task(driver, transport)
                _attempt(step, driver)
            except Wait as wait:
                driver.defer(step.task, wait)
            except UnreadableRecordError as error:
                ending.abandon(driver.lease, Code.UNREADABLE_RECORD, str(error))


def _begin_task(driver: RedisDriver, transport: Transport) -> Step:
    claim = Claim.decode(driver.site, driver.lease.claim)
    options = claim.plan.options
    if options.force and claim.run.pass_number > 1:  # the first pass has read every file in full
        options = replace(options, force=False)
    driver.begin(claim, resends_all=options.force)
    site, pass_id = claim.plan.site, claim.run.pass_id()
    reuses_robots = claim.is_visit or claim.run.is_checking
    return Step(pass_id, site, options, claim.home, claim.task, driver, transport, reuses_robots=reuses_robots)


def _attempt(step: Step, driver: RedisDriver) -> None:
    claim = driver.claim
    deaths = claim.run.deaths.get(step.task.key, 0)
    if deaths >= MOST_DEATHS:
        return _give_up(step, driver, f"its worker died {deaths} times; see the workers' logs and memory")
    # A task that kills its process takes its neighbours along. Suspects run one to a process, to tell them apart.
    is_suspect = deaths >= 2
    if is_suspect and not _suspect.acquire(blocking=False):
        raise Wait(1, host_busy=True)
    try:
        if step.task.key == SETTLE:
            settle(driver)
        elif step.task.key == CHECKS:
            driver.commit(rounds.of_visit(driver.lease, claim))
        elif step.task.pages:
            check.check(step, driver)
        else:
            previous = read.previous_record(claim)
            read.commit(step, driver, tasks.perform(step, previous, claim.sources, site_is_full=claim.run.is_full))
    except BatchGoneError as error:
        _give_up(step, driver, str(error))
    except (Wait, StoreError):
        raise
    except OSError as error:
        _give_up(step, driver, f"the worker {temp_trouble(error)}")
    except Exception as error:
        log.exception("a job failed", extra=read.about(step))
        _give_up(step, driver, f"Harvester failed with {type(error).__name__}; the worker's log has the trace")
    finally:
        if is_suspect:
            _suspect.release()


def _give_up(step: Step, driver: RedisDriver, message: str) -> None:
    if step.task.key == SETTLE:
        ending.abandon(driver.lease, Code.CRASHED, f"the run could not be ended: {message}")
    elif step.task.key == CHECKS:
        ending.abandon(driver.lease, Code.CRASHED, f"no pages could be chosen to check: {message}")
    elif step.task.pages:
        log.error("pages could not be checked: %s", message, extra=read.about(step))
        check.give_up(step, driver)
    else:
        read.commit(step, driver, tasks.crashed(step, read.previous_record(driver.claim), message))
