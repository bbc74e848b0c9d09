"""Learns which numbers on a file's pages are counters, from how they behave. Pure.

A caption is a short line's words without its numbers. It is taken for a counter's when its numbers have moved on most
of the file's pages, and then move again. So an edit to a number on a few pages, or on all of them once, is an edit.
"""

from collections.abc import Sequence
from typing import NamedTuple

_SCORE_OF_A_COUNTER = 3
_HIGHEST_SCORE = 8
_MOST_CAPTIONS = 100


class Caption(NamedTuple):
    score: int
    """One up for each checked page on which its numbers had moved, and one down for each other page."""
    since: float | None = None
    """When its score became a counter's."""


Captions = dict[str, Caption]
"""By their digests."""


def moved(before: bytes, sketch: bytes, captions: Sequence[str]) -> set[str]:
    """The captions whose numbers differ between two sketches of a page. None do if its words differ too."""
    words = len(sketch) - len(captions)
    if len(before) != len(sketch) or before[:words] != sketch[:words]:
        return set()
    return {caption for caption, old, new in zip(captions, before[words:], sketch[words:], strict=True) if old != new}


def counters_at(captions: Captions, moment: float) -> set[str]:
    """The captions that were already taken for counters' at a moment, which is that of a page's last check."""
    return {name for name, caption in captions.items() if caption.since is not None and caption.since <= moment}


def after_check(captions: Captions, have_moved: set[str], now: float) -> Captions:
    scores = {
        name: caption._replace(score=caption.score - 1) for name, caption in captions.items() if caption.score > 1
    }
    for name in have_moved:
        score, since = captions.get(name, Caption(0))
        score = min(score + 1, _HIGHEST_SCORE)
        scores[name] = Caption(score, now if since is None and score >= _SCORE_OF_A_COUNTER else since)
    return dict(sorted(scores.items(), key=lambda item: -item[1].score)[:_MOST_CAPTIONS])
