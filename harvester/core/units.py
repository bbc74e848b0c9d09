"""Durations, sizes and yes or no, as people type them. Other text gives None."""

import re
from decimal import Decimal

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DURATION = r"(\d{1,6}(?:\.\d+)?)([smhdw])"
_SIZE = re.compile(r"(\d[\d_]{0,30}(?:\.\d{1,9})?) ?(?:([kmgt])(i?)b|b)?", re.I | re.ASCII)

FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n", "off", ""), False
)
SIZE_FORMS = "a size such as 50000, 200MB or 1GiB"


def seconds(text: str) -> float | None:
    """Such as `30m` or `1d12h`."""
    if not re.fullmatch(f"({_DURATION})+", text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION, text))


def duration(seconds: float) -> str:
    """As `seconds` reads it."""
    unit = next((unit for unit in "dhm" if not seconds % _SECONDS[unit]), "s")
    return f"{seconds / _SECONDS[unit]:.10g}{unit}"


def size(text: str) -> int | None:
    """In bytes. A MB is a million of them, and a MiB 1,048,576."""
    if not (match := _SIZE.fullmatch(text.strip())):
        return None
    number, prefix, binary = match.groups()
    if not prefix:
        return None if "." in number else int(Decimal(number))
    return int(Decimal(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1))
