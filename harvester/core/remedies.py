"""What each problem means, and what to do about it. `make generate` writes docs/problems.md from these words."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from harvester.core.model import Code, Problem


class Remedy(NamedTuple):
    """The texts are Markdown: code spans, and links within the manual.

    An action is something to do, with any command written whole. The status page fills in SITE, and N for a limit.
    """

    cause: str
    action: str
    stricter_in_check: str = ""
    """What else `check` reports under this code, since search engines forgive less than a harvest does."""


NO_SITEMAP = "No sitemap was found. If you know of one, give its address in place of the site's."

_TELL_OWNER = "Send the site's owner the report of `harvester check SITE`."

GRAVE = {
    Code.UNREACHABLE: Remedy(
        "The host's name does not resolve, or no connection could be made.",
        "Check the spelling of the name, and the workers' DNS and proxy. Then try again with `harvester harvest SITE`.",
    ),
    Code.TIMEOUT: Remedy(
        "The server stayed silent for too long, or the whole download took too long.",
        "Allow more time: `harvester add SITE --update --idle-timeout N --timeout N`.",
    ),
    Code.CONNECTION_LOST: Remedy(
        "The connection broke, or the answer was not HTTP.",
        "Try again with `harvester harvest SITE`. If it happens again, send one request at a time: `harvester add"
        " SITE --update --per-host 1`.",
    ),
    Code.BAD_CERTIFICATE: Remedy(
        "The certificate is not trusted, has expired or is for another name, or the server did not send an"
        " intermediate certificate.",
        "Ask the site's owner to fix it. If you have the issuer's certificate, trust it: `harvester add SITE"
        " --update --ca-bundle FILE`. To read the site without checking certificates: `harvester add SITE --update"
        " --insecure`.",
    ),
    Code.ADDRESS_BLOCKED: Remedy(
        "The host's IP address is not public, so Harvester did not connect to it.",
        "If the network is yours, allow it: `harvester add SITE --update --allow-network CIDR`.",
    ),
    Code.REFUSED: Remedy(
        "The server answered 401, 403, 429 or 503, or an earlier `Retry-After` is still in force.",
        "After 401, log in: `harvester add SITE --update --auth USER:PASSWORD`. After 403, send a user agent that"
        " the site admits: `harvester add SITE --update --user-agent AGENT`. After 429 or 503, slow down: `harvester"
        " add SITE --update --per-host 1`.",
    ),
    Code.BOT_CHECK: Remedy(
        "A bot check by Cloudflare, AWS WAF, Imperva, DataDome or Anubis answered in place of the file, with any"
        " status. If that happens only to robots.txt, the site can still be complete.",
        "[Sign your requests](signing.md) by giving the workers `--signing-key`. Or ask the site's owner to admit"
        " your IP address or your user agent, which you set with `harvester add SITE --update --user-agent AGENT`.",
    ),
    Code.NOT_FOUND: Remedy(
        "The server answered 404 or 410. After the third such answer in a row, the file counts as gone.",
        "Ask the site's owner to restore the file or stop listing it. If you named the file yourself, remove it:"
        " `harvester remove SITEMAP`.",
    ),
    Code.HTTP_ERROR: Remedy(
        "The server answered with an error such as 500, or redirected to something that is not a web URL.",
        "Try again with `harvester harvest SITE`. If it happens again, send the site's owner the report of"
        " `harvester check SITE`.",
    ),
    Code.TOO_MANY_REDIRECTS: Remedy(
        "The redirects form a loop, or a chain that is longer than the limit. The message says which.",
        "Only the site's owner can fix a loop. To follow a long chain further: `harvester add SITE --update"
        " --max-redirects N`.",
    ),
    Code.WEB_PAGE: Remedy(
        "The server sent a web page instead of a sitemap. It is often a login page or an error page.",
        "Open the address in a browser. If it asks for a login, send that login's cookie: `harvester add SITE"
        " --update --header 'Cookie: NAME=VALUE'`. Otherwise send the site's owner the report of `harvester check"
        " SITE`.",
    ),
    Code.NOT_A_SITEMAP: Remedy("The body is empty, or is an error message or another kind of file.", _TELL_OWNER),
    Code.CORRUPT_GZIP: Remedy(
        "The gzip, Brotli or Zstandard data is damaged, so none of it can be trusted.", _TELL_OWNER
    ),
    Code.TRUNCATED: Remedy("The file ends early. The entries before the cut are kept.", _TELL_OWNER),
    Code.ENTRIES_LOST: Remedy("Some entries were too broken to repair. The other entries are kept.", _TELL_OWNER),
    Code.TOO_LARGE: Remedy(
        "A sitemap or robots.txt is larger than its limit, so only its start was read.",
        "To read more of a sitemap: `harvester add SITE --update --max-bytes N`. To read more of robots.txt:"
        " `harvester add SITE --update --max-robots-bytes N`.",
    ),
    Code.TOO_MANY_GZIP_LAYERS: Remedy(
        "The file has been compressed more times over than the limit allows.",
        "Unpack more layers: `harvester add SITE --update --max-gzip-layers N`.",
    ),
    Code.TOO_DEEP: Remedy(
        "Indexes are nested more deeply than the limit allows.",
        "Follow them further: `harvester add SITE --update --max-depth N`.",
    ),
    Code.TOO_MANY_SITEMAPS: Remedy(
        "The site lists more sitemaps than the limit allows.",
        "Raise the limit: `harvester add SITE --update --max-sitemaps N`.",
    ),
    Code.TOO_MANY_URLS: Remedy(
        "The site lists more URLs than the limit allows.",
        "Raise the limit: `harvester add SITE --update --max-urls N`.",
    ),
    Code.CRASHED: Remedy(
        "A worker died five times while reading the file, could not write a temporary file, or met a bug.",
        "Read the message and the worker's log, and make sure that the worker has memory and disk to spare. Then"
        " try again with `harvester harvest SITE`.",
    ),
    Code.UNREADABLE_RECORD: Remedy(
        "A stored record is damaged, or a later release wrote it with an option that this release lacks.",
        "Upgrade every process. If the problem stays, run `harvester remove SITE`, and add the site again.",
    ),
}
"""The file was not read, or not whole."""

MILD = {
    Code.DISALLOWED: Remedy(
        "robots.txt forbids this sitemap, so it was not requested.",
        "Ask the site's owner to allow it. If the site is your own, ignore the rule: `harvester add SITE --update"
        " --ignore-robots`.",
    ),
    Code.BLOCKED: Remedy(
        "You blocked the sitemap's domain, so the sitemap's URLs are withdrawn.",
        "To read it again, run `harvester unblock DOMAIN`.",
    ),
    Code.ROBOTS_UNAVAILABLE: Remedy(
        "robots.txt could not be read, so its last good copy was used.",
        "If the problem lasts, send the site's owner the report of `harvester check SITE`.",
    ),
    Code.REPAIRED: Remedy(
        "The file is malformed, and was read after a [repair](formats.md#broken-files).",
        _TELL_OWNER,
        stricter_in_check="anything before `<?xml` other than a byte order mark",
    ),
    Code.LOCAL_ADDRESS: Remedy(
        "The file lists addresses on localhost or a private network. They were [read as paths on the"
        " site](rules.md#wrong-hosts).",
        _TELL_OWNER,
    ),
    Code.MAPPED_HOST: Remedy(
        "Some addresses were moved to another host, as `--map-host` asks.",
        "Once the site lists its right host, stop mapping: `harvester add SITE --update --unset map-host`.",
    ),
    Code.ESCAPED_TWICE: Remedy(
        "A URL's query was escaped twice, which left `&amp;` in it. That was read as `&`.", _TELL_OWNER
    ),
    Code.WRONG_ELEMENT: Remedy(
        "An index lists pages, or a urlset lists sitemaps. Each was read as what it really is.",
        _TELL_OWNER,
        stricter_in_check="an element that the protocol's namespace lacks, such as `<URL>` or `<lastmodified>`",
    ),
    Code.WRONG_SCHEME: Remedy(
        "An https site lists its own sitemap with an http address that cannot be reached. The sitemap was read over"
        " https.",
        _TELL_OWNER,
    ),
    Code.WRONG_STATUS: Remedy(
        "The file was read in spite of a wrong status. Either it came whole with a 404, or the server first"
        " answered 202, or 304 to a request that was not conditional.",
        _TELL_OWNER,
    ),
    Code.WRONG_LENGTH: Remedy(
        "Content-Length was wrong, but [the body itself showed where it ends](rules.md#odd-answers).", _TELL_OWNER
    ),
    Code.BAD_HEADER: Remedy("A malformed header line was skipped. The other headers were read.", _TELL_OWNER),
    Code.MODIFIED_IN_FUTURE: Remedy(
        "Last-Modified is in the future, so the file is downloaded in full each time.", _TELL_OWNER
    ),
    Code.LINKED_ONLY: Remedy(
        "The sitemap was found only through a `<link>` in a page. Later runs remember it.",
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
        "The file declares XML entities. A value that uses one is dropped, and the file then does not count as whole.",
        _TELL_OWNER,
    ),
    Code.BAD_URL: Remedy(
        "A listed address is not a web URL, so its entry was dropped.",
        _TELL_OWNER,
        stricter_in_check="a URL that is relative or has white space in it",
    ),
    Code.URL_TOO_LONG: Remedy(
        "A URL was dropped because it is longer than the limit.",
        "Keep longer URLs: `harvester add SITE --update --max-url-length N`.",
        stricter_in_check="any URL of 2,048 characters or more, which the protocol forbids",
    ),
    Code.BAD_VALUE: Remedy(
        "A date, a priority or another value is not valid. The value was dropped, and its entry was kept.",
        _TELL_OWNER,
        stricter_in_check="an empty value, and a lastmod that can be read but is not a W3C date",
    ),
    Code.OUT_OF_SCOPE: Remedy(
        "Some pages were dropped because they are outside the [scope](rules.md#scope), usually on another site.",
        "To keep them: `harvester add SITE --update --scope any`.",
    ),
    Code.OVER_PROTOCOL_LIMIT: Remedy(
        "The file has more than the protocol's 50,000 entries, or 50 MiB when unpacked. All of it was read.",
        "Ask the site's owner to split the file, since search engines may not read it all.",
    ),
    Code.LASTMOD_IS_NOW: Remedy(
        "Every lastmod is the time of the request, so the file makes no `changed` events.", _TELL_OWNER
    ),
    Code.UNVERIFIED: Remedy(
        "Some pages [could not be judged](verify.md#pages-that-cannot-be-judged) by their text, so their lastmods"
        " are trusted.",
        "See what those pages answer with `harvester check SITE --pages`.",
    ),
    Code.REMOVALS_WAITING: Remedy(
        "Some stored URLs are no longer listed, but [their removal has to wait](changes.md#when-removals-wait).",
        "Fix any sitemap that failed, and sweep again with `harvester harvest SITE`.",
    ),
    Code.STORE_MENDED: Remedy(
        "Some stored entries were missing from Redis. The site's set of URLs has been rebuilt, but some `changed`"
        " events may have been missed.",
        "Set `maxmemory-policy noeviction` on Redis. Then bring each consumer up to date: `harvester resend SITE"
        " --group NAME`.",
    ),
}
"""The site can still be complete."""

REMEDIES = GRAVE | MILD


def gravest_first(problems: Iterable[Problem]) -> list[Code]:
    """Their codes, once each: first those that kept a file from being read, and then by how many files have them."""
    return sorted((files := Counter(one.code for one in problems)), key=lambda code: (code not in GRAVE, -files[code]))
