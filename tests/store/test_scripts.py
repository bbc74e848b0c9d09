import re
from pathlib import Path

import pytest

import harvester.store.sites.contents
from harvester.store.servers.script import Script, named
from tests.rig.servers import Redis

FILES = [path for path in Path(harvester.store.__file__).parent.rglob("*.lua") if "\nreturn " in path.read_text()]
GIVEN_BY_REDIS = {"KEYS", "ARGV"}
LUA_FUNCTIONS = {"unpack", "pairs", "ipairs", "next", "select", "tonumber", "tostring", "type", "error", "pcall"}
KEYWORDS = {"function", "and", "or", "not", "if", "elseif", "return", "in", "while", "until"}


@pytest.fixture(scope="module")
def server():
    with Redis() as server:
        yield server


@pytest.mark.parametrize("is_beside_queue", [True, False])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_script_defines_each_key_and_function_before_it_names_it(server, path, is_beside_queue):
    """Lua would say so only when it came to the line."""
    program = Script(str(path)).program(is_beside_queue)
    assert server.client.script_load(program.source) == program.digest
    defined = GIVEN_BY_REDIS | LUA_FUNCTIONS | KEYWORDS
    for line in re.sub(r"'[^'\n]*'|--.*", "", program.source.decode()).splitlines():
        declared = re.findall(r"\b(?:local function|local|for) ([\w, ]+)", line)
        parameters = re.findall(r"\bfunction[\w. ]*\((.*?)\)", line)
        defined |= set(re.findall(r"\w+", " ".join(declared + parameters)))
        constants, functions = (re.findall(rf"(?<![\w.:]){name}", line) for name in (r"[A-Z][A-Z_]+\b", r"\w+(?=\()"))
        assert {*constants, *functions} <= defined, line


def test_sites_script_declares_only_keys_of_that_site():
    """A cluster runs a script only if all its keys are in one slot."""
    _, _, count, *keys = Script(harvester.store.sites.contents.__file__).program(False).head("http://a.test")
    assert count == len(keys) and b"harvester:{http://a.test}:files" in keys
    assert all(key.startswith(b"harvester:{http://a.test}:") for key in keys)


def test_bytes_follow_the_named_arguments():
    arguments = named(a=b"\xff", absent=None, b={"c": [b"", 1]})
    assert arguments == [b'{"a":3,"b":{"c":[4,1]}}', b"\xff", b""]
