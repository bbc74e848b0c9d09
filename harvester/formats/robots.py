"""The rules of robots.txt (RFC 9309), with the `Crawl-delay:` lines that sites add to it.

Lines and groups are read as Google's open-source parser reads them. Where that parser departs from the RFC, a harvest
follows the RFC, and an audit asks for the rules `as_google` reads them.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from harvester.core.forks import cached_property
from harvester.formats import urls

_SPACE = " \t\v\f"
_TWO_WORDS = re.compile(r"([^ \t]++)[ \t]++([^ \t]++)")
_KEY = re.compile(  # a key counts by how it starts, and the usual misspellings count too
    r"(?P<agent>user[ -]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    r"|(?P<delay>crawl[ -]?delay)",
    re.I | re.ASCII,
)
_LONGEST_LINE = 16_663  # where Google's parser cuts a line
_EVERY_AGENT = re.compile(r"\*(\s|$)", re.ASCII)
_WHOLE_NAME = re.compile(r"\**([\w.-]*)")
_GOOGLE_NAME = re.compile(r"[A-Za-z_-]*")
_SECONDS = re.compile(r"\d+\.?\d*|\.\d+", re.ASCII)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)
_RESERVED = ":/?#[]@!&'()+,;=%"
_ASCII = "".join(map(chr, range(128)))

_COMPATIBLE = re.compile(r"\bcompatible[;,] *([\w.-]+)")
_PRODUCT = re.compile(r"\([^()]*\)|([\w.-]+)[^\s(]*")
_BROWSERS = ("mozilla", "applewebkit", "chrome", "safari", "gecko", "firefox", "version", "mobile", "edg")


class _Rule(NamedTuple):
    """Of the rules that match a path, the greatest decides: the longest, and then one that allows (2.2.2)."""

    length: int
    allows: bool
    pieces: tuple[str, ...]
    """What stands between its wildcards. A line break stands for the end of the path."""

    def matches(self, path: str) -> bool:
        """The path ends with a line break. Each piece is taken at its first place, so no pattern backtracks."""
        if not path.startswith(self.pieces[0]):
            return False
        at = 0
        for piece in self.pieces:
            at = path.find(piece, at)
            if at < 0:
                return False
            at += len(piece)
        return True


class Rules:
    """What one robots.txt asks of one crawler."""

    def __init__(self, records: Iterable[tuple[str, str]], *, as_google: bool) -> None:
        self._as_google = as_google
        self._rules: list[_Rule] = []
        self.crawl_delay = 0.0
        for key, value in records:
            if key == "delay":
                self.crawl_delay = float(value) if _SECONDS.fullmatch(value) else self.crawl_delay
            elif value:
                self._add(value, allows=key == "allow")
        self._rules.sort(reverse=True)

    def disallowed(self, pages: list[str]) -> list[int]:
        """The indexes of the URLs that may not be fetched."""
        paths = list(map(self._path, pages))
        # One scan of all the paths shows that most rules match none of them.
        every_path = "".join(paths)
        rules = [rule for rule in self._rules if max(rule.pieces, key=len) in every_path]
        if all(rule.allows for rule in rules):
            return []
        deciding = (next((rule for rule in rules if rule.matches(path)), None) for path in paths)
        return [index for index, rule in enumerate(deciding) if rule and not rule.allows]

    @property
    def has_blanket_rule(self) -> bool:
        """Whether a rule such as `Disallow: /` covers every path that no other rule allows."""
        refusals = (rule.pieces for rule in self._rules if not rule.allows)
        return any(first in ("", "/") and not any(rest) for first, *rest in refusals)

    def _add(self, pattern: str, *, allows: bool) -> None:
        has_end = pattern.endswith("$")
        pieces = list(map(self._spelled, pattern.removesuffix("$").split("*")))
        pieces[-1] += "\n" * has_end
        self._rules.append(_Rule(len("*".join(pieces)), allows, tuple(pieces)))
        folder, slash, name = pattern.rpartition("/")
        # To Google, allowing a folder's index page allows the folder's own address too.
        if self._as_google and allows and slash and name.startswith("index.htm"):
            self._add(f"{folder}/$", allows=True)

    def _path(self, url: str) -> str:
        path = url[url.index("/", 8) :].partition("#")[0]
        return (path if self._as_google else self._spelled(path)) + "\n"

    def _spelled(self, text: str) -> str:
        """One spelling of each octet. Google escapes only what is not ASCII, and decodes nothing."""
        if self._as_google:
            return _ESCAPE.sub(lambda escape: escape[0].upper(), quote(text, _ASCII, errors="replace"))
        return _ESCAPE.sub(_decoded_if_unreserved, quote(text, _RESERVED, errors="replace"))


def _decoded_if_unreserved(escape: re.Match[str]) -> str:
    """RFC 9309, 2.2.2: `%62` is `b`, but `%3F` is not `?`."""
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


class Robots:
    def __init__(self, text: str) -> None:
        self.text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self._rules: dict[tuple[str, bool], Rules] = {}

    def allows(self, url: str, user_agent: str) -> bool:
        return url == f"{urls.origin(url)}/robots.txt" or not self.rules(user_agent).disallowed([url])

    def crawl_delay(self, user_agent: str) -> float:
        return self.rules(user_agent).crawl_delay

    def rules(self, user_agent: str, *, as_google: bool = False) -> Rules:
        key = (product_token(user_agent), as_google)
        if key not in self._rules:
            self._rules[key] = Rules(self._records_for(*key), as_google=as_google)
        return self._rules[key]

    def _records_for(self, product: str, as_google: bool) -> list[tuple[str, str]]:
        """The rules and delays of the groups that name the product, or else of those for `*` (2.2.1).

        Only a rule ends a group's list of agents (2.2.4). A Crawl-delay, which the RFC does not know, is meant for
        the agents just above it.
        """
        by_agent: dict[str, list[tuple[str, str]]] = {}
        group: set[str] = set()
        just_above: set[str] = set()
        has_rules, previous_key = False, ""
        for key, value in self._records:
            if key == "agent":
                if has_rules:
                    group, has_rules = set(), False
                if previous_key != "agent":
                    just_above = set()
                if agent := _agent_meant(value, product, as_google):
                    by_agent.setdefault(agent, [])
                    group.add(agent)
                    just_above.add(agent)
            else:
                has_rules = has_rules or key != "delay"
                for agent in just_above if key == "delay" else group:
                    by_agent[agent].append((key, value))
            previous_key = key
        return by_agent.get(product, by_agent.get("*", []))

    @cached_property
    def _records(self) -> list[tuple[str, str]]:
        """The known lines, each as the name of its key in `_KEY`, and its value."""
        records = []
        for line in self.text.split("\n"):
            content = line[:_LONGEST_LINE].partition("\0")[0].partition("#")[0].strip(_SPACE)
            name, colon, value = content.partition(":")
            if not colon:  # two words are a key and its value
                words = _TWO_WORDS.fullmatch(content)
                name, value = words.groups() if words else ("", "")
            if key := _KEY.match(name):
                records.append((str(key.lastgroup), value.strip(_SPACE)))
        return records


def _agent_meant(value: str, product: str, as_google: bool) -> str | None:
    """The product or `*`, if a User-agent line's value means one of them."""
    if _EVERY_AGENT.match(value):
        return "*"
    # Google ends a name at its first digit, so it could never find a product that has one.
    is_google_name = as_google and _GOOGLE_NAME.fullmatch(product)
    name = _GOOGLE_NAME.findall(value)[0] if is_google_name else _WHOLE_NAME.findall(value)[0]
    return product if name.lower() == product else None


@lru_cache(maxsize=64)
def product_token(user_agent: str) -> str:
    """The crawler's name: the first product in its User-Agent, or the first that is no part of a browser's."""
    text = user_agent.lower()
    products: list[str] = list(filter(None, _PRODUCT.findall(text))) or [""]
    if products[0] != "mozilla":
        return products[0]
    return next((name for name in _COMPATIBLE.findall(text) + products if name not in _BROWSERS), "mozilla")
