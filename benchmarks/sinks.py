"""Events a second through each sink, and Kafka's beside a bare producer. Uses the tests' rig, and Java."""

import argparse
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson
from confluent_kafka import Producer

from harvester.core.model import Row
from harvester.sinks import kafka
from tests.rig.fleet import Fleet
from tests.rig.servers import Redis, free_port
from tests.rig.web import Site, Web, urlset
from tests.sinks.hook import SECRET
from tests.sinks.receivers.programs import Broker, Program, frontier

FILE = 50_000


class Rate(NamedTuple):
    """Events a second: of wall time, and of the sender's CPU time, which a busy machine disturbs far less."""

    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:,.0f} a second, {self.cpu:,.0f} a CPU second"


class WebhookLog(Program):
    def __init__(self, folder: Path) -> None:
        port, script = free_port(), Path(__file__).with_name("peers") / "webhook_log.py"
        super().__init__(folder, port, [sys.executable, script, port], HARVESTER_SECRET=SECRET)
        self.sink = "webhook", "--url", f"http://{self.address}", "--secret", SECRET

    def events(self) -> Iterator[Row]:
        with (self.folder / "bodies").open("rb") as file:
            for line in file:
                with suppress(orjson.JSONDecodeError):  # cut short, and so never answered
                    yield from orjson.loads(line)["events"]


class Timing:
    """A harvested site, and the rates at which its events are fed."""

    def __init__(self, fleet: Fleet, web: Web, files: int) -> None:
        self._fleet, self.events, self._groups = fleet, files * FILE, 0
        pages = lambda file: (f"/catalogue/part-{file}/item-{n}.html 2026-01-{n % 28 + 1:02}" for n in range(FILE))  # noqa: E731
        self.site: Site = web.site().shards(**{f"s{file}": urlset(*pages(file)) for file in range(files)})
        assert fleet.harvest(self.site).added == self.events

    def rate(self, *sink: object) -> Rate:
        """Of the whole command, from its start to its exit."""
        self._groups += 1
        began, before = time.perf_counter(), os.times()
        done = self._fleet.command("feed", *sink, "--group", f"{self.events}-{self._groups}", "--site", self.site.root)
        seconds, after = time.perf_counter() - began, os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        assert re.fullmatch(rf"\w+ sent to {sink[0]}: {self.events:,}\.\n", done.stderr), done.stderr
        return Rate(self.events / seconds, self.events / cpu)


def bare_rate(broker: Broker, topic: str, messages: list[tuple[bytes, bytes]]) -> Rate:
    """Of the loop alone, with the sink's settings. The messages are ready in memory, and it waits only at the end."""
    producer = Producer(kafka.USUAL | kafka.FIXED | {"bootstrap.servers": broker.address})
    producer.list_topics(topic, 60)
    began, cpu = time.perf_counter(), time.process_time()
    for key, value in messages:
        while True:
            try:
                producer.produce(topic, value, key)
                break
            except BufferError:
                producer.poll(0.005)
    assert producer.flush(120) == 0
    return Rate(len(messages) / (time.perf_counter() - began), len(messages) / (time.process_time() - cpu))


def time_kafka(timing: Timing, folder: Path, repeat: int) -> None:
    with Broker(folder) as broker:
        timing.rate(*broker.topic("first"))  # which also warms the broker up
        messages = [(message.key(), message.value()) for message in broker.messages("first")]
        assert len(messages) == timing.events
        rounds = []
        for number in range(repeat):
            broker.topic(f"bare{number}")
            rounds.append((timing.rate(*broker.topic(f"fed{number}")), bare_rate(broker, f"bare{number}", messages)))
            assert broker.size(f"fed{number}") == broker.size(f"bare{number}") == timing.events
    for name, rates in zip(("kafka", "a bare loop"), zip(*rounds, strict=True), strict=True):
        print(f"{name}: {Rate(*map(statistics.median, zip(*rates, strict=True)))}")
    shares = ", ".join(f"{ours.wall / bare.wall:.2f} ({ours.cpu / bare.cpu:.2f})" for ours, bare in rounds)
    print(f"kafka's share of that in each round (by CPU): {shares}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sinks", description=__doc__)
    parser.add_argument("--files", type=int, default=20, metavar="N", help=f"of {FILE:,} events each (default: 20)")
    parser.add_argument("--repeat", type=int, default=5, metavar="N", help="Kafka's rounds (default: 5)")
    parser.add_argument("--only-kafka", action="store_true")
    arguments = parser.parse_args()
    with Web() as web, Fleet(web) as fleet, TemporaryDirectory() as name:
        fleet.worker("--workers", 2)
        timing, folder = Timing(fleet, web, arguments.files), Path(name)
        time_kafka(timing, folder, arguments.repeat)
        if arguments.only_kafka:
            return
        with WebhookLog(folder) as hook:
            print(f"webhook: {timing.rate(*hook.sink)}", flush=True)
        assert sum(1 for _ in hook.events()) == timing.events
        with Redis() as redis:
            print(f"scrapy-redis: {timing.rate('scrapy-redis', '--to', redis.url, '--key', 'k')}", flush=True)
            assert redis.client.llen("k") == timing.events
        for sink in ("nutch", "heritrix"):
            print(f"{sink}: {timing.rate(sink, '--to', folder / sink)}", flush=True)
            assert sum(file.read_bytes().count(b"\n") for file in (folder / sink).glob("h*")) == timing.events
        with frontier(folder) as server:
            rate = Timing(fleet, web, 1).rate("urlfrontier", "--to", server.address)
            print(f"urlfrontier, on {FILE:,} events: {rate}")


if __name__ == "__main__":
    main()
