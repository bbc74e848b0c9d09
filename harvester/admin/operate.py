"""What an operator does to a running fleet, from a command, the client or the API."""

from harvester.admin.add import add as add
from harvester.admin.remove import remove_site
from harvester.core.errors import InputError
from harvester.crawl.roots import parse_root
from harvester.engine import begin
from harvester.formats import urls
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.runs.run import Busy, Run
from harvester.store.sites import listing, registry


def pause(store: Store, site: str = brakes.FLEET) -> None:
    """No request starts from now on. A run under way keeps its place."""
    brakes.pause(store, site)


def resume(store: Store, site: str = brakes.FLEET) -> None:
    brakes.resume(store, site)


def pause_on(store: Store, site: str) -> str | None:
    """Why the site cannot be fetched for now, and what to do about that."""
    pauses = brakes.pauses(store)
    if pauses.sites and site and brakes.is_paused(store, site):
        return f"{site} is paused until `harvester resume {site}`"
    if pauses.suspended:
        return "RQ is suspended until `rq resume`"
    return "the fleet is paused until `harvester resume`" if pauses.fleet else None


def block(store: Store, text: str) -> tuple[str, list[str]]:
    """Gives the domain, and its sites, which are withdrawn. If that is cut off, block it again."""
    brakes.block(store, domain := _domain(text))
    sites = [site for site in listing.names(store) if domain in site and brakes.blocker(site, {domain})]
    for site in sites:
        remove_site(store, site, announce=True)
    return domain, sites


def unblock(store: Store, text: str) -> str:
    if not brakes.unblock(store, domain := _domain(text)):
        above = brakes.blocker(f"http://{domain}", brakes.blocked(store))
        raise InputError(f"{domain} is blocked as part of {above}" if above else f"{domain} is not blocked")
    return domain


def sweep_now(store: Store, site: str) -> None:
    """Have the workers sweep an added site, or go on with the sweep that it has."""
    if not (added := registry.find(store, site)):
        raise InputError(f"{site} has not been added; add it first")
    if why := pause_on(store, site):
        raise InputError(why)
    run = begin.sweep(store, added.plan)
    if isinstance(run, Busy):
        if not run.has_same_plan:
            raise InputError(f"{site} has a run with other options, or is being removed; try again when that ends")
        Run(store, site, run.id).join()


def _domain(text: str) -> str:
    site = parse_root(text.strip().removeprefix("*").removeprefix("."))
    if not site.discover:
        raise InputError(f"only a whole domain is blocked, such as {urls.host(site.name)}; give it without a path")
    return urls.domains(site.name)[0]
