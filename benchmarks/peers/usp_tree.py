"""ultimate-sitemap-parser, going through every page of each site's tree."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from usp.tree import sitemap_tree_for_homepage

# The library makes one request at a time. Threads let it have as many in flight as Scrapy does.
THREADS = 128


def count(root: str) -> int:
    # robots.txt names every sitemap here, so its fourteen guesses would only slow it down.
    tree = sitemap_tree_for_homepage(f"{root}/", use_known_paths=False)
    return sum(1 for _ in tree.all_pages())


def main(roots: list[str]) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        print(sum(pool.map(count, roots)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_text().split())
