import random

import pytest
from lxml import etree

from harvester.formats.fingerprint import fingerprint
from harvester.formats.maintext.choose import main_text

HTML = "text/html; charset=utf-8"
SENTENCE = "Hard water leaves scale on the element, so the kettle boils more slowly with every week that passes. "
STORY = f"<p>{SENTENCE * 3}</p>" * 2


def links(word, count=4, after=""):
    items = (
        f'<li><a href="/{n}">The {word} story that everyone reads, number {n}</a>{after}</li>' for n in range(count)
    )
    return f"<ul>{''.join(items)}</ul>"


def cards(word, count=3, after="<p>A few lines tell what the story is about, and why one might want to read on.</p>"):
    return "".join(f'<div><h3><a href="/{n}">The {word} one</a></h3>{after}</div>' for n in range(count))


def page(layout="div", head="", before="", inside="", after="", outside="", story=STORY):
    """A page whose content is in `<layout>`. `inside` is among its paragraphs, and `after` follows them."""
    return (
        f"<!doctype html><html><head><title>Kettles</title>{head}</head><body>{before}"
        f"<{layout}><div><h1>Descaling</h1>{story}{inside}</div>{after}</{layout}>{outside}</body></html>"
    )


def of(html):
    result = fingerprint(html.encode(), HTML)
    assert len(result.digest) == 8
    return result.digest


def differs(html, old="41", new="57"):
    assert old in html
    return of(html) != of(html.replace(old, new))


EDITS = [
    ("inside", "<p>Use 41 grams.</p>"),
    ("inside", "<header><h2>Step 41</h2><p>By <a href='/ann'>Ann</a></p></header>"),
    ("inside", "<table><tr><td>Weight<td>41<tr><td>Height<td>20</table>"),
    ("inside", "<pre><span class='token comment'># wait 41 seconds</span></pre>"),
    ("inside", "<section id='cookies'><h2>Cookies</h2><p>Bake 41.</p></section>"),
    ("inside", "<div class='section' id='comments'><p>They take 41 forms.</p></div>"),
    ("inside", "<div class='tag-cookies has-sidebar css-3ad7 root__adKqa views-row'>Bake 41.</div>"),
    ("inside", "<details hidden><summary>More</summary>Up to 41 cups.</details>"),
    ("inside", "<p>The fair opens on <time>1 May 2041</time>.</p>"),
    ("inside", f"<p>{SENTENCE} It was invented 41 years ago, or so they say.</p>"),
    ("inside", "<ul><li>Updated 41 dependencies</ul>"),
    ("outside", "<aside class='sidebar'><div id='menu'>Soup, $41 <a href='/order'>Order</a></div></aside>"),
    ("inside", "<span class='share-price'>41</span>"),
    ("inside", "<p>$41 sold out</p>"),
    ("inside", links("41st")),
    ("after", "<form><select><option>Large, $41</select><button>Buy</button></form>"),
    ("after", "<div class='card-footer'>Now £41</div>"),
    ("after", f"<div><b>$41</b>{links('same')}</div>"),
    ("after", "<div itemprop='offers'><meta itemprop='price' content='41'></div>"),
    ("outside", "<aside><p><span>&euro;</span>&nbsp;<span>41</span></p></aside>"),
    ("outside", "<div class='sidebar'>41,00 zł</div>"),
    ("outside", "<aside><span class='ProductPrice'>41.00</span></aside>"),
    ("head", "<meta property='product:price:amount' content='41'>"),
    ("head", """<script type="application/ld+json">{"offers": {"price": 41.5}}</script>"""),
    ("head", """<script type="application/ld+json">{"offers": {"lowPrice": "1,041"}}</script>"""),
]
NOISE = [
    ("head", "<link rel=stylesheet href='/a.41.css'><style>p { margin: 41px }</style><meta name=csrf content=41>"),
    ("head", """<script type="application/ld+json">{"dateModified": "2041-01-01"}</script>"""),
    ("before", "<header><a href='/'>Home</a> Offer 41: free delivery over $41</header>"),
    ("before", "<header><nav><a href='/'>Home</a></nav>Week 41</header>"),
    ("before", "<NAV><!-- a menu --><a href='/'>Section 41</a></NAV>"),
    ("before", "<div role='navigation'>Section 41</div>"),
    ("before", f"<div>{links('41st')}</div>"),
    ("before", "<div id='CookieBanner'><p>We and our 41 partners</p></div>"),
    ("inside", "<script>if (a < 41) write('</p><p>41')</script><!-- <p>41</p> --><noscript>41</noscript>"),
    ("inside", "<form><input type=hidden name=token value='a>41'></form><img src='/41.png'>"),
    ("inside", "<p>By Ann, 41 minutes ago | <b>1,041</b> views | Comments (41)</p>"),
    ("inside", "<p>vor 41 Minuten</p>"),
    ("inside", "<p><a href='/opinions'>41 review(s)</a></p>"),
    ("inside", "<p><span>By Ann</span><time>41 minutes ago</time><a href='/talk'><span>41 comments</span></a></p>"),
    ("inside", "<p>Last updated on Mar 3, 2041 at 10:41 UTC</p><p>Build 41af03c</p>"),
    ("inside", "<span class='view-count'>41</span>"),
    ("inside", "<span class='views'>41</span> <p>41 people are viewing this</p>"),
    ("inside", "<ul><li>Viewed: 41<li>Zugriffe: 41<li><i class='fa fa-eye'></i> 1.41K<li class='hits'>41</ul>"),
    ("inside", "<p><b>41</b> personnes regardent</p><p>Order within 2 hrs 41 mins for dispatch today</p>"),
    ("inside", "<p><b>Read also: <a href='/x'>The 41 best urns</a></b></p>"),
    ("inside", "<form id='form-review'>What is 41 + 1?</form><marquee>41 dead</marquee>"),
    ("inside", f"<h3>You may have missed</h3><div>{cards('41st')}</div>"),
    ("before", "<div>Friday, 10:41</div>"),
    ("inside", "<div class='ad-slot'>Save 41%</div>"),
    ("inside", f"<div><h2>Read next</h2>{links('41st', 2)}</div>"),
    ("after", f"<section class='related products'>{cards('41st', after='<span class=price>$41</span>')}</section>"),
    ("after", "<product-recommendations><meta itemprop=price content=41>Urn, $41</product-recommendations>"),
    ("after", f"<div>{links('41st')}</div>"),
    ("after", f"<div>{cards('41st')}</div>"),
    ("after", "<div id='comments'><p>I have 41 of these.</p></div>"),
    ("outside", "<div class='blogroll'><h2>Links</h2><a href='/'>Friend number 41</a></div>"),
    ("outside", "<aside><p>Tip of day 41</p></aside>"),
    ("outside", f"<aside><h2>Most read</h2>{links('41st', after='$41')}</aside>"),
    ("outside", "<footer>© 2041</footer><div class='site-footer'>Version 41</div>"),
]


