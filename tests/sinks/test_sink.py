from types import SimpleNamespace

import pytest

from harvester.core.errors import SinkError
from harvester.sinks import sink
from harvester.sinks.crawler import Crawler


@pytest.fixture
def pauses(monkeypatch):
    """A clock that moves only by sleeping."""
    pauses = []
    monkeypatch.setattr(sink, "time", SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses)))
    return pauses


@pytest.mark.parametrize(
    ("ops", "sent"),
    [
        ("added changed", {"op": "changed", "turn": 1}),
        ("added removed", {"op": "added", "turn": 0}),
        ("removed added", {"op": "added", "turn": 1}),
        ("changed removed added", {"op": "changed", "turn": 2}),
        ("removed", None),
    ],
)
def test_a_urls_events_in_one_batch_become_one(ops, sent):
    events = [{"url": "a", "op": op, "turn": turn} for turn, op in enumerate(ops.split())]
    assert Crawler.select(events) == ([{"url": "a", **sent}] if sent else [])


def test_pauses_double_up_to_a_cap_and_end_at_the_limit(pauses):
    def send(_events):
        raise SinkError("down")

    with pytest.raises(SinkError, match=r"down; gave up \(--retry-for 100\)"):
        sink.deliver(SimpleNamespace(send=send), [{}], 100)
    assert pauses == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30, 8.25]


def test_sink_that_takes_a_little_each_time_is_not_given_up_on(pauses):
    def send(events):
        events.pop()
        if events:
            raise SinkError("busy")

    sink.deliver(SimpleNamespace(send=send), [{}] * 20, 1)
    assert pauses == [0.25] * 19
