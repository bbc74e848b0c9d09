"""Where a request goes: to a proxy, or to addresses that the guard allows. No other address is ever connected to."""

import os
import socket
import time
from typing import NamedTuple

from harvester.core.forks import imported
from harvester.formats import urls
from harvester.web.guard import Guard

LOOKUP_SECONDS = 60
"""How long the answer to a DNS look-up serves."""

_MOST_LOOKUPS = 4096


class BlockedError(Exception):
    """The guard refused the address."""


class ConnectError(Exception):
    """No connection could be made. The cause is the `OSError`."""


class Route(NamedTuple):
    """With no field set, the way is left to a caller's own session."""

    proxy: str | None = None
    addresses: tuple[str, ...] = ()
    """Those that a direct request may connect to, the best first."""
    error: BlockedError | ConnectError | None = None
    """Why there is no way. The request reports it."""

    @property
    def socks_proxy(self) -> str | None:
        return self.proxy if self.proxy and self.proxy.lower().startswith("socks") else None

    @property
    def http_proxy(self) -> str | None:
        return None if self.socks_proxy else self.proxy


class _Lookup(NamedTuple):
    addresses: tuple[str, ...]
    expires: float


class Router:
    """Remembers look-ups for a short time. The guard judges each request anew, as sites differ in what they allow."""

    def __init__(self) -> None:
        self._lookups: dict[str, _Lookup] = {}

    def route(self, url: str, guard: Guard, own_proxy: str = "") -> Route:
        host, port = urls.host(url), urls.port(url)
        if proxy := proxy_for(url, own_proxy):
            return Route(proxy) if guard.allows_unresolved(host, port) else Route(error=BlockedError(host))
        try:
            found = self._addresses(host)
        except ConnectError as error:
            return Route(error=error)
        allowed = tuple(address for address in found if guard.allows(address, host, port))
        return Route(addresses=allowed) if allowed else Route(error=BlockedError(found[0]))

    def demote(self, host: str, address: str) -> None:
        """Put last an address that could not be connected to."""
        if lookup := self._lookups.get(host):
            reordered = sorted(lookup.addresses, key=lambda other: other == address)
            self._lookups[host] = lookup._replace(addresses=tuple(reordered))

    def _addresses(self, host: str) -> tuple[str, ...]:
        last = self._lookups.get(host)
        if last and time.monotonic() < last.expires:
            return last.addresses
        addresses = resolve(host)
        # Name servers rotate their answers. The address in use stays first, so that its connections stay of use.
        if last:
            addresses.sort(key=lambda address: address != last.addresses[0])
        if len(self._lookups) >= _MOST_LOOKUPS:
            self._lookups.clear()
        self._lookups[host] = _Lookup(tuple(addresses), time.monotonic() + LOOKUP_SECONDS)
        return tuple(addresses)


def resolve(host: str) -> list[str]:
    """The host's addresses, in the system's order of preference. Raises `ConnectError`."""
    try:
        found = socket.getaddrinfo(host.strip("[]").encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise ConnectError from error
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def proxy_for(url: str, own: str = "") -> str | None:
    """The site's `own` proxy, or else the one that `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` choose."""
    if own:
        return own
    proxy = _variable(f"{url.partition(':')[0]}_proxy") or _variable("all_proxy")
    no_proxy = proxy and _variable("no_proxy")
    if no_proxy and imported("requests.utils").should_bypass_proxies(url, no_proxy=no_proxy):
        return None
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _variable(name: str) -> str | None:
    """Read each time, as a program that uses the library may change it. Lower case outranks upper, even if empty."""
    return os.environ.get(name, os.environ.get(name.upper())) or None
