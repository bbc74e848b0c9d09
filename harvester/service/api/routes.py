"""Each route calls what the command of the same purpose calls."""

import base64
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from harvester.admin import choose, describe, operate
from harvester.admin.lookup import lookup
from harvester.admin.remove import remove_site
from harvester.core.errors import InputError
from harvester.core.masking import all_masked
from harvester.core.model import Row, utc
from harvester.crawl.roots import parse_root
from harvester.formats.notes import quoted
from harvester.inputs import overrides
from harvester.service.api import shapes
from harvester.service.api.shapes import Paged
from harvester.service.connection import Connected
from harvester.service.refusals import API, PROBLEM_JSON, ProblemDetails
from harvester.store import status
from harvester.store.connect import Store
from harvester.store.events.groups import Group
from harvester.store.sites import contents, entry_pages, listing, registry, search

_T = TypeVar("_T")
_REFUSALS = {
    400: "The body cannot be read.",
    401: "The token is missing or wrong.",
    403: "serve has no --api-token, so the API only reads.",
    404: "There is no such site.",
    409: "The site is blocked, paused, busy, or was never added.",
    413: "The body is over 1 MiB.",
    422: "A value cannot be used.",
    503: "Redis cannot be used.",
}


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {PROBLEM_JSON: {"schema": ProblemDetails.model_json_schema()}}
    return {status: {"description": _REFUSALS[status], "content": content} for status in statuses}


def _opaque(value: object) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(value)).decode().rstrip("=")


def _opened(kind: type[_T], text: str) -> _T:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=="), type=kind)
    except (ValueError, msgspec.DecodeError):
        raise InputError("cursor must be the `next` of a page of the same list") from None


def _stored_site(store: Connected, id: str) -> str:
    with suppress(InputError):
        if any(listing.have(store, [site := _opened(str, id)])):
            return site
    raise HTTPException(HTTPStatus.NOT_FOUND, "no stored site has this id")


async def _refuse_unknown_parameters(request: Request) -> None:
    """A mistyped filter that was ignored would give everyone's sites."""
    operations = (one for path in request.app.openapi()["paths"].values() for one in path.values())
    operation = next(one for one in operations if one["operationId"] == request.scope["route"].name)
    schemas = {one["name"]: one["schema"] for one in operation.get("parameters", []) if one["in"] == "query"}
    for name in request.query_params:
        if name not in schemas:
            raise InputError(f"there is no parameter {quoted(name)}; this route takes {', '.join(schemas) or 'none'}")
        if schemas[name].get("type") != "array" and len(request.query_params.getlist(name)) > 1:
            raise InputError(f"{name} can be given only once")


Stored = Annotated[str, Depends(_stored_site)]
Limit = Annotated[int, Query(ge=1, le=1000)]

router = APIRouter(
    prefix=API,
    dependencies=[Depends(_refuse_unknown_parameters)],
    responses=_refusals(401, 413, 422, 503),
    generate_unique_id_function=lambda route: route.name,
)
_site = APIRouter(prefix="/sites/{id}", responses=_refusals(404))


@router.get("/sites", response_model=Paged[shapes.ListedAnswer])
def list_sites(
    request: Request,
    store: Connected,
    state: Literal[("", "all", *listing.STATES)] = "",  # type: ignore[valid-type]
    problem: Annotated[str, Query(description="A code that the site's last sweep reported.")] = "",
    q: Annotated[str, Query(description="Part of a name.")] = "",
    label: Annotated[tuple[str, ...], Query(description="NAME=VALUE. A site must have each that is given.")] = (),
    cursor: str = "",
    limit: Limit = 100,
) -> Row:
    """By name, without the scheme."""
    request.app.state.connection.index(store)
    shelf = listing.shelf(store, "" if state == "all" else state, problem, choose.labels("label", label))
    page = search.Search(store, q).page(shelf, cursor and _opened(str, cursor), limit)
    return {
        "items": [{"id": _opaque(one.site), **one.row()} for one in page.sites],
        "next": page.next and _opaque(page.next),
    }


@router.post(
    "/sites",
    status_code=HTTPStatus.CREATED,
    response_model=shapes.AddedAnswer,
    responses={200: {"model": shapes.AddedAnswer, "description": "It was there."}, **_refusals(400, 403, 409)},
)
def add_site(request: Request, response: Response, store: Connected, body: shapes.NewSite) -> Row:
    """As `harvester add`: a site that is there has its options replaced."""
    values = body.model_dump(exclude_unset=True)
    (site,) = listing.resolve(store, [parse_root(values.pop("root"))])
    report = operate.add(store, [(site, overrides.untrusted(values, request.app.state.access.networks))])
    if report.blocked:
        raise HTTPException(HTTPStatus.CONFLICT, f"{site.name} is on a blocked domain")
    if report.new:
        response.headers["Location"] = f"sites/{_opaque(site.name)}"
    else:
        response.status_code = HTTPStatus.OK
    replaced = {"changed": report.given_anew(site.name), "dropped": report.dropped.get(site.name, [])}
    return _described(store, site.name) | replaced


