"""What an audit reports."""

from enum import StrEnum
from typing import NamedTuple

from harvester.core.model import Code


class AuditCode(StrEnum):
    """What only an audit looks for. It also reports each `Code` that a harvest would."""

    NO_SITEMAP = "no-sitemap"
    NAMESPACE = "namespace"
    ENCODING = "encoding"
    NESTED_INDEX = "nested-index"
    OUTSIDE_HOST = "outside-host"
    PAGE_DISALLOWED = "page-disallowed"
    PAGE_REDIRECTS = "page-redirects"
    PAGE_FAILED = "page-failed"
    PAGE_NOINDEX = "page-noindex"
    INCOMPLETE_NEWS = "incomplete-news"
    INCOMPLETE_VIDEO = "incomplete-video"
    BAD_NEWS = "bad-news"
    BAD_VIDEO = "bad-video"
    TOO_MANY_NEWS = "too-many-news"
    TOO_MANY_IMAGES = "too-many-images"

    CANONICAL_ELSEWHERE = "canonical-elsewhere"
    FUTURE_LASTMOD = "future-lastmod"
    BAD_HREFLANG = "bad-hreflang"
    DUPLICATE = "duplicate"
    OUTSIDE_DIRECTORY = "outside-directory"
    NO_RETURN_LINK = "no-return-link"
    NO_SELF_LINK = "no-self-link"
    STALE_NEWS = "stale-news"
    LASTMOD_ALL_EQUAL = "lastmod-all-equal"
    EMPTY = "empty"
    NOT_CHECKED = "not-checked"


RowFlaw = tuple[int, AuditCode, str]
"""The row of a batch, and what is wrong with it."""

_WARNINGS = frozenset(
    {
        AuditCode.CANONICAL_ELSEWHERE,
        AuditCode.FUTURE_LASTMOD,
        AuditCode.BAD_HREFLANG,
        AuditCode.DUPLICATE,
        AuditCode.OUTSIDE_DIRECTORY,
        AuditCode.NO_RETURN_LINK,
        AuditCode.NO_SELF_LINK,
        AuditCode.STALE_NEWS,
        AuditCode.LASTMOD_ALL_EQUAL,
        AuditCode.EMPTY,
        AuditCode.NOT_CHECKED,
        Code.LASTMOD_IS_NOW,
        Code.LINKED_ONLY,
        Code.MAPPED_HOST,
    }
)


def severity(code: str) -> str:
    return "warning" if code in _WARNINGS else "error"


class Finding(NamedTuple):
    sitemap: str
    code: str
    message: str
    line: int | None = None
    """Where the entry starts."""
    url: str | None = None
    times: int = 1
    """More where a limit or an option has touched many entries. It is still one finding."""
    status: int | None = None
    final_url: str | None = None

    @property
    def text(self) -> str:
        return self.message + f" ({self.times:,} times)" * (self.times > 1)


class AuditedFile(NamedTuple):
    sitemap: str
    kind: str
    urls: int
    children: int
    bytes: int


class Listing(NamedTuple):
    url: str
    sitemap: str
    line: int | None
    lastmod: str | None
