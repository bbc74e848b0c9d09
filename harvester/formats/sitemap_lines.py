"""Finds the sitemaps that a robots.txt names, however its lines are written. A comment names none."""

import re
from collections.abc import Callable, Iterator

from harvester.core.model import Code
from harvester.formats import urls
from harvester.formats.notes import Notes, quoted

_COMMENT = re.compile(r"(?<!&)#")
_PROPER_LINE = re.compile(r"site[ -]?maps?[ \t]*:(.*)", re.I)
_LABEL_AND_URL = re.compile(r"""(.{0,200}?)(["'<]?https?://.*)""", re.I)
_LABEL_AND_PATH = re.compile(r"(|.{0,200}?[\s:=])(/.*)")
# It starts with a word, so `// Sitemap:` and `<!-- Sitemap:` are comments too.
_LABEL = re.compile(r"(?=\w)(?:.*\s)?[\w-]*?site[ _-]?maps?(?P<more_words>[\w ()-]*?)[\s:;=\uff1a>-]*+", re.I)
_RULE = re.compile(r"allow|noindex|clean-param", re.I)
_HOST = re.compile(r"^https?://[^/?]*", re.I)
_LIKE_A_SITEMAP = re.compile(r"site[_-]?map|\.(?:xml|gz|rss|atom)\b|/(?:feed|rss)\b", re.I)
_LIKE_A_PAGE = re.compile(r"^/?$|\.html?$", re.I)
_SEVERAL = re.compile(r"[\s,;](?=https?://)", re.I)
_AROUND = "\"'<>,; \t"


def named_sitemaps(text: str, address: str, read: Callable[[str], str | None], notes: Notes) -> list[str]:
    """The sitemaps that the robots.txt at `address` names, other than itself. `read` makes a text a URL."""
    found: dict[str, None] = {}
    for line, addresses, is_proper in _naming_lines(text):
        for written in _SEVERAL.split(addresses.strip()):
            url = read(written.strip(_AROUND).partition("<")[0])
            if url and url not in (address, f"{urls.origin(url)}/robots.txt"):
                found[url] = None
                if not is_proper:
                    notes.add(Code.BAD_SITEMAP_LINE, f"read {quoted(line)} as a Sitemap: line")
    return list(found)


def _naming_lines(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each line that names sitemaps, the part of it that has their addresses, and whether it is written properly."""
    label_above = ""
    for whole_line in text.split("\n"):
        line = _COMMENT.split(whole_line, 1)[0].strip().lstrip("\ufeff \t")
        proper = _PROPER_LINE.match(line)
        if proper and proper[1]:
            yield line, proper[1], True
        elif parts := _LABEL_AND_URL.match(line) or _LABEL_AND_PATH.match(line):
            label, addresses = parts.groups()
            if _means_a_sitemap(label or label_above, addresses.split()[0].strip(_AROUND)):
                yield line, addresses, False
        # A `Sitemap:` with nothing after it may have its address on the next line.
        label_above = line if proper and not proper[1] else ""


def _means_a_sitemap(label: str, address: str) -> bool:
    """Whether an address is a sitemap's, by the words before it and by its own look."""
    path = _HOST.sub("", address)
    looks_like_one = bool(_LIKE_A_SITEMAP.search(path))
    is_absolute = urls.is_absolute(address)
    if _LIKE_A_PAGE.search(path):
        return False
    if not label:  # a path alone may be the rest of a rule
        return is_absolute and looks_like_one
    words = _LABEL.fullmatch(label)
    if not words or _RULE.search(words["more_words"]):
        return False
    # `XML Sitemap: ADDRESS` says what the address is. `Sitemap made by ADDRESS` does not.
    return looks_like_one or (is_absolute and not words["more_words"])
