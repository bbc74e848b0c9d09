"""How one `harvest` of an added site may differ from the site's stored plan. Pure.

A site has one set of URLs, so a run that saw less than the stored plan does would announce the rest as removed.
Every option must therefore keep its stored value, unless it is declared `one_off`. An option qualifies if it cannot
change what a file lists or which files count. It may make a read fail, since a file that fails keeps its entries.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from harvester.core.errors import InputError
from harvester.core.settings import Options, flag
from harvester.crawl.records import Plan
from harvester.crawl.roots import Site

_FIXED = tuple(one.name for one in fields(Options) if not one.metadata["one_off"])


def one_off_plan(stored: Plan, named: Site, changes: Mapping[str, Any]) -> Plan:
    """The plan for a run of the root `named`, with `changes` to the stored options.

    Raises `InputError` if that run could list other URLs than the stored plan. The message shows no value.
    """
    options = replace(stored.options, **changes) if changes else stored.options
    plan = Plan.of(replace(named, bare=stored.site.bare), options)  # credentials in the root count as --auth
    differing = [flag(name) for name in _FIXED if getattr(plan.options, name) != getattr(stored.options, name)]
    if differing:
        raise InputError(
            f"{named.name} was added with another {', '.join(differing)}, and the difference could be announced as "
            "removals; leave that out here and in HARVESTER_* variables, or change it with `harvester add --update`"
        )
    return plan
