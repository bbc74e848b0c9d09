"""Fills in the templates. Every value is escaped, and stripped of credentials, on its way into a page."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import urlencode

import ada_url
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from harvester import __version__
from harvester.admin.history import in_words
from harvester.core.masking import masked
from harvester.core.remedies import NO_SITEMAP, REMEDIES
from harvester.formats import urls


def render(
    request: Request, template: str, status: int = 200, headers: Mapping[str, str] | None = None, **values: object
) -> HTMLResponse:
    """Links are relative to `home`, so that a proxy can serve the pages under any path."""
    home = "../" * (request.scope["raw_path"].count(b"/") - 1) or "./"
    shared: dict[str, object] = {"home": home, "typed": "", "chosen": {}, "version": __version__, "now": time.time()}
    text = _templates.get_template(f"{template}.html").render(shared | values)
    return HTMLResponse(text.encode(errors="replace"), status, headers)


def _masked(value: object) -> object:
    """Markup is a macro's or a filter's output, which has been masked."""
    return masked(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str, code: str = "harvester [^`]+") -> Markup:
    """With its code spans as such. By default only commands are, as a message may quote a site."""
    return Markup(re.sub(f"`({code})`", r"<code>\1</code>", str(escape(masked(text)))))


def _manual(text: str) -> Markup:
    """The manual is not served, so its links become their words."""
    return _prose(re.sub(r"\[([^]]+)]\([^)]+\)", r"\1", text), "[^`]+")


def _query(parameters: Mapping[str, object], **changes: object) -> str:
    return "?" + urlencode({name: value for name, value in {**parameters, **changes}.items() if value})


def _in_unicode(site: str) -> str:
    """Empty unless it is written otherwise. It is shown beside the name, never for it: letters can look alike."""
    return ada_url.idna_to_unicode(urls.host(site)) if "xn--" in site else ""


def _duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def _size(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


_templates = Environment(
    loader=PackageLoader("harvester.service"),
    autoescape=True,
    finalize=_masked,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(remedies=REMEDIES, no_sitemap=NO_SITEMAP)
_templates.filters.update(
    prose=_prose,
    manual=_manual,
    query=_query,
    in_words=in_words,
    in_unicode=_in_unicode,
    number=lambda amount: f"{amount:,.0f}",
    duration=_duration,
    size=_size,
    utc=lambda moment: f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC",
)
