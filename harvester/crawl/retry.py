"""When to try again. Pure functions, but for the jitter."""

import random

from harvester.core.model import Code
from harvester.web.fetch import FetchError, Response

LONGEST_RETRY_AFTER = 300
LONGEST_LINE_WAIT = 600
ODD_STATUSES = (202, 304)
"""These are no errors, but give no file. A 304 is one only if it was not asked for."""

_MEANINGS = {
    202: ": the file is not ready; try again later",
    304: ", which was not asked for",
    429: ": too many requests; try later, or lower --per-host",
    503: ": unavailable; try again later",
}


def backoff(attempts: int) -> float:
    """The wait after so many failed attempts: from 1 s, doubling, with jitter."""
    return min(2.0 ** min(attempts - 1, 8), LONGEST_RETRY_AFTER) * random.uniform(1, 1.25)


def busy_wait(waits: int) -> float:
    """The wait for a host whose slots are taken by other sites."""
    return min(0.05 * 1.5 ** min(waits, 20), 5) * random.uniform(0.5, 1.5)


def line_wait(length: int) -> float:
    """The wait of a request that has joined a line of this length for a slot: 0 if it is alone there.

    It is woken when its turn comes, so this only guards against a lost wake-up. Growing with the line, it keeps the
    unprompted attempts of the whole line to a few a second.
    """
    return min(0.5 * (length - 1), LONGEST_LINE_WAIT) * random.uniform(0.05, 1)


def status_error(response: Response) -> FetchError:
    status = response.status
    if status in (404, 410):
        return FetchError(Code.NOT_FOUND, f"HTTP {status}: no such file")
    if status in (401, 403):
        advice = "see --auth and --header" if status == 401 else "the site may block this --user-agent or address"
        return FetchError(Code.REFUSED, f"HTTP {status}: access refused; {advice}")
    if status == 407:
        return FetchError(Code.HTTP_ERROR, "HTTP 407: the proxy wants credentials; write them in its URL")
    code = Code.REFUSED if status in (429, 503) else Code.HTTP_ERROR
    if response.retry_after > LONGEST_RETRY_AFTER:
        return FetchError(code, f"HTTP {status}, with a Retry-After of over five minutes; try again later")
    transient = status in (*ODD_STATUSES, 408, 429) or status >= 500
    return FetchError(code, f"HTTP {status}{_MEANINGS.get(status, '')}", transient=transient)
