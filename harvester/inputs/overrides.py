"""The options of `add` that a site, or the fleet's defaults, set: from what users give to what is stored, and back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import orjson

from harvester.core import units
from harvester.core.errors import InputError
from harvester.core.model import Row
from harvester.core.settings import Options, offered
from harvester.crawl.schedule import Schedule, time_of_day
from harvester.inputs.keywords import options_of, seconds_of

Overrides = dict[str, Any]
"""By keyword. Times are in seconds, or "auto". Among changes, None unsets an option or a label."""

TIMING = ("every", "at", "min_every", "max_every")
TAGS = ("label", "priority")
PRIORITIES = ("high", "normal", "low")
OPTIONS = {one.name: one for one in offered(Options)}
NAMES = (*TIMING, *TAGS, *OPTIONS)
SECRETS = tuple(name for name, one in OPTIONS.items() if not one.repr)
OPERATORS_ONLY = ("ca_bundle", "allow_network", "proxy")
"""These name a file on this machine, or lead past the address guard."""

_LABEL = re.compile(r"[\w.-]{1,63}")
_MOST_LABELS, _LONGEST_LABEL = 20, 200
_LONGEST_TIME = 10**9


def parse(values: Mapping[str, Any], spell: Callable[[str], str] = str) -> Overrides:
    """Check what a caller gave. Messages `spell` an option's name."""
    given = {name: value for name, value in values.items() if value is not None}
    options = options_of(given, (*TIMING, *TAGS))
    if unknown := values.keys() - set(NAMES):
        raise InputError(f"there is no option {min(unknown)!r} to unset")
    if "every" in given and "at" in given:
        raise InputError(f"give {spell('every')} or {spell('at')}, not both")
    found: Overrides = dict.fromkeys(values) | plain(options, given.keys() & OPTIONS.keys())
    for name in given.keys() - OPTIONS.keys():
        found[name] = _PARSERS[name](spell(name), given[name])
    check_bounds(found, spell)
    return found


def untrusted(values: Mapping[str, Any], networks: Sequence[str] = ()) -> Overrides:
    """For a caller who may neither name a file on this machine nor open any address but in `networks`."""
    if refused := values.keys() & set(OPERATORS_ONLY):
        raise InputError(f"{min(refused)} cannot be set here; it needs the command `harvester add`")
    return parse(values) | {"allow_network": list(networks), "untrusted": True}


def plain(options: Options, names: Iterable[str]) -> Overrides:
    """The named options as JSON has them, even those that are at their defaults."""
    found: Overrides = orjson.loads(orjson.dumps({name: getattr(options, name) for name in sorted(names)}))
    return found


def check_bounds(own: Overrides, spell: Callable[[str], str] = str) -> None:
    if (own.get("min_every") or 0) > (own.get("max_every") or _LONGEST_TIME):
        raise InputError(f"{spell('min_every')} must not be above {spell('max_every')}")


def merged(base: Overrides, changes: Overrides) -> Overrides:
    """`every` and `at` replace each other, and labels are changed one by one."""
    found = base | (dict.fromkeys(("every", "at")) if changes.get("every") or changes.get("at") is not None else {})
    found |= changes
    if changes.get("label") is not None:
        labels = (base.get("label") or {}) | changes["label"]
        found["label"] = {name: value for name, value in sorted(labels.items()) if value is not None} or None
        if len(found["label"] or ()) > _MOST_LABELS:
            raise InputError(f"a site can have at most {_MOST_LABELS} labels")
    return {name: value for name, value in found.items() if value is not None}


def effective(own: Overrides, defaults: Overrides) -> Overrides:
    """A site's own options, over the fleet's defaults."""
    return merged(defaults, own) if defaults else own


def options(overrides: Overrides) -> Options:
    own = {name: value for name, value in overrides.items() if name not in TIMING + TAGS}
    return Options.from_json(orjson.dumps(own).decode())


def schedule(overrides: Overrides) -> Schedule:
    every, at, shortest, longest = map(overrides.get, TIMING)
    shortest = shortest and min(shortest, longest or shortest)  # one may be the site's, and the other the fleet's
    return Schedule.of(None if every == "auto" else every, at, shortest, longest)


def shown(overrides: Overrides) -> Row:
    """As they would be given, but for secrets and certificates."""
    found = {name: overrides[name] for name in NAMES if name in overrides}
    for name, value in found.items():
        if name == "at":
            found[name] = f"{value // 3600:02}:{value // 60 % 60:02}"
        elif name in TIMING and value != "auto":
            found[name] = units.duration(value)
        elif name == "proxy":
            found[name] = re.sub("//.*@", "//***@", value)
        elif value and name in (*SECRETS, "ca_bundle"):
            found[name] = ["***"] * len(value) if isinstance(value, list) else "***"
    return found


def labels(name: str, given: Any) -> dict[str, str | None]:
    """From a mapping, or from `NAME=VALUE` texts. An empty value unsets its label."""
    if isinstance(given, str | list | tuple):
        texts = [given] if isinstance(given, str) else given
        if not all(isinstance(text, str) and "=" in text for text in texts):
            raise InputError(f"{name} is written NAME=VALUE")
        given = {key.strip(): value.strip() for key, value in (text.split("=", 1) for text in texts)}
    if not isinstance(given, Mapping):
        raise InputError(f"{name} is written NAME=VALUE, or given as a mapping")
    for key, value in given.items():
        if not (isinstance(key, str) and _LABEL.fullmatch(key)):
            raise InputError(f"{name} takes a name of up to 63 letters, digits, dots and dashes, not {key!r:.80}")
        if value is not None and not (isinstance(value, str) and len(value) <= _LONGEST_LABEL and value.isprintable()):
            raise InputError(f"{name} {key} takes one line of up to {_LONGEST_LABEL} characters")
    return {key: value or None for key, value in given.items()}


def _interval(name: str, value: Any) -> float:
    if isinstance(value, str):
        seconds = units.seconds(value.lower().replace(" ", ""))
        if not seconds or not 1 <= seconds <= _LONGEST_TIME:
            raise InputError(f"{name} takes a time of at least 1s, such as 30m, 6h or 2d, not {value!r:.80}")
        return seconds
    seconds = seconds_of(name, value)
    if not seconds or not 1 <= seconds <= _LONGEST_TIME:
        raise InputError(f"{name} must be at least 1 second, and at most 30 years")
    return float(seconds)


def _priority(name: str, value: Any) -> str:
    if (word := str(value).lower()) not in PRIORITIES:
        raise InputError(f"{name} takes high, normal or low, not {value!r:.80}")
    return word


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "every": lambda name, value: "auto" if str(value).lower() == "auto" else _interval(name, value),
    "at": lambda name, value: time_of_day(name, str(value)),
    "min_every": _interval,
    "max_every": _interval,
    "label": labels,
    "priority": _priority,
}
