"""Requests one page for --verify, as politely as a sitemap, and takes its fingerprint."""

from functools import partial

from harvester.core.forks import imported
from harvester.core.model import Code
from harvester.core.settings import MIB, Options
from harvester.crawl import answers, captions, retry, robots, validation
from harvester.crawl.download import download, retry_later
from harvester.crawl.driver import Step
from harvester.crawl.records import Task, Validators
from harvester.crawl.trust import GONE, CheckOutcome, Look, PageState, outcome
from harvester.formats.notes import Notes, UnreadableError
from harvester.formats.unpack import unpack
from harvester.web.fetch import HAS_BODY, FetchError, Response

MOST_BYTES = 5 * MIB

_LONGEST_VALIDATOR = 80
_FAILURES = {
    Code.DISALLOWED: CheckOutcome.DISALLOWED,
    Code.BLOCKED: CheckOutcome.DISALLOWED,
    Code.BOT_CHECK: CheckOutcome.BOT_CHECK,
}


def check(step: Step, url: str, page: PageState, counters: set[str], *, is_conditional: bool) -> Look:
    """Look at a page and, if it seems to have changed, look again. Raises `Wait`, and then goes on where it was.

    The numbers of the captions in `counters` make no difference.
    """
    if "#" in url:  # a route: the browser builds its page, from the same document as every other route's
        return Look(failure=CheckOutcome.NO_TEXT)
    first_looks = step.task.first_looks
    if url not in first_looks:
        look = _look(step, url, page if is_conditional else PageState())
        look = look._replace(only_counters_differ=_only_counters_differ(page.sketch, look, counters))
        if not outcome(page, look).is_change:
            return look
        first_looks[url] = look.fingerprint, look.sketch
    look = _look(step, url, PageState())
    fingerprint, sketch = first_looks.pop(url)
    is_confirmed = fingerprint == look.fingerprint or _only_counters_differ(sketch, look, counters)
    return look if look.failure or is_confirmed else look._replace(failure=CheckOutcome.UNSTABLE)


def _only_counters_differ(before: bytes, look: Look, counters: set[str]) -> bool:
    moved = captions.moved(before, look.sketch, look.captions)
    return bool(moved) and moved <= counters


def is_midway(task: Task) -> bool:
    """Whether the task is waiting between two requests for one page: a retry, a redirect or a second look."""
    has_redirect = any(trail.hops for trail in task.trails.values())
    return bool(task.attempts or task.robots_attempts or has_redirect or task.first_looks)


def _look(step: Step, url: str, page: PageState) -> Look:
    known = Validators("", url, "", page.etag, page.modified, None, [])
    try:
        response = download(step, url, most=MOST_BYTES, permit=partial(robots.permit, step), validators=known)
        with response.body:
            look = _of_response(url, page, response)
        if response.status == 429 or response.retry_after:  # it is asked to slow down, which says nothing of the page
            retry_later(step, retry.status_error(response))
    except FetchError as error:
        look = Look(failure=_FAILURES.get(error.code, CheckOutcome.FAILED))
    step.task.attempts = step.task.robots_attempts = 0
    return look


def _of_response(url: str, page: PageState, response: Response) -> Look:
    if response.status == 304 and response.url == url and (page.etag or page.modified):
        return Look(page.fingerprint, response.status, page.etag, page.modified, sketch=page.sketch)
    look = _of_body(response)
    if look.failure or look.fingerprint == GONE or response.url != url:
        return look
    kept = validation.of(response, "", None, [])
    if kept.etag and len(kept.etag) <= _LONGEST_VALIDATOR:
        return look._replace(etag=kept.etag)
    return look._replace(modified=kept.modified) if kept.modified and len(kept.modified) <= _LONGEST_VALIDATOR else look


def _of_body(response: Response) -> Look:
    # Part of a page cannot show that the whole is unchanged.
    body = _unpacked(response) if response.status in HAS_BODY and not response.cut else None
    content_type = response.headers.get("Content-Type", "")
    found = None if body is None else imported("harvester.formats.fingerprint").fingerprint(body, content_type)
    if not (found and found.is_long) and answers.bot_check(response):
        return Look(failure=CheckOutcome.BOT_CHECK)
    if found:
        return Look(found.digest, response.status, sketch=found.sketch, captions=found.captions)
    if response.status in (404, 410):
        return Look(GONE, response.status)
    return Look(failure=CheckOutcome.FAILED if body is None else CheckOutcome.NO_TEXT)


def _unpacked(response: Response) -> bytes | None:
    notes = Notes()
    try:
        body = b"".join(unpack(response.body, MOST_BYTES, Options.max_gzip_layers, notes, response.codings))
    except UnreadableError:
        return None
    return body if notes.whole else None
