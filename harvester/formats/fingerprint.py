"""A page's fingerprint, which changes when the page is edited and not when its site is merely rebuilt."""

import re
from hashlib import blake2b
from typing import NamedTuple

from harvester.formats.decode import charset_in, choose_encoding
from harvester.formats.maintext import wording
from harvester.formats.maintext.choose import MainText, main_text
from harvester.formats.notes import Notes

VERSION = 4
"""Raise this with any change that gives some page another fingerprint. Those of two versions cannot be compared."""

_WORDS_BYTES = 4
_LONG_TEXT = 2000  # characters
_MOST_LINES = 16
_LONGEST_COUNTER = 60  # characters
_NUMBER = re.compile(r"\d++(?:[.,]\d++)*+")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_START = re.compile(rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.I)


class Fingerprint(NamedTuple):
    """No rule can tell every counter, such as "Join 412 readers", from a fact, such as "Weight: 412 g".

    So the numbers in short lines are also described one line at a time, and crawl/captions.py learns which are which.
    """

    digest: bytes
    """Eight bytes that stand for all that counts."""
    sketch: bytes = b""
    """Four bytes that stand for all but those numbers, and then a byte for the numbers of each such line."""
    captions: tuple[str, ...] = ()
    """For each of those lines, a digest of its words."""
    is_long: bool = False
    """Whether it has more main text than a bot check or an error page would."""


def fingerprint(body: bytes, content_type: str) -> Fingerprint | None:
    """Of an HTML page's title and main text, or of the bytes of anything else.

    `content_type` is the Content-Type header, or "" if there was none. The result is None for HTML with almost
    no text, such as the shell of an application, since an edit to such a page would not show.
    """
    if not _is_html(body, content_type):
        return Fingerprint(_digest(body))
    text = main_text(_decoded(body, content_type))
    if text is None:
        return None
    digest, is_long = _text_digest(text.lines, text), sum(map(len, text.lines)) > _LONG_TEXT
    places = [place for place, line in enumerate(text.lines) if _may_be_counter(line)]
    if not places:
        return Fingerprint(digest, is_long=is_long)

    words = text.lines.copy()
    for place in places:
        words[place] = _NUMBER.sub("0", words[place])
    # If there are many such lines, several share a byte.
    shares = [places[first::_MOST_LINES] for first in range(min(len(places), _MOST_LINES))]
    numbers = bytes(_digest(" ".join(text.lines[place] for place in share).encode())[0] for share in shares)
    captions = tuple(_digest(" ".join(words[place] for place in share).encode()).hex() for share in shares)
    return Fingerprint(digest, _text_digest(words, text)[:_WORDS_BYTES] + numbers, captions, is_long)


def _may_be_counter(line: str) -> bool:
    return len(line) <= _LONGEST_COUNTER and _NUMBER.search(line) is not None and not wording.has_currency(line)


def _text_digest(lines: list[str], text: MainText) -> bytes:
    return _digest("\n".join([" ".join(lines), *text.title_and_prices]).encode())


def _is_html(body: bytes, content_type: str) -> bool:
    media_type = re.split("[;,]", content_type, maxsplit=1)[0].strip().lower()
    if media_type:
        return media_type in _HTML_TYPES
    return _HTML_START.search(body, 0, 1024) is not None


def _decoded(body: bytes, content_type: str) -> str:
    """Bytes that do not fit the encoding become escapes, so that an edit to them still shows."""
    declared = charset_in(content_type) or charset_in(body[:4096].decode("latin-1"))
    encoding = choose_encoding(body, declared, Notes())
    try:
        return body.decode(encoding, "backslashreplace")
    except (UnicodeError, RuntimeError):  # the second from ISO-2022's decoder
        return body.decode("latin-1")


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=8).digest()
