"""Settings. Each option, its default and its help are stated here and nowhere else."""

import ipaddress
import os
import re
import ssl
from dataclasses import Field, dataclass, field, fields
from enum import Flag, StrEnum, auto
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import ada_url
import orjson

from harvester import __version__
from harvester.core.errors import InputError
from harvester.core.forks import cached_property

MIB = 1024 * 1024
LIMITS = "Limits (rarely needed)"
"""The group of options that comes last in a command's help."""

_LARGEST = 10**15  # Lua has only floats
_T = TypeVar("_T")
_OWN_AGENT = f"Harvester/{__version__} (rq-sitemap-harvester)"
_LATIN_LINE = r"[\t\x20-\x7e\xa0-\xff]*"
_HEADER = (r"(?a:[\w!#$%&'*+.^`|~-])+:" + _LATIN_LINE, "written 'Name: value', on one line, in Latin-1")
_USER_AGENT = (r"(?=.*\S)" + _LATIN_LINE, "one line of Latin-1 text")
_AUTH = ("|[^:]*:.*", "written USER:PASSWORD")
_PARAMETER = (r"[^\s=&?#,]+", "the name of one query parameter, such as utm_*; repeat the option for more")
_PROXY = (
    r"(?i:|(?:https?|socks5h?)://(?:[^\s/?#]*@)?(?:[a-z0-9._-]{1,253}|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?/?)",
    "written http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ percent-encoded",
)
_HOST = re.compile(r"(?:(https?)://)?([\w.-]{1,253}|\[[\da-f:.]+\])(?::([0-9]{1,5}))?/?")


class Scope(StrEnum):
    SITE = "site"
    DIRECTORY = "directory"
    ANY = "any"


class Use(Flag):
    """What reads a site with `Options`. Each offers only the options that apply to it."""

    FLEET = auto()
    """`harvest`, `add`, `defaults`, `Client` and the API, which store what they read."""
    LIBRARY = auto()
    PROFILE = auto()
    CHECK = auto()
    ALL = FLEET | LIBRARY | PROFILE | CHECK


def option(
    default: _T,
    group: str,
    help: str,
    metavar: str | None = None,
    least: float = 1,
    *,
    form: tuple[str, str] = (".*", ""),
    short: str = "",
    secret: bool = False,
    chooses: bool = False,
    rereads: bool = False,
    one_off: bool = False,
    applies_to: Use = Use.ALL,
) -> _T:
    """A dataclass field that is also a command's option.

    `group` is its heading in --help. If the default needs words, end `help` with a sentence that begins "Default:".
    `form` is a pattern that each of its texts must match, and the words for that. A `secret` is never shown.
    An option that `chooses` pages filters them, so `harvest` warns before it narrows a stored site.
    One that `rereads` changes what the same bytes give, so a new value has every file read again.
    Only a `one_off` option may differ from an added site's for one run; crawl/one_off.py says which ones qualify.
    An option is offered only by what it `applies_to`: one that needs a store is for `Use.FLEET` alone.
    """
    about = {"group": group, "help": help, "metavar": metavar, "least": least, "form": form, "short": short}
    traits = {"chooses": chooses, "rereads": rereads, "one_off": one_off, "applies_to": applies_to}
    return field(default=default, metadata=about | traits, repr=not secret)


def offered(settings: Any, use: Use = Use.ALL) -> list[Field[Any]]:
    """The fields that are flags and keywords. One with no group is set only by the command that it is for."""
    return [one for one in fields(settings) if one.metadata["group"] and one.metadata["applies_to"] & use]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def repeatable(group: str, help: str, metavar: str, **traits: Any) -> tuple[str, ...]:
    return option((), group, f"{help} Repeatable.", metavar, **traits)


def _filter(help: str, *, rereads: bool = True) -> tuple[str, ...]:
    return repeatable("Pages and sitemaps", help, "REGEX", chooses=True, rereads=rereads)


