"""Links to other pages, such as those in a "Most read" box, that no class or id gives away."""

from bisect import bisect_left
from collections import Counter
from itertools import compress

from harvester.formats.maintext import wording
from harvester.formats.maintext.outline import NO_PARENT, Span
from harvester.formats.maintext.page import Page

# Lengths are in characters.
LEAST_ARTICLE = 500
LEAST_PROSE = 150  # in an element's own paragraphs, for the links among them to be the author's
_LEAST_TEASER = 25
_LONGEST_CARD = 300
_LINK_SHARE = 0.4  # of a box's text, for it to be a list of links
_GRID_PRICES = 8  # for each price outside the boxes, for them to be a shop's list of products


def drop_teasers(page: Page) -> None:
    """Drop the boxes of teasers, unless they are what the page is for, as on a home page or a shop's category."""
    prose = _prose_by_parent(page)
    longest_prose = max(prose.values(), default=0)
    elements = page.spans["block"] + page.spans["aside"] + page.spans["article"] + page.spans["main"]
    in_prose = _in_prose(page, elements, prose)
    labelled, unlabelled = _boxes(page, elements, in_prose)
    rest = page.size(page.is_main) - _main_size(page, labelled + unlabelled)
    has_subject = _has_subject(page, longest_prose, labelled + unlabelled)
    if has_subject or _main_size(page, labelled) <= 3 * rest:
        for start, end in labelled:
            page.drop(start, end)

    own = _with_own_prices(page, unlabelled)
    unlabelled = [box for box in unlabelled if box not in own]
    # If the prices in some boxes are not the page's own, it has others, and so it is about one product.
    has_subject = has_subject or any(_prices(page, *box) for box in unlabelled)
    in_main = page.marks(page.spans["main"])
    are_minor = _main_size(page, unlabelled) <= (2 * rest if has_subject else rest / 2)
    is_article = longest_prose >= 2 * LEAST_ARTICLE and not own
    for start, end in unlabelled:
        if is_article or not page.is_main[start] or (are_minor and (has_subject or not in_main[start])):
            page.drop(start, end)
    if longest_prose >= _LONGEST_CARD:
        _drop_lone_card(page, elements, in_prose)
    if is_article:
        _drop_lone_links(page, in_prose)
    if has_subject:
        _drop_tallies(page, in_prose)


def _prose_by_parent(page: Page) -> Counter[int]:
    """From the start of an element to the length of its own paragraphs."""
    prose: Counter[int] = Counter()
    for start, end in page.spans["paragraph"]:
        if page.is_main[start]:
            prose[page.outline.parents[start]] += sum(page.unlinked[start:end])
    return prose


def _in_prose(page: Page, elements: list[Span], prose: Counter[int]) -> bytearray:
    """Marks the elements that hold the author's paragraphs, and so the author's own lists of links."""
    beside_headline = [page.outline.parents.get(start) for start, _ in page.headline]  # however short
    parents = {parent for parent, size in prose.items() if size >= LEAST_PROSE or parent in beside_headline}
    if NO_PARENT in parents:
        return page.marks([(0, len(page.pieces))])
    return page.marks([(start, end) for start, end in elements if start in parents])


def _boxes(page: Page, elements: list[Span], in_prose: bytearray) -> tuple[list[Span], list[Span]]:
    """The outermost elements that have a heading such as "Related", and those that are only full of links.

    Such a heading is the element's first text, or else the last text before it.
    """
    is_card_start, follows_label = page.marks([]), page.marks([])
    for start, end in page.spans["heading"]:
        is_card_start[start] = _is_all_link(page, start, end)
        if any(page.unlinked[start:end]) and wording.is_teaser_heading(" ".join(page.lines(start, end))):
            follows_label[next((at for at in range(end, len(page.sizes)) if page.sizes[at]), 0)] = True
    first_price = _first_price(page) if 1 in follows_label else 0
    labelled: list[Span] = []
    unlabelled: list[Span] = []
    for start, end in sorted(span for span in elements if page.is_link_start.count(1, *span) >= 2):
        if page.holds_anchor(start, end) or (labelled and start < labelled[-1][1]):
            continue
        sizes = page.sizes[start:end]
        size = sum(sizes)
        linked = size - sum(page.unlinked[start:end])
        first = next(compress(range(start, end), sizes), start)
        cards = is_card_start.count(1, start, end)
        is_link_list = page.is_link_start.count(1, start, end) >= 3 and linked >= _LINK_SHARE * size
        is_card_list = cards >= 2 and size < cards * _LONGEST_CARD
        opens_with_label = page.unlinked[first] and wording.is_teaser_heading(page.pieces[first].strip())
        # A list that has the page's first price is a category's own, though its heading may say "Popular".
        is_under_label = follows_label[first] and (is_link_list or is_card_list) and not start <= first_price < end
        if (opens_with_label and 10 * linked > size) or is_under_label:
            labelled.append((start, end))
        elif (is_link_list or is_card_list) and not (in_prose[start] and page.is_main[start]):
            unlabelled.append((start, end))
    boxes = _outermost(page, sorted(labelled + unlabelled), set(labelled))
    return sorted(boxes.intersection(labelled)), sorted(boxes.intersection(unlabelled))


