"""What is known of one site, as `status` and the API give it."""

from harvester.core.model import Row, utc
from harvester.crawl.records import ROBOTS
from harvester.inputs import overrides
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.sites import contents, listing, pages, registry


def site(store: Store, name: str) -> Row:
    runs, progress = list(contents.history(store, name)), contents.progress(store, name)
    last, condition = next(iter(runs), None), contents.condition(store, name)
    added, files = registry.find_readable(store, name), sitemaps(store, name)
    checking = pages.checking(store, name)
    options = overrides.shown(added.options) if added else {}
    return {
        "site": name,
        "state": condition.state if condition else listing.NEW,
        "kind": last and last.summary.kind,
        "urls": progress.urls,
        "filtered": sum(file["filtered"] for file in files),
        "fingerprints": checking.fingerprints,
        "page_requests_today": checking.spent_today(store.clock()),
        "running": progress.left > 0,
        "paused": brakes.is_paused(store, name),
        "ended": time(last and last.at_ms / 1000),
        "due": time(registry.due(store, name)),
        "redirects_to": contents.home(store, name).moved_to,
        "labels": options.pop("label", {}),
        "priority": options.pop("priority", "normal"),
        "options": options if added else None,
        "from_defaults": [name for name in options if added and name not in added.own],
        "problems": condition.problems if condition else [],
        "sitemaps": files,
    }


def sitemaps(store: Store, name: str) -> list[Row]:
    visits, records = contents.next_visits(store, name), contents.records(store, name, to_show=True)
    dates = pages.file_dates(store, name, list(records))
    return [
        {
            "sitemap": url,
            "kind": record.kind,
            "outcome": record.outcome,
            "urls": record.entries,
            "filtered": record.filtered,
            "dates": dates[url].verdict(record) if record.batches else None,
            "children": len(record.children),
            "problems": record.problems,
            "last_read": time(record.read_at),
            "last_change": time(record.changed_at),
            "next_visit": time(visits.get(url)),
        }
        for url, record in sorted(records.items())
        if url != ROBOTS
    ]


def time(moment: float | None) -> str | None:
    return None if moment is None else utc(moment)