@dataclass(frozen=True)
class Options:
    """A site's options. They travel with its run, so that workers need no settings of their own.

    Each is a flag, a variable and a keyword of the library. Run `make generate` after you change one.
    """

    scope: Scope = option(
        Scope.SITE,
        "Pages and sitemaps",
        "Keep the pages on the site's host and its subdomains (site), only those under their sitemap's folder"
        " (directory), or all pages (any).",
        chooses=True,
        rereads=True,
    )
    include: tuple[str, ...] = _filter("Keep only the pages whose URL matches.")
    exclude: tuple[str, ...] = _filter("Drop the pages whose URL matches.")
    sitemap_include: tuple[str, ...] = _filter("Take pages only from the sitemaps whose address matches.")
    sitemap_exclude: tuple[str, ...] = _filter("Never fetch the sitemaps whose address matches.", rereads=False)
    map_host: tuple[str, ...] = repeatable(
        "Pages and sitemaps",
        "Treat addresses on the host OLD as if they were on the host NEW.",
        "OLD=NEW",
        chooses=True,
        rereads=True,
    )
    strip_param: tuple[str, ...] = repeatable(
        "Pages and sitemaps",
        "Remove this query parameter from pages' URLs. In the name, * matches any text.",
        "NAME",
        form=_PARAMETER,
        chooses=True,
        rereads=True,
    )
    alternates: bool = option(
        False,
        "Pages and sitemaps",
        "Treat each entry's hreflang alternates as pages too.",
        rereads=True,
        applies_to=~Use.CHECK,
    )
    path: tuple[str, ...] = repeatable(
        "Pages and sitemaps", "Look for a sitemap at this path, instead of /sitemap.xml and /sitemap_index.xml.", "PATH"
    )
    no_guess: bool = option(
        False, "Pages and sitemaps", "Do not search for sitemaps. Start only from those that you or robots.txt name."
    )
    ignore_robots: bool = option(
        False,
        "Pages and sitemaps",
        "Ignore the rules and the Crawl-delay in robots.txt. Use this only on your own sites.",
    )
    trust_lastmod: bool = option(
        False,
        "Pages and sitemaps",
        "Do not request a sitemap if its index gives it the same lastmod as last time.",
        applies_to=Use.FLEET,
    )
    force: bool = option(
        False,
        "Pages and sitemaps",
        "Download and read every sitemap again, even if it has not changed.",
        one_off=True,
        applies_to=Use.FLEET | Use.PROFILE,
    )

    verify: bool = option(
        False,
        "Page checks",
        "Request the pages themselves, and judge changes by their text. A page that cannot be judged goes by"
        " its lastmod.",
        one_off=True,
        applies_to=Use.FLEET,
    )
    verify_budget: int = option(
        10_000,
        "Page checks",
        "The most page requests a day that scheduled runs make to one site. It does not limit `harvest`.",
        "N",
        applies_to=Use.FLEET,
    )

    user_agent: str = option(
        _OWN_AGENT,
        "Requests",
        "The User-Agent header. It also selects the rules in robots.txt.",
        "TEXT",
        form=_USER_AGENT,
    )
    header: tuple[str, ...] = repeatable(
        "Requests", "Send this header to the site, and to no other host.", "'NAME: VALUE'", form=_HEADER, secret=True
    )
    auth: str = option(
        "",
        "Requests",
        "Send this HTTP Basic login to the site, and to no other host.",
        "USER:PASSWORD",
        form=_AUTH,
        secret=True,
    )
    proxy: str = option(
        "",
        "Requests",
        "Use this HTTP or SOCKS5 proxy, instead of any that the environment names.",
        "URL",
        form=_PROXY,
        secret=True,
    )
    ca_bundle: str = option("", "Requests", "Trust the certificates in this PEM file.", "FILE", one_off=True)
    """Holds the PEM text, not the file's name."""
    insecure: bool = option(False, "Requests", "Do not check TLS certificates.", one_off=True)
    allow_network: tuple[str, ...] = repeatable(
        "Requests", "Allow requests to this network, although its addresses are not public.", "CIDR", one_off=True
    )
    timeout: float = option(120.0, LIMITS, "The longest that one download may take.", "SECONDS", 0.001, one_off=True)
    idle_timeout: float = option(
        30.0, LIMITS, "The longest that a server may stay silent.", "SECONDS", 0.001, one_off=True
    )
    retries: int = option(
        3,
        LIMITS,
        "How often to retry after a passing failure, such as a timeout, a reset, 429 or 5xx.",
        "N",
        0,
        one_off=True,
    )
    per_host: int = option(
        2, "Requests", "The most requests at a time to one host, across all workers.", "N", one_off=True
    )
    per_server: int = option(
        16, LIMITS, "The most requests at a time to one registered domain, and to one IP address.", "N", one_off=True
    )
    max_crawl_delay: float = option(
        30.0, LIMITS, "A longer Crawl-delay in robots.txt is shortened to this.", "SECONDS", 0, one_off=True
    )

    max_bytes: int = option(
        200 * MIB, LIMITS, "The most to read of one sitemap, after unpacking.", "BYTES", rereads=True
    )
    max_robots_bytes: int = option(5 * MIB, LIMITS, "The most to read of robots.txt.", "BYTES")
    max_gzip_layers: int = option(
        3, LIMITS, "The most layers of gzip to unpack from one sitemap.", "N", 0, rereads=True
    )
    max_redirects: int = option(10, LIMITS, "The most redirects to follow in one download.", "N", 0)
    max_depth: int = option(10, LIMITS, "The most levels of indexes above a sitemap.", "N", 0)
    max_sitemaps: int = option(100_000, LIMITS, "The most sitemaps to read from one site.", "N", rereads=True)
    max_urls: int = option(100_000_000, LIMITS, "The most URLs to keep from one site.", "N", rereads=True)
    max_url_length: int = option(8192, LIMITS, "Drop any URL that is longer than this.", "BYTES", rereads=True)

    since: str = option("", "", "Set by `harvest --since`, for one run.", one_off=True)
    untrusted: bool = option(False, "", "Set for a site that the API added, whose root opens no private address.")

    def __post_init__(self) -> None:
        check(self)

    def given(self) -> dict[Field[Any], Any]:
        """The options that differ from their defaults."""
        return {one: value for one in fields(self) if (value := getattr(self, one.name)) != one.default}

    @cached_property
    def rereading(self) -> list[tuple[str, Any]]:
        """The given options that can change what a file yields."""
        return sorted((one.name, value) for one, value in self.given().items() if one.metadata["rereads"])

    @cached_property
    def json(self) -> str:
        return orjson.dumps({one.name: value for one, value in self.given().items()}).decode()

    @staticmethod
    @lru_cache(maxsize=256)
    def from_json(text: str) -> "Options":
        return Options.of(**orjson.loads(text))

    @classmethod
    def of(cls, **values: Any) -> "Options":
        """Build options from plain values: lists for tuples, and strings for choices such as the scope."""
        kinds: Any = {one.name: type(one.default) for one in fields(cls) if isinstance(one.default, tuple | StrEnum)}
        return cls(**{name: kinds[name](value) if name in kinds else value for name, value in values.items()})


