"""An event that the receiver refuses is set aside, and holds up no other."""

import pytest

from harvester.store.events.groups import lags
from tests.rig.fleet import rows


class Picky:
    """Refuses any request that has an event which `refuses`, and notes the events of the others."""

    def __init__(self, hook, refuses, status=422):
        self.refuses, self.status, self.taken = refuses, status, []
        hook.usual = self

    def __call__(self, post):
        if any(map(self.refuses, post.events)):
            return self.status
        self.taken += post.events
        return 204


def refused(feeding):
    return next(lag.refused for lag in lags(feeding.fleet.store) if lag.group == feeding.reading[1])


@pytest.mark.parametrize("status", [400, 413, 422])
def test_refused_event_is_set_aside_and_can_be_sent_again(feeding, hook, status):
    pages = [f"/{number}" for number in range(300)]
    receiver = Picky(hook, lambda event: "poison" in event["url"], status)
    feeding.harvest(*pages[:100], "/poison-1", *pages[100:], "/poison-2")
    said = feeding.feed("webhook", "--url", hook.url, status=1)
    assert f"HTTP {status} to the event of {feeding.site.root}/poison-1" in said[0] and "--refused" in said[2]
    assert [event["url"] for event in receiver.taken] == [feeding.site.root + page for page in pages]
    assert (len(hook.posts) < 60, refused(feeding), feeding.unread()) == (True, 2, 0)

    receiver = Picky(hook, lambda event: "poison-2" in event["url"])
    feeding.feed("webhook", "--url", hook.url, "--refused", status=1)
    printed = rows(feeding.fleet.command("changes", *feeding.reading, "--refused").stdout)
    assert feeding.site.paths(event["url"] for event in receiver.taken + printed) == ["/poison-1", "/poison-2"]
    assert refused(feeding) == 0


def test_later_event_of_the_same_url_replaces_a_refused_one(feeding, hook):
    Picky(hook, lambda event: event["op"] != "removed" and "fine" not in event["url"])
    feeding.harvest("/fine", "/goes", "/changes 2026-01-01", "/brief")
    feeding.harvest("/fine", "/goes", "/changes 2026-01-01")
    feeding.feed("webhook", "--url", hook.url, status=1)
    assert refused(feeding) == 2
    feeding.harvest("/fine", "/changes 2026-02-02")
    feeding.feed("webhook", "--url", hook.url, status=1)
    feeding.harvest("/fine", "/changes 2026-02-02", "/unread")
    (event,) = rows(feeding.fleet.command("changes", *feeding.reading, "--refused").stdout)
    assert (event["op"], event["lastmod"], feeding.unread()) == ("changed", "2026-02-02T00:00:00Z", 1)


def test_hundred_refusals_in_a_row_stay_unread_even_if_they_span_two_runs(feeding, hook):
    Picky(hook, lambda _event: True)
    feeding.harvest(*(f"/{number}" for number in range(99)))
    feeding.feed("webhook", "--url", hook.url, status=1)
    feeding.harvest(*(f"/{number}" for number in range(150)))
    assert "100 events in a row" in feeding.feed("webhook", "--url", hook.url, status=2)[-1]
    assert (refused(feeding), feeding.unread()) == (99, 51)


def test_request_that_is_only_too_large_is_split_and_nothing_is_refused(feeding, hook):
    hook.usual = lambda post: 413 if len(post.events) > 30 else 204
    feeding.harvest(*(f"/{number}" for number in range(200)))
    assert feeding.feed("webhook", "--url", hook.url) == []
    assert sum(len(post.events) for post in hook.posts if len(post.events) <= 30) == 200
