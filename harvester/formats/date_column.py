"""Dates as a spreadsheet saves them: as serial numbers, or in an order that only the whole column shows."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cached_property, lru_cache

from harvester.formats import dates

_THREE_NUMBERS = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d/-])\.?", re.ASCII)
_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?", re.ASCII)  # from 1954 to 2119
_SERIAL_ZERO = datetime(1899, 12, 30)


class DateColumn:
    def __init__(self, cells: Callable[[], Iterable[str]]) -> None:
        """`cells` gives the whole column. It is called only if some cell can be read in two ways."""
        self._cells = cells

    def rewritten(self, cell: str) -> str | None:
        """The cell as `dates.lastmod` can read it. None if the order of its numbers stays in doubt."""
        if _SERIAL.fullmatch(cell):
            seconds = round(float(cell.replace(",", ".")) * 86_400)
            return (_SERIAL_ZERO + timedelta(seconds=seconds)).isoformat()
        numbers = _THREE_NUMBERS.match(cell)
        if not numbers or not (readings := _readings(*numbers.group(1, 3, 4))):
            return cell
        days = set(readings.values())
        if len(days) > 1:
            days = {day for order, day in readings.items() if order in self._orders}
        return f"{days.pop()}{cell[numbers.end() :]}" if len(days) == 1 else None

    @cached_property
    def _orders(self) -> set[str]:
        """The orders in which every date of the column can be read. There is none if the column mixes them."""
        orders = {"day first", "month first", "year first"}
        for numbers in filter(None, map(_THREE_NUMBERS.match, self._cells())):
            if readings := _readings(*numbers.group(1, 3, 4)):
                orders.intersection_update(readings)
        return orders


def is_like_a_date(cell: str, *, serials: bool) -> bool:
    """A bare number, which may be a count or a price, is a date only with `serials`."""
    if re.fullmatch(r"[+-]?\d*[.,]?\d*", cell):
        return serials and bool(_SERIAL.fullmatch(cell) or dates.lastmod(cell))
    return bool(_THREE_NUMBERS.match(cell) or dates.lastmod(cell))


@lru_cache(maxsize=16_384)
def _readings(first: str, second: str, last: str) -> dict[str, date]:
    """The days that three numbers can mean, by their order."""
    orders = {"day first": (_year(last), second, first), "month first": (_year(last), first, second)}
    # 30/11/26 is not taken for a day in 2030 while that year is still to come.
    if len(first) == len(last) == 2 and _year(first) <= date.today().year:
        orders["year first"] = (_year(first), second, last)
    readings = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError):
            readings[order] = date(year, int(month), int(day))
    return readings


def _year(digits: str) -> int:
    """Two digits are a year from 1969 to 2068, as in POSIX."""
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)
