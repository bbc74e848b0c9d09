"""A group's refused list: the events that its receiver would not take, at most one for each URL."""

import logging

from harvester.core.errors import RefusedError, SinkError
from harvester.core.model import Row
from harvester.store.events.groups import Group

log = logging.getLogger("harvester")

MOST_IN_A_ROW = 100
"""When so many events in a row are refused, the fault is the receiver's and not the events'."""

_MOST_LOGGED = 20  # of one delivery


class RefusedList:
    """Call `begin` before a delivery, `add` for each event of it that is refused, and `settle` after it.

    Only the group's one consumer changes the list, so it keeps the list's URLs in memory.
    """

    def __init__(self, group: Group) -> None:
        self._group = group
        self._urls = {event["url"] for event in group.refused()}
        self._in_a_row = group.refused_in_a_row()
        self.begin([])

    def begin(self, events: list[Row], *, is_retry: bool = False) -> None:
        """A retry is of events from the list, whose refusal says nothing new about the receiver."""
        self._events, self._is_retry = events, is_retry
        self._places: dict[str, int] = {}
        self._refused: set[int] = set()

    def add(self, refusal: RefusedError) -> None:
        """Raises `SinkError` if too many in a row are refused. The delivery is then not acknowledged."""
        self._places = self._places or {event["id"]: place for place, event in enumerate(self._events)}
        place = self._places[refusal.event["id"]]
        self._refused.add(place)
        if len(self._refused) <= _MOST_LOGGED:
            log.warning("%s to the event of %s", refusal, refusal.event["url"])
        while place + 1 in self._refused:  # a sink may find them out of order
            place += 1
        if not self._is_retry and self._row_ending_at(place) >= MOST_IN_A_ROW:
            raise SinkError(f"{MOST_IN_A_ROW} events in a row were refused, so they stay unread: {refusal}")

    def settle(self) -> int:
        """Store what became of the delivery. Gives how many of its events were put on the list."""
        if not (self._refused or self._urls or self._in_a_row):
            return 0
        last_places = {event["url"]: place for place, event in enumerate(self._events)}
        refused = {url: self._events[place] for url, place in last_places.items() if place in self._refused}
        delivered = (last_places.keys() - refused.keys()) & self._urls
        in_a_row = self._row_ending_at(len(self._events) - 1)
        if self._is_retry:
            in_a_row = 0 if delivered else self._in_a_row
        if refused or delivered or in_a_row != self._in_a_row:
            self._group.set_aside(refused.values(), delivered, in_a_row)
        self._urls -= delivered
        self._urls |= refused.keys()
        self._in_a_row = in_a_row
        return len(refused)

    def _row_ending_at(self, place: int) -> int:
        """How many events in a row were refused up to this one, counting those of earlier deliveries."""
        start = place
        while start in self._refused:
            start -= 1
        return place - start + (self._in_a_row if start < 0 else 0)