@pytest.mark.parametrize("layout", ["main", "article", "div"])
class TestInEachLayout:
    @pytest.mark.parametrize(("place", "markup"), EDITS, ids=range(len(EDITS)))
    def test_an_edit_counts(self, layout, place, markup):
        assert differs(page(layout, **{place: markup}))

    @pytest.mark.parametrize(("place", "markup"), NOISE, ids=range(len(NOISE)))
    def test_the_rest_of_the_site_does_not_count(self, layout, place, markup):
        assert not differs(page(layout, **{place: markup}))

    def test_the_title_and_the_headline_count(self, layout):
        assert differs(page(layout), "Kettles", "Urns")
        assert differs(page(layout), "Descaling", "Cleaning")

    def test_white_space_entities_and_inline_markup_do_not_count(self, layout):
        assert not differs(page(layout), "><", ">\n  <")
        assert not differs(page(layout), "water leaves", "<em>wat&#101;r</em>&nbsp;\n<a href='/x'>leaves</a>")


def test_the_first_comment_or_view_does_not_count():
    texts = ["No comments", "1 comment", "2 comments", "just now", "an hour ago", "1.2k views"]
    assert len({of(page(inside=f"<p>By Ann | {text}</p>")) for text in texts}) == 1


def test_cells_do_not_run_together():
    assert differs(page(inside="<table><tr><td>1</td><td>23</td></tr></table>"), "1</td><td>2", "12</td><td>")


def test_a_headline_outside_main_counts():
    assert differs(f"<header><a href='/'>Home</a><h1>Model 41</h1></header><main>{STORY}</main>")


def test_a_post_has_a_header_of_its_own_without_article_or_h1():
    assert differs(f"<p>Notes</p><div><header><h2>Day 41</h2><a href='/ann'>Ann</a></header>{STORY}</div>")


@pytest.mark.parametrize("opening", ["<div class='post-and-ads'>", "<div class='sidebar-layout'>", "<nav>", "<form>"])
def test_a_wrapper_counts_whatever_it_is_called(opening):
    assert differs(f"<body>{opening}<p>Use 41 grams.</p>{STORY}</body>")


def test_main_is_not_trusted_if_the_text_is_elsewhere():
    assert differs(f"<main>Skip to here</main><div>{STORY}<p>Use 41 grams.</p></div>")


@pytest.mark.parametrize("layout", ["main", "div"])
def test_a_list_of_pages_or_products_counts_where_it_is_the_content(layout):
    assert differs(page(layout, story="", after=f"<div>{links('41st')}</div>"))
    assert differs(page(layout, story="", after=f"<div><h2>Latest news</h2>{cards('41st')}</div>"))
    assert differs(page(layout, after=f"<div>{cards('new', after='$41')}</div>"))


