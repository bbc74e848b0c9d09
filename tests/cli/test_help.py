import re
import shlex

import pytest

from harvester.cli import COMMAND_GROUPS, COMMANDS, build
from harvester.core.settings import LIMITS
from tests.rig.fleet import harvester


def panels(*args):
    """The names in each box of a help text, by the box's title."""
    boxes = re.findall(r"╭─ (.+?) ─+╮\n(.*?)╰", harvester(*args, "--help").stdout, re.S)
    return {title: re.findall(r"^│ (\S+)", text, re.M) for title, text in boxes}


def test_the_commands_are_shown_in_groups():
    shown = panels()
    del shown["Options"]
    assert shown == {title: list(names) for title, names in COMMAND_GROUPS.items()}


@pytest.mark.parametrize(
    ("command", "limit"), [("harvest", "--max-urls"), ("parse", "--max-bytes"), ("export", "--max-shard-urls")]
)
def test_the_limits_come_last_and_apart(command, limit):
    *everyday, (title, limits) = panels(command).items()
    assert (title, limit in limits) == (LIMITS, True)
    assert [name for _, names in everyday for name in names if name.startswith("--max-")] == []


def test_defaults_does_not_offer_the_login_that_it_refuses():
    assert "--auth" in panels("add")["Requests"]
    assert "--auth" not in panels("defaults")["Requests"]


def test_every_example_is_accepted_by_its_command():
    commands = build().commands
    for name in COMMANDS:
        examples = commands[name].help.partition("\b")[2].replace("\\\n", " ")
        lines = re.findall(r"\bharvester ([^|>\n]+)", examples)
        assert lines
        for shown, *args in map(shlex.split, lines):
            assert commands[shown].make_context(shown, args).args == []
