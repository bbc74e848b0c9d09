"""The stored sites that an operator means: those that are named, or those that have some labels."""

from collections.abc import Mapping, Sequence

from harvester.core.errors import InputError
from harvester.crawl.roots import Site
from harvester.inputs import overrides
from harvester.store.connect import Store
from harvester.store.sites import listing

Labels = Mapping[str, str] | Sequence[str]
"""By name, or as NAME=VALUE."""

_MOST_NAMED = 5


def sites(store: Store, named: Sequence[Site], label: Labels | None) -> list[str]:
    """Gives none only if neither is given, so that a mistyped label is never taken to mean the whole fleet."""
    if label is None:
        return list(dict.fromkeys(listing.stored(store, site) for site in named))
    if named:
        raise InputError("name sites or give a label, not both")
    wanted = labels("label", label)
    found = list(listing.shelf(store, labels=wanted).onward()) if wanted else []
    if not found:
        raise InputError(f"no site has the label {' and '.join(map('='.join, wanted.items())) or 'that was given'}")
    return found


def labels(option: str, given: Labels) -> dict[str, str]:
    """The labels that a chosen site must all have."""
    wanted: dict[str, str] = {}
    for one in [given] if isinstance(given, str) or not isinstance(given, Sequence) else given:
        for name, value in overrides.labels(option, one).items():
            # An empty value is more likely an unset shell variable than a wish for every site that lacks the label.
            if value is None:
                raise InputError(f"{option} {name}= has no value to choose sites by")
            if wanted.setdefault(name, value) != value:
                raise InputError(f"{option} gives {name} two values, and no site can have both")
    return wanted


def in_brief(chosen: Sequence[str]) -> str:
    """For a question or a report: the first few sites, and how many more there are."""
    named, others = ", ".join(chosen[:_MOST_NAMED]), len(chosen) - _MOST_NAMED
    return f"{named} and {others:,} more" if others > 0 else named or "no site"
