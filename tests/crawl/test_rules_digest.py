from dataclasses import dataclass

from harvester.core.settings import Options, option
from harvester.crawl.records import Home
from harvester.crawl.scope import rules_digest

HOME = Home("https://a.test")
FILTERS = {"scope": "directory", "include": ["a"], "exclude": ["b"], "sitemap_include": ["c"], "sitemap_exclude": ["d"]}
LIMITS = {"max_bytes": 5, "max_gzip_layers": 1, "max_sitemaps": 6, "max_urls": 7, "max_url_length": 8, "retries": 9}


@dataclass(frozen=True)
class LaterOptions(Options):
    depth: int = option(1, "Choosing", "", rereads=True)
    patience: int = option(1, "Requests", "")


def test_digests_change_only_on_purpose():
    """A new digest has every stored file read again."""
    assert rules_digest(Options(), HOME) == "6bd9795ede3f"
    assert rules_digest(Options.of(**FILTERS, **LIMITS), HOME) == "6bc2c3610813"


def test_new_option_counts_only_when_it_is_given_and_changes_what_is_read():
    usual = rules_digest(Options(), HOME)
    assert rules_digest(LaterOptions(), HOME) == rules_digest(LaterOptions(patience=2), HOME) == usual
    assert len({usual, rules_digest(LaterOptions(depth=2), HOME), rules_digest(LaterOptions(depth=3), HOME)}) == 3
