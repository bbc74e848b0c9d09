"""What a process or a library call makes its requests with."""

import os
from collections.abc import Mapping
from functools import partial

from harvester.formats import urls
from harvester.settings import Options
from harvester.web import fetch
from harvester.web.fetch import NoConnectionError, Response, Send
from harvester.web.guard import Guard
from harvester.web.pools import Pools, check_guard
from harvester.web.routes import Route, Router
from harvester.web.watchdog import Watchdog


class Transport:
    """Owns the open connections and the watchdog. Threads may share one. `send` takes the place of its pools."""

    def __init__(self, send: Send | None = None) -> None:
        if not send:
            check_guard()
        self._send = send
        self._router = Router()
        # A forked child must not touch its parent's sockets, nor locks that the parent's threads may have held.
        self._by_process: dict[int, tuple[Pools, Watchdog]] = {}

    def route(self, url: str, guard: Guard) -> Route:
        """Where a request for `url` would go. This may take a DNS look-up."""
        return Route() if self._send else self._router.route(url, guard)

    def get(
        self,
        url: str,
        headers: Mapping[str, str],
        options: Options,
        guard: Guard,
        *,
        most: int,
        seconds: float,
        whole_404: bool = False,
        route: Route | None = None,
    ) -> Response:
        """Request `url`, following no redirect. At most `most` bytes are read, in at most `seconds`.

        Of an error's body only the start is read, unless it is a 404's and that is wanted whole.
        A `route` must be one that `route` gave for this URL and guard, or a part of it.
        """
        pools, watchdog = self._owned()
        with watchdog.watching(seconds) as deadline:
            route = route or self.route(url, guard)
            try:
                return fetch.get(
                    self._send or pools.send, url, headers, options, guard, route, most, deadline, whole_404
                )
            except NoConnectionError:
                for address in route.addresses:
                    self._router.demote(urls.host(url), address)
                raise

    def post(self, url: str, headers: Mapping[str, str], body: bytes, options: Options, guard: Guard) -> Response:
        """Send `body`, following no redirect. Little of the answer's own body is read."""
        pools, watchdog = self._owned()
        with watchdog.watching(options.timeout) as deadline:
            return fetch.get(
                partial(pools.send, body=body),
                url,
                headers,
                options,
                guard,
                self.route(url, guard),
                65536,
                deadline,
                False,
            )

    def close(self) -> None:
        """Close the connections; one that is in use, when its download ends. A later request opens new ones."""
        for owned in self._by_process.pop(os.getpid(), ()):
            owned.close()

    def _owned(self) -> tuple[Pools, Watchdog]:
        pid = os.getpid()
        return self._by_process.get(pid) or self._by_process.setdefault(pid, (Pools(), Watchdog()))
