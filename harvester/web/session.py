"""Sends requests through a caller's own `requests.Session`, in place of Harvester's adapter."""

import io
import socket
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import requests
import urllib3
from urllib3.exceptions import ConnectTimeoutError

from harvester.core.errors import InputError
from harvester.core.model import Code
from harvester.core.settings import Options
from harvester.formats import urls
from harvester.web.answer import end_is_unclear
from harvester.web.attempt import Attempt
from harvester.web.fetch import FetchError, Send
from harvester.web.routes import BlockedError, ConnectError, resolve


def adopt(session: requests.Session, options: Options) -> tuple[Send, Options]:
    """A way to send through the session; and the options with its User-Agent, by which robots.txt is then read."""
    if not isinstance(session, requests.Session):
        raise InputError(f"session must be a requests.Session, not {type(session).__name__}")
    if options.insecure or options.ca_bundle:
        raise InputError("a session checks certificates in its own way; set its `verify`, not insecure or ca_bundle")
    if options.proxy:
        raise InputError("a session makes its own connections; set its `proxies`, not proxy")
    agent = session.headers.get("User-Agent")
    if (
        isinstance(agent, str)
        and agent != requests.utils.default_user_agent()
        and options.user_agent == Options.user_agent
    ):
        options = replace(options, user_agent=agent)
    return partial(_send, session), options


def _send(session: requests.Session, attempt: Attempt) -> urllib3.BaseHTTPResponse:
    _check_address(session, attempt)
    url, headers, timeout = attempt.bare_url, attempt.headers, attempt.idle_timeout
    own: Any = session.hooks.get("response") or []
    hooks = {"response": [_end_unclear, *([own] if callable(own) else own), _hide_redirect]}
    try:
        response = session.get(url, headers=headers, timeout=timeout, stream=True, allow_redirects=False, hooks=hooks)
    except requests.ConnectionError as error:
        if isinstance(reason := getattr(error.args and error.args[0], "reason", None), ConnectTimeoutError):
            raise ConnectError from reason  # urllib3's class for any failure to connect
        raise
    raw, attempt.is_sent = response.raw, True
    is_read = getattr(response, "_content_consumed", False)  # by a hook or a cache
    if is_read or not isinstance(raw, urllib3.HTTPResponse):
        headers = getattr(raw, "headers", response.headers)
        kept = {k: v for k, v in headers.items() if k.lower() not in ("content-length", "content-encoding")}
        body = io.BytesIO(response.content)
        return urllib3.HTTPResponse(body, kept, response.status_code, preload_content=False, decode_content=False)
    # The connection has let go of its socket if the server means to close it; the response still has this method of it.
    watched = getattr(getattr(raw, "_sock_shutdown", None), "__self__", None)
    attempt.deadline.socket = watched if isinstance(watched, socket.socket) else None
    return raw


def _end_unclear(response: requests.Response, **_: object) -> None:
    """Runs before the session's own hooks, which could hand the connection on by reading the body."""
    status, raw = response.status_code, response.raw
    if (status < 200 or status in (204, 304)) and end_is_unclear(status, response.headers):
        if getattr(raw, "connection", None):
            raw.close()
        elif pools := getattr(getattr(response, "connection", None), "poolmanager", None):  # its adapter has read it
            for manager in (pools, *response.connection.proxy_manager.values()):
                manager.clear()
    if status < 200:
        raise FetchError(Code.CONNECTION_LOST, f"a session cannot read past HTTP {status}; leave `session` out")


def _hide_redirect(response: requests.Response, **_: object) -> None:
    """requests reads the whole body of a redirect even if it is not to follow it. `raw` keeps its own headers."""
    if hasattr(response.raw, "headers"):
        response.headers.pop("Location", None)


def _check_address(session: requests.Session, attempt: Attempt) -> None:
    """The session makes its own connections, so the guard can only look ahead, at what the name resolves to now."""
    url, guard = attempt.bare_url, attempt.guard
    host, port = urls.host(url), urls.port(url)
    if not guard.allows_unresolved(host, port):
        raise BlockedError(host)
    proxies = session.merge_environment_settings(url, {}, None, None, None)["proxies"]
    if requests.utils.select_proxy(url, proxies):
        return
    with suppress(ConnectError):  # an adapter may know the name; if none does, the session fails in the same way
        for address in resolve(host):
            if not guard.allows(address, host, port):
                raise BlockedError(address)
