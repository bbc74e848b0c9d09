"""Adds sites to the standing fleet, changes their options, and keeps it in step with a list."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harvester.admin.remove import other_starts, remove_site, remove_start
from harvester.core.errors import InputError, UnreadableRecordError
from harvester.core.masking import masked
from harvester.crawl.roots import Site
from harvester.inputs import overrides
from harvester.inputs.overrides import SECRETS, TIMING, Overrides
from harvester.store.connect import Store
from harvester.store.runs import brakes
from harvester.store.sites import registry
from harvester.store.sites.registry import AddedSite, Change

Wanted = Sequence[tuple[Site, Overrides]]

_DEFAULT_HEADERS = ("from", "accept-language")
"""The headers that may go to every site. Any other may hold a credential."""
_BY_IMPORTANCE = tuple(dict.fromkeys((*SECRETS, *overrides.OPTIONS, *overrides.NAMES)))
"""Every option, in the order in which dropped ones are named."""


@dataclass
class AddReport:
    """What `add` did, or would do. It names options, and never their values."""

    new: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=dict)
    """By site, the options that differ. `starts` stands for its start sitemaps."""
    unchanged: int = 0
    dropped: dict[str, list[str]] = field(default_factory=dict)
    """By site, the options that it loses because they were not given again. They are in `changed` too."""
    blocked: list[str] = field(default_factory=list)
    """These are skipped."""
    removed: list[str] = field(default_factory=list)
    """Sites and start sitemaps, with their secrets masked."""

    def given_anew(self, site: str) -> list[str]:
        """The site's options that were given another value, as opposed to dropped."""
        dropped = self.dropped.get(site, [])
        return [name for name in self.changed.get(site, []) if name in overrides.NAMES and name not in dropped]


def add(store: Store, wanted: Wanted, *, update: bool = False, dry_run: bool = False) -> AddReport:
    """A site that is there keeps its start sitemaps. Without `update` its options are replaced, and so is its schedule
    if any of that is given. The caller has resolved bare names, with `listing.resolve`."""
    if update:
        _check_added(store, wanted)
    report, blocked = AddReport(), brakes.blocked(store)
    defaults = registry.defaults(store)
    allowed = []
    for site, given in wanted:
        report.blocked.append(site.name) if brakes.blocker(site.name, blocked) else allowed.append((site, given))
    for at in range(0, len(allowed), registry.AT_ONCE):
        some = allowed[at : at + registry.AT_ONCE]
        while some:
            entries = registry.entries(store, [site.name for site, _ in some])
            edits = [_edit(*one, entry, defaults, update) for one, entry in zip(some, entries, strict=True)]
            late = set() if dry_run else registry.write(store, [change for change, _ in edits])
            for (change, old), (_, given) in zip(edits, some, strict=True):
                if change.site.name not in late:
                    _note(report, change, old, given)
            some = [one for one in some if one[0].name in late]
    return report


def sync(
    store: Store, wanted: Wanted, confirm: Callable[[str], None], *, bad_lines: int = 0, announce: bool, **how: bool
) -> AddReport:
    """`add`, and remove the added sites and start sitemaps that are not named.

    A list that was cut short or mangled must not empty the fleet, so `confirm` is given any doubt, and may raise.
    """
    if how.get("update"):
        _check_added(store, wanted)  # before the user is asked anything
    before = set(registry.all_added(store))
    sites = sorted(before.difference(site.name for site, _ in wanted))
    kept = [site for site, _ in wanted if site.name in before]
    starts = list(_unnamed_starts(store, kept))
    cut = sum(not is_replaced for *_, is_replaced in starts)
    over_half = len(sites) * 2 > len(before) or cut > sum(site.discover + len(site.starts) for site in kept)
    if not how.get("dry_run") and (over_half or (bad_lines and (sites or starts))):
        doubt = f"{len(sites):,} of {len(before):,} sites" + f" and {len(starts):,} start sitemaps" * bool(starts)
        confirm(f"would remove {doubt}" + ", and the list has bad lines" * bool(bad_lines))
    report = add(store, wanted, **how)
    report.removed = sites + [masked(sitemap) for _, sitemap, _ in starts]
    if not how.get("dry_run"):
        for site in sites:
            remove_site(store, site, announce=announce)
        for site, sitemap, is_replaced in starts:
            remove_start(store, site, sitemap, announce=announce, at_next_sweep=is_replaced)
    return report


