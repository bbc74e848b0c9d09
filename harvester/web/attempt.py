"""One request, as the adapter, the connection and the TLS socket all need to see it."""

import ssl
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field

from harvester.core.model import Code
from harvester.core.settings import Options
from harvester.formats import urls
from harvester.web.guard import Guard
from harvester.web.routes import Route
from harvester.web.watchdog import Deadline

Fault = tuple[Code, str]
"""A flaw of a response that was made up for, and its message."""


@dataclass
class Resumption:
    """What lets the next connection to an origin skip the exchange of certificates."""

    session: ssl.SSLSession | None = None


@dataclass
class Attempt:
    url: str
    headers: Mapping[str, str]
    body: bytes | None
    """With one it is a POST, else a GET."""
    options: Options
    guard: Guard
    route: Route
    deadline: Deadline
    resumption: Resumption | None = None
    is_sent: bool = False
    reuses_connection: bool = False
    faults: list[Fault] = field(default_factory=list)
    overruns: bool = False
    """Whether more bytes followed the Content-Length of the response, and were left unread."""

    @property
    def target(self) -> str:
        """The path and the query."""
        return "/" + urls.without_route(self.url).split("/", 3)[3]

    @property
    def bare_url(self) -> str:
        """Without a user name or a password."""
        return urls.origin(self.url) + self.target

    @property
    def idle_timeout(self) -> float:
        return max(0.001, min(self.options.idle_timeout, self.deadline.at - time.monotonic()))


current: ContextVar[Attempt] = ContextVar("attempt")
"""The request that this thread is making. requests and urllib3 have no other way to hand it to a connection."""
