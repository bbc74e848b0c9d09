"""A polite download: each hop waits its turn at its host, and obeys that host's robots.txt."""

import base64
import time
from collections.abc import Callable
from functools import lru_cache

from harvester.core.model import Code
from harvester.crawl import backoff, retry
from harvester.crawl.driver import Exchange, Step, Wait
from harvester.crawl.limits import limits_of
from harvester.crawl.records import Validators
from harvester.crawl.roots import Site
from harvester.formats import urls
from harvester.web.fetch import FetchError, NoConnectionError, Response
from harvester.web.guard import Guard
from harvester.web.redirects import Trail
from harvester.web.routes import Route


def download(
    step: Step,
    url: str,
    *,
    most: int,
    permit: Callable[[str], float],
    delay_after: Callable[[Response], float] = lambda _: 0,
    validators: Validators | None = None,
    redirects: int | None = None,
    whole_404: bool = False,
) -> Response:
    """Follow `url` to its last response, whatever the status. `permit` gives a hop's Crawl-delay, or raises."""
    trails = step.task.trails
    trail = trails.setdefault(url, Trail(url))
    try:
        while True:
            delay = permit(trail.url)
            route, has_spare = _next_route(step, trail)
            try:
                response = _hop(step, trail, route, most, delay, delay_after, validators, whole_404)
            except NoConnectionError:
                if not has_spare:
                    raise
                trail.dead_addresses += route.addresses
                continue
            if not trail.follow(response, redirects or step.options.max_redirects):
                break
            response.body.close()
            if response.retry_after > retry.LONGEST_RETRY_AFTER:
                raise FetchError(Code.REFUSED, str(retry.status_error(response)))
            if response.retry_after:  # it binds the next hop, whatever its host (RFC 9110, 10.2.3)
                raise Wait(response.retry_after)
    except FetchError:
        del trails[url]
        raise
    del trails[url]
    response.faults += trail.faults
    return response


def retry_later(step: Step, error: FetchError, counter: str = "attempts") -> None:
    """Raise `Wait` if the error deserves another attempt and that counter of the task has one left."""
    if error.transient and (attempts := getattr(step.task, counter) + 1) <= step.options.retries:
        setattr(step.task, counter, attempts)
        raise Wait(retry.backoff(attempts))


def withheld(step: Step, response: Response) -> FetchError | None:
    """The error, if the answer refuses a request that the site's credentials were kept from."""
    origin, options = urls.origin(response.url), step.options
    if response.status not in (401, 403) or not (options.auth or options.header) or _is_own(step.site, origin):
        return None
    why = f"the credentials were withheld from {origin}, as they go only to {step.site.name}; add that as the root"
    return FetchError(Code.REFUSED, f"HTTP {response.status}: {why}")


@lru_cache(maxsize=1024)
def origins(site: Site) -> list[str]:
    """Where a site may be fetched, the best first."""
    if not site.bare:
        return [site.name]
    authority, host = site.name.removeprefix("https://"), urls.host(site.name)
    no_www = host.startswith(("www.", "[")) or host == "localhost" or host.rpartition(".")[2].isdigit()
    authorities = [authority] if no_www else [authority, f"www.{authority}"]
    return [
        f"{scheme}://{name}".removesuffix(":80" * (scheme == "http"))
        for scheme in ("https", "http")
        for name in authorities
    ]


def _next_route(step: Step, trail: Trail) -> tuple[Route, bool]:
    """A route to one address at most, so that the one counted is the one connected to; and whether there are others."""
    began, options = time.monotonic(), step.options
    route = step.transport.route(trail.url, _guard(step.site, options.allow_network, options.untrusted), options.proxy)
    trail.seconds += time.monotonic() - began
    if len(route.addresses) <= 1:
        return route, False
    untried = [address for address in route.addresses if address not in trail.dead_addresses] or [route.addresses[0]]
    return Route(addresses=(untried[0],)), len(untried) > 1 and trail.seconds < options.timeout


def _hop(
    step: Step,
    trail: Trail,
    route: Route,
    most: int,
    delay: float,
    delay_after: Callable[[Response], float],
    validators: Validators | None,
    whole_404: bool,
) -> Response:
    origin, options = urls.origin(trail.url), step.options
    address = route.addresses[0] if route.addresses else None
    wait = step.driver.enter_host(origin, limits_of(urls.host(origin), address, options, delay), delay)
    if wait is not None:
        step.task.waits += 1
        raise Wait(wait or retry.busy_wait(step.task.waits), host_busy=True)
    step.task.waits = 0
    began, rest = time.monotonic(), backoff.Rest(delay)
    outcome, status, size = Code.CRASHED.value, 0, 0
    try:
        headers = _headers(step, trail, validators)
        guard = _guard(step.site, options.allow_network, options.untrusted)
        left = options.timeout - trail.seconds
        response = step.transport.get(
            trail.url, headers, options, guard, most=most, seconds=left, whole_404=whole_404, route=route
        )
        outcome, status, size = response.cut.code.value if response.cut else "ok", response.status, response.body.tell()
        rest = backoff.after_response(response, max(delay, delay_after(response)))
        return response
    except FetchError as error:
        outcome, rest = error.code.value, backoff.after_error(error, delay)
        raise
    finally:
        seconds = time.monotonic() - began
        trail.seconds += seconds
        step.driver.leave_host(origin, rest, Exchange(outcome, status, size, seconds))


@lru_cache(maxsize=1024)
def _guard(site: Site, networks: tuple[str, ...], untrusted: bool) -> Guard:
    local = origins(site) if urls.is_local(urls.host(site.name)) and not untrusted else []
    return Guard(networks, frozenset((urls.host(origin), urls.port(origin)) for origin in local))


def _headers(step: Step, trail: Trail, validators: Validators | None) -> dict[str, str]:
    headers = {}
    options = step.options
    if (options.auth or options.header) and _is_own(step.site, urls.origin(trail.url)):
        if options.auth:
            headers["Authorization"] = f"Basic {base64.b64encode(options.auth.encode()).decode()}"
        for line in options.header:
            name, _, value = line.partition(":")
            headers[name.title()] = value.strip()
    if cookies := trail.cookie_header():
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), cookies]))
    if step.task.odd_status == 304:
        headers["Cache-Control"] = "no-cache"  # it may have come from a cache on the way
    if validators and validators.address == trail.url:
        if validators.etag:
            headers["If-None-Match"] = validators.etag
        if validators.modified:
            headers["If-Modified-Since"] = validators.modified
    return headers


def _is_own(site: Site, origin: str) -> bool:
    """Whether the site's credentials may go there. They follow an upgrade to https, but no fallback to public http."""
    if origin in (site.name, f"https://{site.name.removeprefix('http://')}"):
        return True
    return origin in origins(site) and (origin.startswith("https:") or urls.is_local(urls.host(origin)))
