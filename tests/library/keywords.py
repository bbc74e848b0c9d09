"""Writes `OptionKeywords` from `Options`, since no type checker can derive the one from the other."""

import json
import re
from enum import StrEnum
from pathlib import Path

from harvester.core.settings import Options, offered

FILE = Path(__file__).parents[2] / "harvester/inputs/keywords.py"
_ALSO = {"header": " | Mapping[str, str]", "ca_bundle": " | os.PathLike[str]"}


def _annotation(default):
    if isinstance(default, StrEnum):
        return f"Literal{json.dumps(list(type(default)))}"
    return "str | Sequence[str]" if isinstance(default, tuple) else type(default).__name__


def rewritten():
    also = _ALSO | {one.name: " | str" for one in offered(Options) if one.metadata["metavar"] == "BYTES"}
    lines = "".join(f"    {one.name}: {_annotation(one.default)}{also.get(one.name, '')}\n" for one in offered(Options))
    return re.sub(r"(class OptionKeywords.*\n.*\n\n)(?:.+\n)+", lambda found: found[1] + lines, FILE.read_text())


if __name__ == "__main__":
    FILE.write_text(rewritten())
