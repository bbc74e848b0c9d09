"""Opens the store that a command's options name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from harvester.cli.terminal import log_to_stderr, say
from harvester.crawl.roots import parse_root
from harvester.errors import InputError
from harvester.settings import Location
from harvester.store import fleet
from harvester.store.connect import Store
from harvester.store.embedded import embedded
from harvester.store.relay import bound_stream


@contextmanager
def open_store(location: Location, *, json_logs: bool = False) -> Iterator[Store]:
    log_to_stderr(as_json=json_logs)
    with ExitStack() as stack:
        url = location.redis
        if not url:
            url = stack.enter_context(embedded(Path(location.data_dir or user_data_path("harvester")), say))
        store = Store.connect(url, location.store)
        if location.max_stream_bytes is not None:
            bound_stream(store.queue, location.max_stream_bytes)
        yield store


def site_names(root: str) -> list[str]:
    """The sites that a user may mean. With no scheme, it may be one that was harvested over http."""
    site = parse_root(root)
    return [site.name, site.name.replace("https:", "http:").removesuffix(":80")] if site.bare else [site.name]


def stored_site(store: Store, root: str) -> str:
    names = site_names(root)
    for name in names:
        if fleet.has(store.queue, name):
            return name
    raise InputError(f"{names[0]} is not in the store; harvest it first, or name the right --redis or --data-dir")
