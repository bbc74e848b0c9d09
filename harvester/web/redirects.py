"""A download's way through redirects. It is plain data, so that a download can wait between two hops."""

import re
from dataclasses import dataclass, field
from email.message import Message
from http.cookiejar import CookieJar
from types import SimpleNamespace
from urllib.request import Request

import ada_url

from harvester.core.model import Code
from harvester.formats.notes import quoted
from harvester.web.attempt import Fault
from harvester.web.fetch import REDIRECTS, FetchError, Response

_MOST_COOKIES = 50


@dataclass
class Trail:
    url: str
    hops: int = 0
    seconds: float = 0
    cookies: list[list[str]] = field(default_factory=list)
    """Each Set-Cookie line so far, after the address that sent it."""
    dead_addresses: list[str] = field(default_factory=list)
    """The IP addresses that this hop could not connect to."""
    faults: list[Fault] = field(default_factory=list)
    """Those of the redirects so far."""
    passed: list[str] = field(default_factory=list)
    """The addresses that have redirected it."""

    def follow(self, response: Response, most: int) -> bool:
        """Move on to where the response leads. False if it is no redirect."""
        if response.status not in REDIRECTS or "Location" not in response.headers:
            return False
        # One return to an address may be only to set a cookie, so a loop is followed as far as any chain.
        if self.hops >= most and self.url in self.passed:
            raise FetchError(Code.TOO_MANY_REDIRECTS, f"redirects in a loop, which keeps coming to {quoted(self.url)}")
        if self.hops >= most:
            raise FetchError(Code.TOO_MANY_REDIRECTS, f"more than {most} redirects; raise --max-redirects")
        location = response.headers.getlist("Location")[0]
        escaped = re.sub(r"[\x80-\xff]", lambda byte: f"%{ord(byte[0]):02X}", location)  # headers arrive as Latin-1
        try:
            target = ada_url.join_url(self.url, escaped).partition("#")[0]
        except ValueError:
            target = ""
        if not target.startswith(("http://", "https://")):
            raise FetchError(Code.HTTP_ERROR, f"redirects to {quoted(location)}, which is not a web URL")
        self.cookies += ([self.url, line[:4096]] for line in response.headers.getlist("Set-Cookie"))
        del self.cookies[:-_MOST_COOKIES]
        self.faults += response.faults
        self.passed.append(self.url)
        self.url = target
        self.hops += 1
        self.dead_addresses.clear()
        return True

    def cookie_header(self) -> str | None:
        if not self.cookies:
            return None
        jar = CookieJar()
        for url, line in self.cookies:
            headers = Message()
            headers["Set-Cookie"] = re.sub(r"[\0-\x1f\x7f]", " ", line)
            jar.extract_cookies(SimpleNamespace(info=lambda h=headers: h), Request(url))  # type: ignore[arg-type]
        request = Request(self.url)
        jar.add_cookie_header(request)
        return request.get_header("Cookie")
