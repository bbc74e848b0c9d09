"""What a page tells search engines: not to index it, or to go elsewhere. Pure."""

import re
from typing import NamedTuple

from lxml import etree

from harvester.formats import urls
from harvester.formats.elements import in_own_thread

_ENGINES = ("robots", "googlebot", "bingbot")
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
_CANONICAL_LINK = re.compile(r"""<([^<>]*+)>[^<,]*?;\s*rel\s*=\s*["']?canonical\b""", re.I)
_REFRESH = re.compile(r"""\s*[\d.]++\s*+[;, ]\s*+(?:url\s*=\s*)?["']?([^"']++)""", re.I)


class PageSignals(NamedTuple):
    """Each is empty unless the page has it."""

    noindex: str = ""
    """Where the page says so."""
    canonicals: tuple[str, ...] = ()
    refresh: str = ""
    """The address that a meta refresh, or a Refresh header, leads to."""


def page_signals(address: str, html: str, robots_tags: list[str], link_header: str, refresh: str = "") -> PageSignals:
    """From a page's start, and its X-Robots-Tag, Link and Refresh headers."""
    noindex, canonicals, meta_refresh = in_own_thread(lambda: _of_markup(address, html)) if html else PageSignals()
    if any(map(_header_forbids, robots_tags)):
        noindex = "its X-Robots-Tag header"
    linked = (_resolved(href, address) for href in _CANONICAL_LINK.findall(link_header))
    return PageSignals(noindex, (*canonicals, *filter(None, linked)), _refreshed(refresh, address) or meta_refresh)


def _of_markup(address: str, html: str) -> PageSignals:
    parser = etree.HTMLParser(encoding="utf-8", no_network=True)
    if (root := etree.fromstring(html.encode(errors="replace"), parser)) is None:
        return PageSignals()
    metas = ((one.get("name", "").strip().lower(), one.get("content", "")) for one in root.iter("meta"))
    noindex = next((f'its <meta name="{name}">' for name, rules in metas if name in _ENGINES and _forbids(rules)), "")
    base = urls.normalize(next(filter(None, (one.get("href") for one in root.iter("base"))), ""), address) or address
    links = (one for one in root.iterfind("head//link") if "canonical" in one.get("rel", "").lower().split())
    canonicals = (_resolved(one.get("href", ""), base) for one in links)
    # Search engines run scripts, and so pass over <noscript>.
    shown = (one for one in root.iter("meta") if next(one.iterancestors("noscript"), None) is None)
    refreshes = (one.get("content", "") for one in shown if one.get("http-equiv", "").strip().lower() == "refresh")
    return PageSignals(noindex, tuple(filter(None, canonicals)), _refreshed(next(refreshes, ""), base))


def _resolved(href: str, base: str) -> str:
    """A browser takes a bare word for a file's name, which in a sitemap it is not."""
    href = href.strip()
    return urls.normalize(f"./{href}" if re.fullmatch(r"[\w%-]+", href) else href, base) or ""


def _refreshed(content: str, base: str) -> str:
    """A refresh that names no address only reloads the page."""
    found = _REFRESH.match(content)
    return _resolved(found[1], base) if found else ""


def _header_forbids(header: str) -> bool:
    """A crawler's name and a colon limit the rules that follow to that crawler."""
    crawler = "robots"
    for rule in header.lower().split(","):
        name, colon, rest = map(str.strip, rule.partition(":"))
        if colon and name not in _RULES_WITH_VALUES and " " not in name:
            crawler, rule = name, rest
        if crawler in _ENGINES and _forbids(rule):
            return True
    return False


def _forbids(rules: str) -> bool:
    return not {"noindex", "none"}.isdisjoint(re.split(r"[\s,;]+", re.sub(r":\s+", ":", rules.lower())))
