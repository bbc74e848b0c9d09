from harvester.admin.consume import Consumer, Selection


class Events:
    """A consumer group, for all sites or for one."""

    def __init__(self, fleet, group, site=None):
        self._consumer = Consumer(fleet.store, group, Selection(sites=frozenset([site.root] if site else [])))

    def read(self, **options):
        return [event for events in self._consumer.deliveries(**options) for event in events]


def applied(events, held=None):
    """What a consumer holds after the events: each page's lastmod, by its site and URL."""
    held = {} if held is None else held
    for event in events:
        if event["op"] == "removed":
            held.pop((event["site"], event["url"]), None)
        else:
            held[event["site"], event["url"]] = event.get("lastmod")
    return held


def stored(fleet, *sites):
    """What the store holds, in the same form."""
    return {(site.root, entry["url"]): entry.get("lastmod") for site in sites for entry in fleet.entries(site)}
