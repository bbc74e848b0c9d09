"""Fills the fleet's lists of sites without harvesting any."""

import orjson

from harvester.core.model import RunKind, Summary
from harvester.store.connect import Store
from harvester.store.runs.run import Run
from harvester.store.sites.listing import codes_of


def file_ended_run(store: Store, summary: Summary, at_ms: int) -> None:
    """Tell the fleet that a run has begun and ended. A visit is taken to have found no new problem."""
    ending: dict[str, object] = {"urls": summary.urls, "at": at_ms}
    if summary.kind is RunKind.SWEEP:
        ending |= {"state": summary.state, "codes": codes_of(summary)}
    run = Run(store, summary.site, "run")
    for update in ({"is_new": True, "registers": True, "wake": 0, "left": 1}, {"ending": ending}):
        run._carry_over(orjson.dumps({"site": run.site, "run": run.id, **update}))
