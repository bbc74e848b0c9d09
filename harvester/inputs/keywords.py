"""The command's options as keywords, which no argument parser has checked."""

import difflib
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import Field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, TypedDict

from harvester.core import units
from harvester.core.errors import InputError
from harvester.core.settings import Options, certificates, flag, offered
from harvester.crawl.roots import Site, parse_root

_KEYWORDS = {flag(name): name for name in ("base", *(one.name for one in offered(Options)))}
_FLAG = re.compile(  # or a site's text, which messages quote
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?<![^\s(])(?P<flag>--[a-z-]+)(?P<value>(?<=--scope) any)?"""
)


class OptionKeywords(TypedDict, total=False):
    """`Options`, for a caller's type checker. `make keywords` writes these lines."""

    scope: Literal["site", "directory", "any"]
    include: str | Sequence[str]
    exclude: str | Sequence[str]
    sitemap_include: str | Sequence[str]
    sitemap_exclude: str | Sequence[str]
    map_host: str | Sequence[str]
    strip_param: str | Sequence[str]
    alternates: bool
    path: str | Sequence[str]
    no_guess: bool
    ignore_robots: bool
    trust_lastmod: bool
    force: bool
    user_agent: str
    header: str | Sequence[str] | Mapping[str, str]
    auth: str
    proxy: str
    ca_bundle: str | os.PathLike[str]
    insecure: bool
    allow_network: str | Sequence[str]
    timeout: float
    idle_timeout: float
    retries: int
    per_host: int
    per_server: int
    max_crawl_delay: float
    max_bytes: int | str
    max_robots_bytes: int | str
    max_gzip_layers: int
    max_redirects: int
    max_depth: int
    max_sitemaps: int
    max_urls: int
    max_url_length: int | str


def site_of(root: str) -> Site:
    if not isinstance(root, str):
        raise InputError(f"a root is a string such as 'example.com', not {type(root).__name__}")
    return parse_root(root)


def options_of(keywords: Mapping[str, Any], others: Sequence[str] = ()) -> Options:
    """`others` are the keywords that are no options, and are passed over."""
    known = {one.name: one for one in offered(Options)}
    values: dict[str, Any] = {}
    for name, value in keywords.items():
        if name in known:
            values[name] = _value(known[name], value)
        elif name not in others:
            near = difflib.get_close_matches(name, [*known, *others], 1)
            raise InputError(f"there is no keyword {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
    try:
        return Options(**values)
    except InputError as error:
        raise InputError(flags_as_keywords(str(error))) from None


def flags_as_keywords(message: str) -> str:
    """Messages are worded for the command: its `--max-urls` is the library's `max_urls`."""

    def reworded(found: re.Match[str]) -> str:
        return _KEYWORDS[found["flag"]] + "='any'" * bool(found["value"]) if found["flag"] in _KEYWORDS else found[0]

    return _FLAG.sub(reworded, message)


def seconds_of(name: str, value: float | None) -> float | None:
    if value is not None and not (type(value) in (int, float) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number of seconds above 0, not {value!r}")
    return value


def _value(option: Field[Any], value: Any) -> object:
    """A message names a type and never a value, which may be a credential."""
    name, default = option.name, option.default
    if option.metadata["metavar"] == "BYTES" and isinstance(value, str):
        if (size := units.size(value)) is None:
            raise InputError(f"{name} must be {units.SIZE_FORMS}, not {value!r}")
        return size
    if isinstance(default, StrEnum):
        *others, last = choices = [one.value for one in type(default)]
        if value not in choices:
            raise InputError(f"{name} must be {', '.join(map(repr, others))} or {last!r}, not {value!r}")
        return type(default)(value)
    if name == "ca_bundle" and value and isinstance(value, str | os.PathLike):
        return certificates("ca_bundle", Path(value))
    if name == "header" and isinstance(value, Mapping):
        return tuple(f"{key}: {text}" for key, text in value.items())
    if isinstance(default, tuple):
        items = [value] if isinstance(value, str) else value
        if not (isinstance(items, Sequence) and all(isinstance(item, str) for item in items)):
            raise InputError(f"{name} must be a string or a list of strings")
        return tuple(items)
    if type(value) is int and type(default) is float:
        return float(value)
    if type(value) is not type(default):
        raise InputError(f"{name} must be of type {type(default).__name__}, not {type(value).__name__}")
    return value
