"""The section and the language that a page's address shows. Pure."""

import re
from functools import lru_cache
from typing import NamedTuple

from harvester.core.forks import imported
from harvester.crawl.scope import bare_host

TOP_LEVEL = "/"

_LOCALE = re.compile(r"([a-z]{2})(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?", re.I)


class PagePlace(NamedTuple):
    section: str
    """A subdomain's name, a folder such as `/blog/`, or `TOP_LEVEL`."""
    is_front: bool
    """Whether the address ends with its folder, as /blog/ does. Such a folder may be a page alone, as /about/ is."""
    language: str | None


def place(url: str, home: str) -> PagePlace:
    """`home` is the site's main host, without `www.` or a language."""
    _, _, host, *folders, name = url.partition("#")[0].partition("?")[0].split("/", 6)
    subdomain, language = _of_host(host, home)
    if folders:
        depth, in_path = _locale(*folders[:2])
        folders, language = folders[depth:], in_path or language
    if subdomain or not folders:
        return PagePlace(subdomain or TOP_LEVEL, False, language)
    return PagePlace(f"/{folders[0]}/", len(folders) == 1 and not name, language)


@lru_cache(maxsize=1024)
def _of_host(authority: str, home: str) -> tuple[str | None, str | None]:
    """The host if it is a section of its own, and its language. A host such as de.example.com is no section."""
    host, language = split_language(bare_host(f"https://{authority}"))
    return (None if host == home else host), language


def split_language(host: str) -> tuple[str, str | None]:
    """The host without a first label that names a language, and that language."""
    label, _, rest = host.partition(".")
    language = _language(label) if "." in rest else None
    return (rest, language) if language else (host, None)


@lru_cache(maxsize=4096)
def _locale(first: str, second: str = "") -> tuple[int, str | None]:
    """How many of a path's first two folders name a locale, as /de/, /ca/fr/ and /en/us/ do; and its language."""
    if _is_country(first) and _language(second):
        return 2, _language(second)
    if language := _language(first):
        return 1 + _is_country(second), language
    return 0, None


@lru_cache(maxsize=4096)
def _language(name: str) -> str | None:
    """The language of ISO 639-1 that a name such as `de`, `pt-BR` or `zh_Hans` gives."""
    locale = _LOCALE.fullmatch(name)
    return locale[1].lower() if locale and imported("pycountry").languages.get(alpha_2=locale[1]) else None


@lru_cache(maxsize=4096)
def _is_country(name: str) -> bool:
    return len(name) == 2 and (name.lower() == "uk" or bool(imported("pycountry").countries.get(alpha_2=name)))
