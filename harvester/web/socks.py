"""Connects through a SOCKS5 proxy. The proxy resolves the name, so that no look-up shows where the request is from."""

import socket
from urllib.parse import unquote

from python_socks import ProxyError, ProxyType
from python_socks.sync import Proxy
from urllib3.exceptions import ProxySchemeUnknown
from urllib3.util import parse_url

from harvester.formats import urls
from harvester.web.attempt import Attempt
from harvester.web.routes import ConnectError

_USUAL_PORT = 1080


def connect(proxy_url: str, attempt: Attempt) -> socket.socket:
    parts = parse_url(proxy_url)
    if parts.scheme not in ("socks5", "socks5h", "socks"):  # GNOME sets all_proxy with the last
        raise ProxySchemeUnknown(parts.scheme)
    user, _, password = (parts.auth or "").partition(":")
    host, port = (parts.host or "").strip("[]"), parts.port or _USUAL_PORT
    proxy = Proxy(ProxyType.SOCKS5, host, port, unquote(user), unquote(password), rdns=True)
    try:
        sock = proxy.connect(urls.host(attempt.url).strip("[]"), urls.port(attempt.url), attempt.idle_timeout)
    except (OSError, ProxyError, UnicodeError) as error:
        raise ConnectError from error
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock
