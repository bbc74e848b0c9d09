"""What each problem means, and what to do about it. A test holds the tables of docs/problems.md to these words."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from harvester.core.model import Code, Problem


class Remedy(NamedTuple):
    """Both are Markdown: code spans, and links within the manual.

    An action is something to do, with any command written whole. The status page fills in SITE, and N for a limit.
    """

    cause: str
    action: str


NO_SITEMAP = "No sitemap was found. If you know of one, give its address in place of the site's."

_TELL_OWNER = "Send the site's owner the report of `harvester check SITE`."

GRAVE = {
    Code.UNREACHABLE: Remedy(
        "No such host, or no connection.",
        "Check the name's spelling, and the workers' DNS and proxy. Then try again with `harvester harvest SITE`.",
    ),
    Code.TIMEOUT: Remedy(
        "The server fell silent, or the download took too long.",
        "Give it longer: `harvester add SITE --update --idle-timeout N --timeout N`.",
    ),
    Code.CONNECTION_LOST: Remedy(
        "The connection broke, or the answer was not HTTP.",
        "Try again with `harvester harvest SITE`. If it recurs, ask for less at a time: `harvester add SITE"
        " --update --per-host 1`.",
    ),
    Code.BAD_CERTIFICATE: Remedy(
        "The certificate is not trusted, has expired, or is for another name; or an intermediate one is missing.",
        "Ask the site's owner to mend it. If you have its issuer's certificate, trust that: `harvester add SITE"
        " --update --ca-bundle FILE`. To read the site unchecked: `harvester add SITE --update --insecure`.",
    ),
    Code.ADDRESS_BLOCKED: Remedy(
        "The address is not public.",
        "If the network is yours, allow it: `harvester add SITE --update --allow-network CIDR`.",
    ),
    Code.REFUSED: Remedy(
        "401, 403, 429 or 503; or an earlier `Retry-After` still holds.",
        "After 401, log in: `harvester add SITE --update --auth USER:PASSWORD`. After 403, send an agent that the"
        " site admits: `harvester add SITE --update --user-agent AGENT`. After 429 or 503, slow down: `harvester add"
        " SITE --update --per-host 1`.",
    ),
    Code.BOT_CHECK: Remedy(
        "Cloudflare, AWS WAF, Imperva, DataDome or Anubis answered, with any status. On robots.txt alone, the site"
        " can be complete.",
        "[Sign your requests](signing.md) by giving the workers `--signing-key`. Or ask the site's owner to admit"
        " your address, or an agent that you then send: `harvester add SITE --update --user-agent AGENT`.",
    ),
    Code.NOT_FOUND: Remedy(
        "404 or 410. The third in a row retires the file.",
        "Ask the site's owner to restore the file or stop listing it. If you named it yourself, drop it: `harvester"
        " remove SITEMAP`.",
    ),
    Code.HTTP_ERROR: Remedy(
        "An error such as 500, or a redirect to what is not a web URL.",
        "Try again with `harvester harvest SITE`. If it recurs, send the site's owner the report of `harvester"
        " check SITE`.",
    ),
    Code.TOO_MANY_REDIRECTS: Remedy(
        "A loop of redirects, or a long chain. The message says which.",
        "Ask the site's owner to mend a loop, which no option cures. Follow a long chain further: `harvester add"
        " SITE --update --max-redirects N`.",
    ),
    Code.WEB_PAGE: Remedy(
        "A web page where a sitemap should be, often a login or an error page.",
        "Open the address in a browser. If it asks for a login, send that login's cookie: `harvester add SITE"
        " --update --header 'Cookie: NAME=VALUE'`. Otherwise send the site's owner the report of `harvester check"
        " SITE`.",
    ),
    Code.NOT_A_SITEMAP: Remedy("An empty body, an error message, or another kind of file.", _TELL_OWNER),
    Code.CORRUPT_GZIP: Remedy(
        "The gzip, Brotli or Zstandard data is damaged, so none of it can be trusted.", _TELL_OWNER
    ),
    Code.TRUNCATED: Remedy("The file ends early. Entries before the cut are kept.", _TELL_OWNER),
    Code.ENTRIES_LOST: Remedy("Some entries could not be repaired. The others are kept.", _TELL_OWNER),
    Code.TOO_LARGE: Remedy(
        "A sitemap or robots.txt is over its limit. Its start is read.",
        "Read more of a sitemap: `harvester add SITE --update --max-bytes N`. Of robots.txt: `harvester add SITE"
        " --update --max-robots-bytes N`.",
    ),
    Code.TOO_MANY_GZIP_LAYERS: Remedy(
        "Gzip inside gzip, again and again.", "Unpack more layers: `harvester add SITE --update --max-gzip-layers N`."
    ),
    Code.TOO_DEEP: Remedy(
        "Indexes inside indexes, again and again.", "Follow them further: `harvester add SITE --update --max-depth N`."
    ),
    Code.TOO_MANY_SITEMAPS: Remedy(
        "The site lists more sitemaps than its limit.",
        "Raise the limit: `harvester add SITE --update --max-sitemaps N`.",
    ),
    Code.TOO_MANY_URLS: Remedy(
        "The site has reached its limit.", "Raise the limit: `harvester add SITE --update --max-urls N`."
    ),
    Code.CRASHED: Remedy(
        "Its worker died five times, could not write a temporary file, or met a bug.",
        "Read the message and the worker's log, and see that the worker has memory and disk to spare. Then try"
        " again with `harvester harvest SITE`.",
    ),
    Code.UNREADABLE_RECORD: Remedy(
        "A stored record is damaged, or a later release wrote it with an option that this one lacks.",
        "Upgrade every process. If it stays, run `harvester remove SITE`, and add the site again.",
    ),
}
"""The file was not read, or not whole."""

MILD = {
    Code.DISALLOWED: Remedy(
        "robots.txt forbids this sitemap.",
        "Ask the site's owner to allow it. On a site of your own: `harvester add SITE --update --ignore-robots`.",
    ),
    Code.BLOCKED: Remedy(
        "You blocked the sitemap's domain. Its URLs are withdrawn.", "To read it again, run `harvester unblock DOMAIN`."
    ),
    Code.ROBOTS_UNAVAILABLE: Remedy(
        "robots.txt could not be read, and its last good copy was used.",
        "If it lasts, send the site's owner the report of `harvester check SITE`.",
    ),
    Code.REPAIRED: Remedy("The file was broken, and was [repaired](formats.md#broken-files).", _TELL_OWNER),
    Code.LOCAL_ADDRESS: Remedy("Local addresses were [read as paths on the site](rules.md#wrong-hosts).", _TELL_OWNER),
    Code.MAPPED_HOST: Remedy(
        "`--map-host` applied.",
        "Once the site lists its right host, stop mapping: `harvester add SITE --update --unset map-host`.",
    ),
    Code.ESCAPED_TWICE: Remedy("`&amp;` was left in a query, and was read as `&`.", _TELL_OWNER),
    Code.WRONG_ELEMENT: Remedy(
        "An index lists pages, or a urlset only sitemaps. They were read as what they are.", _TELL_OWNER
    ),
    Code.WRONG_SCHEME: Remedy(
        "An https site's own sitemap is listed as http, is unreachable so, and was read over https.", _TELL_OWNER
    ),
    Code.WRONG_STATUS: Remedy(
        "A listed file answered 404 with a whole sitemap, which was read. Or a 202, or a 304 that was not asked"
        " for, came before the file.",
        _TELL_OWNER,
    ),
    Code.WRONG_LENGTH: Remedy(
        "Content-Length was wrong, and [the body showed its own end](rules.md#odd-answers).", _TELL_OWNER
    ),
    Code.BAD_HEADER: Remedy("A malformed header line was skipped. The others were read.", _TELL_OWNER),
    Code.MODIFIED_IN_FUTURE: Remedy(
        "Last-Modified is in the future, so the file is downloaded in full each time.", _TELL_OWNER
    ),
    Code.LINKED_ONLY: Remedy(
        "Only a page's `<link>` led to the sitemap. Later runs remember it.",
        "Ask the site's owner to name the sitemap in robots.txt.",
    ),
    Code.FEED_ONLY: Remedy(
        "The site has no sitemap, and was read through its feeds, which list only recent pages.",
        "If you know of a sitemap, name it: `harvester add SITEMAP --update`.",
    ),
    Code.REPAIRED_URL: Remedy(
        "A URL had a line break in it or a percent-encoded scheme, and was [repaired](formats.md#urls).", _TELL_OWNER
    ),
    Code.BAD_SITEMAP_LINE: Remedy(
        "robots.txt names a sitemap without a proper `Sitemap:` line. The sitemap was read.", _TELL_OWNER
    ),
    Code.ENTITIES: Remedy(
        "The file declares entities. If a value uses one, that value is dropped and the file is not whole.", _TELL_OWNER
    ),
    Code.BAD_URL: Remedy("What was listed is not a web URL, and was dropped.", _TELL_OWNER),
    Code.URL_TOO_LONG: Remedy(
        "A URL was dropped for its length.", "Keep longer ones: `harvester add SITE --update --max-url-length N`."
    ),
    Code.BAD_VALUE: Remedy("A date, priority or other value was dropped. Its entry was kept.", _TELL_OWNER),
    Code.OUT_OF_SCOPE: Remedy(
        "Pages of other sites were dropped.", "To keep them: `harvester add SITE --update --scope any`."
    ),
    Code.OVER_PROTOCOL_LIMIT: Remedy(
        "Over 50,000 entries or 50 MiB. All of it was read.",
        "Ask the site's owner to split the file, since search engines may not read it all.",
    ),
    Code.LASTMOD_IS_NOW: Remedy(
        "Every lastmod is the time of the request, so the file makes no `changed` events.", _TELL_OWNER
    ),
    Code.UNVERIFIED: Remedy(
        "Some pages [could not be judged](verify.md#pages-that-cannot-be-judged), so their dates are trusted.",
        "See what they answer with `harvester check SITE --pages`.",
    ),
    Code.REMOVALS_WAITING: Remedy(
        "URLs are no longer listed, and [their removal waits](changes.md#when-removals-wait).",
        "Mend any file that failed, and sweep again with `harvester harvest SITE`.",
    ),
    Code.STORE_MENDED: Remedy(
        "Stored entries were missing from Redis. The set is right again, but some `changed` events may have been"
        " missed.",
        "Set `maxmemory-policy noeviction` on Redis. Then bring each consumer up to date: `harvester resend SITE"
        " --group NAME`.",
    ),
}
"""The site can still be complete."""

REMEDIES = GRAVE | MILD


def gravest_first(problems: Iterable[Problem]) -> list[Code]:
    """Their codes, once each: first those that kept a file from being read, and then by how many files have them."""
    return sorted((files := Counter(one.code for one in problems)), key=lambda code: (code not in GRAVE, -files[code]))
