"""Addresses on the wrong host: a developer's machine, or one that --map-host names."""

from dataclasses import dataclass
from functools import lru_cache

from harvester.core.model import Code
from harvester.core.settings import host_pair
from harvester.formats import urls
from harvester.formats.notes import Notes, quoted


@dataclass(frozen=True)
class HostMap:
    site: str | None = None
    """The origin at which the site's pages are."""
    pairs: tuple[str, ...] = ()
    """As --map-host takes them. The first that matches decides, even for a local address."""

    def keeps(self, normal: list[str]) -> bool:
        """Whether `apply` would leave all these URLs as they are."""
        origin = urls.origin(least := min(normal))
        if least.startswith(f"{origin}/") and max(normal).startswith(f"{origin}/"):  # then so do all between
            return not _move(self, origin)
        return not any(_move(self, origin) for origin in set(map(urls.origin, normal)))

    def apply(self, url: str, notes: Notes) -> str:
        if not (move := _move(self, urls.origin(url))):
            return url
        (origin, code), path = move, f"/{url.split('/', 3)[3]}"
        what = "local addresses" if code is Code.LOCAL_ADDRESS else "addresses that --map-host names"
        notes.add(code, f"read {what}, such as {quoted(urls.origin(url) + path)}, as paths on {origin}")
        return origin + path


@lru_cache(maxsize=1024)
def _move(hosts: HostMap, origin: str) -> tuple[str, Code] | None:
    """The origin that stands for this one, and why."""
    scheme, host, site = origin.partition(":")[0], urls.host(origin), hosts.site
    for old, new in map(host_pair, hosts.pairs):
        if old.host == host and old.port in (None, urls.port(origin)):
            if site and new.origin(site.partition(":")[0]) == site:
                scheme = site.partition(":")[0]
            return (new.origin(scheme), Code.MAPPED_HOST) if new.origin(scheme) != origin else None
    if site and urls.is_unpublished(host) and not urls.is_unpublished(urls.host(site)):
        return site, Code.LOCAL_ADDRESS
    return None
