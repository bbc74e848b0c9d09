"""What a site's owner can do about each finding. harvester/core/remedies.py speaks to whoever runs a harvest."""

from harvester.audit.findings import AuditCode
from harvester.core.model import Code
from harvester.core.remedies import REMEDIES, Remedy

FINDINGS: dict[str, Remedy] = {
    AuditCode.NO_SITEMAP: Remedy(
        "No sitemap was found for the site.", "Publish a sitemap, and name it in robots.txt in a Sitemap: line."
    ),
    AuditCode.NAMESPACE: Remedy(
        "The root element lacks the protocol's namespace.", "Add the protocol's xmlns to the root element."
    ),
    AuditCode.ENCODING: Remedy("The file is not in UTF-8.", "Save the file as UTF-8, and declare that."),
    AuditCode.NESTED_INDEX: Remedy(
        "An index lists another index.", "List the inner index's files directly, or name both indexes in robots.txt."
    ),
    AuditCode.OUTSIDE_HOST: Remedy(
        "A page has another scheme, host or port than its sitemap, or an index lists a sitemap on a foreign host."
        " Hosts that robots.txt names are exempt.",
        "Write the site's own scheme and host, or move the URL to its own host's sitemap.",
    ),
    AuditCode.PAGE_DISALLOWED: Remedy(
        "robots.txt disallows a listed page. If a rule such as `Disallow: /` covers every page, there is only one"
        " finding.",
        "Allow the page in robots.txt, or stop listing it.",
    ),
    AuditCode.PAGE_REDIRECTS: Remedy(
        "A requested page redirects, by its status or by a meta refresh.",
        "List the address that the page redirects to instead.",
    ),
    AuditCode.PAGE_FAILED: Remedy(
        "A requested page gives no answer, or a status other than 200. That includes a failure at the end of a"
        " redirect.",
        "Restore the page, or stop listing it.",
    ),
    AuditCode.PAGE_NOINDEX: Remedy(
        "A requested page says `noindex` to all crawlers, to Googlebot or to Bingbot, in a meta tag or in"
        " `X-Robots-Tag`.",
        "Take the noindex away, or stop listing the page.",
    ),
    AuditCode.INCOMPLETE_NEWS: Remedy(
        "A news story lacks its publication's name, its language, its date or its title.",
        "Give each story its publication's name and language, a date and a title.",
    ),
    AuditCode.INCOMPLETE_VIDEO: Remedy(
        "A video lacks its thumbnail, its title or its description, or has neither a file nor a player.",
        "Give each video a thumbnail, a title, a description, and its file or its player.",
    ),
    AuditCode.BAD_NEWS: Remedy(
        "A news story's language is neither an ISO 639 code of two or three letters, nor `zh-cn` or `zh-tw`.",
        "Write the language as two or three letters, such as en; or as zh-cn or zh-tw.",
    ),
    AuditCode.BAD_VIDEO: Remedy(
        "A video has a value that is not valid, or names the page itself as its file or player. Google allows a"
        " description of 2,048 characters, an uploader of 255, 32 tags, a duration from 1 to 28,800 seconds and a"
        " rating from 0 to 5.",
        "Bring the value within Google's limit, or leave it out if it is optional.",
    ),
    AuditCode.TOO_MANY_NEWS: Remedy(
        "One file has more than 1,000 entries with news.",
        "Keep only the last two days' stories, and split the file if those are over 1,000.",
    ),
    AuditCode.TOO_MANY_IMAGES: Remedy(
        "One entry has more than 1,000 images.", "List only the page's 1,000 most important images."
    ),
    AuditCode.STALE_NEWS: Remedy(
        "A news story is more than two days old. One more day is allowed if its date has no time.",
        "Take the news element out of the entry, or move the page to an ordinary sitemap.",
    ),
    AuditCode.NO_SELF_LINK: Remedy(
        "An entry has hreflang links, but none to itself.", "Add a link to the page itself, under its own language."
    ),
    AuditCode.LASTMOD_ALL_EQUAL: Remedy(
        "A file has ten or more lastmods, and they are all the same.",
        "Give the time at which each page last changed, not that of the build; or no lastmod.",
    ),
    AuditCode.CANONICAL_ELSEWHERE: Remedy(
        "A requested page names another URL as canonical, in its head or in a `Link` header.",
        "List the canonical address instead, or correct the page's canonical.",
    ),
    AuditCode.FUTURE_LASTMOD: Remedy(
        "A lastmod is more than a day in the future.", "Give the time at which the page last changed."
    ),
    AuditCode.BAD_HREFLANG: Remedy(
        "An hreflang link has a relative address, or its language is neither `x-default` nor an ISO language with"
        " an optional script and country.",
        "Give a whole address, and an ISO language with any ISO country; or x-default.",
    ),
    AuditCode.DUPLICATE: Remedy("The URL has been listed before, in this file or another.", "List each URL once."),
    AuditCode.OUTSIDE_DIRECTORY: Remedy(
        "The page is not under its sitemap's folder.",
        "Move the sitemap to a folder above all its pages, such as the site's root.",
    ),
    AuditCode.NO_RETURN_LINK: Remedy(
        "An hreflang alternate does not link back to this page. An alternate on another host is judged only if an"
        " audited file lists it.",
        "List each language's version, and have each name all the others.",
    ),
    AuditCode.EMPTY: Remedy("The file lists nothing.", "Fill the file, or stop listing it."),
    AuditCode.NOT_CHECKED: Remedy(
        "A local index lists a sitemap that is not on disk, or robots.txt lets Googlebot request a page but does"
        " not let the audit.",
        "For a file, put it beside its index, or check the site. For a page, try --ignore-robots.",
    ),
}
"""The codes that only an audit reports. `make generate` writes them into docs/problems.md."""

_SERVE_IT = "Have the address answer 200 with the sitemap, or stop listing it."
_ADMIT = "Let crawlers in. If only this one is barred, try --user-agent, --header or --auth."
_ADVICE: dict[str, str] = {
    Code.UNREACHABLE: "Correct the host's name, or bring its server back.",
    Code.TIMEOUT: "Have the server answer sooner. To wait longer for it, raise --idle-timeout or --timeout.",
    Code.CONNECTION_LOST: "Check again. If it recurs, look in the server's log.",
    Code.ADDRESS_BLOCKED: "Give the host a public address. To check a network of your own, add --allow-network.",
    Code.OUT_OF_SCOPE: "List each page in its own site's sitemap. To check those pages too, add --scope any.",
    Code.CRASHED: "Check again, with more room in --temp-dir if the message asks for that.",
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
"""For the codes that an audit shares with a harvest. Their causes are in harvester/core/remedies.py."""


def remedy(code: str) -> str:
    if code in FINDINGS:
        return FINDINGS[code].action
    return _ADVICE.get(code) or REMEDIES[Code(code)].action.replace("`", "")
