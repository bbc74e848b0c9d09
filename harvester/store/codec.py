"""Stored records, as JSON. During a rolling upgrade some are a later release's, and none is acted on by guess.

What only describes is passed over: an unknown field is dropped, and an unknown problem code is kept as it is. Anything
else, such as an option that this release cannot obey, makes the record unreadable, which stops its own site alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import msgspec
import zstandard

from harvester.core.errors import InputError, UnreadableRecordError
from harvester.core.settings import Options
from harvester.crawl.records import Plan
from harvester.crawl.roots import Site
from harvester.formats.notes import quoted

_T = TypeVar("_T")

encode = msgspec.json.Encoder().encode


class _StoredPlan(msgspec.Struct, array_like=True):
    bare: bool
    discover: bool
    starts: tuple[str, ...]
    options: str


def decode(kind: type[_T], data: bytes) -> _T:
    try:
        value: _T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _unreadable(error) from None
    return value


def compress(value: object) -> bytes:
    return zstandard.compress(encode(value), 1)


def decompress(kind: type[_T], data: bytes) -> _T:
    try:
        return decode(kind, zstandard.decompress(data))
    except zstandard.ZstdError as error:
        raise _unreadable(error) from None


def encode_plan(plan: Plan) -> bytes:
    return encode(_StoredPlan(plan.site.bare, plan.site.discover, plan.site.starts, plan.options.json))


def decode_plan(site: str, data: bytes) -> Plan:
    stored = decode(_StoredPlan, data)
    with reading():
        return Plan(Site(site, stored.bare, stored.discover, stored.starts), Options.from_json(stored.options))


def encode_site(site: Site, options: dict[str, Any]) -> bytes:
    """As a plan, but with exactly these options, even if they are at their defaults."""
    return encode(_StoredPlan(site.bare, site.discover, site.starts, encode(options).decode()))


def decode_site(name: str, data: bytes) -> tuple[Site, dict[str, Any]]:
    stored = decode(_StoredPlan, data)
    return Site(name, stored.bare, stored.discover, stored.starts), decode(dict[str, Any], stored.options.encode())


@contextmanager
def reading() -> Iterator[None]:
    """Goes round the making of options from stored values."""
    try:
        yield
    except (TypeError, ValueError, AttributeError, InputError) as error:
        raise _unreadable(error) from None


@cache
def _decoder(kind: type) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind)


def _unreadable(error: Exception) -> UnreadableRecordError:
    cause = quoted(str(error).replace("Options.__init__() got an unexpected keyword argument", "unknown option"))
    return UnreadableRecordError(
        f"a stored record of this site cannot be read ({cause}); if a later release wrote it, upgrade every process; "
        "else remove the site and add it again"
    )
