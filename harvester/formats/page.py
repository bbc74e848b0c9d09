"""What a web page says of a site's sitemaps: where they are, or that a crawler may not have them."""

import re
from typing import NamedTuple

from lxml import etree

from harvester.formats import urls
from harvester.formats.elements import in_own_thread

_MOST_LINKS = 20
_ONE_WORD = re.compile(r"[\w-]+")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_SCRIPT = r"<script\b[^<>]*+>[^<]*?"
_LOADS = r"""<(?:script|iframe|img)\b[^<>]*?\ssrc=["']?[^<>"'\s]{0,200}?"""
# These firms also put scripts into the pages that they let through. Each pattern fits only a page that bars the way.
_BOT_CHECKS = {
    "Cloudflare": rf"{_SCRIPT}window\._cf_chl_opt|<title>Attention Required! \| Cloudflare<",
    "AWS WAF": rf"{_SCRIPT}window\.gokuProps",
    "Imperva": (
        r"<iframe\b[^<>]*?/_Incapsula_Resource|<title>Pardon Our Interruption<"
        r"|/_Incapsula_Resource[^<>]{0,500}+>\s*+</script>\s*+(?:</head>\s*+)?<body>\s*+</body>"
    ),
    "DataDome": rf"{_LOADS}\.captcha-delivery\.com/",
    "Anubis": rf"""<script id=["']?anubis_challenge|{_LOADS}/\.within\.website/x/cmd/anubis/""",
}
_CLUES = ("_cf_chl_opt", "| Cloudflare<", "gokuProps", "_Incapsula_", "Pardon Our", "captcha-delivery", "anubis")


def bot_check(html: str) -> str | None:
    """Whose bot check the page is, if it is one."""
    if not any(clue in html for clue in _CLUES):  # every missed guess comes here, and the patterns are slow
        return None
    return next((name for name, pattern in _BOT_CHECKS.items() if re.search(pattern, html, re.I)), None)


class Links(NamedTuple):
    """What a page links, as it is written."""

    base: str
    """What the links are relative to."""
    sitemaps: list[str]
    feeds: list[str]


def links(html: str, address: str) -> Links:
    def parse() -> Links:
        parser = etree.HTMLParser(encoding="utf-8", no_network=True)
        if (root := etree.fromstring(html.encode(errors="replace") or b" ", parser)) is None:
            return Links(address, [], [])
        base = next(filter(None, (one.get("href") for one in root.iter("base"))), "")
        found = Links(urls.normalize(base, address) or address, [], [])
        for link in root.iter("link", "a"):
            href, relations = link.get("href"), link.get("rel", "").lower().split()
            media_type = link.get("type", "").partition(";")[0].strip().lower()
            if href and _ONE_WORD.fullmatch(href):  # in a sitemap that would be a placeholder, such as None
                href = f"./{href}"
            if href and link.tag == "link" and "sitemap" in relations:
                found.sitemaps.append(href)
            elif href and media_type in _FEED_TYPES and (not relations or {"alternate", "feed"} & set(relations)):
                found.feeds.append(href)
        del found.sitemaps[_MOST_LINKS:], found.feeds[_MOST_LINKS:]
        return found

    return in_own_thread(parse)
