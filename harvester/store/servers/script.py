"""Lua scripts. Each is a table of operations, and starts by declaring what it needs:

    -- @include ../events/publish.lua    code that it shares with other scripts
    -- @site RUN TASKS                   keys of one site: RUN is harvester:{SITE}:run
    -- @fleet QUEUE GROUP                keys beside the queue, as keys.py names them

A script that has a site's keys runs on that site's server. Its fleet keys are nil unless that is also the queue's.
"""

import hashlib
import re
from functools import cache, cached_property, lru_cache
from pathlib import Path

import orjson

from harvester.store import keys

_PRELUDE = Path(__file__).with_name("prelude.lua")


class Program:
    """A script as it is sent to one kind of server.

    A cluster and Kvrocks must be told of every key in each call. The queue's server is neither, so the fleet's keys
    are constants in the source, except for those whose names hold the call's subject.
    """

    def __init__(self, code: str, site_keys: list[str], fleet_keys: list[str], *, is_beside_queue: bool) -> None:
        fleet = {name: getattr(keys, name) for name in fleet_keys}
        passed = {"NOTHING": keys.site("{}", "nothing") if site_keys else "harvester:nothing"}
        passed |= {name: keys.site("{}", name.lower()) for name in site_keys}
        passed |= {name: key for name, key in fleet.items() if "{}" in key}
        # A literal costs Lua less than a variable that every function closes over.
        literals = {name: f"'{fleet[name]}'" if is_beside_queue else "nil" for name in fleet.keys() - passed.keys()}
        code = re.sub("[A-Z][A-Z_]+", lambda word: literals.get(word[0], word[0]), code)
        self.can_merge = "for_each_call(" in code
        head = f"local {', '.join(passed)} = unpack(KEYS)\n" + (_key_switch(site_keys) if self.can_merge else "")
        self.source = (head + code).encode()
        self.digest = hashlib.sha1(self.source, usedforsecurity=False).hexdigest()
        self._patterns = list(passed.values())
        self.head = lru_cache(maxsize=1024)(self._head)

    def _head(self, subject: str) -> tuple[str | int | bytes, ...]:
        """The command up to its last key. `subject` is the site, group or worker that the call is about."""
        found = [pattern.replace("{}", subject, 1).encode() for pattern in self._patterns]
        return "EVALSHA", self.digest, len(found), *found


class Script:
    def __init__(self, module: str, name: str = "") -> None:
        """The .lua file beside a module, given its `__file__`. By default it has the module's name."""
        self._path = Path(module).with_stem(name or Path(module).stem).with_suffix(".lua")
        self.program = cache(self._program)

    @cached_property
    def site_keys(self) -> list[str]:
        return self._declared("site")

    @cached_property
    def _code(self) -> str:
        return "".join(path.read_text() for path in dict.fromkeys([_PRELUDE, *_with_includes(self._path)]))

    def _declared(self, kind: str) -> list[str]:
        return list(dict.fromkeys(" ".join(re.findall(rf"^-- @{kind} (.*)", self._code, re.M)).split()))

    def _program(self, is_beside_queue: bool) -> Program:
        return Program(self._code, self.site_keys, self._declared("fleet"), is_beside_queue=is_beside_queue)


def named(**values: object) -> list[bytes]:
    """Arguments for prelude.lua's `named_arguments`. A value of None is left out.

    JSON cannot hold bytes, so they follow it as arguments of their own. Each is replaced by its index in ARGV.
    """
    blobs: list[bytes] = []

    def index_of(blob: bytes) -> int:
        blobs.append(blob)
        return len(blobs) + 2  # after the operation and the JSON

    given = {name: value for name, value in values.items() if value is not None}
    return [orjson.dumps(given, default=index_of), *blobs]


def _key_switch(site_keys: list[str]) -> str:
    """Lua for merged.lua: a function that points the site's keys at another site, given that site's NOTHING."""
    assignments = "".join(f"{name} = prefix .. '{name.lower()}' " for name in site_keys)
    return f"local function use_keys_like(key) local prefix = string.sub(key, 1, -8) {assignments}end\n"


def _with_includes(path: Path) -> list[Path]:
    """The files that a file needs, each before any that includes it, and then that file."""
    names = re.findall(r"^-- @include (\S+)", path.read_text(), re.M)
    return [*(needed for name in names for needed in _with_includes((path.parent / name).resolve())), path]
