"""Which of a page's text counts."""

from collections.abc import Iterator
from itertools import chain, compress, count
from typing import NamedTuple

from harvester.formats.maintext import wording
from harvester.formats.maintext.outline import Span, outline_of
from harvester.formats.maintext.page import Page, lines_of
from harvester.formats.maintext.roles import Role
from harvester.formats.maintext.teasers import LEAST_ARTICLE, LEAST_PROSE, drop_teasers

# Lengths are in characters.
_LEAST_TEXT = 10
_LEAST_TEXT_WITH_SCRIPTS = 60  # more than a shell says while it loads
_LONGEST_PRICE = 100
_FEW_LINKS = 3  # as a byline has
_INVERT = bytes.maketrans(b"\0\1", b"\1\0")


class MainText(NamedTuple):
    lines: list[str]
    title_and_prices: list[str]


def main_text(html: str) -> MainText | None:
    """What counts of a page, without regard to white space. None if it has almost no text."""
    outline = outline_of(html)
    page = Page(outline)
    _drop_furniture(page)
    _drop_comments(page)
    _narrow_to_main(page)
    _narrow_to_article_body(page)
    _drop_preamble(page)
    drop_teasers(page)
    named_prices = _restore_prices(page)
    lines = list(filter(None, map(wording.without_transients, lines_of(page.text(page.is_main)))))
    if len(" ".join(lines)) < (_LEAST_TEXT_WITH_SCRIPTS if outline.facts["script"] else _LEAST_TEXT):
        return None
    prices_beside = filter(wording.is_price, lines_of(page.text(page.is_main.translate(_INVERT))))
    offers = [value for place, value in outline.facts["offer"] if not page.is_dropped[place]]
    return MainText(lines, [page.title, *named_prices, *prices_beside, *offers])


def _drop_furniture(page: Page) -> None:
    for start, end in chain(_named(page, "notice"), _named(page, "furniture")):
        page.drop(start, end)
    for start, end in _named(page, "footer"):
        if page.in_content[start]:
            page.set_main(start, end, False)  # an article's has tags and dates, but a card's may have the price
        else:
            page.drop(start, end)
    for start, end in _named(page, "aside"):
        if not page.in_content[start] or _is_link_list(page, start, end):
            page.set_main(start, end, False)  # it may be a buy box
    for start, end in _named(page, "menu"):
        if 2 * sum(page.unlinked[start:end]) < sum(page.sizes[start:end]):
            page.drop(start, end)
    _drop_site_headers(page)


def _drop_site_headers(page: Page) -> None:
    first_text = next(compress(count(), page.unlinked), 0)
    is_heading_start = page.marks([])
    for start, end in page.spans["heading"] + page.spans["headline"]:
        is_heading_start[start] = any(page.unlinked[start:end])
    for start, end in _named(page, "header"):
        links = page.is_link_start.count(1, start, end)
        heads_text = page.in_content[start] or (links <= _FEW_LINKS and 1 in is_heading_start[start:end])
        if _is_link_list(page, start, end) or (not heads_text and (links or start <= first_text)):
            page.drop(start, end)


def _named(page: Page, role: Role) -> Iterator[Span]:
    """The elements of a role, outermost first, but for wrappers with a misleading name such as `post-and-ads`."""
    least_wrapped = max(LEAST_ARTICLE, page.unlinked_at_first / 2)
    for start, end in reversed(page.spans[role]):
        if page.is_dropped[start] or page.holds_anchor(start, end):
            continue
        # A footer or a notice may well be the longest text of a short page, or the only text of a shell.
        if role in ("footer", "notice") or sum(page.unlinked[start:end]) < least_wrapped:
            yield start, end


def _is_link_list(page: Page, start: int, end: int) -> bool:
    has_links = page.is_link_start.count(1, start, end) > _FEW_LINKS
    return has_links and 4 * sum(page.unlinked[start:end]) < sum(page.sizes[start:end])


def _drop_comments(page: Page) -> None:
    """Comments on an article or a product do not count. In a forum they are all there is, and so they do."""
    comments = [span for span in page.spans["comments"] if not page.holds_anchor(*span)]
    if not comments:
        return
    in_comments = page.marks(comments)
    prose = sum(sum(page.unlinked[start:end]) for start, end in page.spans["paragraph"] if not in_comments[start])
    is_blog_post = len(page.outline.facts["post"]) == 1
    if prose >= LEAST_PROSE or is_blog_post or page.outline.facts["offer"] or page.spans["price"]:
        for start, end in comments:
            page.drop(start, end)


def _narrow_to_main(page: Page) -> None:
    """Trust `<main>`, unless most of the text is outside it."""
    inside = page.marks([])
    for start, end in page.spans["main"] + page.headline:
        inside[start:end] = page.is_main[start:end]
    if page.spans["main"] and 2 * page.size(inside) >= page.size(page.is_main):
        page.is_main = inside


def _narrow_to_article_body(page: Page) -> None:
    """If the page marks an article's body, and has no `<main>`, the main text ends where that body does."""
    starts = {place for place, _ in page.outline.facts["articleBody"]}
    if not starts or page.spans["main"]:
        return
    bodies = [span for span in page.spans["block"] + page.spans["article"] if span[0] in starts]
    if page.size(page.marks(bodies)) >= LEAST_PROSE:
        page.set_main(max(end for _, end in bodies), len(page.pieces), False)


def _drop_preamble(page: Page) -> None:
    """With no `<main>`, short lines before the element that holds the headline and the prose are the site's."""
    if page.spans["main"] or not page.headline:
        return
    paragraphs = [span for span in page.spans["paragraph"] if page.is_main[span[0]]]
    longest = max(paragraphs, key=lambda span: sum(page.unlinked[span[0] : span[1]]), default=None)
    if not longest:
        return
    first, last = sorted([page.headline[0], longest])
    holders = [
        span for span in page.spans["block"] + page.spans["article"] if span[0] < first[0] and last[1] <= span[1]
    ]
    start, end = max(holders, default=(0, 0))
    has_prose = any(sum(page.unlinked[at:until]) >= LEAST_PROSE for at, until in paragraphs if at < start)
    if has_prose or sum(page.unlinked[:start]) >= LEAST_ARTICLE:
        return
    properties = _properties(page, start)
    page.set_main(0, start, False)  # it may have the buy box
    for row in properties:
        page.set_main(*row, True)
    # If the page has a price tag of its own, a slogan with a price is not about this product.
    slogans = [at for at in range(start) if page.unlinked[at] > wording.LONGEST_PRICE_TAG and not page.is_main[at]]
    if slogans and any(map(wording.is_price_tag, page.lines(start, end))):
        for at in slogans:
            page.drop(at, at + 1)


def _properties(page: Page, before: int) -> list[Span]:
    """The table rows and definition lists before a place that pair names with values, as a product's do."""
    starts = {place for place, _ in page.outline.facts["row"] if place < before and page.is_main[place]}
    rows = [span for span in page.spans["block"] if span[0] in starts and span[1] <= before]
    return [row for row in rows if not page.is_link_start.count(1, *row) and len(page.lines(*row)) >= 2]


def _restore_prices(page: Page) -> list[str]:
    """An element that is named as a price counts wherever it stands, even without a currency sign. Gives its text."""
    prices = [(start, end) for start, end in page.spans["price"] if sum(page.sizes[start:end]) <= _LONGEST_PRICE]
    for start, end in prices:
        page.set_main(start, end, True)
    return [wording.without_transients(line) for price in prices for line in page.lines(*price)]
