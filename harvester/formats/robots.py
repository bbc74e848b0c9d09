"""robots.txt (RFC 9309), with the `Sitemap:` and `Crawl-delay:` lines that sites add to it."""

import re
from collections.abc import Callable
from functools import lru_cache

from protego import Protego

from harvester.core.forks import cached_property
from harvester.formats import urls

_SITEMAP_LINE = re.compile(r"^[ \t\ufeff]*site[ -]?maps?[ \t]*:([^\n]*)", re.I | re.M)
_COMMENT = re.compile(r"(?<!&)#")
_SEVERAL = re.compile(r"[\s,;](?=https?://)", re.I)
_AGENT_LINE = re.compile(r"\s*user\s*-?agent[\s:]+\**([\w.-]+)", re.I)
_COMPATIBLE = re.compile(r"\bcompatible[;,] *([\w.-]+)")
_PRODUCT = re.compile(r"\([^()]*\)|([\w.-]+)[^\s(]*")
_BROWSERS = ("mozilla", "applewebkit", "chrome", "safari", "gecko", "firefox", "version", "mobile", "edg")


class Robots:
    def __init__(self, text: str) -> None:
        self.text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def allows(self, url: str, user_agent: str) -> bool:
        return self._rules.can_fetch(url, f"<{product_token(user_agent)}>")

    def crawl_delay(self, user_agent: str) -> float:
        delay = self._rules.crawl_delay(f"<{product_token(user_agent)}>")
        return delay if delay and delay > 0 else 0.0

    def sitemaps(self, address: str, read: Callable[[str], str | None]) -> list[str]:
        """The sitemaps that the file at `address` names, other than itself. `read` makes a text a URL."""
        values = (_COMMENT.split(line)[0].strip() for line in _SITEMAP_LINE.findall(self.text))
        texts = (text.strip("\"'<>,; ").partition("<")[0] for value in values for text in _SEVERAL.split(value))
        found = dict.fromkeys(filter(None, map(read, texts)))
        return [url for url in found if url not in (address, f"{urls.origin(url)}/robots.txt")]

    @cached_property
    def _rules(self) -> Protego:
        """Protego takes any name that a word of the agent starts with. In brackets, only the whole matches (2.2.1)."""
        lines = ((line, _AGENT_LINE.match(line)) for line in self.text.splitlines())
        return Protego.parse("\n".join(f"User-agent: <{name[1]}>" if name else line for line, name in lines))


@lru_cache(maxsize=64)
def product_token(user_agent: str) -> str:
    """The crawler's name: the first product in its User-Agent, or the first that is no part of a browser's."""
    text = user_agent.lower()
    products: list[str] = list(filter(None, _PRODUCT.findall(text))) or [""]
    if products[0] != "mozilla":
        return products[0]
    return next((name for name in _COMPATIBLE.findall(text) + products if name not in _BROWSERS), "mozilla")
