"""Harvester: every URL that a site's sitemaps list, and what changed since last time."""

from typing import TYPE_CHECKING

from harvester.core import forks as _forks

__version__ = "0.2.0"

__all__ = [
    "Child",
    "Client",
    "Entry",
    "Event",
    "HarvesterError",
    "InputError",
    "Problem",
    "ProblemWarning",
    "ReadError",
    "Sitemap",
    "StoreError",
    "Summary",
    "WaitError",
    "aentries",
    "aurls",
    "entries",
    "parse",
    "table",
    "urls",
    "urls_by_sitemap",
]

# Each name is imported on first use, from the first of these that has it: only `Client` loads redis.
_HOMES = ("core.model", "core.errors", "library.api", "library.aio", "library.client")

if TYPE_CHECKING:
    from harvester.core.errors import HarvesterError, InputError, ProblemWarning, ReadError, StoreError, WaitError
    from harvester.core.model import Child, Entry, Event, Problem, Summary
    from harvester.library.aio import aentries, aurls
    from harvester.library.api import Sitemap, entries, parse, table, urls, urls_by_sitemap
    from harvester.library.client import Client
else:

    def __getattr__(name):
        for home in _HOMES if name in __all__ else ():
            if value := getattr(_forks.imported(f"harvester.{home}"), name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"module 'harvester' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
