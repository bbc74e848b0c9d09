"""Which validators are kept for conditional requests, and for how long they are believed."""

import re
import time

from harvester.core.model import Problem
from harvester.crawl.records import Validators
from harvester.web.fetch import Response

_DAY = 86_400
_FULL_DOWNLOAD_EVERY = 30 * _DAY
_USUAL_GAP = 7 * _DAY  # the default of --max-every
_CLOCKS_DIFFER = 60  # seconds
_PRINTABLE = re.compile(r"[ -~]{1,1000}")


def of(response: Response, rules: str, lastmod: str | None, problems: list[Problem]) -> Validators:
    """Those of a whole file. `lastmod` is its date in its index."""
    etag, modified = (response.headers.get(name, "") for name in ("ETag", "Last-Modified"))
    if is_from_future(response):  # such a server takes every copy for current, and often makes its ETag of that date
        etag = modified = ""
    # RFC 9110, 8.8.2.2: a file that was written in the second of the request may be written again within it.
    settled = (stamp := response.date("Last-Modified")) is not None and stamp < (response.date("Date") or time.time())
    return Validators(
        rules,
        response.url,
        response.digest,
        etag if _PRINTABLE.fullmatch(etag) else None,
        modified if settled and _PRINTABLE.fullmatch(modified) else None,
        lastmod,
        problems,
        round(response.began),
    )


def is_from_future(response: Response) -> bool:
    """Whether Last-Modified is, by our clock. The server's may be as wrong as the file's."""
    if "Last-Modified" not in response.headers:
        return False
    return (response.date("Last-Modified") or 0) > time.time() + _CLOCKS_DIFFER


def are_stale(known: Validators, last_read: float | None) -> bool:
    """Whether this read must be a full download, because the next one may come too late for that."""
    now = time.time()
    next_read = now + max(now - (last_read or now), _USUAL_GAP)
    return next_read >= known.downloaded_at + _FULL_DOWNLOAD_EVERY
