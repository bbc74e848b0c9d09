"""What librdkafka itself refuses, on its own mock broker. What a real broker refuses is in receivers/test_kafka.py."""

import json

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from harvester.sinks.kafka import Kafka
from harvester.sinks.sink import deliver
from tests.rig.servers import until


@pytest.mark.parametrize("limit", ["message.max.bytes=2000", "queue.buffering.max.kbytes=2"])
def test_only_the_events_over_the_producers_limit_are_refused(limit):
    mock = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    metadata = mock.list_topics("urls", 10)
    (address,) = (f"{broker.host}:{broker.port}" for broker in metadata.brokers.values())
    sizes = [3000, 0, 0, 3000, 3000, 0, 0, 3000]
    events = [
        {"op": "changed", "url": f"http://a.test/{number % 2}", "id": number, "title": "x" * size}
        for number, size in enumerate(sizes)
    ]
    sink, refusals = Kafka(brokers=address, topic="urls", kafka_setting=(limit,)), []
    sink.open()
    deliver(sink, events, 30, refusals.append)

    assert sorted(refusal.event["id"] for refusal in refusals) == [0, 3, 4, 7]
    assert limit.partition("=")[0] in str(refusals[0])
    consumer = Consumer({"bootstrap.servers": address, "group.id": "tests", "fetch.wait.max.ms": 10, "log_level": 0})
    consumer.assign([TopicPartition("urls", number, 0) for number in metadata.topics["urls"].partitions])
    held = []
    until(lambda: held.extend(json.loads(message.value()) for message in consumer.consume(9, 0.1)) or len(held) >= 4)
    consumer.close()
    assert [event["id"] for event in sorted(held, key=lambda event: event["url"])] == [2, 6, 1, 5]
