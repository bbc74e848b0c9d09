"""The ASGI application. Its routes are public: docs/monitoring.md and docs/api.md list them."""

from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client.exposition import choose_encoder
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from harvester import __version__
from harvester.core.errors import HarvesterError
from harvester.formats import urls
from harvester.service import pages, refusals
from harvester.service.api import routes
from harvester.service.connection import LazyStore
from harvester.service.gate import MOST_BYTES, Access, Gate
from harvester.service.metrics import FleetCollector
from harvester.web.identity import DIRECTORY_PATH

if TYPE_CHECKING:
    from harvester.web.signatures import Signer

_probes = APIRouter(default_response_class=PlainTextResponse)


def create_app(connection: LazyStore, access: Access, signer: "Signer | None" = None) -> FastAPI:
    app = FastAPI(
        title="Harvester",
        version=__version__,
        openapi_url=f"{refusals.API}/openapi.json",
        docs_url=None,  # these two pages would load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,  # a redirect would lose a proxy's path prefix
        exception_handlers=dict.fromkeys(refusals.HANDLED, refusals.handle),
    )
    app.state.connection, app.state.access, app.state.signer = connection, access, signer
    app.include_router(_probes, include_in_schema=False)
    app.include_router(pages.router, include_in_schema=False)
    describes_token = Depends(HTTPBearer(auto_error=False))  # which the gate checks
    app.include_router(routes.router, dependencies=[describes_token] if access.token else [])
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    app.add_middleware(Gate, access)
    return app


@_probes.api_route("/healthz", methods=["GET", "HEAD"])
async def health() -> str:
    """Not in a thread, so that it answers while all of those wait for Redis."""
    return "ok\n"


@_probes.api_route("/readyz", methods=["GET", "HEAD"])
def readiness(request: Request) -> Response:
    try:
        request.app.state.connection.store()
    except HarvesterError as error:
        return PlainTextResponse(f"{error}\n", HTTPStatus.SERVICE_UNAVAILABLE)
    return PlainTextResponse("ok\n")


@_probes.api_route(DIRECTORY_PATH, methods=["GET", "HEAD"])
async def key_directory(request: Request, host: Annotated[str, Header()] = "") -> Response:
    """It is signed for --signature-agent if that is given, since a proxy in front may have rewritten Host."""
    signer: Signer | None = request.app.state.signer
    if not signer:
        raise HTTPException(HTTPStatus.NOT_FOUND, "serve has no --signing-key")
    address = urls.normalize(signer.agent or f"https://{host}")
    if not address:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "the Host header names no host")
    return Response(signer.directory, headers=signer.directory_headers(urls.origin(address)))


@_probes.api_route("/metrics", methods=["GET", "HEAD"])
def metrics(request: Request, accept: Annotated[str, Header()] = "") -> Response:
    encode, content_type = choose_encoder(accept)
    return Response(encode(FleetCollector(request.app.state.connection)), media_type=content_type)
