"""From formats 1 and 2 to format 3.

Format 2 took over format 1's stores as they were, so a store of either may lack what format 2 added.
"""

from collections.abc import Iterator

import orjson

from harvester.core.model import Problem
from harvester.core.remedies import gravest_first
from harvester.formats.batch import Batch
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.migrations import old_batches, old_history, old_runs, old_stream
from harvester.store.sites import listing

_HARMLESS_HEADERS = ("from", "accept-language")


def steps(store: Store, old_format: int) -> Iterator[None]:
    """Yields after each small piece of work."""
    yield from _hand_out_default_credentials(store)
    yield from old_stream.steps(store)
    yield from old_history.steps(store)
    yield from old_runs.drop_jobs(store)
    yield from old_runs.note_endings(store)
    for site in listing.names(store):
        yield from old_batches.steps(store, site)
        old_runs.convert(store, site)
        _note_problems(store, site)
        if old_format == 1:
            yield from _note_origins(store, site)
        yield


def _hand_out_default_credentials(store: Store) -> Iterator[None]:
    """The defaults no longer hold credentials. Each added site that was sent them gets them as its own."""
    call = store.queue.call
    stored = dict(zip(("auth", "header"), call("HMGET", keys.DEFAULTS, "auth", "header"), strict=True))
    defaults = {name: orjson.loads(value) for name, value in stored.items() if value}
    harmless = [line for line in defaults.get("header", []) if line.partition(":")[0].lower() in _HARMLESS_HEADERS]
    # A site's own headers replace all the default ones, so a site gets the harmless ones too.
    secrets = {name: value for name, value in defaults.items() if value and value != harmless}
    for site in listing.names(store) if secrets else ():
        entry = call("HGET", keys.ADDED, site)
        if entry and (with_secrets := _with_options(entry, secrets)):
            store.queue.even_if_full("HSET", keys.ADDED, site, with_secrets)
        yield
    if harmless:
        store.queue.even_if_full("HSET", keys.DEFAULTS, "header", orjson.dumps(harmless))
    call("HDEL", keys.DEFAULTS, "auth", *([] if harmless else ["header"]))


def _with_options(entry: bytes, options: dict[str, object]) -> bytes | None:
    """An added site's entry with these options under its own. None if the API added it, or it cannot be read."""
    try:
        head, plan = entry.split(b"\n")
        *site, own_json = orjson.loads(plan)
        own = orjson.loads(own_json)
    except (ValueError, TypeError):
        return None
    if own.get("untrusted"):
        return None
    merged = orjson.dumps(options | own, option=orjson.OPT_SORT_KEYS).decode()
    return head + b"\n" + orjson.dumps([*site, merged])


def _note_problems(store: Store, site: str) -> None:
    """Format 1 did not list the sites by their problems."""
    last = store.queue.call("HGET", keys.LAST, site)
    if not last or len(last.split()) > 3:
        return
    try:
        summary = orjson.loads(store.sites.call("LINDEX", keys.site(site, "runs"), 0).split(b" ", 2)[2])
        codes = gravest_first(Problem(**problem) for problem in summary["problems"])
    except (AttributeError, LookupError, ValueError, TypeError):  # its next sweep lists it
        codes = []
    for code in codes:
        store.queue.even_if_full("ZADD", keys.PROBLEMS, 0, f"{code} {site}")
    store.queue.even_if_full("HSET", keys.LAST, site, f"{last.decode().strip()} {','.join(codes) or '-'}")


def _note_origins(store: Store, site: str) -> Iterator[None]:
    """Format 1 did not note which sites hold URLs of other origins, and so could not tell a `shared` removal."""
    origins: set[str] = set()
    for digest in store.sites.call("HKEYS", keys.site(site, "batches")):
        origins |= Batch.unpack(store.sites.call("HGET", keys.site(site, "batches"), digest)).origins()
        yield
    for origin in origins - {site}:
        store.queue.even_if_full("ZADD", keys.HOLDERS, 0, f"{origin} {site}", 0, f" {site} {origin}")
