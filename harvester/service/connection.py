"""A hold on the store that outlasts Redis being down, at the start or later."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Annotated

from fastapi import Depends, Request

from harvester.core.errors import HarvesterError, InputError, StoreDownError, StoreError
from harvester.store.connect import Store
from harvester.store.sites import listing

_DEADLINE_SECONDS = 4
"""A server that hangs must be reported within a scrape's usual 10 s, which the sockets' own timeout exceeds."""


class LazyStore:
    def __init__(self, open_store: Callable[[], AbstractContextManager[Store]]) -> None:
        self._open_store = open_store
        self._store: Store | None = None
        self._opened = ExitStack()
        self._thread = ThreadPoolExecutor(1, "connection")
        self._indexing = threading.Lock()

    def store(self) -> Store:
        """The store, which has just answered."""
        attempt = self._thread.submit(self._answering)
        try:
            return attempt.result(_DEADLINE_SECONDS)
        except TimeoutError:
            attempt.cancel()
            raise StoreDownError(f"Redis did not answer within {_DEADLINE_SECONDS} s") from None

    def index(self, store: Store) -> bool:
        """Fill in, in the background, what lists need and the store lacks. Gives whether some is still lacking."""

        def the_rest() -> None:
            with self._indexing, suppress(HarvesterError):  # the next request goes on from there
                while listing.index_more(store):
                    pass

        with suppress(StoreError):  # as from a full server, or a user who may only read
            if not self._indexing.locked() and listing.index_more(store) and listing.index_more(store):
                threading.Thread(target=the_rest, name="index", daemon=True).start()
                return True
        return self._indexing.locked()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._opened.close()

    def _answering(self) -> Store:
        if self._store:
            with suppress(StoreError):
                self._store.check()
                return self._store
        self._store = None
        self._opened.close()
        self._store = self._opened.enter_context(self._open_store())
        return self._store


def _store(request: Request) -> Store:
    connection: LazyStore = request.app.state.connection
    try:
        return connection.store()
    except InputError as error:  # serve's own, and no fault of the caller's
        raise StoreError(str(error)) from None


Connected = Annotated[Store, Depends(_store)]
"""A route's parameter."""
