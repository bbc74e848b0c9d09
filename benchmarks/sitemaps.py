"""Seeded sitemap bodies, varied enough that they compress and parse like real ones."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from random import Random
from typing import NamedTuple
from urllib.parse import quote

_PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n'
_NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
_EXTENSIONS = 'xmlns:xhtml="http://www.w3.org/1999/xhtml" xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"'

_SECTIONS = ("articles", "blog", "catalog", "docs", "guides", "news", "products", "reviews")
_CHANGEFREQS = ("hourly", "daily", "daily", "weekly", "weekly", "weekly", "monthly", "yearly")
_PRIORITIES = ("0.3", "0.4", "0.5", "0.5", "0.6", "0.64", "0.8", "1.0")
_LANGUAGES = ("de", "en", "en-GB", "es", "fr", "ja", "pt-BR", "x-default")
_FOREIGN_WORDS = ("café", "größe", "niño", "ação", "żółć", "новости", "βιβλίο", "東京", "产品", "여행")

_EARLIEST = datetime(2019, 1, 1, tzinfo=UTC)
_SPAN_SECONDS = 6 * 365 * 86_400
_ZONES = (timezone(timedelta(hours=2)), timezone(timedelta(hours=-5)))


def _vocabulary(size: int) -> list[str]:
    random = Random("vocabulary")
    syllables = [start + vowel + end for start in "bcdfghklmnprstvw" for vowel in "aeiou" for end in ("", "", "n", "r")]
    return ["".join(random.choices(syllables, k=random.choice((2, 2, 3, 3, 3)))) for _ in range(size)]


_WORDS = _vocabulary(8000)


class Page(NamedTuple):
    url: str
    modified: datetime
    changefreq: str
    priority: str


def urls(random: Random, root: str, numbers: range) -> list[str]:
    """URLs of about 70 bytes. The number keeps each one distinct."""
    words = iter(random.choices(_WORDS, k=5 * len(numbers)))
    slugs = zip(words, words, words, words, words, strict=True)
    sections = random.choices(_SECTIONS, k=len(numbers))
    return [
        f"{root}/{section}/{'-'.join(slug[: 4 + number % 2])}-{number}"
        for section, slug, number in zip(sections, slugs, numbers, strict=True)
    ]


def pages(random: Random, root: str, numbers: range) -> list[Page]:
    return [
        Page(
            url,
            _EARLIEST + timedelta(seconds=random.random() * _SPAN_SECONDS),
            random.choice(_CHANGEFREQS),
            random.choice(_PRIORITIES),
        )
        for url in urls(random, root, numbers)
    ]


def w3c(moment: datetime, form: int) -> str:
    """One of five ways to write a lastmod. Any integer chooses one."""
    match form % 5:
        case 0:
            return moment.isoformat(timespec="seconds")
        case 1:
            return moment.isoformat()[:19] + "Z"
        case 2:
            return moment.date().isoformat()
        case 3:
            return moment.isoformat(timespec="milliseconds")[:23] + "Z"
        case _:
            return moment.astimezone(_ZONES[moment.second % 2]).isoformat(timespec="seconds")


def urlset(entries: Iterable[Page], form: int) -> bytes:
    """A file as one template writes it: every field on every entry, and one form of lastmod."""
    body = "".join(
        f"<url><loc>{page.url}</loc><lastmod>{w3c(page.modified, form)}</lastmod>"
        f"<changefreq>{page.changefreq}</changefreq><priority>{page.priority}</priority></url>\n"
        for page in entries
    )
    return f"{_PROLOG}<urlset {_NAMESPACE}>\n{body}</urlset>\n".encode()


def rich_urlset(random: Random, root: str, entries: Iterable[Page]) -> bytes:
    """A file with images, hreflang and non-ASCII URLs, whose fields come and go and change places."""
    body = "".join(_rich_entry(random, root, page) for page in entries)
    return f"{_PROLOG}<urlset {_NAMESPACE} {_EXTENSIONS}>\n{body}</urlset>\n".encode()


def index(children: Iterable[tuple[str, str]]) -> bytes:
    """An index of (URL, lastmod) pairs."""
    body = "".join(f"<sitemap><loc>{url}</loc><lastmod>{lastmod}</lastmod></sitemap>\n" for url, lastmod in children)
    return f"{_PROLOG}<sitemapindex {_NAMESPACE}>\n{body}</sitemapindex>\n".encode()


def _rich_entry(random: Random, root: str, page: Page) -> str:
    path = page.url.removeprefix(root)
    if random.random() < 0.4:
        word = random.choice(_FOREIGN_WORDS)
        path += f"-{quote(word) if random.random() < 0.25 else word}"
    if random.random() < 0.1:
        path += f"?colour={random.choice(_WORDS)}&amp;size={random.randint(1, 60)}"

    optional = (
        (0.85, f"<lastmod>{w3c(page.modified, random.randrange(5))}</lastmod>"),
        (0.6, f"<changefreq>{page.changefreq}</changefreq>"),
        (0.6, f"<priority>{page.priority}</priority>"),
    )
    fields = [field for share, field in optional if random.random() < share]
    if random.random() < 0.2:
        random.shuffle(fields)
    for language in random.sample(_LANGUAGES, random.choice((0, 2, 3, 4))):
        fields.append(f'<xhtml:link rel="alternate" hreflang="{language}" href="{root}/{language}{path}"/>')
    for _ in range(random.choice((0, 1, 1, 2, 3))):
        image = f"<image:loc>{root}/media/{random.getrandbits(64):016x}.jpg</image:loc>"
        if random.random() < 0.5:
            title = f"{random.choice(_WORDS).title()} & {random.choice(_FOREIGN_WORDS)}"
            title = f"<![CDATA[{title}]]>" if random.random() < 0.3 else title.replace("&", "&amp;")
            image += f"<image:title>{title}</image:title>"
        fields.append(f"<image:image>{image}</image:image>")
    return "\n    ".join(["  <url>", f"<loc>{root}{path}</loc>", *fields]) + "\n  </url>\n"
