"""What a process or a library call makes its requests with."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from harvester.core.forks import imported
from harvester.core.settings import Options
from harvester.formats import urls
from harvester.web import identity
from harvester.web.attempt import Attempt
from harvester.web.connection import check_guard
from harvester.web.fetch import NoConnectionError, Response, Send, fetch
from harvester.web.guard import Guard
from harvester.web.routes import Route, Router
from harvester.web.watchdog import Watchdog

if TYPE_CHECKING:
    from harvester.web.adapter import GuardedAdapter

_POST_ANSWER_BYTES = 65536


class Transport:
    """Owns the open connections and the watchdog. Threads may share one. `send` takes the place of its adapter."""

    def __init__(self, send: Send | None = None) -> None:
        if not send:
            check_guard()
        self._send = send
        self._router = Router()
        # A forked child must not touch its parent's sockets, nor locks that the parent's threads may have held.
        self._by_process: dict[int, tuple[GuardedAdapter, Watchdog]] = {}

    def route(self, url: str, guard: Guard, proxy: str = "") -> Route:
        """Where a request for `url` would go. This may take a DNS look-up."""
        return Route() if self._send else self._router.route(url, guard, proxy)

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
        adapter, watchdog = self._owned()
        with watchdog.watching(seconds) as deadline:
            route = route or self.route(url, guard, options.proxy)
            headers = identity.signed(url, _with_defaults(headers, options))
            attempt = Attempt(url, headers, None, options, guard, route, deadline)
            try:
                return fetch(self._send or adapter.send_attempt, attempt, most, whole_404=whole_404)
            except NoConnectionError:
                for address in route.addresses:
                    self._router.demote(urls.host(url), address)
                raise

    def post(self, url: str, headers: Mapping[str, str], body: bytes, options: Options, guard: Guard) -> Response:
        """Send `body`, following no redirect. Little of the answer's own body is read."""
        adapter, watchdog = self._owned()
        with watchdog.watching(options.timeout) as deadline:
            route = self._router.route(url, guard)
            attempt = Attempt(url, _with_defaults(headers, options), body, options, guard, route, deadline)
            return fetch(adapter.send_attempt, attempt, _POST_ANSWER_BYTES)

    def close(self) -> None:
        """Close the connections; one that is in use, when its download ends. A later request opens new ones."""
        for owned in self._by_process.pop(os.getpid(), ()):
            owned.close()

    def _owned(self) -> "tuple[GuardedAdapter, Watchdog]":
        owned = self._by_process.get(os.getpid())
        if not owned:
            adapter = imported("harvester.web.adapter").GuardedAdapter()  # only now: requests is slow to import
            owned = self._by_process.setdefault(os.getpid(), (adapter, Watchdog()))
        return owned


def _with_defaults(headers: Mapping[str, str], options: Options) -> dict[str, str]:
    return {"User-Agent": options.user_agent, "Accept": "*/*", "Accept-Encoding": "gzip", **headers}
