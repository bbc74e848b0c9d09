"""Opens the store that a command's options name."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from platformdirs import user_data_path

from harvester.cli.terminal import log_to_stderr, say
from harvester.core.errors import StoreDownError
from harvester.core.settings import Location
from harvester.store.connect import Store
from harvester.store.events import stream
from harvester.store.servers.embedded import embedded


@contextmanager
def open_store(location: Location, *, json_logs: bool = False, standing: bool = False) -> Iterator[Store]:
    """A `standing` process waits for Redis, at the start and ever after."""
    log_to_stderr(as_json=json_logs)
    with ExitStack() as stack:
        url = location.redis
        if url and location.data_dir:
            logging.getLogger("harvester").warning("--data-dir is not used, as --redis or HARVESTER_REDIS is set")
        if not url:
            url = stack.enter_context(embedded(_folder(location), say))
        store = (_patiently if standing else Store.connect)(url, location.store)
        for warning in store.warnings():
            logging.getLogger("harvester").warning("%s", warning)
        if location.max_stream_bytes is not None:
            stream.bound(store, location.max_stream_bytes)
        yield store


def has_store(location: Location) -> bool:
    """False if opening it would only make an empty one."""
    return bool(location.redis) or _folder(location).expanduser().exists()


def _folder(location: Location) -> Path:
    return Path(location.data_dir or user_data_path("harvester"))


def _patiently(url: str, store_url: str) -> Store:
    for attempt in count():
        try:
            store = Store.connect(url, store_url)
            break
        except StoreDownError as error:
            if attempt % 10 == 0:
                logging.getLogger("harvester").warning("%s; waiting", error)
            time.sleep(1)
    store.wait_out_outages(float("inf"))
    return store
