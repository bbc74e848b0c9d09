"""A page's fingerprint, which changes when the page is edited and not when its site is merely rebuilt."""

import re
from hashlib import blake2b

from harvester.formats.decode import choose_encoding
from harvester.formats.maintext.choose import main_text
from harvester.formats.notes import Notes

VERSION = 3
"""Raise this with any change that gives some page another fingerprint. Those of two versions cannot be compared."""

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_START = re.compile(rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.I)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.I | re.ASCII)


def fingerprint(body: bytes, content_type: str) -> bytes | None:
    """Eight bytes that stand for an HTML page's title and main text, or for the bytes of anything else.

    `content_type` is the Content-Type header, or "" if there was none. The result is None for HTML with almost
    no text, such as the shell of an application, since an edit to such a page would not show.
    """
    if not _is_html(body, content_type):
        return _digest(body)
    text = main_text(_decoded(body, content_type))
    return None if text is None else _digest(text.encode())


def _is_html(body: bytes, content_type: str) -> bool:
    media_type = re.split("[;,]", content_type, maxsplit=1)[0].strip().lower()
    if media_type:
        return media_type in _HTML_TYPES
    return _HTML_START.search(body, 0, 1024) is not None


def _decoded(body: bytes, content_type: str) -> str:
    """Bytes that do not fit the encoding become escapes, so that an edit to them still shows."""
    declared = _CHARSET.search(content_type) or _CHARSET.search(body[:4096].decode("latin-1"))
    encoding = choose_encoding(body, declared[1] if declared else None, Notes())
    try:
        return body.decode(encoding, "backslashreplace")
    except (UnicodeError, RuntimeError):  # the second from ISO-2022's decoder
        return body.decode("latin-1")


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=8).digest()
