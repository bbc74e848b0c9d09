"""Dates, however a site spells them. One that cannot be used gives None."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache

import orjson

from harvester.core.forks import imported

_NUMERIC_DATE = re.compile(
    r"""(\d{4}) (?:[-/.](\d\d?) (?:[-/.](\d\d?)
        (?:[T\s]+ (\d\d?):(\d\d?) (?::(\d\d?) (?:[.,]\d+)?)?)?
        \s* (?:Z|UTC|GMT)? \s* (?:([+-]\d\d?) :? (\d\d)? Z?)?
    )?)?""",
    re.VERBOSE | re.ASCII | re.I,
)
_RFC_822 = re.compile(
    r"(?:[a-z]{3}, )?\d\d? [a-z]{3} (?:[1-9]\d)?\d\d \d\d:\d\d(?::\d\d)? (?:GMT|UTC?|Z|[ECMP][SD]T|[+-]\d{4})", re.I
)
_UNIX_TIME = re.compile(r"([12]\d{9})(?:\d{3}|\d{6}|\d{9}|\.\d+)?", re.ASCII)  # from 2001, in seconds or finer
_TO_THE_HOUR = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:[01]\d|2[0-3])")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SETTLED_ORDER = re.compile(rf"{_MONTH}|^\d{{8}}|(?<![\d./+-])\d{{4}}[-/. ]+\d\d?[-/. ]+\d", re.I)
_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,]\d+)?)?(?![\d:])")
_RESPELLINGS = [  # what dateutil would refuse or misread
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"(?i)^(?!{_MONTH})[^\W\d]+\.?,", ""),  # a weekday, in any language
        (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3 "),
        (r"(\d{4} |\dT)(\d\d)[.-](\d\d)[.-](\d\d)", r"\1\2:\3:\4"),
        (r"(?:GMT|UTC|Z) ?(?=[+-]\d)", " "),  # it takes GMT+2 to lie west, as POSIX does
        (r"(:[\d.,]+[ APMapm]*[+-][\d:]+)(?: [A-Z]{1,5}| ?\(.*\)|\[.*\])$", r"\1"),  # a zone's name after its offset
    )
]
# Hours east of UTC. A name that several zones share, such as BST, CST or IST, is left out.
_ZONES = {
    name: hours
    for hours, names in {
        -8: "PST", -7: "PDT MST", -6: "MDT", -5: "CDT EST", -4: "EDT", 0: "UT WET", 1: "CET WEST", 2: "CEST EET SAST",
        3: "EEST MSK", 8: "AWST HKT SGT", 9: "JST KST", 10: "AEST", 11: "AEDT", 12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip
_LONGEST = 100
_SHAPES = str.maketrans("0123456789", "0" * 10)
_W3C_SHAPE = re.compile(r"0000-00-00([T ]00:00(:00(\.0{1,9})?)?(Z|[+-]00:?00)?)?")
_AS_LASTMOD = orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z | orjson.OPT_OMIT_MICROSECONDS


def lastmod(text: str) -> str | None:
    """A date that can mean only one instant, as UTC to the second. A time with no zone is UTC."""
    text = text.strip()
    try:
        moment = _moment(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, ArithmeticError, IndexError):
        return None
    return moment.isoformat()[:19] + "Z" if moment.year >= 1000 else None  # 0001-01-01 is .NET's "no date"


def iso_lastmods(texts: list[str]) -> list[str] | None:
    """What `lastmod` gives for each text, if all are valid W3C dates. orjson stands in for the slow `isoformat`."""
    joined = "\n".join(texts) + "\n"
    shaped = joined.translate(_SHAPES)
    first = shaped.partition("\n")[0]
    shapes = {first} if shaped == f"{first}\n" * len(texts) else set(shaped.split("\n")[:-1])
    if joined.count("\n") != len(texts) or not all(map(_W3C_SHAPE.fullmatch, shapes)) or min(texts) < "1001":
        return None
    try:
        to_the_second = all(shape.startswith("0000-00-00T00:00:00") for shape in shapes) and "T24" not in joined
        if to_the_second and len(texts) in (joined.count("Z"), joined.count("+00:00")):
            all(map(datetime.fromisoformat, texts))  # raises for a day or a time that does not exist
            return texts if shapes == {"0000-00-00T00:00:00Z"} else [text[:19] + "Z" for text in texts]
        if all(shape.endswith(("+00:00", "-00:00")) for shape in shapes):  # aware times are slow to make and to print
            moments = [datetime.fromisoformat(text[:-6]) - _offset(text[-6:]) for text in texts]
        else:
            moments = [at.astimezone(UTC) if at.tzinfo else at for at in map(datetime.fromisoformat, texts)]
    except (ValueError, OverflowError):
        return None
    return list(orjson.loads(orjson.dumps(moments, option=_AS_LASTMOD)))


@lru_cache(maxsize=256)
def _offset(zone: str) -> timedelta:
    return datetime.fromisoformat(f"2000-01-01T00:00{zone}").utcoffset() or timedelta()


def _moment(text: str) -> datetime:
    if (text[4:5] == "-" and text[10:11] in "T ") or len(text) == 8 or text[8:9] == "T":
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if len(text) > _LONGEST:
        raise ValueError(text)
    if match := _NUMERIC_DATE.fullmatch(text):
        year, month, day, hour, minute, second, zone, zone_minute = match.groups()
        date = f"{year}-{month or 1:0>2}-{day or 1:0>2}T{hour or 0:0>2}:{minute or 0:0>2}:{second or 0:0>2}"
        return datetime.fromisoformat(f"{date}{zone[0]}{zone[1:]:0>2}:{zone_minute or '00'}" if zone else date)
    if _RFC_822.fullmatch(text):
        return parsedate_to_datetime(text)
    if match := _UNIX_TIME.fullmatch(text):
        if _TO_THE_HOUR.fullmatch(text):
            raise ValueError(text)
        return datetime.fromtimestamp(int(match[1]), UTC)
    return _spelled_out(text)


def _spelled_out(text: str) -> datetime:
    """dateutil is slow, so it is shown a stand-in for the time of day, and a day's many entries share its answer."""
    text = " ".join(text.split())
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    clocks, later = list(_CLOCK.finditer(text)), timedelta()
    if len(clocks) > 1 or re.search(r"\b0001\b", text):  # an offset that has lost its sign; a year it reads as 2001
        raise ValueError(text)
    for clock in clocks:
        hours, minutes, seconds = map(int, clock.groups("0"))
        at = time(hours, minutes, seconds)
        hour = at.hour // 12 * 12 + bool(at.hour % 12)  # 0, 1, 12 or 13, which AM and PM each treat in their own way
        later = timedelta(hours=at.hour - hour, minutes=at.minute, seconds=at.second)
        text = f"{text[: clock.start()]}{hour:02}:00:00{text[clock.end() :]}"
    if not (moment := _only_reading(text)):
        raise ValueError(text)
    return moment + later


@lru_cache(maxsize=16_384)
def _only_reading(text: str) -> datetime | None:
    """dateutil guesses the order of numbers and fills in what is missing. So it is asked twice, to opposite tastes."""
    parse = imported("dateutil.parser").parse
    first: datetime = parse(text, default=datetime(2000, 1, 1), tzinfos=_zone)
    swap = not _SETTLED_ORDER.search(text)
    second = parse(text, default=datetime(2004, 3, 28), tzinfos=_zone, dayfirst=swap, yearfirst=swap)
    return first if first == second else None


def _zone(name: str | None, offset: int | None) -> int:
    """Seconds east of UTC. Alone, dateutil passes over an unknown name, or takes it for this machine's zone."""
    if name in (None, "UTC", "GMT"):
        return offset or 0
    if name not in _ZONES or offset is not None:
        raise ValueError(name)
    return _ZONES[name] * 3600
