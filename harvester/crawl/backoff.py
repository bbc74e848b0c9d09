"""When a host is left alone. Pure: a driver keeps the counts and the times."""

import math
from typing import NamedTuple

from harvester.core.model import Code
from harvester.crawl.retry import LONGEST_RETRY_AFTER
from harvester.web.fetch import FetchError, Response

LONGEST_CLOSURE = 86_400
MOST_SILENCES = 10
"""So many timeouts or resets in a row end a run's requests to an origin.

They are counted by origin, so that a dead port, such as that of http, does not end the requests to a live one.
"""


class Rest(NamedTuple):
    """What one request means for those that would follow it."""

    pause: float = 0
    """For so many seconds they wait."""
    closure: float = 0
    """For so many seconds they fail, whichever run makes them."""
    silence: Code | None = None
    """The code of its timeout or reset. None ends a row of them."""


def after_response(response: Response, delay: float) -> Rest:
    """`delay` is the host's Crawl-delay."""
    if response.retry_after > LONGEST_RETRY_AFTER:
        return Rest(delay, closure=min(response.retry_after, LONGEST_CLOSURE))
    return after_error(response.cut, delay) if response.cut else Rest(max(delay, response.retry_after))


def after_error(error: FetchError, delay: float) -> Rest:
    """A refused connection is no silence: it costs neither side anything, and a server that restarts refuses many."""
    return Rest(delay, silence=error.code if error.is_silence else None)


def closed(host: str, seconds: float) -> FetchError:
    """For a request that is not made, as the host's closure has so many seconds to go."""
    message = f"not asked, as a Retry-After from {host} holds for another {math.ceil(seconds / 60)} min"
    return FetchError(Code.REFUSED, message)


def blocked(host: str) -> FetchError:
    return FetchError(Code.BLOCKED, f"not asked, as the operator has blocked {host}")


def silent(origin: str, last: Code) -> FetchError:
    """For a request that is not made, as the run has given up on the origin."""
    message = f"not asked, after {MOST_SILENCES} timeouts or resets in a row from {origin}; the next run tries again"
    return FetchError(last, message, unconnected=last is Code.UNREACHABLE)
