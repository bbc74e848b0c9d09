import re

import pytest

from harvester.audit.findings import AuditCode
from harvester.cli import build
from harvester.core.model import Code
from tests.generated import options, problems
from tests.generated.__main__ import GENERATORS


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda generator: generator.FILE.name)
def test_a_generated_file_is_up_to_date(generator):
    assert generator.FILE.read_text() == generator.rewritten(), "run `make generate`"


def test_each_code_is_defined_once():
    assert sorted(re.findall(r"^\| `(.+?)` \|", problems.rewritten(), re.M)) == sorted([*Code, *AuditCode])


def test_each_option_has_a_row():
    listed = set(re.findall(r"^\| `(--[a-z-]+)", options.rewritten(), re.M))
    parameters = [one for command in build().commands.values() for one in command.params]
    assert listed == {one.opts[0] for one in parameters if one.param_type_name == "option"}
