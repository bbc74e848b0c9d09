from harvester.admin import operate
from harvester.cli.location import open_store
from harvester.cli.naming import Label, Roots, stored_sites
from harvester.cli.terminal import say
from harvester.core.settings import Location


def resume(location: Location, roots: Roots = None, label: Label = None) -> None:
    """Undo `pause`.

    Resuming the whole fleet does not resume the sites that were paused by name or by label.

    \b
    Examples:
      harvester resume example.com
      harvester resume --label customer=acme
      harvester resume
    """
    with open_store(location) as store:
        for site in stored_sites(store, roots, label) or [""]:
            operate.resume(store, site)
            still = operate.pause_on(store, site)
            say(f"Resumed {site or 'the fleet'}" + (f", but {still}." if still else "."))
