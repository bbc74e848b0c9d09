"""Runs the crawl's steps in threads of this process, with no Redis: for the library and the audit."""
