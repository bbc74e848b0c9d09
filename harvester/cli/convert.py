"""Turns what was typed into a parameter's value.

Typer would import pydantic for this, which takes 0.1 s, a fifth of a short command's time, and words its errors for
programmers. The hook that is used here is private, so pyproject.toml bounds Typer's version.
"""

from enum import Enum
from typing import Any

import typer

from harvester.core import units

_WANTED = {bool: "true or false", int: "a whole number", float: "a number"}


class Converter:
    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        if param.multiple or param.nargs == -1:  # all of these are text
            return list(value or ())
        kind, info = param.type_descriptor.annotation, param.type_descriptor.parameter_info
        if not isinstance(value, str):  # a default
            return value
        if param.metavar == "BYTES":
            if (size := units.size(value)) is None:
                raise typer.BadParameter(f"{value!r} is not {units.SIZE_FORMS}", ctx, param)
            return size
        try:
            converted = units.FLAGS[value.strip().lower()] if kind is bool else kind(value)
        except (KeyError, ValueError):
            wanted = f"one of {', '.join(one.value for one in kind)}" if issubclass(kind, Enum) else _WANTED[kind]
            raise typer.BadParameter(f"{value!r} is not {wanted}", ctx, param) from None
        if info.min is not None and not converted >= info.min:
            raise typer.BadParameter(f"it must be at least {info.min}", ctx, param)
        if info.max is not None and converted > info.max:
            raise typer.BadParameter(f"it must be at most {info.max}", ctx, param)
        return converted
