"""Fetches robots.txt, once a run for each origin, and applies it (RFC 9309)."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from harvester.core.model import Code
from harvester.core.settings import Options
from harvester.crawl import retry
from harvester.crawl.answers import bot_check, refusal
from harvester.crawl.download import download, retry_later
from harvester.crawl.driver import Step, Wait
from harvester.crawl.records import ROBOTS, RobotsCopy
from harvester.formats import markup, urls
from harvester.formats.decode import decode
from harvester.formats.notes import Notes, UnreadableError
from harvester.formats.robots import Robots
from harvester.formats.unpack import unpack
from harvester.web.attempt import Fault
from harvester.web.fetch import HAS_BODY, FetchError, Response

_REDIRECTS = 10  # whatever --max-redirects says, since giving up allows everything. 2.3.1.2 asks for at least five


class RobotsAnswer(NamedTuple):
    """What an origin said when asked for its robots.txt."""

    address: str
    robots: Robots | None = None
    """None if it has none, which allows everything."""
    error: FetchError | None = None
    """Why it has none, or why only the start of it was read."""
    faults: Sequence[Fault] = ()


class _AlreadyReadError(Exception):
    """A download has come to a robots.txt of which the run has a copy."""

    def __init__(self, copy: RobotsCopy) -> None:
        self.copy = copy


def fetch_robots(step: Step, origin: str) -> RobotsAnswer:
    """Keeps a copy. Raises `FetchError` if the file is unreachable in the sense of 2.3.1.4, which allows nothing."""
    answer = _ask(step, origin)
    copy = RobotsCopy(step.run, answer.robots.text if answer.robots else "", at=time.time())
    step.driver.keep_robots(dict.fromkeys([origin, *step.task.robots_origins], copy))
    return answer


def keep_failure(step: Step, origin: str, error: FetchError) -> RobotsCopy:
    """Note that the run could not read the file. Only then does its last good text count whatever its age (2.4)."""
    copies = {}
    for asked in {origin, *step.task.robots_origins}:
        last = step.driver.robots(asked)
        copies[asked] = RobotsCopy(step.run, last.text if last else None, (error.code, str(error)), time.time())
    step.driver.keep_robots(copies)
    return copies[origin]


def _ask(step: Step, origin: str) -> RobotsAnswer:
    url, options, task = f"{origin}/robots.txt", step.options, step.task
    last = step.driver.robots(origin)
    answers = []

    def before(hop: str) -> float:
        if hop == f"{(there := urls.origin(hop))}/robots.txt":
            if task.key != ROBOTS and (copy := _current(step, there)):
                del task.trails[url]
                raise _AlreadyReadError(copy)
            task.robots_origins = list(dict.fromkeys([*task.robots_origins, there]))
        return _delay(_parsed(last.text), options) if last and last.text else 0

    def delay_after(response: Response) -> float:
        """Read the file before the host's slot is given back, so that its Crawl-delay binds the very next request."""
        answers.append(_answer(step, response))
        return _delay(answers[-1].robots, options)

    if url not in task.trails:  # else it goes on after a wait
        task.robots_origins = []
    try:
        response = download(
            step, url, most=options.max_robots_bytes, permit=before, delay_after=delay_after, redirects=_REDIRECTS
        )
    except FetchError as error:
        if error.code is Code.TOO_MANY_REDIRECTS:  # 2.3.1.2
            return RobotsAnswer(url, error=error)
        raise
    response.body.close()
    broke = answers[-1].error
    hides_rules = broke and broke.code is Code.BOT_CHECK and last and last.text
    is_not_ready = broke and broke.code is Code.HTTP_ERROR and response.status in retry.ODD_STATUSES
    if broke and (response.status == 429 or response.status >= 500 or hides_rules or is_not_ready):
        raise broke
    if response.cut and response.cut.code is not Code.TOO_LARGE:
        raise response.cut
    if broke and broke.code in (Code.CORRUPT_GZIP, Code.TRUNCATED, Code.TOO_MANY_GZIP_LAYERS):
        raise broke
    return answers[-1]._replace(faults=response.faults)


def permit(step: Step, url: str) -> float:
    """The Crawl-delay for a sitemap's URL. Raises `FetchError` if it may not be fetched."""
    options, origin = step.options, urls.origin(url)
    if options.ignore_robots:
        return 0
    copy = _current(step, origin) or _fetched(step, origin)
    if copy.text is None:
        code, message = copy.failure or (Code.ROBOTS_UNAVAILABLE, "")
        raise FetchError(Code(code), f"not fetched, as {origin}/robots.txt could not be read: {message}")
    if not copy.text:
        return 0
    robots = _parsed(copy.text)
    if not robots.allows(url, options.user_agent):
        raise FetchError(Code.DISALLOWED, f"{origin}/robots.txt disallows it; on your own site, use --ignore-robots")
    return _delay(robots, options)


def _current(step: Step, origin: str) -> RobotsCopy | None:
    """The stored copy, if the run may go by it."""
    copy = step.driver.robots(origin)
    if copy is None or not copy.is_fresh(time.time()):
        return None
    return copy if copy.run == step.run or (step.reuses_robots and copy.text is not None) else None


def _fetched(step: Step, origin: str) -> RobotsCopy:
    """One task of a run asks at a time, whatever the origin, as two origins may redirect to each other."""
    task = step.task
    if not step.driver.claim_robots(task):
        task.waits += 1
        raise Wait(retry.busy_wait(task.waits), host_busy=True)
    try:
        robots = fetch_robots(step, origin).robots
        return RobotsCopy(step.run, robots.text if robots else "")
    except _AlreadyReadError as known:
        step.driver.keep_robots(dict.fromkeys(task.robots_origins, known.copy))
        return known.copy
    except FetchError as error:
        try:
            retry_later(step, error, "robots_attempts")
        except Wait as wait:  # it keeps its place in the run's window, which those that wait for it would fill
            raise Wait(wait.seconds, host_busy=True) from None
        return keep_failure(step, origin, error)


_small, _large = lru_cache(maxsize=256)(Robots), lru_cache(maxsize=16)(Robots)


def _parsed(text: str) -> Robots:
    return _small(text) if len(text) < 4096 else _large(text)


def _delay(robots: Robots | None, options: Options) -> float:
    if robots is None or options.ignore_robots:
        return 0
    return min(robots.crawl_delay(options.user_agent), options.max_crawl_delay)


def _answer(step: Step, response: Response) -> RobotsAnswer:
    if response.status not in HAS_BODY:
        return RobotsAnswer(response.url, error=refusal(step, response))
    notes, most = Notes(), step.options.max_robots_bytes
    try:
        blocks = unpack(response.body, most, step.options.max_gzip_layers, notes, response.codings)
        text = "".join(decode(blocks, None, notes))
    except UnreadableError as error:
        return RobotsAnswer(response.url, error=FetchError(error.code, str(error)))
    if text.lstrip("\ufeff \t\r\n").startswith("<") and markup.is_web_page(text):
        return RobotsAnswer(response.url, error=bot_check(response) or FetchError(Code.WEB_PAGE, "a web page"))
    if notes.whole and not response.cut:
        return RobotsAnswer(response.url, _parsed(text))
    if not response.cut and notes.loss and notes.loss[0] is not Code.TOO_LARGE:
        return RobotsAnswer(response.url, error=FetchError(*notes.loss))
    message = f"larger than {most:,} bytes; raise --max-robots-bytes to read the rest"
    whole_lines = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    return RobotsAnswer(response.url, _parsed(whole_lines), FetchError(Code.TOO_LARGE, message))
