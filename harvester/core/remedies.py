"""What each problem means, and what to do about it. A test holds the tables of docs/problems.md to these words."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from harvester.core.model import Code, Problem


class Remedy(NamedTuple):
    """Both are Markdown: code spans, and links within the manual."""

    cause: str
    action: str


NO_SITEMAP = "No sitemap was found. If you know of one, give its address in place of the site's."

GRAVE = {
    Code.UNREACHABLE: Remedy("No such host, or no connection.", "Check the name and any proxy."),
    Code.TIMEOUT: Remedy(
        "The server fell silent, or the download took too long.", "Raise `--idle-timeout` or `--timeout`."
    ),
    Code.CONNECTION_LOST: Remedy("The connection broke, or the answer was not HTTP.", "Try again later."),
    Code.BAD_CERTIFICATE: Remedy(
        "The certificate is not trusted, has expired, or is for another name; or an intermediate one is missing.",
        "Tell the site's owner. Meanwhile `--ca-bundle`, or `--insecure`.",
    ),
    Code.ADDRESS_BLOCKED: Remedy("The address is not public.", "`--allow-network`, if it is yours."),
    Code.REFUSED: Remedy(
        "401, 403, 429 or 503; or an earlier `Retry-After` still holds.",
        "`--auth`, `--header` or `--user-agent`; or try later.",
    ),
    Code.BOT_CHECK: Remedy(
        "Cloudflare, AWS WAF, Imperva, DataDome or Anubis answered, with any status. On robots.txt alone, the site"
        " can be complete.",
        "[Sign your requests](signing.md) with `--signing-key`, or ask the site to admit your `--user-agent` or"
        " address.",
    ),
    Code.NOT_FOUND: Remedy("404 or 410.", "The third in a row retires the file."),
    Code.HTTP_ERROR: Remedy("An error such as 500, or a redirect to what is not a web URL.", "Tell the site's owner."),
    Code.TOO_MANY_REDIRECTS: Remedy("Usually a loop.", "`--max-redirects`."),
    Code.WEB_PAGE: Remedy("A web page where a sitemap should be.", "Often a login or an error page."),
    Code.NOT_A_SITEMAP: Remedy("An empty body, an error message, or another kind of file.", "Tell the site's owner."),
    Code.CORRUPT_GZIP: Remedy(
        "The gzip, Brotli or Zstandard data is damaged, so none of it can be trusted.", "Tell the site's owner."
    ),
    Code.TRUNCATED: Remedy("The file ends early. Entries before the cut are kept.", "Tell the site's owner."),
    Code.ENTRIES_LOST: Remedy(
        "Some entries could not be repaired. The others are kept.", "`harvester check` shows more."
    ),
    Code.TOO_LARGE: Remedy(
        "A sitemap or robots.txt is over its limit. Its start is read.", "`--max-bytes`, `--max-robots-bytes`."
    ),
    Code.TOO_MANY_GZIP_LAYERS: Remedy("Gzip inside gzip, again and again.", "`--max-gzip-layers`."),
    Code.TOO_DEEP: Remedy("Indexes inside indexes, again and again.", "`--max-depth`."),
    Code.TOO_MANY_SITEMAPS: Remedy("The site lists more sitemaps than its limit.", "`--max-sitemaps`."),
    Code.TOO_MANY_URLS: Remedy("The site has reached its limit.", "`--max-urls`."),
    Code.CRASHED: Remedy(
        "Its worker died five times, could not write a temporary file, or met a bug.",
        "See the message and the worker's log.",
    ),
    Code.UNREADABLE_RECORD: Remedy(
        "A stored record is damaged, or a later release wrote it with an option that this one lacks.",
        "Upgrade every process; or remove the site and add it again.",
    ),
}
"""The file was not read, or not whole."""

MILD = {
    Code.DISALLOWED: Remedy("robots.txt forbids this sitemap.", "On your own site, `--ignore-robots`."),
    Code.BLOCKED: Remedy(
        "You blocked the sitemap's domain. Its URLs are withdrawn.", "`harvester unblock DOMAIN` undoes that."
    ),
    Code.ROBOTS_UNAVAILABLE: Remedy("robots.txt could not be read, and its last good copy was used.", "Nothing."),
    Code.REPAIRED: Remedy("The file was broken, and was [repaired](formats.md#broken-files).", "Nothing was lost."),
    Code.LOCAL_ADDRESS: Remedy(
        "Local addresses were [read as paths on the site](rules.md#wrong-hosts).", "Tell the site's owner."
    ),
    Code.MAPPED_HOST: Remedy("`--map-host` applied.", "Nothing."),
    Code.ESCAPED_TWICE: Remedy("`&amp;` was left in a query, and was read as `&`.", "Tell the site's owner."),
    Code.WRONG_ELEMENT: Remedy(
        "An index lists pages, or a urlset only sitemaps. They were read as what they are.", "Tell the site's owner."
    ),
    Code.WRONG_SCHEME: Remedy(
        "An https site's own sitemap is listed as http, is unreachable so, and was read over https.",
        "Tell the site's owner.",
    ),
    Code.WRONG_STATUS: Remedy(
        "A listed file answered 404 with a whole sitemap, which was read. Or a 202, or a 304 that was not asked for,"
        " came before the file.",
        "Tell the site's owner.",
    ),
    Code.WRONG_LENGTH: Remedy(
        "Content-Length was wrong, and [the body showed its own end](rules.md#odd-answers).", "Tell the site's owner."
    ),
    Code.BAD_HEADER: Remedy("A malformed header line was skipped. The others were read.", "Tell the site's owner."),
    Code.MODIFIED_IN_FUTURE: Remedy(
        "Last-Modified is in the future, so the file is downloaded in full each time.", "Tell the site's owner."
    ),
    Code.LINKED_ONLY: Remedy(
        "Only a page's `<link>` led to the sitemap. Later runs remember it.", "Name it in robots.txt."
    ),
    Code.FEED_ONLY: Remedy(
        "The site has no sitemap, and was read through its feeds, which list only recent pages.",
        "If you know of a sitemap, give its address.",
    ),
    Code.REPAIRED_URL: Remedy(
        "A URL had a line break in it or a percent-encoded scheme, and was [repaired](formats.md#urls).",
        "Tell the site's owner.",
    ),
    Code.BAD_SITEMAP_LINE: Remedy(
        "robots.txt names a sitemap without a proper `Sitemap:` line. The sitemap was read.", "Tell the site's owner."
    ),
    Code.ENTITIES: Remedy(
        "The file declares entities. If a value uses one, that value is dropped and the file is not whole.",
        "Tell the site's owner.",
    ),
    Code.BAD_URL: Remedy("What was listed is not a web URL, and was dropped.", "Tell the site's owner."),
    Code.URL_TOO_LONG: Remedy("A URL was dropped for its length.", "`--max-url-length`."),
    Code.BAD_VALUE: Remedy(
        "A date, priority or other value was dropped. Its entry was kept.", "Tell the site's owner."
    ),
    Code.OUT_OF_SCOPE: Remedy("Pages of other sites were dropped.", "`--scope any`."),
    Code.OVER_PROTOCOL_LIMIT: Remedy(
        "Over 50,000 entries or 50 MiB. All of it was read.", "Search engines may not read it all."
    ),
    Code.LASTMOD_IS_NOW: Remedy(
        "Every lastmod is the time of the request, so the file makes no `changed` events.", "Tell the site's owner."
    ),
    Code.REMOVALS_WAITING: Remedy(
        "URLs are no longer listed, and [their removal waits](changes.md#when-removals-wait).", "Nothing."
    ),
    Code.STORE_MENDED: Remedy(
        "Stored entries were missing from Redis. The set is right again, but some `changed` events may have been "
        "missed.",
        "Set `maxmemory-policy noeviction`.",
    ),
}
"""The site can still be complete."""

REMEDIES = GRAVE | MILD


def gravest_first(problems: Iterable[Problem]) -> list[Code]:
    """Their codes, once each: first those that kept a file from being read, and then by how many files have them."""
    return sorted((files := Counter(one.code for one in problems)), key=lambda code: (code not in GRAVE, -files[code]))