def _outermost(page: Page, boxes: list[Span], labelled: set[Span]) -> set[Span]:
    """The outermost boxes, but for wrappers in which the page's own text comes before or after an inner box."""
    outside_headings = page.unlinked.copy()
    for start, end in page.spans["heading"]:
        outside_headings[start:end] = [0] * (end - start)

    def is_own_text(start: int, end: int) -> bool:
        sizes = list(filter(None, outside_headings[start:end]))  # more than a label, that is
        return 1 not in page.is_link_start[start:end] and (len(sizes) > 1 or sum(sizes) > wording.LONGEST_LABEL)

    found, box_end = set(), 0
    for at, (start, end) in enumerate(boxes):
        if start < box_end:
            continue
        inner = boxes[at + 1 : bisect_left(boxes, (end, 0))]
        if inner and (start, end) not in labelled:
            first_teaser = min(inner[0][0], page.is_link_start.index(1, start))
            if is_own_text(start, first_teaser) or is_own_text(max(until for _, until in inner), end):
                continue
        found.add((start, end))
        box_end = end
    return found


def _first_price(page: Page) -> int:
    """The place of the first currency sign or code after the headline, or else the page's end."""
    start, end = page.headline[0][0] if page.headline else 0, len(page.pieces)
    return next((at for at in range(start, end) if page.sizes[at] and wording.has_currency(page.pieces[at])), end)


def _has_subject(page: Page, longest_prose: int, boxes: list[Span]) -> bool:
    """Whether the page is about one article or product."""
    facts = page.outline.facts
    if facts["offer"] or any("article" in kind or "product" in kind for _, kind in facts["type"]):
        return True
    for _, headline_end in page.headline:  # a product's price follows its name, before any other product does
        next_box = min((start for start, _ in boxes if start >= headline_end), default=headline_end)
        if any(map(wording.is_price_tag, page.lines(headline_end, next_box))):
            return True
    is_article = any(start <= at < end for at, _ in page.headline for start, end in page.spans["article"])
    return longest_prose >= (LEAST_PROSE if is_article else LEAST_ARTICLE)


def _with_own_prices(page: Page, boxes: list[Span]) -> set[Span]:
    """The boxes that hold nearly all the page's prices, or else the buy box, which holds the first."""
    prices = {box: count for box in boxes if (count := _prices(page, *box))}
    if not prices:
        return set()
    inside = sum(prices.values())
    if inside >= _GRID_PRICES * (_prices(page, 0, len(page.pieces)) - inside):
        return set(prices)
    headline_start = page.headline[0][0] if page.headline else 0
    first = min((box for box in prices if box[0] >= headline_start), default=None)
    return {first} if first and not _prices(page, headline_start, first[0]) else set()


def _drop_lone_links(page: Page, in_prose: bytearray) -> None:
    """Away from an article's prose, a link as long as a headline is a teaser, even if it stands alone."""
    in_text = page.marks(page.spans["paragraph"] + page.headline)
    for start, end in page.spans["link"]:
        if in_prose[start] or in_text[start] or page.holds_anchor(start, end):
            continue
        if sum(page.sizes[start:end]) >= _LEAST_TEASER and not _prices(page, start, end):
            page.drop(start, end)


def _drop_lone_card(page: Page, elements: list[Span], in_prose: bytearray) -> None:
    """After an article's prose, the page's only linked heading is a teaser, and so are the few lines around it."""
    headings = [span for span in page.spans["heading"] if page.is_main[span[0]] and _is_all_link(page, *span)]
    if len(headings) != 1 or not page.headline:
        return
    at = headings[0][0]
    holders = [(start, end) for start, end in elements if start < at < end and any(page.unlinked[start:end])]
    start, end = max(holders, default=(0, 0))
    is_apart = start > page.headline[0][0] and not (in_prose[start - 1] or page.in_content[start - 1])
    if is_apart and sum(page.sizes[start:end]) < _LONGEST_CARD and not _prices(page, start, end):
        page.drop(start, end)


def _drop_tallies(page: Page, in_prose: bytearray) -> None:
    """Away from the prose, the number in "<a>Kettles</a> (12)" counts the pages behind the link."""
    for _, end in page.spans["link"]:
        for at in range(end, min(end + 2, len(page.pieces))):  # it may have an element of its own
            if page.sizes[at] and not in_prose[at] and wording.is_tally(page.pieces[at]):
                page.drop(at, at + 1)


def _is_all_link(page: Page, start: int, end: int) -> bool:
    return any(page.sizes[start:end]) and not any(page.unlinked[start:end])


def _main_size(page: Page, boxes: list[Span]) -> int:
    return sum(sum(compress(page.sizes[start:end], page.is_main[start:end])) for start, end in boxes)


def _prices(page: Page, start: int, end: int) -> int:
    return wording.count_prices("".join(page.pieces[start:end]))