CHOICE_OF_PAGES = tuple(one.name for one in fields(Options) if one.metadata["chooses"])


@dataclass(frozen=True, repr=False)  # a URL may hold a password
class Location:
    """Where the store is."""

    redis: str = option(
        "",
        "Store",
        "The Redis server, as a redis://, rediss://, redis+sentinel:// or unix:// URL. Default: an embedded server.",
        "URL",
    )
    store: str = option(
        "",
        "Store",
        "Keep the sites' data on a second Redis, a cluster or Kvrocks. Give it once, before the first"
        " harvest, and it is remembered.",
        "URL",
    )
    data_dir: str = option(
        "", "Store", "Where the embedded server keeps its data. Default: harvester in your user data folder.", "DIR"
    )
    max_stream_bytes: int | None = option(
        None,
        LIMITS,
        "How much of the event stream to keep. Give it once, and it is remembered. Default: 1 GiB, or a"
        " quarter of Redis's maxmemory if that is less.",
        "BYTES",
    )

    def __post_init__(self) -> None:
        check(self)


@dataclass(frozen=True)
class WorkerOptions:
    """The worker processes that a command starts."""

    workers: int = option(
        _cores(), "Workers", "How many worker processes to start. Default: one for each core.", "N", 0
    )
    slots: int = option(100, "Workers", "How many jobs each process runs at a time.", "N")

    def __post_init__(self) -> None:
        check(self)


