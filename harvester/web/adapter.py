"""The transport adapter that sends all of Harvester's requests. It keeps a pool of guarded connections to each origin.

`send` is called directly. A `requests.Session` would add only cookies, redirects and `.netrc`, none of which is wanted,
at the cost of CPU time for every request.
"""

import resource
import threading
from functools import lru_cache
from http.client import BadStatusLine
from typing import Any
from urllib.parse import unquote
from weakref import WeakSet

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from harvester.formats import urls
from harvester.web import tls
from harvester.web.attempt import Attempt, Resumption, current
from harvester.web.connection import POOL_CLASSES
from harvester.web.routes import Route

_MOST_ORIGINS = 1024
_MOST_IDLE_CONNECTIONS = 8  # to one origin


class GuardedAdapter(HTTPAdapter):
    """Its hooks take the proxy and the certificates from the current attempt, not from the arguments of `send`."""

    def __init__(self) -> None:
        super().__init__(max_retries=urllib3.Retry(total=False))
        self._open_pools: WeakSet[urllib3.HTTPConnectionPool] = WeakSet()
        # An origin has two connections as a rule, so this leaves half of the process's file descriptors free.
        most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        most_origins = _MOST_ORIGINS if most_files < 0 else min(_MOST_ORIGINS, most_files // 4)
        # urllib3's own look-up of a pool costs as much as a request.
        self._pool = lru_cache(most_origins)(self._new_pool)
        self._making_pool = threading.Lock()
        self._manager = lru_cache(16)(_new_manager)

    def send_attempt(self, attempt: Attempt) -> urllib3.BaseHTTPResponse:
        # The URL is already normal and the headers are checked, so there is nothing for `prepare` to do.
        request = requests.PreparedRequest()
        request.method, request.url, request.body = "GET", attempt.bare_url, attempt.body
        request.headers = CaseInsensitiveDict(attempt.headers)
        if attempt.body is not None:
            request.method, request.headers["Content-Length"] = "POST", str(len(attempt.body))

        while True:
            attempt.is_sent = attempt.reuses_connection = False
            try:
                raw: urllib3.BaseHTTPResponse = self.send(request, stream=True, timeout=attempt.idle_timeout).raw
                return raw
            except requests.ConnectionError as error:
                # Stray bytes of the last response came too late to be seen. That connection is now closed: ask again.
                is_garbled = any(type(cause) is BadStatusLine for cause in error.args[0].args)
                if not (attempt.reuses_connection and is_garbled):
                    raise

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> urllib3.HTTPConnectionPool:
        attempt = current.get()
        origin, options = urls.origin(attempt.url), attempt.options
        trust = tls.Trust(options.ca_bundle, options.insecure) if origin.startswith("https:") else None
        pool, attempt.resumption = self._pool(origin, attempt.route.proxy, trust)
        return pool

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The pool's TLS context does this. requests would load the certificates again for every connection."""

    def request_url(self, *_: Any, **__: Any) -> str:
        attempt = current.get()
        # Only a proxy that forwards the request is told the whole URL. An https request goes through a tunnel.
        return attempt.bare_url if attempt.route.http_proxy and attempt.url.startswith("http:") else attempt.target

    def build_response(self, req: requests.PreparedRequest, resp: Any) -> requests.Response:
        """Only `raw` is read. requests would also copy the headers and parse the cookies."""
        response = requests.Response()
        response.raw = resp
        return response

    def close(self) -> None:
        for pool in list(self._open_pools):
            pool.close()

    def _new_pool(
        self, origin: str, proxy: str | None, trust: tls.Trust | None
    ) -> tuple[urllib3.HTTPConnectionPool, Resumption]:
        with self._making_pool:  # or every thread of a new worker would load the certificates
            manager = self._manager(Route(proxy).http_proxy, trust)
            pool = manager.connection_from_url(origin)
            # It must not be given out again. An origin needs a pool of its own for each SOCKS proxy. Behind an HTTP
            # proxy, a shared pool could let one site's stray bytes answer another site's request.
            manager.clear()
        self._open_pools.add(pool)
        return pool, Resumption()


def _new_manager(proxy: str | None, trust: tls.Trust | None) -> urllib3.PoolManager:
    settings: dict[str, Any] = {"num_pools": 1, "maxsize": _MOST_IDLE_CONNECTIONS}
    if trust:
        settings["ssl_context"] = tls.site_context(trust, tls.ca_path())
    if proxy:
        parts = urllib3.util.parse_url(proxy)
        if parts.auth:
            settings["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(parts.auth))
        if parts.scheme == "https":
            settings["proxy_ssl_context"] = tls.proxy_context(insecure=bool(trust and trust.insecure))
    manager = urllib3.ProxyManager(proxy, **settings) if proxy else urllib3.PoolManager(**settings)
    manager.pool_classes_by_scheme = POOL_CLASSES
    return manager
