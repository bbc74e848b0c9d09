"""Values for entries that lack them."""

from collections.abc import Iterable
from datetime import datetime, timedelta

# Each bound lies about as many times above its own period as below the next.
_BELOW_DAYS = {"daily": 3, "weekly": 15, "monthly": 105}


def changefreq(modified: Iterable[str]) -> str | None:
    """The period nearest to the mean interval between the dates. It takes two different ones."""
    dates = set(modified)
    if len(dates) < 2:
        return None
    mean = (datetime.fromisoformat(max(dates)) - datetime.fromisoformat(min(dates))) / (len(dates) - 1)
    return next((word for word, days in _BELOW_DAYS.items() if mean < timedelta(days)), "yearly")


def priority(url: str) -> float:
    return 0.5 if url.split("/", 3)[3] else 1.0
