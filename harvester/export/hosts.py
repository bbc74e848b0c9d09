"""Host names: which can become folders, and how an entry moves from one to another."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from harvester.formats import urls

# A URL's host may be `..`, or hold `$` and `*`. A folder's name may not, and has at most 255 bytes.
_AUTHORITY = re.compile(r"(?=.{1,250}$)(?:\[[0-9a-f:.]+\]|[a-z0-9_][a-z0-9_-]*(?:\.[a-z0-9_-]+)*\.?)(?::\d+)?")
_ORIGIN = re.compile(r"https?://(?:[\w.:%~-]*@)?(\[[0-9a-f:.]+\]|[\w-]+(?:\.[\w-]+)*)(?::\d+)?", re.I)


@lru_cache(maxsize=256)
def is_usable(origin: str) -> bool:
    return _AUTHORITY.fullmatch(origin.partition("//")[2]) is not None


def subfolder(origin: str, origins: Container[str]) -> str:
    """The host and its port. The protocol keeps schemes apart, so where a host has both, http is marked."""
    scheme, _, authority = origin.partition("://")
    return f"{authority}+http" if scheme == "http" and f"https://{authority}" in origins else authority


def in_url(subfolder: str) -> str:
    return quote(subfolder, safe=":")


def moved(url: str, origin: str) -> str:
    return f"{origin}/{url.split('/', 3)[3]}"


def rebased(value: Any, names: Container[str], origin: str) -> Any:
    """An entry, or a part of one, with every link to one of these host names moved to `origin`."""
    if isinstance(value, dict):
        return {key: rebased(item, names, origin) for key, item in value.items()}
    if isinstance(value, list):
        return [rebased(item, names, origin) for item in value]
    if not isinstance(value, str) or "://" not in value:
        return value
    if urls.is_absolute(value) and " " not in value and (url := urls.normalize(value)) and urls.host(url) in names:
        value = moved(url, origin)
        if value.count("://") == 1:
            return value
    return _ORIGIN.sub(lambda link: origin if link[1].lower() in names else link[0], value)
