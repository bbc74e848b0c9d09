"""What the sinks that feed a crawler share."""

from dataclasses import dataclass

from harvester.core.errors import InputError
from harvester.core.model import Evidence, Op, Row
from harvester.core.settings import option
from harvester.sinks.sink import Sink

_TO = "Where the crawler is: a Redis URL for scrapy-redis, HOST:PORT for urlfrontier, a folder for nutch or heritrix."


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
            earlier = pages.get(event["url"])
            pages[event["url"]] = _merged(earlier, event) if earlier else event
        return list(pages.values())


def hints(event: Row) -> Row:
    """What a crawler is told of a page, where it has a place for that. A rebuild's pages get the lowest priority."""
    own: Row = {name: event[name] for name in ("lastmod", "priority") if name in event}
    return own | {"priority": 0.0} if _is_rebuild(event) else own


def _merged(earlier: Row, later: Row) -> Row:
    """A later `added` must not hide a change, and a rebuild must not lower the priority of another event."""
    merged = later.copy()
    if earlier["op"] == Op.CHANGED:
        merged["op"] = earlier["op"]
    if _is_rebuild(later) and not _is_rebuild(earlier):
        del merged["evidence"]
    return merged


def _is_rebuild(event: Row) -> bool:
    return event.get("evidence") == Evidence.REBUILD
