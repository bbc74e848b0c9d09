"""Whether a URL is stored; and if not, what is stored in its place, or why nothing is. And what has happened to it."""

import re
from itertools import compress, product

from harvester.admin.history import merged
from harvester.core.errors import InputError
from harvester.core.masking import masked
from harvester.core.model import Row, State
from harvester.core.settings import Scope
from harvester.crawl import scope
from harvester.formats import urls
from harvester.formats.notes import quoted
from harvester.store.connect import Store
from harvester.store.events import history
from harvester.store.events.shared import holders
from harvester.store.runs import brakes
from harvester.store.sites import contents, listing, registry


def lookup(store: Store, text: str) -> Row:
    typed = urls.trim(text)
    url = urls.normalize(typed if "://" in typed.partition("?")[0] else f"https://{typed}")
    if not url:
        raise InputError(f"{quoted(text)} is not an http(s) address")
    spellings = _spellings(url)
    origins = list(dict.fromkeys(map(urls.origin, spellings)))
    sites = sorted(holders(store, origins), key=lambda site: (site != origins[0], site))
    held = {site: list(compress(spellings, contents.has(store, site, spellings))) for site in sites}
    stored = {spelling: site for site in reversed(sites) for spelling in held[site]}
    # If no spelling is stored, a removed one may be what the user means. Each costs a search, so only likely ones do.
    likely = [] if stored else [other for other in spellings[1:] if urls.origin(other) in sites]
    histories = _histories(store, held, [url, *likely])
    found: Row = {
        "url": url,
        "stored": url in stored,
        "site": stored.get(url),
        "entry": None,
        "near": [],
        "reason": None,
        "history": histories[url],
    }
    if url in stored:
        entry = contents.entry(store, stored[url], url)
        return found | {"entry": entry and entry | {"sitemap": masked(entry["sitemap"])}}
    if near := [spelling for spelling in spellings if spelling in stored]:
        return found | {"site": stored[near[0]], "near": near, "reason": "it is stored under another spelling"}
    above = [f"{scheme}://{www}{domain}" for domain, www, scheme in product(urls.domains(url), _WWW, _SCHEMES)]
    owner = next(compress(origins + above, listing.have(store, origins + above)), min(sites, default=None))
    reason = _why_not(store, url, owner)
    removed = [other for other in likely if histories[other]]
    if removed and not histories[url]:
        reason += f"; another spelling, {removed[0]}, was stored lately and has a history"
    return found | {"site": owner, "reason": reason}


def _histories(store: Store, held: dict[str, list[str]], wanted: list[str]) -> dict[str, list[Row]]:
    """By URL. `held` has each site that may know of them, with those that it stores."""
    past = {site: history.of(store, site, wanted, stored) for site, stored in held.items()}
    return {
        url: merged({site: past[site][url] for site in held}, holding=[site for site in held if url in held[site]])
        for url in wanted
    }


_SCHEMES, _WWW = ("https", "http"), ("", "www.")


def _spellings(url: str) -> list[str]:
    """Itself first, then with the other scheme, `www.` or trailing slash, and with no dot after its host."""
    authority, rest = url.split("/", 3)[2:]
    path, mark, query = rest.partition("?")
    slashes = ("", "/") if path else ("",)
    host, path = re.sub(r"^www\.|\.(?=(:\d+)?$)", "", authority), path.removesuffix("/")
    others = (f"{s}://{w}{host}/{path}{end}{mark}{query}" for s, w, end in product(_SCHEMES, _WWW, slashes))
    return list(dict.fromkeys([url, *others]))


def _why_not(store: Store, url: str, site: str | None) -> str:
    if domain := brakes.blocker(url, brakes.blocked(store)):
        return f"{domain} is blocked"
    if site is None:
        return f"no stored site covers {urls.host(url)}"
    options = added.plan.options if (added := registry.find_readable(store, site)) else None
    if options and scope.matches(options.exclude, url):
        return f"the exclude filter of {site} drops it"
    if options and options.include and not scope.matches(options.include, url):
        return f"the include filter of {site} does not match it"
    if options and len(url) > options.max_url_length:
        return f"it is longer than the {options.max_url_length:,} bytes that {site} allows"
    if not (sweep := contents.condition(store, site)):
        return f"the first sweep of {site} has not ended"
    if sweep.state is State.NO_SITEMAP:
        return f"no sitemap was found on {site}"
    if sweep.state is not State.COMPLETE:
        return f"the state of {site} is {sweep.state}, so a file that lists it may not have been read"
    is_narrow = options and (options.scope is Scope.DIRECTORY or options.sitemap_include or options.sitemap_exclude)
    return f"the sitemaps of {site} do not list it" + ", or its options leave that listing out" * bool(is_narrow)