@dataclass(frozen=True)
class Signing:
    """How a process signs its requests. It is no part of `Options`, which are stored."""

    signing_key: str = option(
        "", "Signing", "The private key for signed requests (Web Bot Auth). `harvester signing-key` makes one.", "FILE"
    )
    signature_agent: str = option(
        "", "Signing", "The https site at which the key's public directory is published.", "URL"
    )

    def __post_init__(self) -> None:
        check(self)


def lease_seconds() -> float:
    """How long a worker may stay silent before its tasks and its host slots go to others."""
    text = os.environ.get("HARVESTER_LEASE_SECONDS") or "20"
    if not re.fullmatch(r"[1-9][0-9]{0,3}(\.[0-9]+)?", text):
        raise InputError(f"HARVESTER_LEASE_SECONDS must be a number from 1 to 9999, not {text!r}")
    return float(text)


def flag(name: str) -> str:
    """The command-line spelling of an option."""
    return "--" + name.replace("_", "-")


class TypedHost(NamedTuple):
    """One side of --map-host."""

    scheme: str | None
    host: str
    port: int | None

    def origin(self, scheme: str) -> str:
        """With this scheme, unless it has its own."""
        return ada_url.normalize_url(f"{self.scheme or scheme}://{self.host}:{self.port or ''}").removesuffix("/")


def host_pair(text: str) -> tuple[TypedHost, TypedHost]:
    sides = [_HOST.fullmatch(side.strip().lower()) for side in text.split("=")]
    if len(sides) != 2 or not all(side and ada_url.check_url(f"http://{side[2]}:{side[3] or ''}") for side in sides):
        raise ValueError("write two hosts with no path, such as example.com=staging.example.com")
    old, new = (
        TypedHost(side[1], ada_url.URL(f"http://{side[2]}").hostname, int(side[3]) if side[3] else None)
        for side in filter(None, sides)
    )
    return old, new


def certificates(name: str, path: Path) -> str:
    """The certificates themselves travel with a run, as workers share no disk. A key in the same file must not."""
    try:
        text = path.read_text("ascii", "ignore")
        found = "\n".join(re.findall("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, ValueError):
        raise InputError(f"{name} {path} holds no PEM certificate that can be read") from None
    except OSError as error:
        raise InputError(f"cannot read {name} {path}: {error.strerror}") from None
    return found


_PARSERS: dict[str, Any] = {
    "REGEX": re.compile,
    "CIDR": partial(ipaddress.ip_network, strict=False),
    "OLD=NEW": host_pair,
}


def check(settings: Any) -> None:
    """Raise if an option's value cannot be used. A message never shows a header or a credential."""
    for one in fields(settings):
        _check(one, getattr(settings, one.name))


def _check(option: Field[Any], value: Any) -> None:
    name, kind, least = flag(option.name), option.metadata["metavar"], option.metadata["least"]
    if type(value) in (int, float) and not least <= value <= _LARGEST:
        raise InputError(f"{name} must be at least {least:g} and at most {_LARGEST:.0e}, not {value}")
    texts = [value] if isinstance(value, str) else value if isinstance(value, tuple) else []
    if kind != "DIR" and any(re.search("[\ud800-\udfff]", text) for text in texts):
        raise InputError(f"{name} holds bytes that are not UTF-8")
    if kind == "SECONDS" and value > 86_400:
        raise InputError(f"{name} must be at most a day (86400), not {value:g}")
    pattern, form = option.metadata["form"]
    if not all(re.fullmatch(pattern, text, re.S) for text in texts):
        raise InputError(f"{name} must be {form}")
    if option.name == "proxy" and value and not ada_url.check_url(value):
        raise InputError(f"{name} has a host or a port that is not valid")
    for item in value if kind in _PARSERS else ():
        try:
            _PARSERS[kind](item)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"{name} cannot use {item!r}: {error}") from None
