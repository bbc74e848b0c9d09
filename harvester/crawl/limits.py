"""Which limits on requests in flight a request counts against. Pure: a driver keeps the counts."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from harvester.core.forks import imported
from harvester.core.settings import Options
from harvester.formats import urls


class Limit(NamedTuple):
    name: str
    """What the requests have in common, such as `host:www.example.com`, `domain:example.com` or `address:192.0.2.1`."""
    most: int


def limits_of(host: str, address: str | None, options: Options, delay: float) -> list[Limit]:
    """The host's own limit comes first. `address` is None if it is not known, as behind a proxy."""
    per_server = options.per_server
    # The default must not undo a --per-host that the user chose. A --per-server that the user chose always holds.
    if per_server == Options.per_server:
        per_server = max(per_server, options.per_host)

    limits = [Limit(f"host:{host}", 1 if delay else options.per_host)]
    limits += (Limit(name, per_server) for name in _servers(host, address))
    return limits


@lru_cache(maxsize=4096)
def _servers(host: str, address: str | None) -> tuple[str, ...]:
    try:
        return (f"address:{urls.ip_of(host)}",)
    except ValueError:
        domain = f"domain:{registered_domain(host)}"
    return (domain, f"address:{urls.ip_of(address)}") if address else (domain,)


def registered_domain(host: str) -> str:
    """By the ICANN part of the Public Suffix List, so that all the customers of a platform such as github.io are one.

    An unknown top-level domain counts as a suffix. A host that is itself a suffix is its own domain.
    """
    name = host.rstrip(".")
    if name.count(".") < 2:  # no need to load the list
        return name
    return _domain_finder(punycode="xn--" in name)(name) or name


@cache
def _domain_finder(*, punycode: bool) -> Callable[[str], str | None]:
    """Spelling the list's international suffixes in Punycode takes most of its loading time, and few hosts need it."""
    suffixes = imported("publicsuffixlist").PublicSuffixList(only_icann=True, accept_encoded_idn=punycode)
    find: Callable[[str], str | None] = suffixes.privatesuffix
    return find
