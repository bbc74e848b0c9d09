import pytest

from harvester.core.settings import Options
from harvester.formats.notes import Notes
from harvester.formats.robots import Robots, product_token
from harvester.formats.sitemap_lines import named_sitemaps
from harvester.formats.urls import normalize
from tests.formats.files import SITE, A, B, C

MAP = f"{SITE}/maps/m.xml"


def named(text):
    address, notes = f"{SITE}/robots.txt", Notes()
    found = named_sitemaps(Robots(text).text, address, lambda one: normalize(one, address, SITE), notes)
    return found, [problem.code for problem in notes.problems(address)]


@pytest.mark.parametrize(
    "text",
    [
        f"Sitemap: {A}\nUser-agent: other\nSitemap: {B}\nSitemap: {A}",
        f"\ufeffSITEMAP:{A}\r\tsite-map : {B} # shop\r",
        "Sitemap: /a\r\nSitemap: shop.test/b\r\n",
        f"Sitemap: {A}, {B}",
        f'Sitemap: <{A}>\nSitemap: "{B}"',
        f"Sitemap: {A}<br>\nSitemap: {B}</p>",
        f"# Sitemap: /c\nDisallow: /sitemap:/c\nSitemap:\n/c\nSitemap: /robots.txt\nSitemap: {A}\nSitemap: {B}",
    ],
)
def test_sitemap_lines(text):
    assert named(text) == ([A, B], [])


@pytest.mark.parametrize(
    "line",
    [
        *(f"{label}{MAP}" for label in ("", "  ", "sitemap ", "SITEMAP\t", "Sitemap = ", "Sitemap; ", "Sitemap - ")),
        *(
            f"{label} {MAP}"
            for label in ("XML Sitemap:", "News-Sitemap:", "Sitemap index:", "Sitemap 2:", "Sitemap\uff1a")
        ),
        f"Our sitemap is at {MAP}",
        f"Disallow: /cart Sitemap: {MAP}",
        f"User-agent: * Sitemap: {MAP} # new",
        f"<{MAP}>",
        "Sitemap /maps/m.xml",
        "Sitemap:\n/maps/m.xml",
    ],
)
def test_loosely_named_sitemap_is_read_and_reported(line):
    assert named(f"User-agent: *\nDisallow:\n{line}\n") == ([MAP], ["bad-sitemap-line"])


@pytest.mark.parametrize("label", ["Sitemap ", "XML sitemap: ", "Sitemap:\n"])
def test_a_label_vouches_for_any_address(label):
    assert named(label + A) == ([A], ["bad-sitemap-line"])


@pytest.mark.parametrize(
    "line",
    [
        *(f"{mark} {label}{MAP}" for mark in ("#", "//", ";", "<!--", "Allow: / #") for label in ("", "Sitemap: ")),
        *(f"{key}: {value}" for key in ("Disallow", "Allow", "Host", "Noindex") for value in (MAP, "/sitemap.xml")),
        f"Disallow: /sitemap {MAP}",
        f"User-agent: SitemapBot Disallow: {MAP}",
        "Disallow:\n/private.xml",
        f"{SITE}/",
        f"{SITE}/careers",
        "https://sitemaps.test/protocol",
        "Sitemap made by https://sitemaps.test/generator",
        f"HTML sitemap: {SITE}/sitemap.html",
    ],
)
def test_look_alikes_name_no_sitemap(line):
    assert named(f"User-agent: *\n{line}\n") == ([], [])


