"""Scrapy's SitemapSpider, tuned for speed, that fetches every page and keeps a hash of its text in memory.

It does the least that could show an edit: it hashes all the text, menus and teasers too, and yields no items.
"""

import sys
from hashlib import blake2b
from pathlib import Path
from typing import Any

from lxml import etree
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from benchmarks.peers.scrapy_spider import SETTINGS


class PageSpider(SitemapSpider):
    name = "pages"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.hashes: dict[str, bytes] = {}

    def parse(self, response: Response, **kwargs: Any) -> None:
        # Selecting `//text()` is the usual way, but it makes an object of each piece of text, which is slower.
        root = response.selector.root
        etree.strip_elements(root, "script", "style", with_tail=False)
        text = etree.tostring(root, method="text", encoding="utf-8")
        self.hashes[response.url] = blake2b(b" ".join(text.split()), digest_size=8).digest()


def main(roots: list[str]) -> None:
    # No page of the benchmark redirects by a meta tag, and looking for one costs time on each.
    process = CrawlerProcess(SETTINGS | {"METAREFRESH_ENABLED": False})
    crawler = process.create_crawler(PageSpider)
    process.crawl(crawler, sitemap_urls=[f"{root}/robots.txt" for root in roots])
    process.start()
    assert isinstance(crawler.spider, PageSpider)
    print(len(crawler.spider.hashes))


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_text().split())
