"""Boxes of links to other pages, such as "Most read", that no class or id gives away."""

from collections import Counter
from itertools import compress

from harvester.formats.maintext import wording
from harvester.formats.maintext.outline import NO_PARENT, Span
from harvester.formats.maintext.page import Page

# Lengths are in characters.
LEAST_ARTICLE = 500
_LEAST_PROSE = 150  # in an element's own paragraphs, for the links among them to be the author's
_LONGEST_CARD = 300
_LINK_SHARE = 0.4  # of a box's text, for it to be a list of links
_GRID_PRICES = 8  # for each price outside the boxes, for them to be a shop's list of products


def drop_teasers(page: Page) -> None:
    """Drop the boxes, unless they are what the page is for, as on a home page or a shop's category."""
    prose = _prose_by_parent(page)
    labelled, unlabelled = _boxes(page, prose)
    if not labelled and not unlabelled:
        return
    rest = page.size(page.is_main) - _main_size(page, labelled + unlabelled)
    has_subject = _has_subject(page, max(prose.values(), default=0))
    if has_subject or _main_size(page, labelled) <= 3 * rest:
        for start, end in labelled:
            page.drop(start, end)

    # Boxes that hold nearly all the page's prices are its products, or its buy box.
    prices_inside = sum(_prices(page, start, end) for start, end in unlabelled)
    if prices_inside:
        prices_outside = _prices(page, 0, len(page.pieces)) - prices_inside
        if prices_inside >= _GRID_PRICES * prices_outside:
            unlabelled = [box for box in unlabelled if not _prices(page, *box)]
        has_subject = has_subject or prices_outside > 0
    in_main = page.marks(page.spans["main"])
    are_minor = _main_size(page, unlabelled) <= (2 * rest if has_subject else rest / 2)
    for start, end in unlabelled:
        if not page.is_main[start] or (are_minor and (has_subject or not in_main[start])):
            page.drop(start, end)


def _prose_by_parent(page: Page) -> Counter[int]:
    """From the start of an element to the length of its own paragraphs."""
    prose: Counter[int] = Counter()
    for start, end in page.spans["paragraph"]:
        if page.is_main[start]:
            prose[page.outline.parents[start]] += sum(page.unlinked[start:end])
    return prose


def _has_subject(page: Page, longest_prose: int) -> bool:
    """Whether the page is about one article or product."""
    facts = page.outline.facts
    if facts["offer"] or any("article" in kind or "product" in kind for _, kind in facts["type"]):
        return True
    is_article = any(start <= at < end for at, _ in page.headline for start, end in page.spans["article"])
    return longest_prose >= (_LEAST_PROSE if is_article else LEAST_ARTICLE)


def _boxes(page: Page, prose: Counter[int]) -> tuple[list[Span], list[Span]]:
    """The outermost boxes that open with a heading such as "Related", and those that are only full of links."""
    prose_parents = {parent for parent, size in prose.items() if size >= _LEAST_PROSE}
    # Even one short paragraph beside the headline shows where the author's text is.
    prose_parents |= {page.outline.parents[start] for start, _ in page.headline} & prose.keys()
    is_card_start = page.marks([])
    for start, end in page.spans["heading"]:
        is_card_start[start] = any(page.sizes[start:end]) and not any(page.unlinked[start:end])
    elements = page.spans["block"] + page.spans["aside"] + page.spans["article"] + page.spans["main"]
    labelled: list[Span] = []
    unlabelled: list[Span] = []
    box_end = 0
    prose_end = len(page.pieces) if NO_PARENT in prose_parents else 0
    for start, end in sorted(span for span in elements if page.is_link_start.count(1, *span) >= 2):
        if start < box_end:
            continue
        if start in prose_parents:
            prose_end = max(prose_end, end)
        if page.holds_anchor(start, end):
            continue
        sizes = page.sizes[start:end]
        size = sum(sizes)
        linked = size - sum(page.unlinked[start:end])
        first = next(compress(range(start, end), sizes), start)
        cards = is_card_start.count(1, start, end)
        is_link_list = page.is_link_start.count(1, start, end) >= 3 and linked >= _LINK_SHARE * size
        is_card_list = cards >= 2 and size < cards * _LONGEST_CARD
        is_among_prose = start < prose_end and page.is_main[start]
        if page.unlinked[first] and 10 * linked > size and wording.is_teaser_heading(page.pieces[first].strip()):
            labelled.append((start, end))
            box_end = end
        elif (is_link_list or is_card_list) and not is_among_prose:
            unlabelled.append((start, end))
            box_end = end
    return labelled, unlabelled


def _main_size(page: Page, boxes: list[Span]) -> int:
    return sum(sum(compress(page.sizes[start:end], page.is_main[start:end])) for start, end in boxes)


def _prices(page: Page, start: int, end: int) -> int:
    return wording.count_prices("".join(page.pieces[start:end]))
