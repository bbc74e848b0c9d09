import pytest

from harvester.formats.robots import Robots
from tests.formats.files import SITE, A, B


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
    assert Robots(text).sitemaps(f"{SITE}/robots.txt", SITE) == [A, B]


def test_own_group_and_longest_rule_win():
    robots = Robots("User-agent: *\nDisallow: /\n\nUser-agent: harvester\nDisallow: /a\nAllow: /a/*.xml$\n")
    assert [robots.allows(url, "Harvester/1.0") for url in (A, f"{A}/s.xml", B)] == [False, True, True]
    assert not robots.allows(B, "other")


def test_rule_of_many_wildcards_is_answered():
    assert Robots(f"User-agent: *\nDisallow: /{'*a' * 50}b").allows(f"{SITE}/{'a' * 500}", "harvester")


@pytest.mark.parametrize(("text", "seconds"), [("2.5", 2.5), ("-1", 0), ("nan", 0), ("soon", 0)])
def test_crawl_delay(text, seconds):
    assert Robots(f"User-agent: *\nCrawl-delay: {text}").crawl_delay("harvester") == seconds
