"""The runs and jobs of formats 1 and 2. A run that was under way begins again, and finds its files unchanged."""

from collections.abc import Iterator
from contextlib import suppress

import orjson

from harvester.core.errors import UnreadableRecordError
from harvester.store import codec, keys
from harvester.store.connect import Store
from harvester.store.runs.run import Run
from harvester.store.sites import contents, listing
from harvester.store.sites.listing import codes_of


def drop_jobs(store: Store) -> Iterator[None]:
    call = store.queue.call
    for job in call("LRANGE", keys.QUEUE, 0, -1):
        call("DEL", b"rq:job:" + job)
        yield
    call("DEL", keys.QUEUE, keys.BACKLOG)
    call("HDEL", keys.TOTALS, "backlog")


def convert(store: Store, site: str) -> None:
    """A command's run begins again under its old id. That is active already, so a cut here cannot strand the run.

    A scheduled run is just deleted: `note_endings` has seen to it that its site is due again.
    """
    call, run_key = store.sites.call, keys.site(site, "run")
    # Without these, an `auto` site's next run is a sweep, which sets them anew.
    call("HDEL", keys.site(site, "meta"), "paced", "schedule")
    call("UNLINK", keys.site(site, "leased"))
    run_id, plan, window, state = call("HMGET", run_key, "id", "plan", "window", "state")
    if state:  # an earlier attempt has converted it, and `drop_jobs` has since dropped its job
        return Run(store, site, orjson.loads(state)["id"]).join()
    if run_id is None:
        return
    run = Run(store, site, run_id.decode())
    is_removal = window == b"0"
    if not (run.is_scheduled or is_removal):
        with suppress(UnreadableRecordError):
            run.open(codec.decode_plan(site, plan), is_urgent=True)
            return
    call("UNLINK", run_key, keys.site(site, "tasks"), keys.site(site, "waiting"))


def note_endings(store: Store) -> Iterator[None]:
    """Leave in `meta` what it takes to conclude each active run, as format 3 does.

    A sweep that had ended has yet to be filed. The site of a scheduled run, ended or not, is due again at once.
    """
    for member in store.queue.call("ZRANGE", keys.ACTIVE, 0, -1):
        run_id, _, site = member.decode().partition(" ")
        ending: dict[str, object] = {"due": 0} if Run(store, site, run_id).is_scheduled else {}
        if ended := contents.ended_sweep(store, site, run_id):
            summary = ended.summary
            ending |= {"state": summary.state, "codes": codes_of(summary), "urls": summary.urls, "at": ended.at_ms}
        if ending and any(listing.have(store, [site])):
            update = orjson.dumps({"run": run_id, "ending": ending})
            store.sites.even_if_full("HSET", keys.site(site, "meta"), "ending", update)
        yield
