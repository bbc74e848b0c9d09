"""Errors as answers: RFC 9457's problem details under the API, and a page elsewhere."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from harvester.core.errors import HarvesterError, InputError
from harvester.core.masking import masked
from harvester.formats.notes import quoted
from harvester.service.render import render

API = "/api/v1"
PROBLEM_JSON = "application/problem+json"
HANDLED = (HTTPException, RequestValidationError, HarvesterError, Exception)

_IN_PLACE_OF = {"Not Found": "There is no such page.", "Method Not Allowed": "This address does not take that method."}


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def refusal(request: Request, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> Response:
    if not _is_api(request):
        title = "Redis is unreachable" if status is HTTPStatus.SERVICE_UNAVAILABLE else status.phrase.capitalize()
        return render(request, "refusal", status, headers, title=title, message=message)
    detail = masked(message).encode(errors="replace").decode()
    details = ProblemDetails(title=status.phrase, status=status, detail=detail)
    return Response(details.model_dump_json(), status, headers, PROBLEM_JSON)


async def handle(request: Request, error: Exception) -> Response:
    unusable = HTTPStatus.UNPROCESSABLE_ENTITY if _is_api(request) else HTTPStatus.NOT_FOUND
    match error:
        case HTTPException():
            message = _IN_PLACE_OF.get(error.detail, error.detail)
            return refusal(request, HTTPStatus(error.status_code), message, error.headers)
        case RequestValidationError() if not _is_api(request):
            name = error.errors()[0]["loc"][-1]
            return refusal(request, unusable, f"There is no such page. Leave {quoted(name)} out of its address.")
        case RequestValidationError():  # never with the value, which may be a credential
            faults = (f"{quoted('.'.join(map(str, one['loc'])))}: {one['msg']}" for one in error.errors()[:10])
            return refusal(request, unusable, "; ".join(faults))
        case InputError():
            return refusal(request, unusable, str(error))
        case HarvesterError():
            return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, str(error))
    return refusal(request, HTTPStatus.INTERNAL_SERVER_ERROR, "Harvester met a bug; serve's log has the trace.")


def _is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(f"{API}/"))
