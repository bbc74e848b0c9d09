"""One spelling for each URL: WHATWG's, without the fragment unless that is a route."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import ada_url

from harvester.formats.decode import DAMAGE

_EDGES = "".join(map(chr, range(0x21))) + "\x7f\x85\xa0\u2002\u2003\u2009\u200b\u2028\u2029\u3000\ufeff"
_UNESCAPED = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~!$&()*+,;=:@/%?"
_LETTERS = re.compile("[\xa1-\u167f\u1681-\u1fff\u3001-\ud7ff]*")  # no control, no space, and no sign of damage
_DOT_SEGMENT = re.compile(rb"/\.")  # twice as fast as `in`
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:")
_WEB = re.compile(r"https?://", re.I | re.ASCII)
_ENCODED_SCHEME = re.compile(r"https?(?:%3A(?:/|%2F){2}|:/?%2F)", re.I | re.ASCII)
_ASCII_ESCAPE = re.compile(r"%([0-7][0-9a-fA-F])")
_LINE_BREAK = re.compile(r"(?<!\s)\s*[\r\n]\s*+")
_CHUNK_SIZE = re.compile(r"\S\r?\n[0-9a-fA-F]{1,8}(?:;.*)?\r?\n")
_ROUTES = ("/", "!")  # a fragment that starts so names a page of a single-page application
_DAMAGED = re.compile(  # unreadable text, a second URL, or markup
    rf"[{DAMAGE}\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]|\s[hH][tT][tT][pP][sS]?://|<(?:/[\w:]+>|br ?/?>|!\[CDATA\[)"
)
_ESCAPED_AMPERSAND = re.compile(r"&(?:amp|#0*38|#[xX]0*26);")
_PRIVATE = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")))
_HOST_FIRST = re.compile(r"([\w.-]++)(:\d++)?(?:[/?#]|$)")
_HUGE_HOST = re.compile(r"(?:https?:)?[/\\\t\r\n]{2,}+[^/\\?#]{1024}", re.I)  # Punycode takes quadratic time
_NOT_RELATIVE = re.compile(
    r"""[^/.?]*+\Z | \# | n/a\Z            # None, undefined, #top
      | [^/?\s]*+\s[^/?]*+\Z              # a sentence
      | [^<>"{}]*+[<>"{}] | %\w+%\Z        # markup, or a template's placeholder
      | [^/?]*+//(?<!\A//)                 # a mistyped scheme: http//, ://
      | https?%(?:25)*3A                  # a scheme that is percent-encoded twice
    """,
    re.VERBOSE | re.I,
)


def trim(text: str) -> str:
    return text.strip(_EDGES)


def is_absolute(text: str) -> bool:
    return _WEB.match(text) is not None or has_encoded_scheme(text)


def has_encoded_scheme(text: str) -> bool:
    return _ENCODED_SCHEME.match(text) is not None


def has_chunk_size(text: str) -> bool:
    """Whether a line of it is the size of an HTTP chunk, which was left in the file and has cut a URL in two."""
    return "\n" in text and _CHUNK_SIZE.search(text) is not None


def without_route(url: str) -> str:
    """What is requested for a normal URL."""
    return url.partition("#")[0]


def origin(url: str) -> str:
    """The scheme, host and port of a normal URL."""
    scheme, _, authority = url.split("/", 3)[:3]
    return f"{scheme}//{authority.rpartition('@')[2]}"


def domains(url: str) -> list[str]:
    """The host of a normal URL or of an origin, then each domain that it is under."""
    labels = host(url).rstrip(".").split(".")
    return [".".join(labels[at:]) for at in range(1 if labels[-1].isdigit() else len(labels))]


def host(url: str) -> str:
    """The host of a normal URL or of an origin. An IPv6 address keeps its brackets."""
    name = origin(url).partition("//")[2]
    return name if name.endswith("]") else name.rpartition(":")[0] or name


def port(url: str) -> int:
    number = origin(url).rpartition(":")[2]
    return int(number) if number.isdigit() else 443 if url.startswith("https:") else 80


def folder(url: str) -> str:
    return without_route(url).partition("?")[0].rpartition("/")[0] + "/"


def ip_of(host: str) -> IPv4Address | IPv6Address:
    """Raises `ValueError` for a name."""
    ip = ip_address(host.strip("[]"))
    return (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip


@lru_cache(maxsize=1024)
def is_local(host: str) -> bool:
    """Whether a host is written as `localhost`, or as a loopback or private address. Link-local ones are not."""
    try:
        ip = ip_of(host)
    except ValueError:
        return host == "localhost"
    return ip.is_loopback or any(ip in network for network in _PRIVATE)


def is_unpublished(host: str) -> bool:
    """Whether it is local, or one of the other names by which a development server knows itself."""
    return is_local(host) or host in ("0.0.0.0", "[::]") or f".{host}".endswith((".localhost", ".localhost."))


def unescaped(text: str) -> str:
    """With `&` for each `&amp;` or `&#038;` in the query."""
    if ";" not in text:
        return text
    path, mark, query = text.partition("?")
    _, hash_mark, fragment = path.partition("#")
    is_in_anchor = hash_mark and not fragment.startswith(_ROUTES)
    return text if is_in_anchor else path + mark + _ESCAPED_AMPERSAND.sub("&", query)


def normalize(text: str, base: str | None = None, site: str | None = None) -> str | None:
    """The normal form of a URL found in the file at `base`, which belongs to `site`. None if it is not a web URL."""
    text = text.strip(_EDGES)
    if "%" in text[:8] and has_encoded_scheme(text):  # other bytes would only be escaped again
        text = _ASCII_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    suspect = " " in text or "<" in text or DAMAGE in text or not text.isprintable()  # far quicker than the pattern
    if (suspect and _DAMAGED.search(text)) or (len(text) > 1024 and _HUGE_HOST.match(text)):
        return None
    if suspect and len(lines := _LINE_BREAK.split(text)) > 1:
        if any(" " in line for line in lines[1:]):  # prose, and no part of the URL
            return None
        text = "".join(lines)
    if not _WEB.match(text):
        if base is None:
            return None
        start = _HOST_FIRST.match(text)
        if start and len(start[1]) < 256 and _is_host(start[1].lower(), start[2], base, site):
            text = f"{base.partition(':')[0]}://{text}"
        elif _NOT_RELATIVE.match(text) or _SCHEME.match(text):
            return None
    try:
        url = ada_url.join_url(base, text) if base else ada_url.normalize_url(text)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    page, _, fragment = url.partition("#")
    return url if fragment.startswith(_ROUTES) else page


def all_normal(texts: list[str], longest: int | None = None) -> list[str] | None:
    """What `normalize` gives for each, if they are provably absolute URLs that need at most their letters escaped.

    Most sitemaps pass, and a few scans of one long string cost a tenth of parsing each URL. None, too, if a URL would
    have more than `longest` characters, or may need to be `unescaped`.
    """
    data = "\n".join(texts).encode(errors="surrogatepass")
    odd = data.translate(None, _UNESCAPED)
    rest = odd.replace(b"\n", b"")
    if len(odd) - len(rest) != len(texts) - 1 or not _LETTERS.fullmatch(rest.decode(errors="surrogatepass")):
        return None
    if _DOT_SEGMENT.search(data) or (b"%" in data and b"/%2" in data and (b"/%2e" in data or b"/%2E" in data)):
        return None
    if b";" in data and b"&amp;" in data:
        return None
    first = texts[0][: texts[0].find("/", 8) + 1]
    one_origin = first.isascii() and data.count(f"\n{first}".encode()) == len(texts) - 1
    prefixes = [first] if one_origin else {text[: text.find("/", 8) + 1] for text in texts}
    if not all(len(prefix) < 300 and _is_normal(prefix) for prefix in prefixes):
        return None
    for byte in set(rest):
        data = data.replace(bytes([byte]), b"%%%02X" % byte)
    normal = data.decode().split("\n") if rest else texts
    return normal if longest is None or max(map(len, normal)) <= longest else None


@lru_cache(maxsize=1024)
def _is_normal(prefix: str) -> bool:
    return normalize(prefix) == prefix


def _is_host(word: str, port: str | None, base: str, site: str | None) -> bool:
    """Whether the first word of a URL that has no scheme is a host, and not a folder."""
    if word == "localhost" or (port and is_unpublished(word)):
        return True
    return (word.startswith("www.") and word.count(".") > 1) or f".{word}".endswith(_own_hosts(base, site))


@lru_cache(maxsize=256)
def _own_hosts(base: str, site: str | None) -> tuple[str, ...]:
    return tuple("." + host(url).removeprefix("www.") for url in (base, site) if url)
