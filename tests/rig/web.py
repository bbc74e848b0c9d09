"""A loopback server that plays any number of sites: as itself, or as the proxy to made-up hosts."""

import itertools
import os
import threading
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.servers import free_port

XMLNS = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
PAGE = "<!doctype html><html><body>Hello</body></html>"
BOT_CHECKS = {
    "Cloudflare": "<html><title>Just a moment...</title><script>(function(){window._cf_chl_opt={cType:1}})()</script>",
    "AWS WAF": '<html><head><script type="text/javascript">\nwindow.gokuProps = {"key": "1"};</script></head></html>',
    "Imperva": '<html>\n<head>\n<script src="/_Incapsula_Resource?SWJIYLWA=1">\n</script>\n<body>\n</body></html>',
    "DataDome": '<html><body><script data-cfasync="false" src="https://ct.captcha-delivery.com/c.js"></script></html>',
    "Anubis": '<!doctype html><html><script id="anubis_challenge" type="application/json">{}</script></html>',
}

_numbers = defaultdict(itertools.count)


@dataclass
class Reply:
    """In a text body and in headers, ROOT stands for the site's address."""

    body: object = ""  # text, bytes, or an iterator of bytes, which is sent with no length
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    etag: bool = True


@dataclass
class Request:
    url: str
    headers: dict
    began: float
    ended: float = float("inf")
    status: int = 0


def urlset(*pages):
    """A page is a path or a URL, with its lastmod after a space."""
    return f"<urlset {XMLNS}>\n{''.join(_entry('url', page) for page in pages)}</urlset>"


def index(*children):
    return f"<sitemapindex {XMLNS}>\n{''.join(_entry('sitemap', child) for child in children)}</sitemapindex>"


def feed(*pages):
    return f"<rss><channel>{''.join(f'<item><link>ROOT{page}</link></item>' for page in pages)}</channel></rss>"


def news(*pages):
    entries = (f"<url><loc>ROOT{page}</loc><n:news><n:title>Title</n:title></n:news></url>" for page in pages)
    return f'<urlset {XMLNS} xmlns:n="http://www.google.com/schemas/sitemap-news/0.9">{"".join(entries)}</urlset>'


def redirect(to, **headers):
    return Reply(status=302, headers={"Location": to, **headers})


def in_turn(*replies):
    """A route that gives each reply once, and then the last for good."""
    turns = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda _request: next(turns)


def most_at_once(requests):
    return max(sum(other.began <= one.began < other.ended for other in requests) for one in requests)


def _entry(tag, page):
    loc, _, lastmod = page.partition(" ")
    lastmod = lastmod and f"<lastmod>{lastmod}</lastmod>"
    return f"<{tag}><loc>{'ROOT' * loc.startswith('/')}{loc}</loc>{lastmod}</{tag}>\n"


def _new_root():
    """Shards and cluster slots go by name, so the sites that a test makes are named alike in any order of tests."""
    test = zlib.crc32(os.environ.get("PYTEST_CURRENT_TEST", "").encode())
    return f"http://site{test:x}-{next(_numbers[test])}.test"


class Site:
    """`files` maps a path to a body, a status, a `Reply`, or a function from the `Request` to one of those."""

    def __init__(self, root, files):
        self.root, self.files, self.requests = root, dict(files), []
        self.otherwise = 404

    def shards(self, **files):
        """Serve just an index, with a child for each keyword."""
        children = {f"/{name}.xml": body for name, body in files.items()}
        self.files = {"/sitemap.xml": index(*children), **children}
        return self

    @property
    def asked(self):
        return [request.url.removeprefix(self.root) for request in self.requests]

    def paths(self, urls):
        return sorted(url.removeprefix(self.root) for url in urls)


class Web(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.sites = {}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def site(self, files=(), root=None):
        """A made-up site, for clients that use this server as their proxy."""
        root = root or _new_root()
        self.sites[root] = Site(root, files)
        return self.sites[root]

    def own_site(self, files=()):
        return self.site(files, self.address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = self.server.address + self.path if self.path.startswith("/") else self.path
        root = "/".join(url.split("/")[:3])
        site = self.server.sites.get(root) or Site(root, {})
        request = Request(url, dict(self.headers), time.monotonic())
        site.requests.append(request)
        reply = site.files.get(url.removeprefix(root), site.otherwise)
        reply = reply(request) if callable(reply) else reply
        if not isinstance(reply, Reply):
            reply = Reply(status=reply) if isinstance(reply, int) else Reply(reply)
        time.sleep(reply.delay)
        self._send(reply, root, request)

    def _send(self, reply, root, request):
        body = reply.body.replace("ROOT", root).encode() if isinstance(reply.body, str) else reply.body
        request.status, headers = reply.status, {}
        if isinstance(body, bytes):
            if reply.etag and reply.status == 200:
                headers["ETag"] = f'"{zlib.crc32(body)}"'
                if self.headers["If-None-Match"] == headers["ETag"]:
                    request.status, body = 304, b""
            headers["Content-Length"] = str(len(body))
        headers |= reply.headers
        self.close_connection = not isinstance(body, bytes) or int(headers["Content-Length"]) != len(body)
        request.ended = time.monotonic()  # before the client can know, so that an overlap is a real one
        if request.status:  # 0: the body is the whole response
            self.send_response(request.status)
            for name, value in headers.items():
                self.send_header(name, value.replace("ROOT", root))
            self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    def log_message(self, *_):
        pass
