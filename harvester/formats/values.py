"""Dates, change frequencies and priorities. Each reader gives None for a value that it cannot use."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

CHANGEFREQS = frozenset({"always", "hourly", "daily", "weekly", "monthly", "yearly", "never"})

_NUMERIC_DATE = re.compile(
    r"""(\d{4}) (?:[-/.](\d\d?) (?:[-/.](\d\d?)
        (?:[T\s]+ (\d\d?):(\d\d?) (?::(\d\d?) (?:[.,]\d+)?)?)?
        \s* (?:Z|UTC|GMT)? \s* (?:([+-]\d\d?) :? (\d\d)? Z?)?
    )?)?""",
    re.VERBOSE | re.ASCII | re.I,
)
_SHAPES = str.maketrans("0123456789", "0" * 10)
_UTC_ENDINGS = {"0000-00-00T00:00:00Z": "", "0000-00-00T00:00:00+00:00": "+00:00", "0000-00-00": ""}


def lastmod(text: str) -> str | None:
    """A W3C or RFC 822 date, or something near one, as UTC to the second. A time with no zone is UTC."""
    text = text.strip()
    try:
        moment = _moment(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError, IndexError):
        return None
    return moment.isoformat()[:19] + "Z" if moment.year >= 1000 else None  # 0001-01-01 is .NET's "no date"


def utc_lastmods(texts: list[str]) -> list[str] | None:
    """What `lastmod` gives for each text, if all are valid and written alike in UTC. Three times as quick."""
    shape = texts[0].translate(_SHAPES)
    joined = "\n".join(texts) + "\n"
    if shape not in _UTC_ENDINGS or joined.translate(_SHAPES) != (shape + "\n") * len(texts):
        return None
    if joined.count(_UTC_ENDINGS[shape] + "\n") != len(texts) or min(texts) < "1000" or "T24" in joined:
        return None
    try:
        list(map(datetime.fromisoformat, texts))
    except ValueError:
        return None
    if shape.endswith("Z"):
        return texts
    return joined.replace(_UTC_ENDINGS[shape] + "\n", "Z\n" if "T" in shape else "T00:00:00Z\n").split()


def changefreq(text: str) -> str | None:
    word = text.strip().lower()
    return word if word in CHANGEFREQS else None


def priority(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return abs(number) if 0 <= number <= 1 else None


def _moment(text: str) -> datetime:
    if (text[4:5] == "-" and text[10:11] in "T ") or len(text) == 8 or text[8:9] == "T":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if len(text) > 64:
        raise ValueError(text)
    if match := _NUMERIC_DATE.fullmatch(text):
        year, month, day, hour, minute, second, zone, zone_minute = match.groups()
        date = f"{year}-{month or 1:0>2}-{day or 1:0>2}T{hour or 0:0>2}:{minute or 0:0>2}:{second or 0:0>2}"
        return datetime.fromisoformat(f"{date}{zone[0]}{zone[1:]:0>2}:{zone_minute or '00'}" if zone else date)
    text = re.sub(r"(?:GMT|UTC)?([+-]\d\d):?(\d\d)(?: \(.*)?$", r"\1\2", text) if ":" in text else f"{text} 00:00"
    moment = parsedate_to_datetime(text)
    if moment.tzinfo is None and re.search(r":\d\d\s*[A-Za-z]", text):  # PM or an unknown zone, which it passes over
        raise ValueError(text)
    return moment
