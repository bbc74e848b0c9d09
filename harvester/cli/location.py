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


@contextmanager
def open_store(location: Location, *, json_logs: bool = False) -> Iterator[Store]:
    log_to_stderr(as_json=json_logs)
    with ExitStack() as stack:
        url = location.redis
        if not url:
            url = stack.enter_context(embedded(Path(location.data_dir or user_data_path("harvester")), say))
        yield Store.connect(url, location.store)


def stored_site(store: Store, root: str) -> str:
    """The name of the stored site that the user means. With no scheme, it may be the one harvested over http."""
    site = parse_root(root)
    for name in (site.name, *[site.name.replace("https:", "http:").removesuffix(":80")] * site.bare):
        if fleet.has(store.queue, name):
            return name
    raise InputError(f"{site.name} is not in the store; harvest it first, or name the right --redis or --data-dir")
