"""Turns dataclasses of settings into a command's options, so that commands share them."""

import inspect
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field, is_dataclass
from functools import wraps
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, get_args, get_origin

import typer

from harvester.core.errors import InputError
from harvester.core.settings import LIMITS, MIB, Options, Use, certificates, flag, offered

Command = Callable[..., int | None]


def expanded(command: Command) -> Command:
    """The command, with an option for each field of those of its parameters that are dataclasses.

    A parameter such as `Annotated[Options, Use.CHECK]` gets only the fields that apply to that use.
    """
    parameters = inspect.signature(command).parameters.values()
    groups = {one.name: group for one in parameters if (group := _group(one.annotation))}
    flat = [one.replace(kind=one.KEYWORD_ONLY) for one in parameters if one.name not in groups]
    flat += [_parameter(field) for _, fields in groups.values() for field in fields]

    @wraps(command)
    def run(**values: Any) -> int | None:
        for name, (settings, fields) in groups.items():
            given = {field.name: values.pop(field.name) for field in fields}
            values[name] = _built(settings, {key: value for key, value in given.items() if value is not None})
        return command(**values)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run


def bind_variables(command: Any) -> None:
    """Let HARVESTER_MAX_URLS stand for --max-urls. A repeatable option's variable has one value to a line."""
    for parameter in command.params:
        if parameter.param_type_name == "option" and parameter.allow_from_autoenv:
            parameter.envvar = "HARVESTER_" + max(parameter.opts, key=len).lstrip("-").replace("-", "_").upper()
            parameter.show_envvar = False
            if parameter.multiple:
                parameter.envvar_list_splitter = "\n"


def arrange_help(command: Any, hidden: tuple[str, ...]) -> None:
    """Let the description wrap to the terminal, put the limits last, and leave out the `hidden` options."""
    description, mark, examples = (command.help or "").partition("\b")  # python -OO drops docstrings
    command.help = re.sub(r"(?<!\n)\n(?!\n)", " ", description) + mark + examples
    # Typer shows the groups in the order of their first options.
    command.params.sort(key=lambda parameter: parameter.rich_help_panel == LIMITS)
    for parameter in command.params:
        parameter.hidden = parameter.name in hidden


def given(context: typer.Context, sources: tuple[str, ...] = ("COMMANDLINE", "ENVIRONMENT")) -> set[str]:
    """The options that were typed, or set by a variable."""
    return {name for name in context.params if getattr(context.get_parameter_source(name), "name", "") in sources}


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file that the user named, or standard input for `-`, in a form that can be read twice."""
    try:
        file = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    with file:
        if file.seekable():
            yield file
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield copy


def _group(annotation: Any) -> tuple[Any, list[Field[Any]]] | None:
    """The dataclass that a parameter takes, and those of its fields that are the command's options."""
    settings, use = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, Use.FLEET)
    return (settings, offered(settings, use)) if is_dataclass(settings) else None


def _parameter(field: Field[Any]) -> inspect.Parameter:
    about, repeatable = field.metadata, get_origin(field.type) is tuple
    flags = filter(None, [flag(field.name), about["short"]])
    option = typer.Option(
        *flags,
        help=about["help"],
        metavar=about["metavar"],
        rich_help_panel=about["group"],
        show_default=_shown_default(field),
    )
    kind = list[str] | None if repeatable else field.type
    default = None if field.default in ((), "") else field.default
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _shown_default(field: Field[Any]) -> bool | str:
    """False if the help puts the default into words, and True if Typer can show it as it is."""
    if "Default:" in field.metadata["help"]:
        return False
    if field.metadata["metavar"] == "BYTES" and isinstance(field.default, int) and field.default % MIB == 0:
        return f"{field.default // MIB}MiB"
    return True


def _built(group: Any, values: dict[str, Any]) -> Any:
    if group is Options and (path := values.get("ca_bundle")):
        values["ca_bundle"] = certificates("--ca-bundle", Path(path))
    return group(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})