def set_defaults(store: Store, changes: Overrides) -> Overrides:
    """Gives the defaults as they then stand."""
    if tags := changes.keys() & overrides.TAGS:
        raise InputError(f"{min(tags)} has no default; give it to each site")
    if changes.get("auth") is not None:
        raise InputError("auth has no default, since every site would get the password; give it to each site")
    for header in changes.get("header") or ():
        if header.partition(":")[0].lower() not in _DEFAULT_HEADERS:
            raise InputError("only From and Accept-Language can be default headers; give any other header to each site")
    before = registry.defaults(store)
    overrides.check_bounds(after := overrides.merged(before, changes))
    if changed := {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}:
        registry.set_defaults(store, changed)
        registry.make_due(store, list(_sites_that_change(store, before, after)))
    return after


def _sites_that_change(store: Store, before: Overrides, after: Overrides) -> Iterator[str]:
    """The added sites whose options differ between these two sets of defaults."""
    sites = list(registry.all_added(store))
    for site, entry in zip(sites, registry.entries(store, sites), strict=True):
        with suppress(UnreadableRecordError):
            old = AddedSite.decode(site, entry or b"", before)
            if old.options != overrides.effective(old.own, after):
                yield site


def _check_added(store: Store, wanted: Wanted) -> None:
    """Raise unless every site has been added. A blocked site is exempt, since it is skipped."""
    names, blocked = [site.name for site, _ in wanted], brakes.blocked(store)
    entries = zip(names, registry.entries(store, names), strict=True)
    missing = [name for name, entry in entries if entry is None and not brakes.blocker(name, blocked)]
    if missing:
        others = f" (nor have {len(missing) - 1:,} more)" if missing[1:] else ""
        raise InputError(f"{missing[0]} has not been added{others}, so it cannot be updated; nothing was changed")


def _edit(
    site: Site, given: Overrides, entry: bytes | None, defaults: Overrides, update: bool
) -> tuple[Change, AddedSite | None]:
    """With the site as it was, if that can be read."""
    if update and entry is None:
        raise InputError(f"{site.name} was removed while it was being updated")
    if site.auth:
        site, given = replace(site, auth=""), given | {"auth": site.auth}
    try:
        old = AddedSite.decode(site.name, entry, defaults) if entry else None
    except UnreadableRecordError:
        if update:
            raise
        old = None
    if old is None:
        return Change(site, overrides.merged({}, given) if given else given, entry), None
    kept = old.own.keys() if update else () if given.keys() & TIMING else TIMING
    own = overrides.merged({name: value for name, value in old.own.items() if name in kept}, given)
    overrides.check_bounds(own)
    return Change(old.plan.site.merged(site), own, entry), old


def _note(report: AddReport, change: Change, old: AddedSite | None, given: Overrides) -> None:
    name, own = change.site.name, change.own
    if change.replaced is None:
        return report.new.append(name)
    was = old.own if old else {}
    differing = [option for option in overrides.NAMES if was.get(option) != own.get(option)]
    if differing := differing + ["starts"] * (not old or old.plan.site != change.site):
        report.changed[name] = differing
    else:
        report.unchanged += 1
    if lost := [one for one in _BY_IMPORTANCE if one in was and one not in own and one not in given]:
        report.dropped[name] = lost


def _unnamed_starts(store: Store, sites: list[Site]) -> Iterator[tuple[str, str, bool]]:
    """Each after its site, and with whether that gains another source, which may well list the same pages."""
    for site, entry in zip(sites, registry.entries(store, [site.name for site in sites]), strict=True):
        with suppress(UnreadableRecordError):
            old = AddedSite.decode(site.name, entry or b"", {}).plan.site
            starts = list(old.starts)
            for named in site.starts:
                starts = other_starts(starts, named)
            yield from ((site.name, sitemap, _gains_source(old, site)) for sitemap in starts)


def _gains_source(old: Site, named: Site) -> bool:
    return named.discover > old.discover or not set(named.starts) <= set(old.starts)
