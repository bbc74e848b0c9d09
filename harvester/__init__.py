"""Harvester: every URL that a site's sitemaps list, and what changed since last time."""

__version__ = "0.1.0"