def test_other_products_do_not_count_on_a_product_page():
    story = "<p>A steel kettle that holds seven cups and switches itself off.</p><b>$20</b>"
    assert not differs(page(story=story, after=f"<div>{cards('41st', after='$41')}</div>"))


def test_a_buy_box_full_of_links_counts_beside_other_products():
    html = page(after=f"<div>{links('same')}$41</div><p>Delivery is $5.</p><div>{cards('77th', after='$77')}</div>")
    assert differs(html)
    assert not differs(html, "77", "78")


def test_a_lone_teaser_beside_a_long_article_does_not_count():
    assert not differs(page(story=STORY * 2, after=f"<div>{links('41st', 1)}</div>"))
    assert differs(page(story=STORY * 2, inside=links("41st", 1)))
    assert differs(page(story=STORY * 2, after="<a href='/buy'>Buy this kettle from us for $41</a>"))


def test_a_lone_card_after_an_article_does_not_count():
    assert not differs(page(after=cards("41st", 1)))
    assert differs(page(inside=cards("41st", 1)))
    assert differs(page(after=cards("same", 1, after="$41")))
    assert differs(page(story="<p>Welcome to our news.</p>", after=cards("41st", 1)))


@pytest.mark.parametrize("order", ["{own}{teasers}", "{teasers}{own}"])
@pytest.mark.parametrize("own", ["<table><tr><td>Cups<td>41</table>", f"<div>{SENTENCE} Use 41 grams.</div>"])
def test_text_that_shares_a_wrapper_with_teasers_counts(order, own):
    teasers = f"<div>{cards('77th')}</div>"
    html = page(after=f"<div>{order.format(own=own, teasers=teasers)}</div>")
    assert differs(html)
    assert not differs(html, "77", "78")


def test_the_tally_after_a_link_counts_only_in_prose():
    tally = "<ul><li><a href='/steel'>Steel</a> <span>(41)</span></ul>"
    assert not differs(page(after=tally))
    assert differs(page(inside=tally))
    assert differs(page(after=tally.replace("41", "2041")))


@pytest.mark.parametrize("properties", ["<table><tr><td>Cups<td>41</table>", "<dl><dt>Cups<dd>41</dl>"])
def test_properties_before_the_headline_count(properties):
    assert differs(page(before=properties))


def test_a_slogan_before_a_product_does_not_count_but_a_price_there_does():
    product = STORY + "<p>$20</p>"
    assert not differs(page(before="<div>Free delivery over $41</div>", story=product))
    assert differs(page(before="<div><b>$41</b></div>", story=product))
    assert differs(page(before="<div>This kettle is now only $41</div>"))


def test_prose_before_the_headline_counts():
    assert differs(page(before=f"<div><p>{SENTENCE * 2} Use 41 grams.</p></div>"))


@pytest.mark.parametrize(
    "headline", ["<h2>Kettles</h2>", "<h2 itemprop=headline>Urns</h2>", "<p class=pageHeading>Urns</p>"]
)
def test_a_page_without_h1_may_still_have_a_headline(headline):
    assert not differs(page(before="<div>Friday, 10:41</div>").replace("<h1>Descaling</h1>", headline))


def test_the_main_text_ends_with_a_marked_article_body():
    story = f"<p>In 77 words.</p><div itemprop='articleBody'>{STORY}</div>"
    html = page(story=story, outside="<div><h3>Saying of the day</h3><p>Count to 41.</p></div>")
    assert not differs(html)
    assert differs(html, "77", "78") and differs(html, "Hard", "Soft")


def test_products_under_a_heading_count_unless_the_page_has_its_own_price():
    popular = f"<h2>Popular</h2><div>{cards('41st', after='$41')}</div>"
    assert differs(page(before="<div>$0 - $50</div>", story=f"<p>{SENTENCE * 2}</p>", after=popular))
    assert not differs(page(story="<p>A steel kettle.</p><p>$20</p>", inside=popular))


def test_comments_do_not_count_on_a_blog_post_that_has_no_paragraphs():
    post = f"<div class='entry-content'>{SENTENCE}<br>{SENTENCE}</div>"
    assert not differs(page(story=post, after="<div id='comments'><p>I have 41.</p></div>"))


def test_replies_count_in_a_forum_whose_first_post_has_no_paragraphs():
    assert differs(page(story=f"{SENTENCE * 2}<br>" * 2, after="<div class='comment'><p>I have 41.</p></div>"))


def test_comments_count_in_a_forum():
    assert differs(page(story="", after="<div class='comment'><p>Mine lasted 41 years.</p></div>" * 3))


