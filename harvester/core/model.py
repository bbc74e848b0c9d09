"""The values that pass between the packages and out to users."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

Row = dict[str, Any]
"""An entry or an event as it is printed in JSON. Absent values are left out."""


class Code(StrEnum):
    """Why something went wrong. docs/problems.md explains each."""

    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    CONNECTION_LOST = "connection-lost"
    BAD_CERTIFICATE = "bad-certificate"
    ADDRESS_BLOCKED = "address-blocked"
    REFUSED = "refused"
    BOT_CHECK = "bot-check"
    NOT_FOUND = "not-found"
    HTTP_ERROR = "http-error"
    TOO_MANY_REDIRECTS = "too-many-redirects"

    ROBOTS_UNAVAILABLE = "robots-unavailable"
    DISALLOWED = "disallowed"
    BLOCKED = "blocked"

    WEB_PAGE = "web-page"
    NOT_A_SITEMAP = "not-a-sitemap"
    CORRUPT_GZIP = "corrupt-gzip"
    TRUNCATED = "truncated"
    ENTRIES_LOST = "entries-lost"
    ENTITIES = "entities"
    REPAIRED = "repaired"
    LOCAL_ADDRESS = "local-address"
    MAPPED_HOST = "mapped-host"
    ESCAPED_TWICE = "escaped-twice"
    WRONG_ELEMENT = "wrong-element"
    WRONG_SCHEME = "wrong-scheme"
    WRONG_STATUS = "wrong-status"
    WRONG_LENGTH = "wrong-length"
    BAD_HEADER = "bad-header"
    MODIFIED_IN_FUTURE = "modified-in-future"
    LINKED_ONLY = "linked-only"
    FEED_ONLY = "feed-only"
    REPAIRED_URL = "repaired-url"
    BAD_SITEMAP_LINE = "bad-sitemap-line"
    BAD_URL = "bad-url"
    BAD_VALUE = "bad-value"
    OUT_OF_SCOPE = "out-of-scope"
    OVER_PROTOCOL_LIMIT = "over-protocol-limit"
    LASTMOD_IS_NOW = "lastmod-is-now"

    TOO_LARGE = "too-large"
    TOO_MANY_GZIP_LAYERS = "too-many-gzip-layers"
    TOO_DEEP = "too-deep"
    TOO_MANY_SITEMAPS = "too-many-sitemaps"
    TOO_MANY_URLS = "too-many-urls"
    URL_TOO_LONG = "url-too-long"

    UNVERIFIED = "unverified"
    REMOVALS_WAITING = "removals-waiting"
    CRASHED = "crashed"
    UNREADABLE_RECORD = "unreadable-record"
    STORE_MENDED = "store-mended"

    @classmethod
    def _missing_(cls, value: object) -> "Code | None":
        """A later release's code, found in the store, stays as it is."""
        if not isinstance(value, str):
            return None
        code = str.__new__(cls, value)
        code._name_ = code._value_ = value
        return code


class State(StrEnum):
    """How a run ended."""

    COMPLETE = "complete"
    PARTIAL = "partial"
    FAILED = "failed"
    NO_SITEMAP = "no-sitemap"


class Op(StrEnum):
    """What an event says of its URL."""

    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


class Reason(StrEnum):
    """Why a URL was removed. docs/changes.md explains each."""

    UNLISTED = "unlisted"
    EXPIRED = "expired"
    SHARED = "shared"
    WITHDRAWN = "withdrawn"


class Evidence(StrEnum):
    """Why a page is thought to have changed. docs/changes.md explains each."""

    LASTMOD = "lastmod"
    REBUILD = "rebuild"
    CONTENT = "content"


class Dates(StrEnum):
    """How far a file's lastmods can be trusted. docs/verify.md explains each."""

    OWN = "own"
    REBUILD = "rebuild"
    NONE = "none"
    INCOMPLETE = "incomplete"


class RunKind(StrEnum):
    """A sweep asks for all of a site's files, and a visit for those that are due."""

    SWEEP = "sweep"
    VISIT = "visit"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that went wrong in one sitemap, `count` times."""

    sitemap: str
    code: Code
    message: str
    count: int = 1


class Child(NamedTuple):
    """A sitemap that another file names. A guess is one that may well not exist."""

    url: str
    lastmod: str | None = None
    guess: bool = False


class Entry(NamedTuple):
    """One listing of a page, as the library gives it. `lastmod` is UTC, such as `2026-05-10T09:33:30Z`."""

    url: str
    sitemap: str
    lastmod: str | None = None
    changefreq: str | None = None
    priority: float | None = None
    alternates: dict[str, str] | None = None
    images: list[Row] | None = None
    videos: list[Row] | None = None
    news: Row | None = None


class _EventTuple(NamedTuple):
    id: str
    op: Op
    site: str
    entry: Entry


class Event(_EventTuple):
    """What happened to an entry of a site, as the library gives it. `id` is the same on redelivery.

    It unpacks as `id, op, site, entry`. The rest are attributes only.
    """

    seen: str | None = None
    """When it was detected, written as a lastmod is."""
    reason: Reason | None = None
    evidence: Evidence | None = None
    status: int | None = None
    """Of a page that a check found gone (404 or 410), or back again."""
    previous_lastmod: str | None = None
    labels: dict[str, str] | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    """What one run of one site came to."""

    site: str
    state: State
    urls: int
    added: int
    changed: int
    removed: int
    sitemaps: int
    seconds: float
    problems: list[Problem] = field(default_factory=list)
    kind: RunKind = RunKind.SWEEP
    checked: int = 0
    """Pages, under --verify."""
    spared: int = 0
    """Moved lastmods that made no event, as a check found the page unchanged."""


def failure(site: str, code: Code, message: str, urls: int = 0) -> Summary:
    """The summary of a run that came to nothing."""
    return Summary(site, State.FAILED, urls, 0, 0, 0, 0, 0, [Problem(site, code, message)])


def utc(moment: float) -> str:
    """A time as a lastmod is written, so that the two can be compared as text."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
