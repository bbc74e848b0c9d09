import json
import random
import signal

import pytest

from harvester.sinks.kafka import Kafka
from harvester.sinks.sink import deliver
from tests.rig.events import Events
from tests.rig.fleet import harvester
from tests.rig.servers import until
from tests.rig.web import urlset
from tests.sinks.hook import recipe
from tests.sinks.receivers.programs import Broker

RSS = "<rss version='2.0'><channel><item><link>ROOT{}</link></item></channel></rss>"
SASL = "security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=me"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


def by_url(events):
    """A stable sort, so each URL's events keep their order."""
    return sorted(events, key=lambda event: event["url"])


def held(broker, topic):
    return by_url(json.loads(message.value()) for message in broker.messages(topic))


def test_each_event_is_a_message_keyed_by_its_url(feeding, broker):
    feeding.harvest("/a 2026-01-01 0.8", "/café", *(f"/{number}" for number in range(50)))
    feeding.harvest("/a 2026-02-02", "/b")
    assert feeding.feed(*broker.topic("plain"), "-X", "queue.buffering.max.messages=7") == []
    assert feeding.count == "Events sent to kafka: 105."
    assert held(broker, "plain") == by_url(Events(feeding.fleet, "plain", feeding.site).read())
    assert all(message.key().decode() == json.loads(message.value())["url"] for message in broker.messages("plain"))
    assert feeding.unread() == 0


def test_a_compacted_topic_equals_the_stored_set(new_fleet, web, broker):
    fleet, site, other = new_fleet(), web.site(), web.site()
    fleet.worker()
    eager = {"cleanup_policy": "compact", "segment_ms": 100, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 0}
    broker.topic("urls", **eager)
    mirror = recipe("--tombstones").splitlines()[1].replace("localhost:9092", broker.address).split()[1:]
    usual = "feed", *broker.topic("usual", cleanup_policy="compact"), "--group", "usual", "--tombstones"

    def live(topic):
        latest = {message.key().decode(): message.value() for message in broker.messages(topic)}
        return {url for url, value in latest.items() if value}

    def step(*sites):
        fleet.harvest_all(sites, scope="any")
        assert fleet.command(*mirror).returncode == fleet.command(*usual).returncode == 0
        stored = {entry["url"] for one in (site, other) for entry in fleet.entries(one)}
        assert live("urls") == stored
        return stored

    pages = [f"/{number} 2026-01-01" for number in range(300)]
    site.shards(pages=urlset(*pages, "/both"), news=RSS.format("/old"))
    other.files["/sitemap.xml"] = urlset("/own", f"{site.root}/both")
    step(site, other)
    site.shards(pages=urlset(*pages[100:200], *(f"/{n} 2026-02-02" for n in range(200, 400))), news=RSS.format("/new"))
    stored = step(site)
    assert f"{site.root}/both" in stored
    assert live("usual") == stored | {f"{site.root}/old"}
    fleet.command("remove", other.root, "--announce")
    site.shards(pages=urlset(*pages), news=RSS.format("/new"))
    stored = step(site)
    assert site.paths(stored) == sorted(["/new", *(page.split()[0] for page in pages)])

    tombstone = next(
        message
        for message in broker.messages("usual")
        if message.key() == f"{other.root}/own".encode() and not message.value()
    )
    assert json.loads(dict(tombstone.headers())["event"])["reason"] == "withdrawn"

    def is_compacted():
        """A segment is cleaned only once a later write has closed it."""
        site.shards(pages=urlset(*pages, *(f"/tick{n} {next(years)}" for n in range(20))), news=RSS.format("/new"))
        keys = [message.key().decode() for message in broker.messages("urls") if b"/tick" not in message.key()]
        return step(site) and sorted(keys) == sorted(stored)

    years = iter(range(1000, 2026))
    until(is_compacted, 120)


def test_sasl_and_no_secret_is_shown(feeding, broker):
    feeding.harvest("/a")
    broker.topic("guarded")
    sink = "kafka", "--brokers", broker.guarded, "--topic", "guarded"
    flags = [word for setting in (*SASL, "sasl.password=hunter3") for word in ("-X", setting)]
    (line,) = feeding.feed(*sink, *flags, "--follow", status=2)
    assert "Invalid username or password" in line and "hunter" not in line
    (line,) = feeding.feed(*sink, "--retry-for", 0, status=2)
    assert "cannot send to Kafka" in line
    env = feeding.fleet.env | {"HARVESTER_KAFKA_SETTING": "\n".join([*SASL, "sasl.password=hunter2", ""])}
    assert harvester("feed", *sink, *feeding.reading, env=env).stderr == "Events sent to kafka: 1.\n"
    assert len(held(broker, "guarded")) == 1


@pytest.mark.parametrize(
    ("limit", "oversized"),
    [(2**20, 1_100_000), (200_000, 400_000), (20_000, 40_000)],
    ids=["the producer's limit", "the topic's limit", "a limit that ordinary batches exceed"],
)
def test_only_oversized_events_are_refused_and_each_urls_others_keep_their_order(broker, limit, oversized):
    topic, noise = f"limit{limit}", random.Random(1)  # noise, since a topic's limit is on compressed bytes
    broker.topic(topic, max_message_bytes=limit)
    too_large = {0, 700, 701, 1500, 2999}
    events = []
    for number in range(3000):
        title = noise.randbytes((oversized if number in too_large else 100) // 2).hex()
        events.append({"op": "changed", "url": f"http://a.test/{number % 1000}", "id": number, "title": title})
    sink, refusals = Kafka(brokers=broker.address, topic=topic), []
    sink.open()
    deliver(sink, events, 60, refusals.append)
    assert sorted(refusal.event["id"] for refusal in refusals) == sorted(too_large)
    assert held(broker, topic) == by_url(event for event in events if event["id"] not in too_large)


def test_events_for_a_topic_that_is_absent_stay_unread(feeding, broker):
    feeding.harvest("/a")
    (line,) = feeding.feed("kafka", "--brokers", broker.address, "--topic", "absent", "--retry-for", 0, status=2)
    assert "cannot use topic absent" in line
    assert feeding.unread() == 1


@pytest.mark.parametrize("fault", ["frozen", "killed"])
def test_a_broker_that_comes_back_gets_each_event_once(feeding, broker, fault):
    feeding.harvest("/a 2026-01-01")
    feed = feeding.start(*broker.topic(fault), "--follow")
    until(lambda: held(broker, fault))
    broker.kill() if fault == "killed" else broker.process.send_signal(signal.SIGSTOP)
    try:
        feeding.harvest("/a 2026-02-02", "/b")
        feeding.harvest("/b")
        assert "cannot send to Kafka" in feed.stderr.readline()
    finally:
        broker.start() if fault == "killed" else broker.process.send_signal(signal.SIGCONT)
    assert any("works again" in line for line in feed.stderr)
    events = by_url(Events(feeding.fleet, fault, feeding.site).read())
    until(lambda: held(broker, fault) == events)
    feed.terminate()