@_site.get("", response_model=shapes.SiteAnswer)
def get_site(store: Connected, site: Stored) -> Row:
    """As `harvester status ROOT`, without its sitemaps."""
    return _described(store, site)


@_site.patch("", response_model=shapes.SiteAnswer, responses=_refusals(400, 403, 409))
def update_site(store: Connected, site: Stored, body: shapes.SiteChanges) -> Row:
    """As `harvester add --update`, `pause` and `resume`."""
    values = body.model_dump(exclude_unset=True)
    paused = values.pop("paused", None)
    if values:
        checked = overrides.untrusted(values)  # of which the addresses that the site may reach stay as they are
        if not (added := registry.find(store, site)):
            raise HTTPException(HTTPStatus.CONFLICT, f"{site} has not been added, and so has no options; POST it first")
        operate.add(store, [(added.plan.site, {name: checked[name] for name in values})], update=True)
    if paused is not None:
        (operate.pause if paused else operate.resume)(store, site)
    return _described(store, site)


@_site.delete("", status_code=HTTPStatus.NO_CONTENT, responses=_refusals(403))
def delete_site(store: Connected, site: Stored, announce: bool = False) -> None:
    """As `harvester remove`. With `announce`, each of its URLs gets a `removed` event."""
    remove_site(store, site, announce=announce)


@_site.post("/runs", status_code=HTTPStatus.ACCEPTED, response_model=shapes.SiteAnswer, responses=_refusals(403, 409))
def sweep_site(store: Connected, site: Stored) -> Row:
    """Have the workers sweep the site now."""
    try:
        operate.sweep_now(store, site)
    except InputError as error:
        raise HTTPException(HTTPStatus.CONFLICT, str(error)) from None
    return _described(store, site)


@_site.post("/resend", status_code=HTTPStatus.ACCEPTED, response_model=shapes.SiteAnswer, responses=_refusals(400, 403))
def resend_site(store: Connected, site: Stored, body: shapes.Recipient) -> Row:
    """As `harvester resend`: the group gets the site's stored URLs again, after its unread events."""
    Group(store, body.group).ask_to_resend([site])
    return _described(store, site)


@_site.get("/urls", response_model=Paged[shapes.EntryAnswer])
def list_urls(store: Connected, site: Stored, cursor: str = "", limit: Limit = 100) -> Row:
    """By sitemap. If the site changes between two pages, some entries come again, so that none is missed."""
    place = _opened(entry_pages.EntryPlace, cursor) if cursor else entry_pages.EntryPlace(given={})
    entries, following = entry_pages.page(store, site, place, limit)
    return {"items": entries, "next": following and _opaque(following)}


@_site.get("/sitemaps", response_model=Paged[shapes.SitemapAnswer])
def list_sitemaps(store: Connected, site: Stored, cursor: str = "", limit: Limit = 100) -> Row:
    return _page_of(describe.sitemaps(store, site), cursor, limit)


@_site.get("/runs", response_model=Paged[shapes.RunAnswer])
def list_runs(store: Connected, site: Stored, cursor: str = "", limit: Limit = 100) -> Row:
    """The last ten sweeps and the last ten visits, the latest first."""
    runs = [asdict(one.summary) | {"ended": utc(one.at_ms / 1000)} for one in contents.history(store, site)]
    return _page_of(runs, cursor, limit)


router.include_router(_site)


@router.get("/lookup", response_model=shapes.LookupAnswer)
def look_up(store: Connected, url: str) -> Row:
    """As `harvester lookup`."""
    return lookup(store, url)


@router.get("/status", response_model=shapes.FleetAnswer)
def get_status(store: Connected) -> Row:
    """As `harvester status`."""
    return asdict(status.overview(store))


def _described(store: Store, site: str) -> Row:
    row = describe.site(store, site)
    del row["sitemaps"]
    return {"id": _opaque(site), **all_masked(row)}


def _page_of(rows: list[Row], cursor: str, limit: int) -> Row:
    start = max(0, _opened(int, cursor)) if cursor else 0
    end = start + limit
    return {"items": all_masked(rows[start:end]), "next": _opaque(end) if end < len(rows) else None}
