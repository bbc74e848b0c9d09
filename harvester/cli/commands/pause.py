from harvester.admin import operate
from harvester.cli.location import open_store
from harvester.cli.naming import Label, Roots, stored_sites
from harvester.cli.terminal import say
from harvester.core.settings import Location


def pause(location: Location, roots: Roots = None, label: Label = None) -> None:
    """Stop fetching for some sites, or for the whole fleet.

    The pause lasts until `harvester resume`. Nothing is lost or counted as a failure.

    \b
    Examples:
      harvester pause example.com
      harvester pause --label customer=acme
      harvester pause
    """
    with open_store(location) as store:
        for site in stored_sites(store, roots, label) or [""]:
            operate.pause(store, site)
            say(f"Paused {site or 'the fleet'}.")
