"""The made-up sites of the released stores. `record.py` and the tests serve the same ones."""

from tests.rig.web import XMLNS, index, redirect, urlset

FEED = """<rss version="2.0"><channel>
<item><link>ROOT/post</link><pubDate>Mon, 05 Jan 2026 10:00:00 GMT</pubDate></item></channel></rss>"""
RICH = f"""<urlset {XMLNS} xmlns:x="http://www.w3.org/1999/xhtml"
xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"><url><loc>ROOT/café</loc>
<lastmod>2026-01-02T03:04:05+01:00</lastmod><changefreq>daily</changefreq><priority>0.8</priority>
<x:link rel="alternate" hreflang="de" href="ROOT/de"/><image:image><image:loc>ROOT/a.png</image:loc></image:image>
</url></urlset>"""
FORMATS = {"9f75b89": 1, "431ba89": 2}
TOKEN_ROOT = "http://token.test/map.xml?token=S3CRET"
CDN = "http://cdn.first-run.test"
BULK = [f"/old/{number}" for number in range(700)]
REST = [f"/kept/{number}" for number in range(400)]


def root(name):
    return f"http://{name}.test"


def _one(*pages):
    return {"/sitemap.xml": urlset(*pages)}


def _shards(**files):
    children = {f"/{name}.xml": body for name, body in files.items()}
    return {"/sitemap.xml": index(*children), **children}


AT_FIRST = {
    "auto": _shards(rich=RICH, plain=urlset("/a 2026-01-01", "/b 2026-01-01", "/c")),
    "big": _shards(one=urlset(*(f"/{number}" for number in range(2000))), two=urlset("/last")),
    "daily": _one("/a"),
    "fixed": _one("/a", "/private/b"),
    "start": {"/news/map.xml": urlset("/news/a"), **_one("/never-asked-for")},
    "feed": {"/robots.txt": "Sitemap: ROOT/rss", "/rss": FEED},
    "failed": {"/robots.txt": 500},
    "held": _shards(one=urlset("/a", "/gone"), two=urlset("/b")),
    "halved": _shards(bulk=urlset(*BULK), rest=urlset(*REST)),
    "second-run": _shards(
        read=urlset("/same 2026-01-01", "/redated 2026-01-01", "/gone", "/moved"), leased=urlset("/b 2026-01-01")
    ),
    "finishing": _one("/redated 2026-01-01", "/gone", "/same"),
}
"""What each site served in its first run, which ended."""

NOW = AT_FIRST | {
    "held": _shards(one=urlset("/a"), two=urlset("/b")),
    "halved": _shards(rest=urlset(*REST)),
    "second-run": _shards(
        read=urlset("/same 2026-01-01", "/redated 2026-02-02", "/new"), leased=urlset("/b 2026-02-02", "/moved", "/c")
    ),
    "finishing": _one("/redated 2026-02-02", "/same"),
    "first-run": _shards(read=urlset("/a"), leased=urlset("/b"), parked=redirect(f"{CDN}/target.xml")),
    "queued-discover": _one("/a"),
    "queued-read": _one("/a"),
    "queued-finish": {"/map.xml": urlset("/a")},
}
"""What each serves when the store is dumped, but for the faults that `record.py` puts in."""


def _feed(*paths):
    items = "".join(f"<item><link>ROOT{path}</link></item>" for path in paths)
    return {"/robots.txt": "Sitemap: ROOT/rss", "/rss": f'<rss version="2.0"><channel>{items}</channel></rss>'}


SECOND = {
    "visited": (
        _shards(
            one=urlset("/same 2026-01-01", "/told 2026-01-01", "/gone", "/moved 2026-01-01"),
            two=urlset("/back 2026-03-03"),
        ),
        _shards(
            one=urlset("/same 2026-01-01", "/told 2026-02-02", "/new 2026-02-02"),
            two=urlset("/back 2026-01-01", "/moved 2026-02-02"),
        ),
    ),
    "news": (_feed("/old", "/kept"), _feed("/kept", "/new")),
    "paused": (_one("/a"),) * 2,
    "token": ({"/map.xml?token=S3CRET": urlset("/a")},) * 2,
}
"""The sites that only the store of format 2 has: what each served at first, and what it serves now."""


def second_sites(web, edition):
    return {name: web.site(editions[edition], root(name)) for name, editions in SECOND.items()}


def serve(web, files):
    web.site({"/target.xml": urlset(root("first-run") + "/c")}, CDN)
    return {name: web.site(own, root(name)) for name, own in files.items()}