@pytest.mark.parametrize(
    ("rules", "path", "by_the_rfc", "by_google"),
    [
        ("Crawl-delay: 1\nUser-agent: BadBot\nDisallow: /", "/a", False, False),
        ("Unknown: 1\nSitemap: /s.xml\n\nUser-agent: BadBot\nDisallow: /", "/a", False, False),
        ("Disallow:\nUser-agent: BadBot\nDisallow: /", "/a", True, True),
        ("Allow: /en/\nDisallow: /*?", "/en/b?c=1", True, True),
        ("Disallow: /*?", "/a%3Fb", True, True),
        ("Disallow: /a%3fb", "/a?b", True, True),
        ("Disallow: /a%3fb", "/a%3Fb", False, False),
        ("Disallow: /a\nAllow: /a", "/a", True, True),
        ("Disallow: /*.php$", "/a.php.php", False, False),
        ("Disallow: /*.php$", "/a.php?b", True, True),
        ("Disallow: /a$b", "/a$b", False, False),
        ("Disallow: /caf\xe9", "/caf%C3%A9", False, False),
        ("Disallow:\nUSER-AGENT bot\nDisallow: /", "/a", False, False),
        ("Disalow /a", "/a", False, False),
        ("Disallow: /baz", "/%62%61%7A", False, True),
        ("Disallow: /a%2A", "/a*", False, True),
        ("Disallow: /a b", "/a%20b", False, True),
        ("Disallow: /\nAllow: /a/index.html", "/a/", False, True),
        ("Disallow:\nUser-agent: bot2\nDisallow: /", "/a", True, False),
    ],
)
def test_verdicts(rules, path, by_the_rfc, by_google):
    robots = Robots(f"User-agent: *\n{rules}")
    assert robots.allows(SITE + path, "bot") == by_the_rfc
    assert robots.rules("bot", as_google=True).disallowed([SITE + path]) == ([] if by_google else [0])


def test_crawl_delay_is_for_the_agents_just_above_it():
    robots = Robots("User-agent: a\nUser-agent: b\nCrawl-delay: 9\nUser-agent: *\nDisallow: /x\nCrawl-delay: 1")
    assert list(map(robots.crawl_delay, "abc")) == [9, 9, 1]


def test_own_group_and_longest_rule_win():
    robots = Robots("User-agent: *\nDisallow: /\n\nUser-agent: harvester\nDisallow: /a\nAllow: /a/*.xml$\n")
    assert [robots.allows(url, "Harvester/1.0") for url in (A, f"{A}/s.xml", B)] == [False, True, True]
    assert not robots.allows(B, "other")


def test_rule_of_many_wildcards_is_answered():
    assert Robots(f"User-agent: *\nDisallow: /{'*a' * 50}b").allows(f"{SITE}/{'a' * 500}", "harvester")


@pytest.mark.parametrize(("text", "seconds"), [("2.5", 2.5), ("-1", 0), ("nan", 0), ("soon", 0)])
def test_crawl_delay(text, seconds):
    assert Robots(f"User-agent: *\nCrawl-delay: {text}").crawl_delay("harvester") == seconds


@pytest.mark.parametrize(
    ("group", "binds"),
    [
        *((name, True) for name in ("Harvester", "HARVESTER/1.0", "harvester 2", "Harvester*", "*", "harvester # us")),
        *((name, False) for name in ("Harvest", "H", "Harvester-News", "Harvester2", "EmailHarvester", "rq", "0.1.0")),
    ],
)
@pytest.mark.parametrize("line", ["User-agent: ", " useragent:", "User agent : "])
def test_group_is_matched_on_the_whole_product_token(line, group, binds):
    robots = Robots(f"{line}{group}\nDisallow: /\nCrawl-delay: 2")
    assert (robots.allows(A, Options.user_agent), robots.crawl_delay(Options.user_agent)) == (not binds, 2 * binds)


def test_groups_of_one_product_are_merged_and_outrank_the_star():
    robots = Robots("User-agent: *\nDisallow: /\nUser-agent: h/1\nDisallow: /a\nUser-agent: H/2\nDisallow: /b")
    assert [robots.allows(url, "h/3") for url in (A, B, C)] == [False, False, True]


@pytest.mark.parametrize(
    "agent",
    [
        "ExampleBot",
        "ExampleBot/2.1 (+https://other.test/bot)",
        "ExampleBot me@other.test",
        "Mozilla/5.0 (compatible; ExampleBot/0.1; https://other.test/bot)",
        "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; ExampleBot/1.0) Chrome/120 Safari/537.36",
        "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/130.0 ExampleBot/1.0",
    ],
)
def test_product_token(agent):
    assert product_token(agent) == "examplebot"
