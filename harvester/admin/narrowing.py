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
    rules = scope.rules_digest(options, home)
    if all(one.validators and one.validators.rules == rules for one in records.values() if one.batches):
        return 0  # the last run chose alike, so a big site need not be gone through
    hosts, removed = replace(scope.host_map(home, options), site=None), 0
    reached = None if plan.site.discover else survey.reachable(Sources(starts=list(plan.site.starts)), records)
    for sitemap, batch in contents.entries(store, site):
        if reached is None or sitemap in reached:  # a run from start sitemaps leaves the others alone
            address = records.get(sitemap, Record()).address or sitemap
            kept = scope.Pages.of(site, home, sitemap, address, options).select(batch, Notes()).urls
            removed += len(batch) - sum(hosts.apply(url, Notes()) == url for url in kept)
    return removed
