"""Files for the action folder of a Heritrix job. Their lines have no place for lastmod or priority."""

from harvester.core.model import Op, Row
from harvester.formats import urls
from harvester.sinks.crawler import Crawler
from harvester.sinks.folder import Folder

_SUFFIXES = {Op.ADDED: ".schedule", Op.CHANGED: ".force"}  # only .force gets past the job's record of seen URLs


class Heritrix(Crawler):
    example = "--group archive --to jobs/weekly/action"

    def open(self) -> None:
        self._folder = Folder(self.to)

    def send(self, events: list[Row]) -> None:
        for op, suffix in _SUFFIXES.items():
            self._folder.write(suffix, (_line(event["url"]) for event in events if event["op"] == op))
            events[:] = [event for event in events if event["op"] != op]


def _line(url: str) -> str:
    """As a link from the home page: Heritrix fails to archive a page that is no seed and has no referrer.

    The sitemap would be a truer one, but its address may hold a token.
    """
    return f"F+ {url} L {urls.origin(url)}/"
