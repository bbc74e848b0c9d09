"""What Google publishes as its rules for the hreflang links, images, videos and news of entries. Pure."""

import re
from collections.abc import Iterator
from functools import lru_cache

from harvester.audit.findings import AuditCode, RowFlaw
from harvester.core.forks import imported
from harvester.core.model import Code, Row, utc
from harvester.formats import urls
from harvester.formats.batch import Batch, Columns
from harvester.formats.notes import quoted

Flaw = tuple[str, str]

MOST_NEWS = 1000
"""In one file."""

_MOST_IMAGES = 1000
_NEWS_LIFETIME = 3 * 86_400  # two days, and one more because a date with no time is read as its first second
_HREFLANG = re.compile(r"([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?")
_NEWS = ("publication_name", "publication_language", "publication_date", "title")
_VIDEO = ("thumbnail_loc", "title", "description")
_VIDEO_LENGTHS = {"description": (2048, "characters"), "uploader": (255, "characters"), "tag": (32, "values")}
_VIDEO_NUMBERS = {
    "duration": (r"\d{1,9}", 1, 28_800, "a whole number of seconds from 1 to 28,800"),
    "rating": (r"\d(\.\d+)?", 0, 5, "a number from 0.0 to 5.0"),
    "view_count": (r"\d{1,18}", 0, 10**18, "a whole number"),
}
_VIDEO_WORDS = {
    **dict.fromkeys(("family_friendly", "requires_subscription", "live"), ("yes", "no")),
    **dict.fromkeys(("restriction_relationship", "platform_relationship"), ("allow", "deny")),
}


def entry_flaws(raw: Columns) -> Iterator[Flaw]:
    """The flaws of some entries as they were written."""
    every_links = list(filter(None, raw.get("alternates", ())))
    for code in dict.fromkeys(code for links in every_links for code in links):
        if why := _why_invalid(code.lower()):
            yield AuditCode.BAD_HREFLANG, f"the hreflang {quoted(code)} {why}"
    for href in filter(_is_relative, (href for links in every_links for href in links.values())):
        yield AuditCode.BAD_HREFLANG, f"the alternate {quoted(href)} is not absolute"
    for images in filter(None, raw.get("images", ())):
        yield from _image_flaws(images)
    for news in raw.get("news", ()):
        if news is not None:
            yield from _news_flaws(news)
    for row, videos in enumerate(raw.get("videos", ())):
        for number, video in enumerate(videos or (), 1):
            name = f"its video {number}" if number > 1 else "its video"
            yield from ((code, f"{name} {text}") for code, text in _video_flaws(video, raw["url"][row]))


def clean_flaws(batch: Batch, now: float) -> Iterator[RowFlaw]:
    """The flaws that show only once URLs and dates are in their normal forms."""
    for row, links in enumerate(batch.columns.get("alternates", ())):
        if links and batch.urls[row] not in links.values():
            yield row, AuditCode.NO_SELF_LINK, "its hreflang links do not name the page itself"
    oldest = utc(now - _NEWS_LIFETIME)
    for row, news in enumerate(batch.columns.get("news", ())):
        if news and (date := news.get("publication_date", oldest)) < oldest:
            yield row, AuditCode.STALE_NEWS, f"its news was published on {date[:10]}, more than two days ago"


def _is_relative(text: str) -> bool:
    """An empty address is the cleaner's to report."""
    return not text.startswith("http") and bool(text := urls.trim(text)) and ":" not in text.partition("/")[0]


def _image_flaws(images: list[Row]) -> Iterator[Flaw]:
    if len(images) > _MOST_IMAGES:
        yield AuditCode.TOO_MANY_IMAGES, f"it has {len(images):,} images; Google takes {_MOST_IMAGES:,}"
    for image in images:
        if "loc" not in image:
            yield Code.BAD_VALUE, "an image has no loc"
        elif _is_relative(image["loc"]):
            yield Code.BAD_VALUE, f"the image {quoted(image['loc'])} is not absolute"


def _news_flaws(news: Row) -> Iterator[Flaw]:
    if missing := [name for name in _NEWS if not news.get(name)]:
        yield AuditCode.INCOMPLETE_NEWS, f"its news lacks {', '.join(missing)}"
    language = news.get("publication_language")
    if language and not _is_news_language(language.lower()):
        yield AuditCode.BAD_NEWS, f"its news has the language {quoted(language)}, which is no ISO 639 code"


def _video_flaws(video: Row, page: str) -> Iterator[Flaw]:
    missing = [name for name in _VIDEO if not video.get(name)]
    if not (video.get("content_loc") or video.get("player_loc")):
        missing.append("content_loc or player_loc")
    if missing:
        yield AuditCode.INCOMPLETE_VIDEO, f"lacks {', '.join(missing)}"
    for name, value in video.items():
        if why := _why_refused(name, value, page):
            yield AuditCode.BAD_VIDEO, why


def _why_refused(name: str, value: str, page: str) -> str | None:
    """What is wrong with one of a video's values."""
    if name in ("content_loc", "player_loc") and value == urls.trim(page):
        return f"has the page's own address as its {name}"
    if name.endswith("_loc") and _is_relative(value):
        return f"has the {name} {quoted(value)}, which is not absolute"
    if name in _VIDEO_LENGTHS:
        most, unit = _VIDEO_LENGTHS[name]
        return f"has {len(value):,} {unit} in its {name}; Google takes {most:,}" if len(value) > most else None
    if name in _VIDEO_NUMBERS:
        pattern, least, most, form = _VIDEO_NUMBERS[name]
        is_valid = re.fullmatch(pattern, value, re.ASCII) and least <= float(value) <= most
        return None if is_valid else f"has the {name} {quoted(value)}, which is not {form}"
    if name in _VIDEO_WORDS and value.lower() not in _VIDEO_WORDS[name]:
        return f"has the {name} {quoted(value)}, which is not {' or '.join(_VIDEO_WORDS[name])}"
    return None


@lru_cache(maxsize=1024)
def _is_news_language(code: str) -> bool:
    """Two or three letters of ISO 639. Only Chinese has a region."""
    languages = imported("pycountry").languages
    forms = ({"alpha_2": code}, {"alpha_3": code}, {"bibliographic": code})
    return code in ("zh-cn", "zh-tw") or any(languages.get(**form) for form in forms)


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
