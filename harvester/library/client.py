"""The library's client for a running fleet. It starts no server and no worker."""

import os
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import Literal, Self, Unpack

from harvester.admin import add as adding
from harvester.admin import choose, operate
from harvester.admin.add import AddReport
from harvester.admin.consume import Consumer, Selection, check_sites, words
from harvester.admin.lookup import lookup
from harvester.admin.remove import remove_site, remove_start
from harvester.core.errors import InputError, WaitError
from harvester.core.masking import all_masked, masked
from harvester.core.model import Entry, Event, Evidence, Op, Reason, Row, Summary
from harvester.crawl.roots import Site
from harvester.engine.follow import Follower
from harvester.formats.batch import Batch
from harvester.formats.since import Since, When
from harvester.inputs import overrides
from harvester.inputs.keywords import OptionKeywords, seconds_of, site_of
from harvester.inputs.sitelist import SiteList
from harvester.library.api import as_entries
from harvester.store.connect import Store
from harvester.store.events.groups import Group
from harvester.store.runs import dispatch
from harvester.store.runs.run import Run
from harvester.store.sites import contents, listing, registry

Time = float | timedelta | str
"""Seconds, or text such as "6h"."""

_POLL_SECONDS = 0.05


class Client:
    """`redis` is the fleet's server, by default HARVESTER_REDIS."""

    def __init__(self, redis: str | None = None) -> None:
        url = redis or os.environ.get("HARVESTER_REDIS")
        if not isinstance(url, str) or not url:
            raise InputError("give the fleet's Redis URL, such as 'redis://localhost', or set HARVESTER_REDIS")
        self._store = Store.connect(url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def add(
        self,
        *roots: str,
        every: Time | None = None,
        at: str | None = None,
        min_every: Time | None = None,
        max_every: Time | None = None,
        label: Mapping[str, str | None] | None = None,
        priority: Literal["high", "normal", "low"] | None = None,
        file: str | os.PathLike[str] | None = None,
        update: bool = False,
        unset: Sequence[str] = (),
        dry_run: bool = False,
        sync: bool = False,
        announce: bool = False,
        yes: bool = False,
        **options: Unpack[OptionKeywords],
    ) -> AddReport:
        """Add sites, as the command does with the flags of these names. `file` is its `--roots`.

        A new site is due at once. Adding one again keeps its schedule, unless another is given.
        With `update`, a site that was never added raises `InputError`, and no site is changed.
        """
        more = {"every": every, "at": at, "min_every": min_every, "max_every": max_every}
        given, named = _overrides({**options, **more, "label": label, "priority": priority}, unset), SiteList()
        for root in roots:
            named.add(site_of(root))
        if file is not None:
            try:
                with open(file, "rb") as opened:
                    named.read(opened, str(file), with_options=True)
            except OSError as error:
                raise InputError(f"cannot read {file}: {error.strerror}") from None
        if named.bad_lines:
            raise named.bad_lines[0]

        def confirm(doubt: str) -> None:
            if not yes:
                raise InputError(f"sync {doubt}; nothing was changed. Give yes=True to go ahead")

        named.resolve(partial(listing.resolve, self._store))
        wanted = named.with_options(given)
        if sync:
            return adding.sync(self._store, wanted, confirm, announce=announce, update=update, dry_run=dry_run)
        return adding.add(self._store, wanted, update=update, dry_run=dry_run)

    def defaults(
        self,
        *,
        every: Time | None = None,
        at: str | None = None,
        min_every: Time | None = None,
        max_every: Time | None = None,
        unset: Sequence[str] = (),
        **options: Unpack[OptionKeywords],
    ) -> Row:
        """Set options that sites have unless they set their own. Gives all that are set, with headers masked.

        `auth`, and any header but From and Accept-Language, raise `InputError`: give those to each site.
        """
        given = _overrides({**options, "every": every, "at": at, "min_every": min_every, "max_every": max_every}, unset)
        return overrides.shown(adding.set_defaults(self._store, given))

    def pause(self, root: str | None = None, *, label: Mapping[str, str] | None = None) -> None:
        """Stop fetching for a site, for the sites that have every `label`, or with neither for the fleet."""
        for site in self._chosen(root, label) or [""]:
            operate.pause(self._store, site)

    def resume(self, root: str | None = None, *, label: Mapping[str, str] | None = None) -> None:
        """Undo `pause`. Resuming the fleet leaves paused the sites that were paused by name or by label."""
        for site in self._chosen(root, label) or [""]:
            operate.resume(self._store, site)

    def resend(self, *roots: str, group: str, label: Mapping[str, str] | None = None) -> list[str]:
        """Have a group sent the stored URLs of some sites again, or of those that have every `label`. Gives the sites.

        They come as `added` events, after the group's unread ones. Its consumer may be running.
        Raises `InputError` for a group or a site that the store does not know.
        """
        sites = choose.sites(self._store, list(map(site_of, roots)), label)
        if not sites:
            raise InputError("name sites, or give a label")
        Group(self._store, _text(group)).ask_to_resend(sites)
        return sites

    def block(self, domain: str) -> list[str]:
        """Send no more requests to a domain or its subdomains. Gives its sites, which are withdrawn."""
        return operate.block(self._store, _text(domain))[1]

    def unblock(self, domain: str) -> None:
        operate.unblock(self._store, _text(domain))

    def lookup(self, url: str) -> Row:
        """Whether a URL is stored, and its `history` of the last 30 days, as `lookup --json` gives it."""
        return lookup(self._store, _text(url))

    def remove(
        self,
        root: str | None = None,
        *,
        label: Mapping[str, str] | None = None,
        announce: bool = False,
        yes: bool = False,
    ) -> None:
        """Remove a site and all that is stored of it, or one start sitemap. `announce` sends `removed` events.

        In place of `root`, `label` chooses all the sites that have it. That raises `InputError` unless `yes` is given.
        """
        sites = self._some(root, label)
        if root is None and not yes:
            raise InputError(f"this would remove {choose.in_brief(sites)}; give yes=True to go ahead")
        if root is not None and (starts := site_of(root).starts):
            return remove_start(self._store, sites[0], starts[0], announce=announce)
        for site in sites:
            remove_site(self._store, site, announce=announce)

    def harvest(self, root: str, *, timeout: float | None = None) -> Summary:
        """Have the workers run an added site now, with its stored options, and wait for that run."""
        site, polls = self._stored(site_of(root)), _polls(root, timeout)
        if not (added := registry.find(self._store, site)):
            raise InputError(f"{site} has not been added; add it first")
        if why := operate.pause_on(self._store, site):
            raise InputError(why)
        with Follower(self._store, [added.plan]) as follower:
            return next(all_masked(summary) for _ in polls for summary in follower.poll())

    def wait(self, root: str, *, timeout: float | None = None) -> Summary:
        """Wait for the run that is under way or due. If there is neither, give the last run's summary."""
        site, polls = self._stored(site_of(root)), _polls(root, timeout)
        before = next(contents.history(self._store, site), None)
        while True:
            next(polls)
            idle = self._is_idle(site)
            last = next(contents.history(self._store, site), None)
            if last is None and idle:
                raise InputError(f"{site} has had no run, and none is due; add it first")
            if last and (idle or last != before) and not self._is_active(site, last.run):
                return all_masked(last.summary)

    def urls(
        self, root: str | None = None, *, label: Mapping[str, str] | None = None, since: When = None
    ) -> Iterator[str]:
        """The stored URLs of a site, or of the sites that have every `label`: each once a site, in bounded memory."""
        return (url for _, batch in self._batches(self._some(root, label), since) for url in batch.urls)

    def entries(
        self, root: str | None = None, *, label: Mapping[str, str] | None = None, since: When = None
    ) -> Iterator[Entry]:
        """The entry of each URL that `urls` gives."""
        batches = self._batches(self._some(root, label), since)
        return (entry for sitemap, batch in batches for entry in as_entries(sitemap, batch))

    def changes(
        self,
        group: str,
        *,
        follow: bool = False,
        replay: bool = False,
        site: str | Sequence[str] = (),
        since: When = None,
        label: Mapping[str, str] | None = None,
        evidence: str | Sequence[str] = (),
    ) -> Generator[Event, None, None]:
        """A group's unread events, at least once each. They are acknowledged by asking for those that follow."""
        if not isinstance(group, str) or not group:
            raise InputError("give a group's name, under which Harvester remembers how far you have read")
        sites = list(map(site_of, [site] if isinstance(site, str) else site))
        names = frozenset(name for one in sites for name in one.names)
        labels = frozenset(overrides.labels("label", label or {}).items())
        kinds = words("evidence", [evidence] if isinstance(evidence, str) else evidence, Evidence)
        selection = Selection(sites=names, since=Since.of("since", since), labels=labels, evidence=kinds)
        consumer = Consumer(self._store, group, selection)

        def events() -> Generator[Event, None, None]:
            check_sites(self._store, sites, follow=follow)
            with closing(consumer.deliveries(follow=follow, replay=replay)) as deliveries:
                yield from map(_event, chain.from_iterable(deliveries))

        return events()

    def _batches(self, sites: list[str], since: When) -> Iterator[tuple[str, Batch]]:
        wanted = Since.of("since", since)
        stored = chain.from_iterable(contents.entries(self._store, site) for site in sites)
        return ((masked(sitemap), wanted.entries(batch)) for sitemap, batch in stored)

    def _chosen(self, root: str | None, label: Mapping[str, str] | None) -> list[str]:
        return choose.sites(self._store, [] if root is None else [site_of(root)], label)

    def _some(self, root: str | None, label: Mapping[str, str] | None) -> list[str]:
        sites = self._chosen(root, label)
        if not sites:
            raise InputError("name a site such as 'example.com', or give a label")
        return sites

    def _stored(self, site: Site) -> str:
        return listing.stored(self._store, site)

    def _is_active(self, site: str, run: str) -> bool:
        """A run stays active until its events are in the stream."""
        return any(dispatch.are_active(self._store, [Run(self._store, site, run)]))

    def _is_idle(self, site: str) -> bool:
        if any(registry.entries(self._store, [site])) and (registry.due(self._store, site) or 0) <= self._store.clock():
            return False
        return not contents.progress(self._store, site).left


def _text(value: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"give a string such as 'example.com', not {type(value).__name__}")
    return value


def _event(row: Row) -> Event:
    event = Event(row["id"], Op(row["op"]), row["site"], Entry._make(map(row.get, Entry._fields)))
    event.seen, event.previous_lastmod = row["seen"], row.get("previous_lastmod")
    event.labels = row.get("labels")
    event.reason = Reason(row["reason"]) if "reason" in row else None
    event.evidence = Evidence(row["evidence"]) if "evidence" in row else None
    event.status = row.get("status")
    return event


def _overrides(keywords: Mapping[str, object], unset: Sequence[str]) -> overrides.Overrides:
    """A keyword that is None counts as not given. Only `unset` takes a stored option back."""
    given = {name: value for name, value in keywords.items() if value is not None}
    return overrides.parse(dict.fromkeys([unset] if isinstance(unset, str) else unset) | given)


def _polls(root: str, timeout: float | None) -> Iterator[None]:
    """Yield now and then, and raise once the time is up."""
    until = time.monotonic() + (seconds_of("timeout", timeout) or float("inf"))
    while True:
        yield
        if time.monotonic() > until:
            site = site_of(root).name
            raise WaitError(f"no run of {site} ended within {timeout:g} s; are a worker and a scheduler running?")
        time.sleep(_POLL_SECONDS)
