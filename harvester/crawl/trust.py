"""How far a file's dates are trusted, when each page is checked, and what a check means. Pure; times are in seconds."""

import math
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

import msgspec

from harvester.core.model import Dates, utc
from harvester.crawl.captions import Captions
from harvester.crawl.records import Record
from harvester.crawl.schedule import DAY, Schedule

GONE = bytes(8)
"""Stands for the fingerprint of a page that answers 404 or 410."""
SPARED = "spared"
"""Counted beside the outcomes of checks: a moved lastmod that made no event."""
LONGEST_HOLD = 3600
"""A moved lastmod waits so long for its check."""

_SPOT_CHECK_EVERY = 10  # times --max-every
_SECOND_LOOK_AFTER = 3600
_SAME_MOMENT = 60  # a deploy is unlikely to fall between a read and a check that are so close

# benchmarks/month.py measures these. Each level of a page's pace divides --max-every by the square root of 2.
_LEVELS_FOR_AN_EDIT = 4
_HIGHEST_LEVEL = 12
_SOONER_AFTER_A_DEPLOY = 4


class FileDates(msgspec.Struct, frozen=True, omit_defaults=True):
    """What comparisons and checks have shown of a file's dates and pages."""

    rebuilt_at: float | None = None
    """The file's `changed_at`, if its dates moved together when they last moved."""
    unshown_edit: str = ""
    """The last page in which a check found an edit that its date did not show."""
    edit_found_at: float = 0
    captions: Captions = {}
    """Those whose numbers have moved on its pages lately."""

    def verdict(self, record: Record) -> Dates:
        if not any(ref.newest and not ref.undated for ref in record.batches):
            return Dates.NONE
        if self.unshown_edit:
            return Dates.INCOMPLETE
        return Dates.OWN if self.rebuilt_at is None else Dates.REBUILD

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


def deployed_at(dates: FileDates, record: Record) -> float:
    """The last sign of a deploy that may have edited a file's pages unseen: the file changed, or a check found an edit.

    The dates of a rebuild are no such sign, as they have had their pages checked.
    """
    changed_at = record.changed_at if record.changed_at != dates.rebuilt_at else None
    return max(changed_at or 0, dates.edit_found_at)


class PageState(NamedTuple):
    """What --verify remembers of a page."""

    checked_at: float = 0
    fingerprint: bytes = b""
    """Empty until a check has been able to judge the page."""
    etag: str = ""
    modified: str = ""
    """Only if it has no ETag, as a server that is sent both goes by that alone (RFC 9110, 13.1.3)."""
    level: int = 0
    """Of its own pace."""
    expects_edit: bool = False
    """Its date has moved, and no check has seen an edit to match. A cache may still be serving the old page."""
    is_first: bool = False
    """The last check took its first fingerprint, and so could not tell whether it had been edited."""
    told: str | None = None
    """The lastmod that consumers hold, while a move of it is not announced. Empty if they hold none."""
    sketch: bytes = b""
    """As `Fingerprint.sketch`."""

    def can_judge(self, lastmod: str, file_read_before: str) -> bool:
        """Whether a check can tell if a move to this lastmod is an edit.

        It cannot if the first fingerprint was taken after the move, but before the file was read again.
        """
        if not (self.is_first and file_read_before):
            return bool(self.fingerprint)
        # A lastmod may be earlier than its edit's deploy: it may name only the day, or be the time of a commit.
        read_at = datetime.fromisoformat(file_read_before).timestamp()
        earliest = read_at - DAY if self.checked_at > read_at + _SAME_MOMENT else read_at
        return not utc(earliest) < lastmod < utc(self.checked_at)

    def announced_unchecked(self) -> "PageState":
        return self._replace(told=None, expects_edit=True)


class CheckOutcome(StrEnum):
    """What a check came to. docs/verify.md explains each."""

    FIRST = "first"
    SAME = "same"
    EDITED = "edited"
    GONE = "gone"
    BACK = "back"

    DISALLOWED = "disallowed"
    FAILED = "failed"
    BOT_CHECK = "bot-check"
    NO_TEXT = "no-text"
    UNSTABLE = "unstable"
    LATE = "late"

    @property
    def is_change(self) -> bool:
        return self in (CheckOutcome.EDITED, CheckOutcome.GONE, CheckOutcome.BACK)

    @property
    def is_judged(self) -> bool:
        return self.is_change or self in (CheckOutcome.FIRST, CheckOutcome.SAME)


class Look(NamedTuple):
    """What one request showed of a page."""

    fingerprint: bytes = b""
    status: int = 0
    etag: str = ""
    modified: str = ""
    failure: CheckOutcome | None = None
    """Why the page cannot be judged."""
    sketch: bytes = b""
    captions: tuple[str, ...] = ()
    only_counters_differ: bool = False
    """From what is remembered of the page."""


def outcome(page: PageState, look: Look) -> CheckOutcome:
    """A change counts only once a second look has confirmed it."""
    if look.failure:
        return look.failure
    if not page.fingerprint:
        return CheckOutcome.FIRST
    if look.fingerprint == page.fingerprint or look.only_counters_differ:
        return CheckOutcome.SAME
    if look.fingerprint == GONE:
        return CheckOutcome.GONE
    return CheckOutcome.BACK if page.fingerprint == GONE else CheckOutcome.EDITED


def is_unshown_edit(page: PageState, found: CheckOutcome) -> bool:
    """Whether a check that no moved date asked for has found an edit which no moved date accounts for."""
    return found is CheckOutcome.EDITED and not page.expects_edit


def after_check(page: PageState, look: Look, now: float, *, has_moved: bool, is_rebuild: bool) -> PageState:
    """`has_moved` says that the check was for a moved lastmod. Only the other checks set the page's own pace."""
    found = outcome(page, look)
    level = page.level
    if not has_moved and is_unshown_edit(page, found):
        level = min(level + _LEVELS_FOR_AN_EDIT, _HIGHEST_LEVEL)
    elif not has_moved:
        level = max(level - 1, 0)

    is_announced = found.is_change or (has_moved and found is not CheckOutcome.SAME)
    expects_edit = has_moved and not found.is_change and not (is_rebuild and found is CheckOutcome.SAME)
    told = None if is_announced else page.told
    page = page._replace(checked_at=now, level=level, expects_edit=expects_edit, told=told)
    if look.failure:  # the last fingerprint stays, so that an edit in the meantime is still found
        return page
    is_first = found is CheckOutcome.FIRST
    return page._replace(
        fingerprint=look.fingerprint, sketch=look.sketch, etag=look.etag, modified=look.modified, is_first=is_first
    )


def due(page: PageState, phase: float, schedule: Schedule, *, has_own_date: bool, deployed_at: float) -> float:
    """When a page is next checked, unless its date moves first.

    `phase` is a number from 0 to 1 that differs between pages, to spread their checks.
    """
    if not page.checked_at:
        return 0
    if page.expects_edit:
        return page.checked_at + min(_SECOND_LOOK_AFTER, schedule.longest)
    if has_own_date and page.fingerprint:
        period = _SPOT_CHECK_EVERY * schedule.longest
        earliest = page.checked_at + schedule.longest
        return (math.ceil(earliest / period - phase) + phase) * period

    interval = schedule.longest / 2 ** (page.level / 2) * (1 - phase / 4)
    usual = page.checked_at + max(interval, schedule.shortest)
    if deployed_at <= page.checked_at or not page.fingerprint:
        return usual
    return min(usual, max(deployed_at, page.checked_at + max(interval / _SOONER_AFTER_A_DEPLOY, schedule.shortest)))
