"""The demo's made-up sites."""

import gzip
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MANUAL_PAGES = 40

_XMLNS = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


@dataclass
class DemoSite:
    about: str
    files: dict[str, str]
    """By path. ROOT stands for the site's address."""
    otherwise: int = 404


def sites() -> list[DemoSite]:
    shards = {f"/products-{n}.xml.gz": _products(range(n * 5000, (n + 1) * 5000)) for n in range(4)}
    posts = "".join(f"<url><loc>ROOT/read?post={n}&lang=en</loc></url>" for n in range(120))
    feed = "".join(f"<item><link>ROOT/note/{n}</link></item>" for n in range(15))
    stories = "".join(f"ROOT/story/{n}\n" for n in range(800))
    return [
        DemoSite("a shop, with an index of gzipped shards", {"/sitemap.xml": _index(shards), **shards}),
        DemoSite(
            "a blog, with broken XML and a feed",
            {
                "/robots.txt": "Sitemap: ROOT/feed\n",
                "/sitemap.xml": f"<urlset {_XMLNS}>{posts}</urlset>",
                "/feed": f"<rss><channel>{feed}</channel></rss>",
            },
        ),
        DemoSite(
            "a newspaper, with a dead link in its index",
            {"/sitemap.xml": _index(["/new.txt", "/old.txt"]), "/new.txt": stories},
        ),
        DemoSite("a site that turns robots away", {}, otherwise=403),
    ]


def restock(shop: DemoSite) -> None:
    """Two products go, three arrive, and one is edited."""
    shop.files["/products-0.xml.gz"] = _products([*range(2, 5000), 20_000, 20_001, 20_002]).replace("-05-", "-06-", 1)


def manual() -> DemoSite:
    site = DemoSite("a manual", {})
    _build(site, "2026-05-01", edited=())
    return site


def rebuild(site: DemoSite) -> None:
    """Two of the manual's pages are edited, and its generator gives every page a new date and a new footer."""
    _build(site, "2026-06-01", edited=(7, 21))


def _build(site: DemoSite, date: str, edited: tuple[int, ...]) -> None:
    for number in range(MANUAL_PAGES):
        setting = "on" if number in edited else "off"
        text = f"<p>This chapter explains setting {number}, which is {setting} unless you say otherwise.</p>" * 5
        site.files[f"/chapter/{number}"] = (
            f"<!doctype html><title>Chapter {number}</title><main>{text}</main><footer>Built on {date}</footer>"
        )
    entries = (f"<url><loc>ROOT/chapter/{n}</loc><lastmod>{date}</lastmod></url>" for n in range(MANUAL_PAGES))
    site.files["/sitemap.xml"] = f"<urlset {_XMLNS}>{''.join(entries)}</urlset>"


@contextmanager
def serving(site: DemoSite) -> Iterator[str]:
    """Serve the site on loopback, and yield its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = site.files.get(self.path, "").replace("ROOT", root).encode()
            self.send_response(200 if self.path in site.files else site.otherwise)
            self.end_headers()
            self.wfile.write(gzip.compress(body, 1) if self.path.endswith(".gz") else body)

        def log_message(self, *_: object, **__: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        root = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield root
        finally:
            server.shutdown()


def _products(numbers: Iterable[int]) -> str:
    entry = "<url><loc>ROOT/product/{}</loc><lastmod>2026-05-{:02}</lastmod><priority>0.8</priority></url>"
    return f"<urlset {_XMLNS}>{''.join(entry.format(n, n % 28 + 1) for n in numbers)}</urlset>"


def _index(paths: Iterable[str]) -> str:
    children = "".join(f"<sitemap><loc>ROOT{path}</loc></sitemap>" for path in paths)
    return f"<sitemapindex {_XMLNS}>{children}</sitemapindex>"
