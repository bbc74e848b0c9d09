"""Hides the secrets in addresses, wherever those leave Harvester. docs/monitoring.md states the rule."""

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

_T = TypeVar("_T")

_ESCAPE = "%(?:25){0,4}"  # an address inside a query is escaped once more at each depth
_BRACKET = rf"[\[\]]|{_ESCAPE}5[BD]"
_LETTERS = rf"(?:[\w.-]|{_BRACKET}){{0,40}}"
_WORDS = "token|key|secret|password|passwd|pwd|signature|sig|auth|authorization|credentials?|jwt|sessionid"
_USER = re.compile(
    rf"(://)[^/\s]{{1,2000}}(@)|({_ESCAPE}3A(?:{_ESCAPE}2F){{2}})(?:(?!%2F)[^/&\s]){{1,2000}}({_ESCAPE}40)", re.I
)
_PARAMETER = re.compile(
    rf"""((?:[?&;#]|{_ESCAPE}(?:3F|26|3B|23)){_LETTERS}(?:{_WORDS})(?:(?:{_BRACKET}){_LETTERS})?(?:=|({_ESCAPE})3D))
    [^&\s]+?
    (?=&|;[\w.-]{{1,40}}=|(?(2)\2(?:26)|(?!))|['")]{{0,3}}[,:;.]?(?:\s|\Z))  # the next parameter, or the address's end
    """,
    re.I | re.X,
)
_MAY_HAVE = re.compile("[=@%]")


def masked(text: str) -> str:
    if not _MAY_HAVE.search(text):
        return text
    return _PARAMETER.sub(r"\1***", _USER.sub(r"\1\3***\2\4", text))


def all_masked(value: _T) -> _T:
    """With every text in it masked, through lists, dicts and dataclasses."""
    result: Any = value
    if type(value) is str:
        result = masked(result)
    elif type(value) in (list, tuple):
        result = type(result)(map(all_masked, result))
    elif isinstance(value, dict):
        result = {all_masked(name): all_masked(item) for name, item in value.items()}
    elif is_dataclass(value):
        result = replace(result, **{one.name: all_masked(getattr(value, one.name)) for one in fields(value)})
    return result  # type: ignore[no-any-return]
