"""Writes sets of sitemaps: an index and its shards for each host. Knows no Redis."""
