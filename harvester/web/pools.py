"""Keeps connections open between requests, and chooses each request's proxy and certificates."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from http.client import BadStatusLine
from typing import Any
from urllib.parse import unquote
from weakref import WeakSet

import urllib3
from urllib3.exceptions import ProtocolError

from harvester.errors import HarvesterError
from harvester.forks import delaying_forks, imported
from harvester.formats import urls
from harvester.settings import Options
from harvester.web.connection import PROBE, Connection, TLSConnection, attempt
from harvester.web.routes import BlockedError

_HOSTS_KEPT_OPEN = 256
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = Connection


class _TLSPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = TLSConnection


class Pools:
    def __init__(self) -> None:
        self._open: WeakSet[urllib3.HTTPConnectionPool] = WeakSet()
        self._pool = lru_cache(_HOSTS_KEPT_OPEN)(self._new_pool)  # urllib3's own look-up costs as much as a request
        self._manager = lru_cache(16)(_manager)

    def send(
        self, url: str, headers: Mapping[str, str], options: Options, timeout: float, body: bytes | None = None
    ) -> urllib3.BaseHTTPResponse:
        now = attempt.get()
        proxy = now.route.proxy
        origin, secure = urls.origin(url), url.startswith("https:")
        pool = self._pool(origin, proxy, (options.ca_bundle, options.insecure) if secure else None)
        while True:
            now.sent = now.reused = False
            try:
                return pool.urlopen(
                    "GET" if body is None else "POST",
                    url if proxy and not secure else url.removeprefix(origin),  # a tunnel is not told the URL
                    body=body,
                    headers=headers,
                    timeout=timeout,
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    preload_content=False,
                    decode_content=False,
                )
            except ProtocolError as error:
                # Stray bytes of the last answer came too late to be seen. That connection is now closed: ask again.
                if not (now.reused and type(error.args[-1]) is BadStatusLine):
                    raise

    def close(self) -> None:
        for pool in list(self._open):
            pool.close()

    def _new_pool(self, origin: str, proxy: str | None, tls: tuple[str, bool] | None) -> urllib3.HTTPConnectionPool:
        self._open.add(pool := self._manager(proxy, tls).connection_from_url(origin))
        return pool


def check_guard() -> None:
    """The guard hangs on a private method of urllib3, so see that a request does come by it. Nothing is sent."""
    for scheme in ("http", "https"):
        with suppress(Exception):  # without the guard, the probe's name fails in some other way
            try:
                _manager(None, None).connection_from_host(PROBE, scheme=scheme).urlopen("GET", "/", retries=False)
            except BlockedError:
                continue
        raise HarvesterError(
            f"the address guard does not work with urllib3 {urllib3.__version__}; install the one in constraints.txt"  # type: ignore[attr-defined]
        )


def _manager(proxy: str | None, tls: tuple[str, bool] | None) -> urllib3.PoolManager:
    settings: dict[str, Any] = {"num_pools": 1, "maxsize": 2}
    if tls:
        context = _tls_context(*tls, next(filter(None, map(os.environ.get, _CA_VARIABLES)), None))
        settings |= {"ssl_context": context, "cert_reqs": context.verify_mode}
    if proxy:
        credentials = urllib3.util.parse_url(proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=unquote(credentials)) if credentials else None
        manager: urllib3.PoolManager = urllib3.ProxyManager(proxy, proxy_headers=headers, **settings)
    else:
        manager = urllib3.PoolManager(**settings)
    manager.pool_classes_by_scheme = {"http": _Pool, "https": _TLSPool}
    return manager


@lru_cache(maxsize=16)
def _tls_context(ca_bundle: str, insecure: bool, path: str | None) -> ssl.SSLContext:
    """Cached for all transports, since loading certificates costs more than reading a small site."""
    if not (insecure or ca_bundle or path):
        path = imported("requests.utils").DEFAULT_CA_BUNDLE_PATH
    with delaying_forks():
        context = urllib3.util.create_urllib3_context(cert_reqs=ssl.CERT_NONE if insecure else ssl.CERT_REQUIRED)
        if ca_bundle and not insecure:
            context.load_verify_locations(cadata=ca_bundle)
        elif path and not insecure:
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
    return context
