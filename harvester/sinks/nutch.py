"""Seed files for `nutch inject`: a URL to a line, then its metadata, with tabs between."""

from harvester.core.model import Row
from harvester.sinks.crawler import Crawler, hints
from harvester.sinks.folder import Folder

_KEYS = {"lastmod": "lastmod", "priority": "nutch.score"}


class Nutch(Crawler):
    example = "--group nutch --to seeds"

    def open(self) -> None:
        self._folder = Folder(self.to)

    def send(self, events: list[Row]) -> None:
        self._folder.write(".txt", map(_seed, events))


def _seed(event: Row) -> str:
    return "\t".join([event["url"], *(f"{_KEYS[name]}={value}" for name, value in hints(event).items())])
