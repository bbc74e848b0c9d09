"""Looks at the start of an answer that is, or may be, no sitemap."""

from harvester.core.model import Code
from harvester.core.settings import Options
from harvester.crawl import retry
from harvester.crawl.download import withheld
from harvester.crawl.driver import Step
from harvester.formats import page
from harvester.formats.decode import decode
from harvester.formats.notes import Notes, UnreadableError
from harvester.formats.unpack import BLOCK, unpack
from harvester.web.fetch import FetchError, Response

START = BLOCK
"""The bytes that `start_of` looks at."""

_CHALLENGE_HEADERS = {"Cloudflare": "cf-mitigated", "AWS WAF": "x-amzn-waf-action"}


def start_of(response: Response) -> str:
    """As text. Empty if it cannot be unpacked."""
    blocks = unpack(response.body, START, Options.max_gzip_layers, Notes(), response.codings)
    try:
        return "".join(decode(blocks, response.charset, Notes()))
    except UnreadableError:
        return ""


def bot_check(response: Response) -> FetchError | None:
    """The error, if the answer is a bot check, whatever its status."""
    marked = (name for name, header in _CHALLENGE_HEADERS.items() if header in response.headers)
    if not (name := next(marked, None) or page.bot_check(start_of(response))):
        return None
    advice = "sign requests with --signing-key, or ask the site to admit this --user-agent or address"
    transient = response.status != 202 and retry.status_error(response).transient  # AWS WAF's usual status
    return FetchError(Code.BOT_CHECK, f"a bot check by {name} (HTTP {response.status}); {advice}", transient=transient)


def refusal(step: Step, response: Response) -> FetchError:
    """What an answer with an error's status means."""
    return bot_check(response) or withheld(step, response) or retry.status_error(response)
