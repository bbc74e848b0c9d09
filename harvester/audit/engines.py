"""What search engines ask of entries and of pages, beyond the protocol. Pure."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from lxml import etree

from harvester.audit.findings import AuditCode
from harvester.core.forks import imported
from harvester.formats import urls
from harvester.formats.batch import Columns
from harvester.formats.elements import in_own_thread
from harvester.formats.notes import quoted

_HREFLANG = re.compile(r"([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?")
_NEWS = ("publication_name", "publication_language", "publication_date", "title")
_VIDEO = ("thumbnail_loc", "title", "description")
_ENGINES = ("robots", "googlebot", "bingbot")
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
_CANONICAL_LINK = re.compile(r"""<([^<>]*+)>[^<,]*?;\s*rel\s*=\s*["']?canonical\b""", re.I)


class PageSignals(NamedTuple):
    """Each is empty unless the page has it."""

    noindex: str = ""
    """Where the page says so."""
    canonicals: tuple[str, ...] = ()


def entry_flaws(raw: Columns) -> Iterator[tuple[str, str]]:
    """The flaws of some entries as they were written."""
    for code in dict.fromkeys(code for links in raw.get("alternates", ()) if links for code in links):
        if why := _why_invalid(code.lower()):
            yield AuditCode.BAD_HREFLANG, f"the hreflang {quoted(code)} {why}"
    for news in raw.get("news", ()):
        if news is not None and (missing := [name for name in _NEWS if not news.get(name)]):
            yield AuditCode.INCOMPLETE_NEWS, f"its news lacks {', '.join(missing)}"
    for videos in filter(None, raw.get("videos", ())):
        for number, video in enumerate(videos, 1):
            missing = [name for name in _VIDEO if not video.get(name)]
            missing += [] if video.get("content_loc") or video.get("player_loc") else ["content_loc or player_loc"]
            if missing:
                yield AuditCode.INCOMPLETE_VIDEO, f"its video{f' {number}' * (number > 1)} lacks {', '.join(missing)}"


@lru_cache(maxsize=1024)
def _why_invalid(code: str) -> str:
    """A language of ISO 639-1, then perhaps a script of ISO 15924 and a region of ISO 3166-1."""
    if code == "x-default":
        return ""
    if not (parts := _HREFLANG.fullmatch(code)):
        return "has _ where - belongs" if "_" in code else "is not written like de, de-AT or zh-Hant"
    iso, (language, script, region) = imported("pycountry"), parts.groups()
    if not iso.languages.get(alpha_2=language):
        return f"starts with {language}, which is no language's code"
    if script and not iso.scripts.get(alpha_4=script):
        return f"has {script}, which is no script's code"
    if region and not iso.countries.get(alpha_2=region):
        return f"has {region.upper()}, which is no country's code" + "; the United Kingdom's is GB" * (region == "uk")
    return ""


def page_signals(address: str, html: str, robots_tags: list[str], link_header: str) -> PageSignals:
    """From a page's start, its X-Robots-Tag headers and its Link header."""
    noindex, canonicals = in_own_thread(lambda: _of_markup(address, html)) if html else PageSignals()
    if any(map(_header_forbids, robots_tags)):
        noindex = "its X-Robots-Tag header"
    linked = (urls.normalize(href, address) for href in _CANONICAL_LINK.findall(link_header))
    return PageSignals(noindex, (*canonicals, *filter(None, linked)))


def _of_markup(address: str, html: str) -> PageSignals:
    parser = etree.HTMLParser(encoding="utf-8", no_network=True)
    if (root := etree.fromstring(html.encode(errors="replace"), parser)) is None:
        return PageSignals()
    metas = ((one.get("name", "").strip().lower(), one.get("content", "")) for one in root.iter("meta"))
    noindex = next((f'its <meta name="{name}">' for name, rules in metas if name in _ENGINES and _forbids(rules)), "")
    base = urls.normalize(next(filter(None, (one.get("href") for one in root.iter("base"))), ""), address) or address
    links = (one for one in root.iterfind("head//link") if "canonical" in one.get("rel", "").lower().split())
    hrefs = (href.strip() for one in links if (href := one.get("href")))
    # A browser takes a bare word for a file's name, which in a sitemap it is not.
    hrefs = (f"./{href}" if re.fullmatch(r"[\w%-]+", href) else href for href in hrefs)
    return PageSignals(noindex, tuple(filter(None, (urls.normalize(href, base) for href in hrefs))))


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
