"""The `harvester` command. One module to a subcommand."""

import errno
import gc
import inspect
import os
import signal
import sys
import tempfile
from functools import wraps
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.exceptions import TyperException

from harvester import __version__
from harvester.cli import options
from harvester.cli.convert import Converter
from harvester.cli.terminal import reopened, say
from harvester.core.errors import HarvesterError, InputError, temp_trouble

COMMAND_GROUPS = {
    "Get URLs": ("demo", "harvest", "urls", "parse"),
    "Follow changes": ("changes", "feed", "resend", "lookup"),
    "Audit and write sitemaps": ("check", "diff", "profile", "export"),
    "Manage a fleet's sites": ("add", "defaults", "status", "pause", "resume", "remove", "block", "unblock"),
    "Run a fleet": ("scheduler", "worker", "serve", "health", "backup", "restore", "signing-key"),
}
_GROUP_OF = {name: heading for heading, names in COMMAND_GROUPS.items() for name in names}
COMMANDS = tuple(_GROUP_OF)

COULD_NOT_RUN = 2
INTERRUPTED = 130

_HELP = ["-h", "--help"]
_NEVER_SPOOL = (
    "health",
    "restore",
    "status",
    "lookup",
    "resend",
    "add",
    "defaults",
    "pause",
    "resume",
    "block",
    "unblock",
    "scheduler",
    "serve",
    "signing-key",
)
_TEMP_DIR = typer.Option("--temp-dir", metavar="DIR", help="Where to put large temporary files. Default: TMPDIR.")

# These are left out of the help, and are parsed only so that the command can say why it refuses them.
_REFUSED = {"defaults": ("auth",)}

# When the reader of standard output goes, these commands stop. The others have more to do, and go on without it.
_STATUS_WITHOUT_READER = {"urls": 0, "parse": 0, "changes": COULD_NOT_RUN}


def _version(asked: bool) -> None:
    if asked:
        print(f"harvester {__version__}")
        raise typer.Exit


def harvester(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version and exit.")] = False,
) -> None:
    """Collect every URL that a site's sitemaps list, and report what has changed since last time.

    `harvester COMMAND --help` explains a command. You can also set its options in the environment: for example,
    HARVESTER_MAX_URLS stands for --max-urls.

    \b
    Examples:
      harvester demo
      harvester harvest example.com -o urls.txt
      harvester urls example.com --format csv
    """


def build(names: tuple[str, ...] = COMMANDS) -> typer.core.TyperGroup:
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": _HELP})
    app.callback()(harvester)
    for name in names:
        function = name.replace("-", "_")
        run = options.expanded(getattr(import_module(f"harvester.cli.commands.{function}"), function))
        settings = {"allow_extra_args": name == "feed"}  # it refuses them itself, without showing them
        register = app.command(name, context_settings=settings, rich_help_panel=_GROUP_OF[name])
        register(run if name in _NEVER_SPOOL else _with_temp_dir(run))
    group = typer.main.get_group(app)
    for command in group.commands.values():
        options.bind_variables(command)
    for command in (group, *group.commands.values()):
        options.arrange_help(command, _REFUSED.get(str(command.name), ()))
        parameters: list[Any] = command.get_params(typer.Context(command, help_option_names=_HELP))
        for parameter in parameters:
            parameter.get_runtime_param = Converter
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""  # not "<bool>", as if it took a value
    return group


def _with_temp_dir(command: options.Command) -> options.Command:
    @wraps(command)
    def run(temp_dir: str | None, **values: Any) -> int | None:
        if temp_dir:
            try:
                tempfile.TemporaryFile(dir=temp_dir).close()
            except OSError as error:
                raise InputError(f"cannot use {temp_dir} as --temp-dir: {error.strerror}") from None
            tempfile.tempdir = os.environ["TMPDIR"] = os.path.abspath(temp_dir)
        return command(**values)

    kind = Annotated[str | None, _TEMP_DIR]
    added = inspect.Parameter("temp_dir", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
    run.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"temp_dir": kind}
    return run


def main() -> NoReturn:
    # Batches and long lists are millions of objects without cycles, which the default would go over again and again.
    gc.set_threshold(50_000, 10, 10)
    args = sys.argv[1:] or ["--help"]
    without_reader = None if set(args) & set(_HELP) else _STATUS_WITHOUT_READER.get(args[0])
    sys.stdout = sys.stdout and reopened(sys.stdout, "standard output", optional=without_reader is None)
    sys.stderr = sys.stderr and reopened(sys.stderr, "standard error", optional=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        named = tuple(name for name in COMMANDS if name == args[0])  # a command imports only what it needs
        group = build(named if named or args == ["--version"] else COMMANDS)
        with group.make_context("harvester", args) as context:
            status = group.invoke(context)
        sys.stdout.flush()
    except typer.Exit as early:
        status = early.exit_code
    except KeyboardInterrupt:
        status = INTERRUPTED
    except (HarvesterError, TyperException, OSError) as error:
        status = 0 if isinstance(error, BrokenPipeError) and without_reader == 0 else COULD_NOT_RUN
        if status:
            say(f"harvester: {_explained(error)}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would complain
    gc.freeze()  # or Python's exit would spend a fifth of a second collecting its libraries
    sys.exit(status)


def _explained(error: Exception) -> str:
    if isinstance(error, TyperException):
        return " ".join([*error.format_message().split(), "(see --help)"])
    if isinstance(error, OSError):
        # Every other file that a command writes gives its name to its errors.
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            return temp_trouble(error)
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    return str(error)
