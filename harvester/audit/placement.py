"""Whether a file may list a page: by where the file is, and by what robots.txt says of the page."""

from collections.abc import Iterator
from functools import lru_cache

from harvester.audit.findings import AuditCode, RowFlaw
from harvester.core.settings import Options
from harvester.crawl.records import RobotsCopy
from harvester.formats import urls
from harvester.formats.robots import Robots, Rules, product_token

_BYTES_READ = 500 * 1024  # Googlebot ignores the rest of a robots.txt


def outside(pages: list[str], folders: tuple[str, ...]) -> Iterator[RowFlaw]:
    """sitemaps.org, "Sitemap file location": the same scheme, host and port, and under the file's folder."""
    origins = tuple(f"{urls.origin(folder)}/" for folder in folders)
    for row, url in enumerate(pages):
        if url.startswith(folders):
            continue
        if url.startswith(origins):
            yield row, AuditCode.OUTSIDE_DIRECTORY, f"not under the file's folder, {min(folders)}"
        else:
            yield row, AuditCode.OUTSIDE_HOST, f"not on the file's scheme and host, {min(origins)}"


def crawler(options: Options) -> str:
    """Whom the pages are judged for. The requests are still made, and held to robots.txt, as Harvester."""
    return "Googlebot" if options.user_agent == Options.user_agent else product_token(options.user_agent)


def rules(copy: RobotsCopy | None, options: Options) -> Rules:
    """What a robots.txt asks of that crawler, as Google's parser reads it."""
    text = copy.text if copy and copy.text and not options.ignore_robots else ""
    return _robots(text).rules(crawler(options), as_google=True)


def disallowed(pages: list[str], origin: str, copy: RobotsCopy | None, options: Options) -> Iterator[RowFlaw]:
    """`copy` is of the robots.txt of `origin`, which says nothing of other origins' pages."""
    for row in rules(copy, options).disallowed(pages):
        if pages[row].startswith(f"{origin}/"):
            yield row, AuditCode.PAGE_DISALLOWED, f"{origin}/robots.txt disallows it for {crawler(options)}"


@lru_cache(maxsize=16)
def _robots(text: str) -> Robots:
    return Robots(text.encode(errors="replace")[:_BYTES_READ].decode(errors="ignore"))
