"""What an element is for, going by its tag, its ARIA role and the words in its class and id."""

import re
from functools import lru_cache
from operator import add
from typing import Literal

Role = Literal[
    "inline",
    "link",
    "code",
    "unseen",
    "block",
    "paragraph",
    "headline",  # an h1, or what stands for one
    "heading",
    "main",
    "article",
    "price",
    "comments",
    "menu",  # the site's if it is made of links, but a restaurant has one too
    "header",  # the site's or an article's own, depending on where it stands
    "footer",
    "aside",
    "notice",  # of cookies
    "furniture",  # the site's wherever it stands, as navigation and advertisements are
]


def _each(*groups: tuple[Role, str]) -> dict[str, Role]:
    return {name: role for role, names in groups for name in names.split()}


_BY_TAG = _each(
    ("inline", "abbr b bdi bdo big cite data del dfn em font i img input ins kbd link mark meta q s"),
    ("inline", "small span strong sub sup time tt u var wbr"),
    ("link", "a"),
    ("code", "pre code"),
    ("unseen", "template noscript"),
    ("paragraph", "p"),
    ("headline", "h1"),
    ("heading", "h2 h3 h4 h5 h6"),
    ("main", "main"),
    ("article", "article"),
    ("header", "header"),
    ("footer", "footer"),
    ("aside", "aside"),
    ("furniture", "nav search marquee relative-time"),
)
_BY_ARIA_ROLE = _each(
    ("main", "main"),
    ("header", "banner"),
    ("footer", "contentinfo"),
    ("aside", "complementary"),
    ("furniture", "navigation menu menubar search marquee timer"),
)
# A key is a word of a name, or two neighbouring words run together. If several keys fit, the earliest wins.
_BY_WORD = _each(
    ("price", "price prices"),
    ("notice", "cookie cookies cookiebot consent gdpr onetrust"),
    ("furniture", "navbar navigation breadcrumb breadcrumbs pagination pager prevnext megamenu submenu toc"),
    ("furniture", "related recommended recommendations upsell upsells crosssell crosssells recirc similar"),
    ("furniture", "mostread mostviewed mostpopular popularposts trending recentposts recentlyviewed ticker"),
    ("furniture", "newsflash breakingnews reviewform formreview"),
    ("furniture", "newsletter popup minicart cartdrawer announcementbar"),
    ("furniture", "ad ads adslot adunit advert advertisement sponsored outbrain taboola"),
    ("furniture", "share sharing sharedaddy captcha honeypot"),
    ("furniture", "viewcount viewscount viewcounter pageviews postviews commentcount commentscount commentslink"),
    ("furniture", "likecount votecount reviewcount ratingcount timeago countdown"),
    ("furniture", "lastupdated lastmodified lastmod revisiondate buildinfo buildstamp"),
    ("headline", "pageheading"),
    ("comments", "comment comments commentlist disqus reviews"),
    ("aside", "cardfooter panelfooter productfooter"),
    ("footer", "footer colophon copyright"),
    ("aside", "sidebar sphinxsidebar rail widgetarea"),
    ("header", "header masthead topbar"),
    ("menu", "menu nav mainnav topnav sidenav blogroll social"),
)
_COUNTERS = {"views", "hits", "likes", "votes"}  # only as whole names: Drupal calls any list `views-row`
_RANKS = {word: rank for rank, word in enumerate(_BY_WORD)}
_ROLES_BY_RANK = list(_BY_WORD.values())
_LONGEST_NAME = 100  # bounds the memory of the cache
_RENAMED_BY_WORDS = ("inline", "block", "paragraph", "article", "header", "footer", "aside")
_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])")
# Such a class gives the element's state, subject or looks, as `has-sidebar`, `tag-cookies` and `md:pt-header` do.
_NOT_A_NAME = re.compile(r"(?:has|no|with|without|is|tag|category|product_cat|product_tag|language)[-_]|.*[:(\[]")


def role_of(tag: str, classes: str = "", identifier: str = "", aria_role: str = "") -> Role:
    role = _BY_ARIA_ROLE.get(aria_role) or _BY_TAG.get(tag, "block")
    if role not in _RENAMED_BY_WORDS or tag in ("html", "body"):
        return role
    names = classes.split()
    # A section's id is made from its heading, and a manual may well have a section on cookies or comments.
    if identifier and tag in ("div", "aside", "ul", "form", "span", "p") and "section" not in names:
        names.append(identifier)
    if "-" in tag:  # a custom element, such as <product-recommendations>
        names.append(tag)
    if _COUNTERS.intersection(names):
        return "furniture"
    ranks = [_rank(name[:_LONGEST_NAME]) for name in names]
    best = min(ranks, default=len(_RANKS))
    return _ROLES_BY_RANK[best] if best < len(_RANKS) else role


@lru_cache(maxsize=20_000)
def _rank(name: str) -> int:
    """The place in `_BY_WORD` of the earliest key that fits the name, or the place after the last."""
    if _NOT_A_NAME.match(name):
        return len(_RANKS)
    words = list(map(str.lower, _WORD.findall(name)))
    # A short word counts only between hyphens, since generated names such as `root__adKqa` hold them by chance.
    keys = [*name.lower().split("-"), *(word for word in words if len(word) > 3), *map(add, words, words[1:])]
    return min((_RANKS[key] for key in _RANKS.keys() & keys), default=len(_RANKS))
