"""Bytes to text, in whatever encoding the file marks or declares."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from harvester.core.model import Code
from harvester.formats.notes import Notes, UnreadableError, quoted

DAMAGE = "\ufffd"
"""Stands where text could not be read. A URL that holds it is dropped."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNMARKED = (  # XML 1.0, appendix F: every format starts with ASCII, whose zero bytes give the width away
    (re.compile(rb"([\t-~]\0\0\0){2}"), "utf-32-le"),
    (re.compile(rb"(\0\0\0[\t-~]){2}"), "utf-32-be"),
    (re.compile(rb"([\t-~]\0){2}"), "utf-16-le"),
    (re.compile(rb"(\0[\t-~]){2}"), "utf-16-be"),
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.I | re.ASCII)
_DECLARED = re.compile(rb"""<\?xml[^<>]{0,100}?encoding\s*=\s*["']([\w.:-]{1,40})["']""", re.I)
_STRAY = re.compile("[\udc80-\udcff]+")
_SUPERSETS = {  # what browsers use for these labels (WHATWG Encoding, 4.2), and so what sites mean by them
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_LABELS = {"windows-31j": "cp932", "x-sjis": "cp932", "windows-874": "cp874", "x-gbk": "gbk"}


def decode(blocks: Iterator[bytes], charset: str | None, notes: Notes) -> Iterator[str]:
    """Yield the text. A byte order mark outranks the XML declaration, which outranks HTTP's `charset`."""
    first = next(blocks, b"")
    encoding = choose_encoding(first, charset, notes)
    blocks = chain([first], blocks, [b""])
    if _is_single_byte(encoding):  # often just a server's default label; such text is never UTF-8 by chance
        for block in blocks:
            if not block.isascii():
                encoding = "utf-8" if _is_utf8(block) else encoding
                blocks = chain([block], blocks)
                break
            yield block.decode()
    decoder = codecs.getincrementaldecoder(encoding)("strict" if encoding == "utf-8" else "replace")
    for block in blocks:
        try:
            text = decoder.decode(block, final=not block)
        except (UnicodeError, RuntimeError):  # the second from ISO-2022's decoder
            if encoding != "utf-8":
                raise UnreadableError(Code.NOT_A_SITEMAP, f"not text in {encoding}") from None
            decoder.errors = "surrogateescape"  # a failed call has left its state as it was
            text = _without_strays(decoder.decode(block, final=not block), notes)
            decoder.errors = "strict"
        yield text


def charset_in(text: str) -> str | None:
    """The charset that a Content-Type header, or the start of an HTML page, names."""
    match = _CHARSET.search(text)
    return match[1] if match else None


def choose_encoding(head: bytes, charset: str | None, notes: Notes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    for pattern, encoding in _UNMARKED:
        if pattern.match(head):
            return encoding
    declared = _DECLARED.search(head, 0, 4096)
    label = declared[1].decode() if declared else charset or "utf-8"
    try:
        encoding = codecs.lookup(_LABELS.get(label.lower(), label)).name
        usable = b"<a+b \\n/>".decode(encoding) == "<a+b \\n/>" and encoding not in ("idna", "raw-unicode-escape")
    except (LookupError, ValueError):
        usable = False
    if not usable:
        notes.add(Code.REPAIRED, f"the file is not in the encoding it declares, {quoted(label)}; read as UTF-8")
        return "utf-8"
    return _SUPERSETS.get(encoding, encoding)


def _is_single_byte(encoding: str) -> bool:
    return encoding.startswith(("cp125", "iso8859", "koi8"))


def _is_utf8(head: bytes) -> bool:
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(head).isascii()
    except UnicodeError:
        return False


def _without_strays(text: str, notes: Notes) -> str:
    """Western text has an accent here and there. Long runs are some other encoding, which cannot be guessed."""
    runs = list(map(len, _STRAY.findall(text)))
    if 2 * sum(run for run in runs if run > 2) > sum(runs):
        notes.add(Code.REPAIRED, "bytes that are not UTF-8 could not be read; declare the file's encoding")
        return _STRAY.sub(DAMAGE, text)
    notes.add(Code.REPAIRED, "bytes that are not UTF-8 were read as Windows-1252")
    return _STRAY.sub(_western, text)


def _western(stray: re.Match[str]) -> str:
    return stray[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace") if len(stray[0]) < 3 else DAMAGE
