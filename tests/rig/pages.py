"""Sites with pages for --verify to check."""

import re

from harvester.admin import describe
from tests.rig.events import Events, applied, stored
from tests.rig.web import Reply, urlset

JAN, FEB, MAR = (f"2026-0{month}-01T00:00:00Z" for month in (1, 2, 3))


def page(text, build="", **reply):
    """`build` shows only in the footer and the name of a script."""
    prose = f"<p>{text} This paragraph is here so that the page has enough words in it to be judged by them.</p>" * 3
    html = (
        f"<!doctype html><html><head><title>A page</title><script src='/app.{build}.js'></script></head>"
        f"<body><nav><a href='/'>Home</a></nav><main><h1>A page</h1>{prose}</main><footer>Build {build}</footer>"
    )
    return Reply(html, **{"headers": {"Content-Type": "text/html"}} | reply)


class Published:
    """A site of numbered pages, and a consumer of its events."""

    def __init__(self, fleet, site, pages=12, lastmod=JAN):
        self.site, self._held = site, {}
        self.dates = {f"/{number}": lastmod for number in range(pages)}
        self.texts = {path: f"Page {path}." for path in self.dates}
        self.move_to(fleet)
        self.deploy()

    def move_to(self, fleet):
        self.fleet, self._group = fleet, Events(fleet, re.sub(r"\W+", "-", self.site.root), self.site)

    def deploy(self, build="", stamp=None):
        """With `stamp`, every page gets that date."""
        self.dates = {path: stamp or lastmod for path, lastmod in self.dates.items()}
        self.site.files = {path: page(self.texts[path], build) for path in self.dates}
        self.site.files["/sitemap.xml"] = urlset(*(f"{path} {date or ''}".strip() for path, date in self.dates.items()))

    def harvest(self, **options):
        self.site.requests.clear()
        self.summary = self.fleet.harvest(self.site, **{"verify": True} | options)
        return self.changes()

    def changes(self):
        """The evidence of each new `changed` event, by its path. The consumer must equal the store."""
        self.events = self._group.read()
        assert applied(self.events, self._held) == stored(self.fleet, self.site)
        changed = [event for event in self.events if event["op"] == "changed"]
        said = {event["url"].removeprefix(self.site.root): event["evidence"] for event in changed}
        assert len(said) == len(changed)
        return said

    @property
    def pages_asked(self):
        return sorted(path for path in self.site.asked if path[1:].isdigit())

    @property
    def status(self):
        return describe.site(self.fleet.store, self.site.root)

    @property
    def verdict(self):
        return next(file["dates"] for file in self.status["sitemaps"] if file["urls"])
