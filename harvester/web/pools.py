"""Connection pools whose every connection passes the address guard and obeys the deadline."""

import os
import socket
import ssl
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.response import HTTPResponse

from harvester.formats import urls
from harvester.settings import Options
from harvester.web.guard import Guard
from harvester.web.watchdog import Deadline

_HOSTS_KEPT_OPEN = 256


class Attempt(NamedTuple):
    """The request that this thread is making. urllib3 has no other way to hand it to a connection."""

    guard: Guard
    deadline: Deadline
    host: str
    port: int


attempt: ContextVar[Attempt] = ContextVar("attempt")


class BlockedError(Exception):
    """The guard refused the address."""


class ConnectError(Exception):
    """No connection could be made. The cause is the `OSError`."""


class _Guarded(HTTPConnection):
    _peer: str | None = None
    _deadline: Deadline | None = None

    def _new_conn(self) -> socket.socket:
        """Resolve, check, and connect to the very address that was checked."""
        guard, deadline, host, port = attempt.get()
        try:
            found = socket.getaddrinfo(self._dns_host.strip("[]").encode(), self.port, type=socket.SOCK_STREAM)
            allowed = [one for one in found if self.proxy or guard.allows(str(one[4][0]), host, port)]
            if not allowed:
                raise BlockedError(found[0][4][0])
            for family, kind, protocol, _, address in allowed[:-1]:
                try:
                    return self._connect(socket.socket(family, kind, protocol), address, deadline)
                except OSError:
                    continue
            return self._connect(socket.socket(*allowed[-1][:3]), allowed[-1][4], deadline)
        except OSError as error:
            raise ConnectError from error

    def _connect(self, sock: socket.socket, address: Any, deadline: Deadline) -> socket.socket:
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(max(0.001, min(deadline.left, self.timeout if isinstance(self.timeout, float) else 30)))
            sock.connect(address)
        except OSError:
            sock.close()
            raise
        self._peer = None if self.proxy else address[0]
        return sock

    def request(self, *args: Any, **kwargs: Any) -> None:
        guard, deadline, host, port = attempt.get()
        if self._deadline:
            self._deadline.socket = None  # the last user's deadline must not cut this request
        self._deadline = deadline
        if self.sock and self._peer and not guard.allows(self._peer, host, port):  # opened for another site
            raise BlockedError(self._peer)
        super().request(*args, **kwargs)

    def getresponse(self) -> HTTPResponse:  # type: ignore[override]
        attempt.get().deadline.socket = getattr(self.sock, "socket", self.sock)  # TLS inside TLS wraps the socket
        return super().getresponse()


class _GuardedTLS(_Guarded, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Guarded


class _TLSPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _GuardedTLS


def proxy_for(url: str) -> str | None:
    """The proxy that `http_proxy`, `https_proxy` and `no_proxy` choose."""
    proxy = _variable(f"{url.partition(':')[0]}_proxy") or _variable("all_proxy")
    if proxy and (no_proxy := _variable("no_proxy")):
        from requests.utils import should_bypass_proxies  # slow to import, and seldom needed

        if should_bypass_proxies(url, no_proxy=no_proxy):
            return None
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def route(url: str, options: Options, proxy: str | None) -> tuple[urllib3.HTTPConnectionPool, str]:
    """The pool for a normal URL, and what to ask it for. A proxy is told the whole URL, unless it only tunnels."""
    origin, secure = urls.origin(url), url.startswith("https:")
    pool = _pool(origin, proxy, (options.ca_bundle, options.insecure) if secure else None)
    return pool, url if proxy and not secure else url.removeprefix(origin)


def _variable(name: str) -> str | None:
    """Read each time, as a program that uses the library may change it. Lower case outranks upper, even if empty."""
    return os.environ.get(name, os.environ.get(name.upper())) or None


@lru_cache(maxsize=_HOSTS_KEPT_OPEN)
def _pool(origin: str, proxy: str | None, tls: tuple[str, bool] | None) -> urllib3.HTTPConnectionPool:
    """urllib3's own look-up costs as much as sending the request."""
    return _pools(proxy, tls).connection_from_url(origin)


@lru_cache(maxsize=16)
def _pools(proxy: str | None, tls: tuple[str, bool] | None) -> urllib3.PoolManager:
    settings: dict[str, Any] = {"num_pools": 1, "maxsize": 2}
    if tls:
        context = _tls_context(*tls)
        settings |= {"ssl_context": context, "cert_reqs": context.verify_mode}
    if proxy:
        credentials = urllib3.util.parse_url(proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=unquote(credentials)) if credentials else None
        pools: urllib3.PoolManager = urllib3.ProxyManager(proxy, proxy_headers=headers, **settings)
    else:
        pools = urllib3.PoolManager(**settings)
    pools.pool_classes_by_scheme = {"http": _Pool, "https": _TLSPool}
    return pools


def _tls_context(ca_bundle: str, insecure: bool) -> ssl.SSLContext:
    context = urllib3.util.create_urllib3_context(cert_reqs=ssl.CERT_NONE if insecure else ssl.CERT_REQUIRED)
    if insecure:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif ca_bundle:
        context.load_verify_locations(cadata=ca_bundle)
    else:
        from requests.utils import DEFAULT_CA_BUNDLE_PATH

        named = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"))
        path = next(filter(None, named), DEFAULT_CA_BUNDLE_PATH)
        context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
    return context
