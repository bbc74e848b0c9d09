"""Whether a file may list a page: by where the file is, and by what robots.txt says of the page."""

from collections.abc import Iterator
from functools import lru_cache

from harvester.audit.findings import AuditCode
from harvester.formats import urls
from harvester.formats.robots import Robots

Misplaced = tuple[int, AuditCode, str]
"""The row, and what is wrong with it."""


def outside(pages: list[str], folders: tuple[str, ...]) -> Iterator[Misplaced]:
    """sitemaps.org, "Sitemap file location": the same scheme, host and port, and under the file's folder."""
    origins = tuple(f"{urls.origin(folder)}/" for folder in folders)
    for row, url in enumerate(pages):
        if url.startswith(folders):
            continue
        if url.startswith(origins):
            yield row, AuditCode.OUTSIDE_DIRECTORY, f"not under the file's folder, {min(folders)}"
        else:
            yield row, AuditCode.OUTSIDE_HOST, f"not on the file's scheme and host, {min(origins)}"


def disallowed(pages: list[str], origin: str, robots_text: str, user_agent: str) -> Iterator[Misplaced]:
    for row in _robots(robots_text).rules(user_agent).disallowed(pages):
        if pages[row].startswith(f"{origin}/"):
            yield row, AuditCode.PAGE_DISALLOWED, f"{origin}/robots.txt disallows it"


_robots = lru_cache(maxsize=16)(Robots)
