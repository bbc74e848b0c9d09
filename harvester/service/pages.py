"""The status page's routes, and what each shows."""

from contextlib import suppress
from http import HTTPStatus
from math import ceil
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from harvester.admin import operate
from harvester.admin.lookup import lookup
from harvester.core.errors import InputError
from harvester.core.masking import masked
from harvester.core.model import State
from harvester.core.remedies import gravest_first
from harvester.crawl.roots import Site, parse_root
from harvester.service.concerns import concerns
from harvester.service.connection import Connected
from harvester.service.render import render
from harvester.service.tree import ABSENT, tree
from harvester.service.vitals import Vitals
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.sites import contents, listing, registry, search
from harvester.store.sites.listing import Shelf

SITES_PER_PAGE = 50
SITEMAPS_PER_PAGE = 500

router = APIRouter()


@router.api_route("/", methods=["GET", "HEAD"])
def fleet_page(
    request: Request,
    store: Connected,
    state: str = "",
    problem: str = "",
    q: str = "",
    starting: Annotated[str, Query(alias="from")] = "",
) -> Response:
    shelf, vitals = Shelf.of(store, state, problem), Vitals.of(store)
    return render(
        request,
        "fleet",
        vitals=vitals,
        concerns=list(concerns(vitals)),
        is_indexing=request.app.state.connection.index(store),
        problems=listing.problems(store).most_common(),
        braked=brakes.some(store, 20),
        chosen={"state": state, "problem": problem, "q": q},
        listed=search.page(shelf, q, starting, SITES_PER_PAGE),
    )


@router.api_route("/site", methods=["GET", "HEAD"])
def site_page(
    request: Request,
    store: Connected,
    root: str = "",
    page: Annotated[int, Query(ge=1)] = 1,
    show: Literal["", "failed", "problems"] = "",
) -> Response:
    """`root` is whatever was typed to look something up: a site, a page, or part of a name."""
    named = site = None
    with suppress(InputError):
        named = parse_root(root)
        site = listing.stored(store, named)
    if not (named and site):
        return _search_page(request, store, root, named)
    nodes, runs = tree(contents.records(store, site, to_show=True)), list(contents.history(store, site))
    sweep = contents.condition(store, site)
    # A sitemap's address may have been copied from this page, where it is masked.
    pages = [url for url in named.starts if all(url not in (node.url, masked(node.url)) for node in nodes)]
    problems = sweep.problems if sweep else []
    views = {"": nodes, "failed": [n for n in nodes if n.has_failed], "problems": [n for n in nodes if n.has_problems]}
    page = min(page, ceil(len(views[show]) / SITEMAPS_PER_PAGE) or 1)
    before = (page - 1) * SITEMAPS_PER_PAGE
    return render(
        request,
        "site",
        site=site,
        looked_up=lookup(store, pages[0]) if pages else None,
        pause=operate.pause_on(store, site),
        moved_to=contents.home(store, site).moved_to,
        runs=runs,
        sweep=sweep,
        by_code={code: [one for one in problems if one.code == code] for code in gravest_first(problems)},
        tried=contents.sources(store, site).tried if sweep and sweep.state is State.NO_SITEMAP else [],
        visits=contents.next_visits(store, site),
        progress=contents.progress(store, site),
        due=registry.due(store, site),
        sitemaps=sum(node.outcome != ABSENT for node in nodes),
        counts={name: len(view) for name, view in views.items()},
        chosen={"root": site, "show": show},
        nodes=views[show][before : before + SITEMAPS_PER_PAGE],
        page=page,
        before=before,
    )


def _search_page(request: Request, store: Store, typed: str, named: Site | None) -> Response:
    """With no `www.`, the text is in the name of each near spelling of a site."""
    text = search.as_in_names(typed).removeprefix("www.")
    request.app.state.connection.index(store)
    listed = search.page(Shelf.of(store), text, "", SITES_PER_PAGE) if text else search.SitePage([], None, None)
    looked_up = lookup(store, named.starts[0]) if named and named.starts else None
    return render(
        request,
        "search",
        HTTPStatus.OK if listed.sites or (looked_up and looked_up["site"]) else HTTPStatus.NOT_FOUND,
        named=named,
        blocker=named and brakes.blocker(named.name, brakes.blocked(store)),
        looked_up=looked_up,
        chosen={"q": text},
        listed=listed,
    )
