import pytest

from harvester.core.settings import Options
from harvester.formats.robots import Robots, product_token
from harvester.formats.urls import normalize
from tests.formats.files import SITE, A, B, C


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
    assert Robots(text).sitemaps(f"{SITE}/robots.txt", lambda one: normalize(one, f"{SITE}/robots.txt", SITE)) == [A, B]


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
@pytest.mark.parametrize("line", ["User-agent: ", " useragent:", "User agent : ", "USER-AGENT "])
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
