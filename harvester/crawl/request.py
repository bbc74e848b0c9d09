"""Asks for one sitemap, and makes up for faults of its server, such as a dead http address or a false status."""

import re
from functools import partial

from harvester.core.model import Code, Problem
from harvester.crawl import answers, retry, robots, scope, validation
from harvester.crawl.download import download
from harvester.crawl.driver import Step
from harvester.crawl.records import Validators
from harvester.formats import urls
from harvester.formats.document import Document
from harvester.formats.notes import Notes, UnreadableError, problems_of
from harvester.web.fetch import HAS_BODY, FetchError, Response
from harvester.web.routes import proxy_for

_UNANSWERED = (Code.UNREACHABLE, Code.TIMEOUT, Code.CONNECTION_LOST, Code.ADDRESS_BLOCKED)
_GATEWAY = re.compile("HTTP 50[234]")  # how a proxy says the same. Of robots.txt's failure only the message is kept


def request(
    step: Step, url: str, *, most: int, known: Validators | None = None, listed: bool = False
) -> tuple[Response, list[Problem]]:
    """An answer with a body to read, or a 304 to `known`; and the faults that were made up for. Raises `FetchError`."""
    twin = _over_https(step, url)
    if not twin or url not in step.task.over_https:
        try:
            return _ask(step, url, most, known, listed)
        except FetchError as error:
            if not (twin and (error.code in _UNANSWERED or _is_gateway_error(step, url, error))):
                raise
            step.task.over_https.append(url)
    try:
        response, faults = _ask(step, twin, most, known, listed)
    except FetchError as error:
        message = f"unreachable over http; over https, {error}"
        raise FetchError(error.code, message, transient=error.transient, unconnected=error.unconnected) from None
    return response, [Problem(url, Code.WRONG_SCHEME, "unreachable over http, so it was read over https"), *faults]


def _ask(step: Step, url: str, most: int, known: Validators | None, listed: bool) -> tuple[Response, list[Problem]]:
    task = step.task
    known = None if task.odd_status else known
    response = download(step, url, most=most, permit=partial(robots.permit, step), validators=known, whole_404=listed)
    status = response.status
    if status == 304 and known and known.address == response.url and (known.etag or known.modified):
        if validation.is_from_future(response):
            response.body.close()
            task.odd_status = status
            return _ask(step, url, most, None, listed)
    elif status in HAS_BODY:
        if response.overruns and not response.cut:
            response.cut = FetchError(Code.TRUNCATED, "the text is longer than its Content-Length, and was cut there")
        if task.odd_status:
            response.faults.append((Code.WRONG_STATUS, f"HTTP {task.odd_status} at first, and the file on a retry"))
    elif listed and status == 404 and response.is_whole and not response.overruns and _lists_something(step, response):
        response.faults.append((Code.WRONG_STATUS, "HTTP 404, but with a whole sitemap, which was read"))
    else:
        if status in retry.ODD_STATUSES:
            task.odd_status = status
        with response.body:
            raise answers.refusal(step, response)
    return response, problems_of(task.key, response.faults)


def _is_gateway_error(step: Step, url: str, error: FetchError) -> bool:
    return bool(proxy_for(url, step.options.proxy) and _GATEWAY.search(str(error)))


def _over_https(step: Step, url: str) -> str | None:
    """The same address over https, if it is an https site's own."""
    if not url.startswith("http:"):
        return None
    own = (origin for origin in (step.home.base, step.home.moved_to) if origin and origin.startswith("https:"))
    is_own = any(scope.bare_host(origin) == scope.bare_host(url) for origin in own)
    return urls.normalize(f"https{url[4:]}") if is_own else None


def _lists_something(step: Step, response: Response) -> bool:
    """Whether the body is a whole sitemap with entries. An error in plain text may have an address among its lines."""
    notes = Notes()
    try:
        document = Document(
            response.body, step.options, notes, address=response.url, charset=response.charset, codings=response.codings
        )
        pages = sum(map(len, document))
    except UnreadableError:
        return False
    is_prose = document.kind == "text" and any(problem.code is Code.BAD_URL for problem in notes.problems(""))
    return notes.whole and bool(pages or document.children) and not is_prose
