"""What has happened to a URL lately, as `lookup` gives it and in words."""

from collections.abc import Collection, Mapping, Sequence

from harvester.core.model import Evidence, Op, Reason, Row, utc
from harvester.store.events.history import PastEvent

_WORDS: dict[str, str] = {
    Reason.UNLISTED: "removed, because the site's sitemaps stopped listing it",
    Reason.EXPIRED: "removed as expired: it only left a feed or a news sitemap, and the page is probably still there",
    Reason.SHARED: "removed from this site, while another stored site still held it",
    Reason.WITHDRAWN: "withdrawn, because its source was removed or blocked, or an option now leaves it out",
    Evidence.LASTMOD: "changed: its lastmod moved",
    Evidence.REBUILD: "changed: its lastmod moved with most of its sitemap's, as in a rebuild of the site",
    Evidence.CONTENT: "changed: a check found that its title or text differs",
}


def merged(by_site: Mapping[str, Sequence[PastEvent]], holding: Collection[str]) -> list[Row]:
    """One URL's events on all sites, oldest first. The sites in `holding` store it now."""
    # A site notes a removal before the stream learns that it is `shared`, so that is worked out again here.
    holders = {site for site, events in by_site.items() if (events[0].op != Op.ADDED if events else site in holding)}
    in_order = sorted(((site, one) for site in by_site for one in by_site[site]), key=lambda pair: pair[1].sequence)
    rows = []
    for site, event in in_order:
        row: Row = {"op": event.op.value, "seen": utc(event.sequence // 10**6), "site": site}
        if event.op is Op.ADDED:
            holders.add(site)
        elif event.op is Op.CHANGED:
            row["evidence"] = event.cause
        else:
            holders.discard(site)
            row["reason"] = Reason.SHARED.value if holders else event.cause
        if event.status:
            row["status"] = event.status
        if event.is_of_first_sweep:
            row["first_sweep"] = True
        rows.append(row)
    return rows


def in_words(history: Sequence[Row]) -> list[tuple[str, str]]:
    """Each event's time, and what happened then. Sites are named only if there are several."""
    has_several_sites = len({event["site"] for event in history}) > 1
    return [(one["seen"], _told(one) + (f" ({one['site']})" if has_several_sites else "")) for one in history]


def _told(event: Row) -> str:
    if event["op"] == Op.ADDED:
        return "added in the site's first sweep" if "first_sweep" in event else "added"
    if event.get("status") in (404, 410):
        return f"changed: the page began to answer {event['status']}, though it was still listed"
    if "status" in event:
        return f"changed: the page came back, and answered {event['status']}"
    cause = event.get("reason") or event["evidence"]
    return _WORDS.get(cause, f"{event['op']}: {cause}")
