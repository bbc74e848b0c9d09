"""What a site's owner can do about each finding. harvester/core/remedies.py speaks to whoever runs a harvest."""

from harvester.audit.findings import AuditCode
from harvester.core.model import Code
from harvester.core.remedies import REMEDIES

_SERVE_IT = "Have the address answer 200 with the sitemap, or stop listing it."
_ADMIT = "Let crawlers in. If only this one is barred, try --user-agent, --header or --auth."
_ADVICE: dict[str, str] = {
    AuditCode.NO_SITEMAP: "Publish a sitemap, and name it in robots.txt in a Sitemap: line.",
    AuditCode.NAMESPACE: "Add the protocol's xmlns to the root element.",
    AuditCode.ENCODING: "Save the file as UTF-8, and declare that.",
    AuditCode.NESTED_INDEX: "List the inner index's files directly, or name both indexes in robots.txt.",
    AuditCode.OUTSIDE_HOST: "Write the site's own scheme and host, or move the URL to its own host's sitemap.",
    AuditCode.PAGE_DISALLOWED: "Allow the page in robots.txt, or stop listing it.",
    AuditCode.PAGE_REDIRECTS: "List the address that it leads to instead.",
    AuditCode.PAGE_FAILED: "Restore the page, or stop listing it.",
    AuditCode.PAGE_NOINDEX: "Take the noindex away, or stop listing the page.",
    AuditCode.INCOMPLETE_NEWS: "Give each story its publication's name and language, a date and a title.",
    AuditCode.INCOMPLETE_VIDEO: "Give each video a thumbnail, a title, a description, and its file or its player.",
    AuditCode.CANONICAL_ELSEWHERE: "List the canonical address instead, or correct the page's canonical.",
    AuditCode.FUTURE_LASTMOD: "Give the time at which it last changed.",
    AuditCode.BAD_HREFLANG: "Write an ISO 639-1 language, with an ISO 3166-1 country if need be; or x-default.",
    AuditCode.DUPLICATE: "List each URL once.",
    AuditCode.OUTSIDE_DIRECTORY: "Move the sitemap to a folder above all its pages, such as the site's root.",
    AuditCode.NO_RETURN_LINK: "List each language's version, and have each name all the others.",
    AuditCode.EMPTY: "Fill the file, or stop listing it.",
    AuditCode.NOT_CHECKED: "Put the file beside its index, or check the site's address.",
    Code.UNREACHABLE: "Correct the host's name, or bring its server back.",
    Code.BAD_CERTIFICATE: "Install a valid certificate for this name, with its chain.",
    Code.REFUSED: _ADMIT,
    Code.BOT_CHECK: "Exempt robots.txt and the sitemaps from the bot check.",
    Code.NOT_FOUND: "Restore the file, or stop listing it.",
    Code.HTTP_ERROR: _SERVE_IT,
    Code.TOO_MANY_REDIRECTS: _SERVE_IT,
    Code.WEB_PAGE: _SERVE_IT,
    Code.NOT_A_SITEMAP: _SERVE_IT,
    Code.WRONG_STATUS: _SERVE_IT,
    Code.ROBOTS_UNAVAILABLE: "Have robots.txt answer 200 or 404.",
    Code.DISALLOWED: "Allow the sitemap in robots.txt.",
    Code.CORRUPT_GZIP: "Compress the file again.",
    Code.TOO_MANY_GZIP_LAYERS: "Compress the file only once.",
    Code.TRUNCATED: "Write the file again, and publish it only when it is whole.",
    Code.ENTRIES_LOST: "Close every tag, comment and CDATA section.",
    Code.ENTITIES: "Write the values out, and declare no entities.",
    Code.REPAIRED: "Correct the markup, and write each & as &amp;. Search engines may refuse the whole file.",
    Code.LOCAL_ADDRESS: "Set the site's public address in whatever writes the sitemap.",
    Code.MAPPED_HOST: "Nothing: --map-host asked for this.",
    Code.ESCAPED_TWICE: "Escape each & only once, as &amp;.",
    Code.WRONG_ELEMENT: "Use the protocol's elements: <url> in a urlset, <sitemap> in an index, all in lower case.",
    Code.WRONG_SCHEME: "List the sitemap's https address.",
    Code.WRONG_LENGTH: "Have the server give the number of bytes that it sends, after any compression.",
    Code.BAD_HEADER: "Correct the header in the server's settings. Many crawlers lose every header after it.",
    Code.MODIFIED_IN_FUTURE: "Correct the file's time, or the server's clock.",
    Code.FEED_ONLY: "Publish a sitemap of all the pages, and name it in robots.txt in a Sitemap: line.",
    Code.REPAIRED_URL: "Write each address on one line, and do not percent-encode it as a whole.",
    Code.LINKED_ONLY: "Name the sitemap in robots.txt in a Sitemap: line.",
    Code.BAD_SITEMAP_LINE: "Write Sitemap: and then the whole address, on a line of their own.",
    Code.BAD_URL: "Write a whole address that starts with http:// or https://, with no spaces.",
    Code.URL_TOO_LONG: "Keep URLs under 2,048 characters.",
    Code.BAD_VALUE: "Correct the value, or leave it out. Write dates as 2026-05-10 or 2026-05-10T09:33:30Z.",
    Code.OVER_PROTOCOL_LIMIT: "Split the file, and list the parts in an index.",
    Code.LASTMOD_IS_NOW: "Give the time at which each page last changed, or no lastmod.",
    Code.TOO_DEEP: "Have one index list all the sitemaps.",
    Code.TOO_LARGE: "Split the file. To read more of it, raise --max-bytes or --max-robots-bytes.",
    Code.TOO_MANY_SITEMAPS: "Raise --max-sitemaps to check the rest.",
    Code.TOO_MANY_URLS: "Raise --max-urls to check the rest.",
}


def remedy(code: str) -> str:
    return _ADVICE.get(code) or REMEDIES[Code(code)].action.replace("`", "")
