"""How many of a site's stored URLs a run with another choice of pages would remove."""

from dataclasses import replace

from harvester.crawl import scope, survey
from harvester.crawl.records import Plan, Record, Sources
from harvester.formats.notes import Notes
from harvester.store.connect import Store
from harvester.store.sites import contents


def would_remove(store: Store, plan: Plan) -> int:
    site, options = plan.site.name, plan.options
    home, records = contents.home(store, site), contents.records(store, site, to_show=True)
    if scope.were_read_alike(records.values(), options, home):
        return 0  # the last run chose alike, so a big site need not be gone through
    if not plan.site.discover:
        starts = [home.base + url.removeprefix(site) for url in plan.site.starts]
        reached = survey.reachable(Sources(starts=starts), records)
        if any(record.kind and url not in reached for url, record in records.items()):
            return 0  # a run that leaves some of the site's sitemaps unread holds its removals

    hosts, removed = replace(scope.host_map(home, options), site=None), 0
    for sitemap, batch in contents.entries(store, site):
        address = records.get(sitemap, Record()).address or sitemap
        kept = scope.Pages.of(site, home, sitemap, address, options).select(batch, Notes()).urls
        removed += len(batch) - sum(hosts.apply(url, Notes()) == url for url in set(kept).intersection(batch.urls))
    return removed
