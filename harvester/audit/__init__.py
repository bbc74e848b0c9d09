"""Audits sitemaps against the protocol, for `harvester check`."""
