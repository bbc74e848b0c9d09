"""The runs and jobs of formats 1 and 2. A run that was under way begins again, and finds its files unchanged."""

import os
from collections.abc import Iterator
from contextlib import suppress

import orjson

from harvester.core.errors import UnreadableRecordError
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.runs.run import Run
from harvester.store.sites import contents
from harvester.store.sites.listing import codes_of


def drop_jobs(store: Store) -> Iterator[None]:
    call = store.queue.call
    for job in call("LRANGE", keys.QUEUE, 0, -1):
        call("DEL", b"rq:job:" + job)
        yield
    call("DEL", keys.QUEUE, keys.BACKLOG)
    call("HDEL", keys.TOTALS, "backlog")


def convert(store: Store, site: str) -> None:
    """A scheduled run is just deleted: it is still active, so its site is soon due again."""
    call, run_key = store.sites.call, keys.site(site, "run")
    # Without these, an `auto` site's next run is a sweep, which sets them anew.
    call("HDEL", keys.site(site, "meta"), "paced", "schedule")
    run_id, plan, window = call("HMGET", run_key, "id", "plan", "window")
    if run_id is None:
        return
    old = Run(store, site, run_id.decode())
    is_removal = window == b"0"
    if not (old.is_scheduled or is_removal):
        with suppress(UnreadableRecordError):
            Run(store, site, os.urandom(8).hex()).open(codec.decode_plan(site, plan), is_urgent=True)
            old.forget()
    if call("HEXISTS", run_key, "id"):
        call("UNLINK", run_key, keys.site(site, "tasks"), keys.site(site, "waiting"))
    call("UNLINK", keys.site(site, "leased"))


def note_endings(store: Store) -> Iterator[None]:
    """A sweep that had ended, but was still active, has yet to be filed. Format 3 keeps what that takes in `meta`."""
    for member in store.queue.call("ZRANGE", keys.ACTIVE, 0, -1):
        run_id, _, site = member.decode().partition(" ")
        if ended := contents.ended_sweep(store, site, run_id):
            summary = ended.summary
            ending = {"state": summary.state, "codes": codes_of(summary), "urls": summary.urls, "at": ended.at_ms}
            if Run(store, site, run_id).is_scheduled:
                ending["due"] = 0
            update = orjson.dumps({"run": run_id, "ending": ending})
            store.sites.even_if_full("HSET", keys.site(site, "meta"), "ending", update)
        yield
