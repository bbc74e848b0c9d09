"""What the sinks that feed a crawler share."""

from dataclasses import dataclass

from harvester.core.errors import InputError
from harvester.core.model import Op, Row
from harvester.core.settings import option
from harvester.sinks.sink import Sink

_TO = "A Redis URL for scrapy-redis, HOST:PORT for urlfrontier, a folder for nutch or heritrix."


@dataclass
class Crawler(Sink):
    """Takes pages to fetch.

    It is not sent `removed`. A page that left a sitemap may well exist still, and a frontier that was told to
    retire it would ignore the `added` of its return.
    """

    ops = frozenset({Op.ADDED, Op.CHANGED})
    reasons = ()
    unit = "Pages"
    where = "the folder that the crawler reads"

    to: str = option("", "Sink", _TO, "WHERE", secret=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.to:
            raise InputError(f"give --to, {self.where}")

    @classmethod
    def select(cls, events: list[Row]) -> list[Row]:
        """One event for each URL, so that neither a crawler's threads nor a resend can put them out of order."""
        pages: dict[str, Row] = {}
        for event in super().select(events):
            changed = pages.get(event["url"], event)["op"] == Op.CHANGED  # a later `added` must not hide that
            pages[event["url"]] = event | {"op": Op.CHANGED.value} if changed else event
        return list(pages.values())


def hints(event: Row) -> Row:
    """What a crawler is told of a page, where it has a place for that."""
    return {name: event[name] for name in ("lastmod", "priority") if name in event}
