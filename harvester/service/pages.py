"""The status page's routes, and what each shows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from http import HTTPStatus
from math import ceil
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from harvester.admin import choose, operate
from harvester.admin.lookup import lookup
from harvester.core.errors import InputError
from harvester.core.masking import masked
from harvester.core.model import State
from harvester.core.remedies import gravest_first
from harvester.crawl.roots import Site, parse_root
from harvester.service.commands import Commands
from harvester.service.concerns import concerns
from harvester.service.connection import Connected
from harvester.service.render import render
from harvester.service.tree import ABSENT, tree
from harvester.service.vitals import Vitals
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.sites import contents, listing, registry, search
from harvester.store.sites import pages as stored_pages

SITES_PER_PAGE = 50
SITEMAPS_PER_PAGE = 500

router = APIRouter()


@dataclass(frozen=True)
class Filter:
    """What narrows a list of sites. Its links and the search box keep all of it."""

    q: str = ""
    state: str = ""
    problem: str = ""
    label: str = ""


Filtered = Annotated[Filter, Depends()]


@router.api_route("/", methods=["GET", "HEAD"])
def fleet_page(
    request: Request, store: Connected, chosen: Filtered, starting: Annotated[str, Query(alias="from")] = ""
) -> Response:
    if chosen.q.strip():
        return _search_page(request, store, chosen, starting)
    vitals = Vitals.of(store)
    return render(
        request,
        "fleet",
        vitals=vitals,
        concerns=list(concerns(vitals)),
        is_indexing=request.app.state.connection.index(store),
        problems=listing.problems(store).most_common(),
        braked=brakes.some(store, 20),
        **_site_list(store, chosen, starting),
    )


@router.api_route("/find", methods=["GET", "HEAD"])
def find_page(request: Request, store: Connected, chosen: Filtered) -> Response:
    """For the search box. A stored site's address or page leads to that site, as does a name that no other has."""
    named, site = _named(store, chosen.q)
    if named and site:
        matches = search.Search(store, search.loosely(chosen.q)).page(listing.shelf(store), "", 2).sites
        if named.starts or not named.bare or len(matches) < 2:
            return site_page(request, store, chosen.q)
    return fleet_page(request, store, chosen)


@router.api_route("/site", methods=["GET", "HEAD"])
def site_page(
    request: Request, store: Connected, root: str = "", page: int = 1, show: Literal["", "failed", "problems"] = ""
) -> Response:
    """`root` names a site, or one of its pages to look up."""
    named, site = _named(store, root)
    if not (named and site):
        return _search_page(request, store, Filter(root), status_if_none=HTTPStatus.NOT_FOUND)
    nodes, runs = tree(contents.records(store, site, to_show=True)), list(contents.history(store, site))
    sweep, sources = contents.condition(store, site), contents.sources(store, site)
    # A sitemap's address may have been copied from this page, where it is masked.
    pages = [url for url in named.starts if all(url not in (node.url, masked(node.url)) for node in nodes)]
    problems = sweep.problems if sweep else []
    views = {"": nodes, "failed": [n for n in nodes if n.has_failed], "problems": [n for n in nodes if n.has_problems]}
    last_page = ceil(len(views[show]) / SITEMAPS_PER_PAGE)
    page = max(1, min(page, last_page))
    before = (page - 1) * SITEMAPS_PER_PAGE
    shown = views[show][before : before + SITEMAPS_PER_PAGE]
    dates = stored_pages.file_dates(store, site, [node.url for node in shown])
    return render(
        request,
        "site",
        typed=root,
        site=site,
        labels=registry.labels(store, [site])[0],
        commands=Commands.of(store, site, sources),
        looked_up=lookup(store, pages[0]) if pages else None,
        pause=operate.pause_on(store, site),
        moved_to=contents.home(store, site).moved_to,
        runs=runs,
        sweep=sweep,
        by_code={code: [one for one in problems if one.code == code] for code in gravest_first(problems)},
        tried=sources.tried if sweep and sweep.state is State.NO_SITEMAP else [],
        visits=contents.next_visits(store, site),
        dates={node.url: dates[node.url].verdict(node.record) for node in shown if node.record.batches},
        checking=stored_pages.checking(store, site),
        progress=contents.progress(store, site),
        due=registry.due(store, site),
        sitemaps=sum(node.outcome != ABSENT for node in nodes),
        counts={name: len(view) for name, view in views.items()},
        chosen={"root": site, "show": show},
        nodes=shown,
        page=page,
        before=before,
    )


def _search_page(
    request: Request, store: Store, chosen: Filter, starting: str = "", status_if_none: int = HTTPStatus.OK
) -> Response:
    request.app.state.connection.index(store)
    (named, site), values = _named(store, chosen.q), _site_list(store, chosen, starting)
    looked_up = lookup(store, named.starts[0]) if named and named.starts else None
    has_found = values["listed"].sites or (looked_up and looked_up["site"])
    return render(
        request,
        "search",
        HTTPStatus.OK if has_found else status_if_none,
        typed=chosen.q,
        unknown=None if site else named,
        blocker=named and brakes.blocker(named.name, brakes.blocked(store)),
        looked_up=looked_up,
        **values,
    )


def _site_list(store: Store, chosen: Filter, starting: str) -> dict[str, Any]:
    """What sites.html shows."""
    labels = choose.labels("label", [chosen.label] if chosen.label else [])
    matches = search.Search(store, search.loosely(chosen.q))
    in_any_state = listing.shelf(store, "", chosen.problem, labels)
    shelf = listing.shelf(store, chosen.state, chosen.problem, labels) if chosen.state else in_any_state
    states: Mapping[str, int] | None
    if matches.text or chosen.problem or labels:
        states = matches.states(in_any_state)
    else:
        states = {state: listing.shelf(store, state).count() for state in listing.STATES}
    return {
        # Whatever else was typed may hold a credential, so links carry only the name.
        "chosen": asdict(chosen) | {"q": search.as_in_names(chosen.q)},
        "text": matches.text,
        "states": {state: None if states is None else states[state] for state in listing.STATES},
        "listed": matches.page(shelf, starting, SITES_PER_PAGE, search.nearest(shelf, chosen.q)),
    }


def _named(store: Store, typed: str) -> tuple[Site | None, str | None]:
    """The site that the text names, if it is a root; and the stored site that this means, if there is one."""
    named = None
    with suppress(InputError):
        named = parse_root(typed)
        return named, listing.stored(store, named)
    return named, None
