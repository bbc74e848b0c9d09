"""Which addresses may be connected to. Sitemaps are untrusted, and must not steer a worker into its own network."""

from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_network

from harvester.formats.urls import ip_of

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")))


@dataclass(frozen=True)
class Guard:
    networks: tuple[str, ...] = ()
    """Allowed although not public."""
    opened: frozenset[tuple[str, int]] = frozenset()
    """The hosts and ports of a root that was typed as a local address."""

    def allows(self, address: str, host: str, port: int) -> bool:
        """Whether `host`, having resolved to `address`, may be reached on `port`."""
        return (host, port) in self.opened or _is_public_or_within(address, self.networks)

    def allows_unresolved(self, host: str, port: int) -> bool:
        """Behind a proxy names are not resolved here, so only what the name itself says can be judged."""
        if host.rstrip(".").rpartition(".")[2] == "localhost":
            return self.allows("127.0.0.1", host, port)
        try:
            return self.allows(host, host, port)
        except ValueError:
            return True


@lru_cache(maxsize=4096)
def _is_public_or_within(address: str, networks: tuple[str, ...]) -> bool:
    ip = ip_of(address)
    return is_public(ip) or any(ip in ip_network(network, strict=False) for network in networks)


def is_public(ip: Address) -> bool:
    """`is_global` alone lets through multicast and the IPv6 forms that wrap an IPv4 address."""
    if ip in _NAT64:
        return is_public(IPv4Address(int(ip) & 0xFFFFFFFF))
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _SPECIAL)