def test_an_unclosed_element_ends_where_a_browser_ends_it():
    assert differs(page(inside="<ul><li class='ad'>Sale<li>Use 41 grams</ul>"))
    assert differs(page(inside="<p class='share'>Share<p>Use 41 grams"))
    assert differs(page(inside="<div class='ad'/>Use 41 grams", head="<script src='a.js'/>"))


@pytest.mark.parametrize(
    "body",
    [
        "",
        "<title>A shop with a long name, and a longer slogan to follow it</title><div id=app></div>",
        "<noscript>This site needs JavaScript.</noscript><div>Loading, please wait...</div><script src=a.js></script>",
        f"<nav>{links('first')}</nav><main></main><footer>{SENTENCE}</footer>",
        f"<header><a href='/'>Shop</a></header><div id=root></div><div class='cookie-notice'>{SENTENCE}</div>",
    ],
)
def test_a_shell_cannot_be_judged(body):
    assert fingerprint(body.encode(), HTML) is None


@pytest.mark.parametrize("content_type", ["application/pdf", "text/plain", "application/json", ""])
def test_anything_else_is_judged_by_its_bytes(content_type):
    assert len({fingerprint(body, content_type) for body in (b"", b"a b", b"a  b")} - {None}) == 3


@pytest.mark.parametrize("content_type", ["", "TEXT/HTML", "application/xhtml+xml", "text/html;charset=nonsense"])
def test_html_is_known_by_its_type_or_else_its_start(content_type):
    assert fingerprint(page().encode(), content_type).digest == of(page())


@pytest.mark.parametrize(
    ("word", "encoding", "header", "head"),
    [
        ("café €", "cp1252", "text/html; charset=ISO-8859-1", ""),
        ("やかん", "shift_jis", "text/html", "<meta charset='Shift_JIS'>"),
        ("чайник", "utf-16", "text/html", ""),
    ],
)
def test_the_encoding_does_not_count(word, encoding, header, head):
    html = page(head=head, inside=word)
    assert fingerprint(html.encode(encoding), header).digest == of(html)


def test_an_edit_shows_in_text_that_cannot_be_decoded():
    one, other = (page(inside=word).encode("cp1251") for word in ("чай", "сок"))
    assert fingerprint(one, HTML) != fingerprint(other, HTML)


@pytest.mark.parametrize(
    "unit",
    ["<div>", "<a href='/'><b>x", "</x>", "<a ", "<a b='", "<nav>", "<svg>", "<script ", "<!--", "&#9", "9", "\0"],
)
def test_hostile_markup_hides_no_edit_before_it(unit):
    assert differs(f"<p>{SENTENCE} Use 41 grams.</p>&#" + unit * 20_000)


def test_text_counts_at_any_depth():
    assert differs("<div>" * 5000 + "<p>Use 41 grams of acid.</p>")


def test_no_damage_raises():
    chance = random.Random(1)
    whole = page(inside="".join(markup for _, markup in EDITS + NOISE)).encode()
    for _ in range(200):
        body = bytearray(whole[: chance.randrange(1, len(whole))])
        for _ in range(20):
            body[chance.randrange(len(body))] = chance.choice(b"<>/\"'=&!- \0\xff")
        charset = chance.choice(["utf-8", "utf-16", "utf-7", "iso-2022-jp", "idna", "hex", "unicode_escape"])
        result = fingerprint(bytes(body), f"text/html; charset={charset}")
        assert result is None or len(result.digest) == 8


def test_markup_is_told_from_text_as_lxml_tells_it():
    parts = [
        *("word", "a < b", "a > b", "&amp;", "&copy ", "it's", '"', "<3", "<!-- <p> -- -->", "<!-->", "<?php 1 ?>"),
        *("<b>", "</b>", "<br/>", "<DIV a=b>", "</div >", '<i a="x>y">', "<i a = 'x\">'>", '<i a="b"">', "<i a=b'c>"),
        *("<script>a<b; '</p>'</script>", "<STYLE>a>b</STYLE >", '<a href="/a>b">', "</a>", '<img alt=">">'),
    ]
    chance = random.Random(1)
    for _ in range(300):
        html = SENTENCE + " ".join(chance.choices(parts, k=12))
        root = etree.HTML(html)
        etree.strip_elements(root, "script", "style", with_tail=False)
        assert "".join("".join(main_text(html).lines).split()) == "".join(root.xpath("string()").split()), html


@pytest.mark.parametrize("heading", ["Customers who bought this product also purchased...", "Kunden kauften auch:"])
def test_what_other_customers_bought_does_not_count(heading):
    def product(other):
        links = "".join(f'<div><a href="/{number}">{other} {number}</a></div>' for number in range(3))
        return f"<div><h1>Kettle</h1><h2>$20</h2><div>{STORY}<div><h2>{heading}</h2>{links}</div></div></div>"

    assert of(product("Teapot")) == of(product("Toaster"))
