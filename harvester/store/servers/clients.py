"""Makes redis-py's clients from URLs."""

import re
from typing import Any
from urllib.parse import unquote

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import NoPermissionError
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from harvester.core.errors import InputError

SETTINGS: dict[str, Any] = {
    "protocol": 2,
    "driver_info": None,  # saves two round trips a connection, and a search for redis-py's own version
    "socket_timeout": 15,
    "socket_connect_timeout": 5,
    "retry": Retry(NoBackoff(), 0),
}

_CONNECTIONS = 16
_SENTINEL = re.compile(r"(rediss?)\+sentinel://([^/?]*@)?([^/?@]+)/([^/?]+)(/\d*)?(\?.*)?")
_SENTINEL_PORT = 26379
_NODES = re.compile(r"(?P<before>rediss?://(?:[^/?#]*@)?)(?P<addresses>[^/?#@]*)(?P<after>[/?].*|)", re.S)


class SentinelPasswordError(redis.AuthenticationError):
    """The sentinels refuse their own user or password, as opposed to the primary's."""


class _Sentinels(redis.Sentinel):
    def discover_master(self, service_name: str) -> tuple[str, int]:
        """redis-py's own reports a refused password as an outage, in a message that dumps every sentinel's client."""
        refusal, failure, finding = "", "", ""
        for sentinel in self.sentinels:
            try:
                services: Any = sentinel.sentinel_masters()
            except (redis.AuthenticationError, NoPermissionError) as error:
                refusal = str(error)
                continue
            except redis.RedisError as error:
                failure = f"no sentinel answers: {error}"
                continue
            state = services.get(service_name)
            if state and self.check_master_state(state, service_name):  # type: ignore[no-untyped-call]
                # Ask this sentinel first from now on. The list is replaced, since other threads may be reading it.
                self.sentinels = [sentinel, *(other for other in self.sentinels if other is not sentinel)]
                return state["ip"], state["port"]
            finding = "the sentinels say that it is down" if state else "the sentinels monitor no such service"
        # If any sentinel took the password, the password is not what is wrong.
        if refusal and not finding:
            raise SentinelPasswordError(refusal)
        raise MasterNotFoundError(f"No master found for {service_name!r}: {finding or failure}")


def client(url: str) -> redis.Redis:
    try:
        if sentinel := _SENTINEL.fullmatch(url):
            found = _through_sentinels(*sentinel.groups(""))
        else:
            pool = redis.BlockingConnectionPool.from_url(url, max_connections=_CONNECTIONS, timeout=None, **SETTINGS)
            found = redis.Redis(connection_pool=pool)
        connections = found.connection_pool
        connections.connection_class(**connections.connection_kwargs)  # fails now on a setting that it does not know
        return found
    except (ValueError, TypeError, redis.RedisError):
        # The text is not shown: with no way to tell its parts apart, any of it may be a password.
        raise InputError(
            "that is not a Redis URL; write redis://, rediss://, unix:// or redis+sentinel://HOST:PORT/SERVICE, "
            "and escape a password as in any URL"
        ) from None


def node_urls(url: str) -> list[str]:
    """A URL for each node of `redis://HOST:PORT,HOST:PORT`. Any other URL is its own only node."""
    parts = _NODES.fullmatch(url)
    if not parts or "," not in parts["addresses"]:
        return [url]
    addresses = parts["addresses"].split(",")
    if "" in addresses:  # redis-py would take that for localhost
        raise InputError("a Redis URL has a comma too many; write several nodes as redis://HOST:PORT,HOST:PORT")
    return [with_address(url, address) for address in addresses]


def with_address(url: str, address: str) -> str:
    """The URL of another node of the same cluster, with the same password and settings."""
    parts = _NODES.fullmatch(url)
    return parts["before"] + address + parts["after"] if parts else url


def redacted(url: str) -> str:
    """A Redis URL without its user, password or settings."""
    return re.sub(r"(^[\w+]+://)?.*@", r"\1", url.partition("?")[0], flags=re.S)  # a setting, too, may hold an @


def _through_sentinels(scheme: str, user: str, hosts: str, service: str, db: str, query: str) -> redis.Redis:
    """The URL's user and password are the primary's. Settings that begin with `sentinel_` are the sentinels' own."""
    settings = SETTINGS | _settings(f"{scheme}://{user}{db}{query}")
    settings["ssl"] = scheme == "rediss"
    own = {name.removeprefix("sentinel_"): settings.pop(name) for name in [*settings] if name.startswith("sentinel_")}
    tls = {name: value for name, value in settings.items() if name.startswith("ssl")}
    quick = {"socket_timeout": 2, "socket_connect_timeout": 2}  # there are others to ask
    addresses = [_settings(f"redis://{host}") for host in hosts.split(",")]
    sentinels = _Sentinels(
        [(address.get("host", "localhost"), address.get("port", _SENTINEL_PORT)) for address in addresses],
        sentinel_kwargs=SETTINGS | quick | tls | own,
    )
    primary: redis.Redis = sentinels.master_for(unquote(service), max_connections=4096, **settings)
    return primary


def _settings(url: str) -> dict[str, Any]:
    settings: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    return {name: value for name, value in settings.items() if name != "connection_class"}
