"""Scrapy's SitemapSpider, tuned for speed. It fetches no page and stores nothing.

It yields each entry as an item. Most of its time then goes on carrying items through the engine, so with
`--no-items` it only parses and counts them, which is the least that it can do.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from scrapy.crawler import CrawlerProcess
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.settings import default_settings
from scrapy.spiders import SitemapSpider
from scrapy.utils.sitemap import Sitemap


class QuietFormatter(LogFormatter):
    def scraped(self, *args: Any, **kwargs: Any) -> Any:
        return None  # otherwise a message is prepared for every item, whatever the log level


SETTINGS = {
    "CONCURRENT_ITEMS": 1,
    "CONCURRENT_REQUESTS": 128,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 2,
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "COOKIES_ENABLED": False,
    # The default queue looks over every waiting host for each request, which is slower on many sites.
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "LOG_FORMATTER": QuietFormatter,
    "LOG_LEVEL": "ERROR",
    # None of these is needed to read sitemaps, and several cost time on every item.
    "EXTENSIONS": dict.fromkeys(default_settings.EXTENSIONS_BASE),
    "SPIDER_MIDDLEWARES": dict.fromkeys(default_settings.SPIDER_MIDDLEWARES_BASE),
}


class EntrySpider(SitemapSpider):
    name = "entries"
    yields_items = True
    found = 0

    def _parse_sitemap(self, response: Response) -> Iterable[Any]:
        # The public hooks can only turn an entry into a request for its page, which is far slower than an item.
        if response.url.endswith("/robots.txt"):
            return super()._parse_sitemap(response)
        sitemap = Sitemap(self._get_sitemap_body(response) or b"")
        return self._items(sitemap) if sitemap.type == "urlset" else super()._parse_sitemap(response)

    def _items(self, sitemap: Sitemap) -> Iterator[dict[str, Any]]:
        for entry in sitemap:
            self.found += 1
            if self.yields_items:
                yield entry


def main(roots: list[str], yields_items: bool) -> None:
    process = CrawlerProcess(SETTINGS)
    crawler = process.create_crawler(EntrySpider)
    process.crawl(crawler, sitemap_urls=[f"{root}/robots.txt" for root in roots], yields_items=yields_items)
    process.start()
    assert isinstance(crawler.spider, EntrySpider)
    print(crawler.spider.found)


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_text().split(), yields_items="--no-items" not in sys.argv)
