"""What `changes` and `feed` share: their options, and the loop that acknowledges what was delivered."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from harvester.admin.consume import Consumer, Selection, check_sites, words
from harvester.cli.location import open_store
from harvester.cli.terminal import say
from harvester.core.errors import InputError, RefusedError
from harvester.core.model import Evidence, Op, Reason, Row
from harvester.core.settings import Location, option, repeatable
from harvester.crawl.roots import parse_root
from harvester.formats.since import SINCE_HELP, Since
from harvester.inputs import overrides

_FILTERS = "Filters (what they leave out counts as read)"


@dataclass(frozen=True)
class GroupOptions:
    group: str = option(
        "",
        "Events",
        "Required. Harvester remembers under this name how far you have read. A new group starts at the first"
        " event, or with a replay if that event is gone.",
        "NAME",
    )
    follow: bool = option(False, "Events", "Keep waiting for new events until stopped.")
    replay: bool = option(
        False, "Events", "Send the group's unread removals, and then every stored URL as an `added` event."
    )
    refused: bool = option(
        False, "Events", "Send the events that a receiver refused earlier, instead of the unread ones."
    )
    op: tuple[str, ...] = repeatable(_FILTERS, "Keep only the events of this kind: added, changed or removed.", "OP")
    reason: tuple[str, ...] = repeatable(
        _FILTERS,
        f"Keep a `removed` event only if it has this reason: {', '.join(Reason)}."
        " Without it, `feed` keeps only unlisted and withdrawn.",
        "REASON",
    )
    evidence: tuple[str, ...] = repeatable(
        _FILTERS, f"Keep a `changed` event only if it has this evidence: {', '.join(Evidence)}.", "EVIDENCE"
    )
    site: tuple[str, ...] = repeatable(_FILTERS, "Keep only this site's events.", "ROOT")
    label: tuple[str, ...] = repeatable(_FILTERS, "Keep only the events of sites that have this label.", "NAME=VALUE")
    since: str = option("", _FILTERS, SINCE_HELP, "WHEN")
    shard: str = option(
        "",
        _FILTERS,
        "Split the sites into N shares, and keep only the events of share I. Give each share its own group.",
        "I/N",
    )

    def __post_init__(self) -> None:
        if not self.group:
            raise InputError("give --group NAME, under which Harvester remembers how far you have read")
        self.selection()

    def selection(self) -> Selection:
        share = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", self.shard or "1/1")
        if not share or int(share[1]) > int(share[2]):
            raise InputError(f"--shard is written I/N, such as 1/4 to 4/4, not {self.shard!r}")
        names = frozenset(name for root in self.site for name in parse_root(root).names)
        ops, reasons = words("--op", self.op, Op), words("--reason", self.reason, Reason)
        labels = frozenset(overrides.labels("--label", self.label).items())
        since, evidence = Since.of("--since", self.since), words("--evidence", self.evidence, Evidence)
        return Selection(ops, names, int(share[1]), int(share[2]), since, reasons, labels, evidence)


Deliver = Callable[[list[Row], Callable[[RefusedError], None]], None]
"""Hands events to a receiver, and tells its second argument of each one that is refused."""


def consume(options: GroupOptions, location: Location, deliver: Deliver) -> int:
    """Events are acknowledged when `deliver` returns. Gives the exit status: 1 if some were refused."""
    with open_store(location, standing=options.follow) as store:
        store.wait_out_outages(float("inf") if options.follow else 60)
        check_sites(store, list(map(parse_root, options.site)), follow=options.follow)
        consumer = Consumer(store, options.group, options.selection())
        deliveries = consumer.deliveries(follow=options.follow, replay=options.replay, refused=options.refused)
        with closing(deliveries):
            for events in deliveries:
                deliver(events, consumer.refuse)
    if consumer.set_aside:
        say(f"Refused, and set aside: {consumer.set_aside:,}. Add --refused to send those events again.")
    return int(consumer.set_aside > 0)
