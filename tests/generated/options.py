"""Writes the tables of docs/options.md from the commands themselves, so that the page says what --help says."""

import re
from collections import defaultdict
from enum import Enum

from harvester.cli import COMMANDS, build
from harvester.cli.consume import GroupOptions
from harvester.cli.site_options import Timing
from harvester.core.settings import Location, Options, Signing, WorkerOptions, offered
from tests.generated.markdown import DOCS, as_code, page, table

FILE = DOCS / "options.md"

_SHARED = (Options, Timing, GroupOptions, Location, WorkerOptions, Signing)
"""The settings that several commands take. Their options are listed once, under their groups in --help."""
_TEMPORARY = "Temporary files"


def _groups():
    """Each group's options, as (name, help). Two commands may use one name for different options."""
    groups = defaultdict(list)
    for settings in _SHARED:
        for field in offered(settings):
            heading = field.metadata["group"].partition(" (")[0]
            groups[heading].append((field.name, field.metadata["help"]))
    return groups


def _row(option):
    kind = option.type_descriptor.annotation
    is_choice = isinstance(kind, type) and issubclass(kind, Enum)
    value = "|".join(kind) if is_choice else option.metavar
    names = ", ".join(f"`{name} {value}`" if value else f"`{name}`" for name in option.opts)
    meaning, _, default = option.help.partition(" Default: ")
    if not option.envvar:
        meaning += " No environment variable sets it."
    return names, _marked_up(meaning), _marked_up(default.removesuffix(".")) or _default(option)


def _default(option):
    if isinstance(option.show_default, str):
        return f"`{option.show_default}`"
    if option.default is None or option.is_flag:
        return ""
    return f"`{option.default}`".replace(".0`", "`")


def _marked_up(text):
    """Help is plain text. In Markdown, flags become code, and so does an asterisk, which would start emphasis."""
    return re.sub(r"(?<![\w`-])(--?[a-z][a-z-]*|\*)", r"`\1`", text)


def _table(options):
    return table(("Option", "Meaning", "Default"), map(_row, options))


def _named(commands):
    others = [name for name in COMMANDS if name not in commands]
    return f"every command but {as_code(others)}" if 2 * len(others) < len(commands) else as_code(commands)


def _takers(options, commands_of):
    """Says which commands take a group's options. Options that the same commands take share a sentence."""
    by_commands = defaultdict(list)
    for key, option in options.items():
        by_commands[tuple(commands_of[key])].append(option.opts[0])
    (usual, _), *exceptions = sorted(by_commands.items(), key=lambda item: -len(item[1]))
    sentences = [f"These options are for {_named(usual)}."]
    for commands, flags in exceptions:
        verb = "is" if len(flags) == 1 else "are"
        if set(commands) < set(usual):
            sentences.append(f"{as_code(flags)} {verb} only for {as_code(commands)}.")
        else:
            sentences.append(f"{as_code(flags)} {verb} for {_named(commands)}.")
    return " ".join(sentences)


def rewritten():
    options_of, commands_of, by_key = {}, defaultdict(list), {}
    for name, command in build().commands.items():
        shown = [one for one in command.params if one.param_type_name == "option" and not one.hidden]
        options_of[name] = {(one.name, one.help): one for one in shown}
        by_key |= options_of[name]
        for key in options_of[name]:
            commands_of[key].append(name)
    groups = _groups() | {_TEMPORARY: [key for key in by_key if key[0] == "temp_dir"]}
    shared = {key for keys in groups.values() for key in keys}

    blocks = ["## Options that commands share"]
    for heading, keys in groups.items():
        options = {key: by_key[key] for key in keys}
        blocks += [f"### {heading}", _takers(options, commands_of), _table(options.values())]
    blocks += ["## Each command's own options", "A command that is not listed here has none of its own."]
    for name, options in options_of.items():
        if own := [option for key, option in options.items() if key not in shared]:
            blocks += [f"### {name}", _table(own)]
    return page(FILE, blocks)
