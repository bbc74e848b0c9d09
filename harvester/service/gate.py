"""What every request passes before it is routed, and so before its body is read."""

from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from hmac import compare_digest
from http import HTTPStatus

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harvester.core.settings import MIB
from harvester.service.refusals import API, refusal
from harvester.web.identity import DIRECTORY_PATH

MOST_BYTES = MIB

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics", f"{API}/openapi.json", DIRECTORY_PATH)
"""These need no token, and name no site. Every other path needs it."""
_BASIC_CHALLENGE = 'Basic realm="Harvester"'
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """What callers of the API and the pages may do."""

    token: str = field(default="", repr=False)
    networks: tuple[str, ...] = ()
    """The addresses that are not public, and that the sites they add may reach."""


@dataclass(frozen=True)
class Gate:
    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(Request(scope)) or self.app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path, token = request.scope["path"], self.access.token
        is_api = path.startswith(f"{API}/")
        if token and path not in _OPEN_PATHS:
            scheme, given = _credentials(request.headers.get("Authorization", ""))
            is_right = compare_digest(given, token.encode())
            # A browser resends Basic credentials by itself, even with a request that another site makes it send.
            # So they open only the pages, which change nothing.
            if is_api and not (is_right and scheme == "bearer"):
                message = "send serve's --api-token, as `Authorization: Bearer TOKEN`"
                return refusal(request, HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})
            if not is_right:
                message = "Log in with any user name, and with serve's --api-token as the password."
                return refusal(request, HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": _BASIC_CHALLENGE})
        if is_api and not token and request.method in ("POST", "PATCH", "DELETE"):
            return refusal(request, HTTPStatus.FORBIDDEN, "the API only reads, unless serve has an --api-token")
        if int(request.headers.get("Content-Length", 0)) > MOST_BYTES:  # the server has checked its form
            return refusal(request, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "a body may have at most 1 MiB")
        return None


def _credentials(authorization: str) -> tuple[str, bytes]:
    """An Authorization header's scheme, and its Bearer token or Basic password. That is empty if there is none."""
    scheme, _, value = authorization.partition(" ")
    scheme, value = scheme.lower(), value.strip()
    if scheme == "bearer":
        return scheme, value.encode()
    if scheme == "basic":
        with suppress(ValueError):  # not Base64
            _user, _, password = b64decode(value, validate=True).partition(b":")  # RFC 7617, 2
            return scheme, password
    return scheme, b""
