"""The command's options as keywords, which no argument parser has checked."""

import difflib
import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, TypedDict

from harvester.core import units
from harvester.core.errors import InputError
from harvester.core.settings import Options, Use, certificates, flag, offered
from harvester.crawl.roots import Site, parse_root

_KEYWORDS = {flag(name): name for name in ("base", *(one.name for one in offered(Options)))}
_FLAG = re.compile(  # or a site's text, which messages quote
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?<![^\s(])(?P<flag>--[a-z-]+)(?P<value>(?<=--scope) any)?"""
)
_INLINE_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}

Pattern = str | re.Pattern[str]


class CallKeywords(TypedDict, total=False):
    """The `Options` that the library's functions take, for type checkers. `make generate` writes these lines."""

    scope: Literal["site", "directory", "any"] | None
    include: Pattern | Collection[Pattern] | None
    exclude: Pattern | Collection[Pattern] | None
    sitemap_include: Pattern | Collection[Pattern] | None
    sitemap_exclude: Pattern | Collection[Pattern] | None
    map_host: str | Collection[str] | None
    strip_param: str | Collection[str] | None
    alternates: bool | None
    path: str | Collection[str] | None
    no_guess: bool | None
    ignore_robots: bool | None
    user_agent: str | None
    header: str | Collection[str] | Mapping[str, str] | None
    auth: str | tuple[str, str] | None
    proxy: str | None
    ca_bundle: str | os.PathLike[str] | None
    insecure: bool | None
    allow_network: str | Collection[str] | None
    timeout: float | timedelta | None
    idle_timeout: float | timedelta | None
    retries: int | None
    per_host: int | None
    per_server: int | None
    max_crawl_delay: float | timedelta | None
    max_bytes: int | str | None
    max_robots_bytes: int | str | None
    max_gzip_layers: int | None
    max_redirects: int | None
    max_depth: int | None
    max_sitemaps: int | None
    max_urls: int | None
    max_url_length: int | str | None


class OptionKeywords(CallKeywords, total=False):
    """With the further ones that a fleet takes. `make generate` writes these lines too."""

    trust_lastmod: bool | None
    force: bool | None
    verify: bool | None
    verify_budget: int | None


def site_of(root: str) -> Site:
    if not isinstance(root, str):
        raise InputError(f"a root is a string such as 'example.com', not {type(root).__name__}")
    return parse_root(root)


def options_of(keywords: Mapping[str, Any], others: Sequence[str] = (), use: Use = Use.FLEET) -> Options:
    """`others` are the keywords that are no options, and are passed over. None stands for an option's default."""
    known = {one.name: one for one in offered(Options, use)}
    values: dict[str, Any] = {}
    for name, value in keywords.items():
        if name in known:
            if value is not None:
                values[name] = _value(known[name], value)
        elif any(one.name == name for one in offered(Options)):
            raise InputError(f"{name} is for stored sites, and this call stores nothing; leave it out, or use a Client")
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


def seconds_of(name: str, value: float | timedelta | None) -> float | None:
    value = value.total_seconds() if isinstance(value, timedelta) else value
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
    if name == "auth" and isinstance(value, tuple | list):
        if list(map(type, value)) != [str, str] or ":" in value[0]:
            raise InputError("auth must be two strings: a user name with no colon in it, and a password")
        return ":".join(value)
    if isinstance(default, tuple):
        items = list(value) if isinstance(value, Collection) and not isinstance(value, str | Mapping) else [value]
        if option.metadata["metavar"] == "REGEX":
            items = list(map(_pattern_text, items))
        if not all(isinstance(item, str) for item in items):
            raise InputError(f"{name} must be a string or a list of strings")
        # A set's order differs from one process to the next, and would look like a change of options.
        return tuple(items if isinstance(value, Sequence) else sorted(items))
    if isinstance(value, timedelta) and option.metadata["metavar"] == "SECONDS":
        return value.total_seconds()
    if type(value) is int and type(default) is float:
        return float(value)
    if type(value) is not type(default):
        raise InputError(f"{name} must be of type {type(default).__name__}, not {type(value).__name__}")
    return value


def _pattern_text(pattern: object) -> object:
    """Options hold patterns as text, so a compiled one's flags are written into it."""
    if not (isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str)):
        return pattern
    letters = "".join(letter for flag, letter in _INLINE_FLAGS.items() if pattern.flags & flag)
    return f"(?{letters}){pattern.pattern}" if letters else pattern.pattern
