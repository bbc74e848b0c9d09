"""Writes `OptionKeywords` from `Options`, since no type checker can derive the one from the other."""

import json
import re
from enum import StrEnum
from pathlib import Path

from harvester.core.settings import Options, Use, offered

FILE = Path(__file__).parents[2] / "harvester/inputs/keywords.py"
_ALSO = {
    "header": " | Mapping[str, str]",
    "ca_bundle": " | os.PathLike[str]",
    "auth": " | tuple[str, str]",
    "BYTES": " | str",
    "SECONDS": " | timedelta",
}


def _annotation(option):
    default, metavar = option.default, option.metadata["metavar"]
    if isinstance(default, StrEnum):
        return f"Literal{json.dumps(list(type(default)))}"
    item = "Pattern" if metavar == "REGEX" else "str"
    own = f"{item} | Collection[{item}]" if isinstance(default, tuple) else type(default).__name__
    return own + _ALSO.get(option.name, "") + _ALSO.get(metavar, "")


def rewritten():
    text, of_a_call = FILE.read_text(), offered(Options, Use.LIBRARY)
    further = [one for one in offered(Options) if one not in of_a_call]
    for name, options in (("CallKeywords", of_a_call), ("OptionKeywords", further)):
        lines = "".join(f"    {one.name}: {_annotation(one)} | None\n" for one in options)
        text = re.sub(rf"(class {name}.*\n.*\n\n)(?:.+\n)+", rf"\1{lines}", text)
    return text
