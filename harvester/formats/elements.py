"""Reads elements by what they are called, whatever namespace or case a site gave them."""

from collections.abc import Iterable
from functools import lru_cache

from harvester.formats.batch import FIELDS, Columns
from harvester.formats.decode import DAMAGE
from harvester.formats.repair import Element
from harvester.model import Row


@lru_cache(maxsize=256)
def name_of(tag: str) -> str:
    """The local name in lower case. An image's or a video's `loc` is told apart, as `image:loc`."""
    namespace, _, name = tag.lower().rpartition("}")
    return "image:loc" if name == "loc" and ("image" in namespace or "video" in namespace) else name


def text_of(element: Element) -> str:
    """The element's text. Markup inside a value would cut it short, so that counts as damage."""
    if len(element) == 0:
        return element.text or ""
    if len(element) == 1 and not (element.text or "").strip() and not (element[0].tail or "").strip():
        return text_of(element[0])
    return (element.text or "") + DAMAGE


def columns_of(rows: Iterable[Row]) -> Columns:
    rows = list(rows)
    present = {"url"}.union(*rows)
    return {name: [row.get(name) for row in rows] for name in (*FIELDS, "child") if name in present}
