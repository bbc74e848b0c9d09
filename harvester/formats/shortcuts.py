"""Reads regular pieces of a urlset or an index by pattern, several times as fast as lxml.

Each reader proves that it applies: every character of the piece must be taken by a pattern that only well-formed XML
can match. Otherwise it gives None. Property tests hold both equal to `sitemap.rows`.
"""

import re

from harvester.formats.batch import Columns

_S = r"[ \t\n]*+"
_PLAIN_CONTENT = (
    rf"{_S}<loc>([^<]++)</loc>{_S}"
    rf"(?:<lastmod>([^<]++)</lastmod>{_S}|)"
    rf"(?:<changefreq>([^<]++)</changefreq>{_S}|)"
    rf"(?:<priority>([^<]++)</priority>{_S}|)"
)
_PLAIN_ENTRY = {tag: re.compile(f"<{tag}>{_PLAIN_CONTENT}</{tag}>{_S}") for tag in ("url", "sitemap")}
_PLAIN_FIELDS = ("url", "lastmod", "changefreq", "priority")
_ELEMENT = re.compile(
    rf"""<(?: /url>{_S}<url>{_S}<loc>([^<]++)</loc>
            | xhtml:link\ rel="alternate"\ hreflang="([A-Za-z0-9_-]++)"\ href="([^"]++)"\ ?/>
            | (lastmod|changefreq|priority)>([^<]++)</\4>
            | image:image>{_S}<image:loc>([^<]++)</image:loc>{_S}
              (?:<image:title>([^<]++)</image:title>{_S}|)
              (?:<image:caption>([^<]++)</image:caption>{_S}|) </image:image>
         ){_S}""",
    re.VERBOSE,
)
_CDATA = re.compile(r"!(?<=><!)\[CDATA\[([^\]]*+)\]\]>(?=</)")
_REFERENCE = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#0?(3[2-9]|[4-9][0-9]|[1-9][0-9]{2,3}));")
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_CONTROLS = bytes(range(0x20)).translate(None, b"\t\n")


def plain_columns(piece: str, tag: str = "url") -> Columns | None:
    """For entries with only the protocol's own fields, in its order."""
    piece = _tidied(piece)
    if not (_PLAIN_ENTRY[tag].match(piece) and _is_legal(piece)):
        return None
    if not (unescaped := _with_ampersands(piece)):
        return None
    found = _PLAIN_ENTRY[tag].split(unescaped)
    if any(found[::5]):  # text that no match took
        return None
    return {name: found[at::5] for at, name in enumerate(_PLAIN_FIELDS, 1)}


def extended_columns(piece: str, bindings: dict[str, str]) -> Columns | None:
    """For entries that start with their loc, and have hreflang links and images as Google's examples write them."""
    piece = _tidied(piece)
    if not (piece.startswith("<url>") and piece.endswith("</url>")):
        return None
    if "[" in piece:
        piece = _without_cdata(piece)
    unescaped = _with_ampersands(piece)
    if not (_is_legal(piece) and (unescaped or piece.count("&") == len(_REFERENCE.findall(piece)))):
        return None
    found = _ELEMENT.split(f"</url>{(unescaped or piece)[:-6]}")  # so that one match ends an entry and starts the next
    if any(found[::9]):
        return None
    groups = [found[at::9] for at in range(1, 9)]
    hrefs = "".join(filter(None, groups[2]))
    if "<" in hrefs or "\t" in hrefs or "\n" in hrefs:  # an attribute cannot hold the first, and changes the others
        return None
    if (hrefs and "xmlns:xhtml" not in bindings) or (any(groups[5]) and "xmlns:image" not in bindings):
        return None
    return _gathered(groups if unescaped else list(map(_unescaped, groups)))


def _gathered(groups: list[list[str]]) -> Columns | None:
    urls = list(filter(None, groups[0]))
    columns: Columns = {name: [None] * len(urls) for name in (*_PLAIN_FIELDS[1:], "alternates", "images")}
    alternates, images, row = columns["alternates"], columns["images"], -1
    for url, language, href, name, value, loc, title, caption in zip(*groups, strict=True):
        if name:
            columns[name][row] = value
        elif href:
            if alternates[row] is None:
                alternates[row] = {}
            alternates[row][language] = href
        elif url:
            row += 1
        else:
            image = {"loc": loc.strip()}
            if title:
                image["title"] = title.strip()
            if caption:
                image["caption"] = caption.strip()
            if not all(image.values()):
                return None
            if images[row] is None:
                images[row] = []
            images[row].append(image)
    return {"url": urls, **columns}


def _without_cdata(piece: str) -> str:
    """Each section that is all of an element's content, as ordinary text."""
    parts = _CDATA.split(piece)
    parts[:-1:2] = [before[:-1] for before in parts[:-1:2]]
    parts[1::2] = [text.replace("&", "&amp;").replace("<", "&lt;") for text in parts[1::2]]
    return "".join(parts)


def _with_ampersands(piece: str) -> str | None:
    """The piece unescaped, if `&amp;` is its only reference: unlike the others, that cannot pass for markup."""
    if "&" not in piece:
        return piece
    between = piece.split("&amp;")
    return "&".join(between) if len(between) == piece.count("&") + 1 else None


def _unescaped(texts: list[str]) -> list[str]:
    if "&" not in "".join(filter(None, texts)):
        return texts
    return [_REFERENCE.sub(_character, text) if text and "&" in text else text for text in texts]


def _character(reference: re.Match[str]) -> str:
    return _NAMED[reference[1]] if reference[1] else chr(int(reference[2]))


def _tidied(piece: str) -> str:
    return (piece.replace("\r\n", "\n") if "\r" in piece else piece).strip(" \t\n")


def _is_legal(piece: str) -> bool:
    """Whether XML allows all its characters as they stand (XML 1.0, 2.2 and 2.4)."""
    try:
        illegal = any(map(piece.encode().__contains__, _CONTROLS))
    except UnicodeEncodeError:
        return False
    return not (illegal or "\ufffe" in piece or "\uffff" in piece or ("]" in piece and "]]>" in piece))
