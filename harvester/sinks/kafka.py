"""A Kafka topic, with a message for each event, keyed by its URL. Needs the `kafka` extra."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson

from harvester.core.errors import InputError, RefusedError, SinkError
from harvester.core.model import Op, Row
from harvester.core.settings import option, repeatable
from harvester.sinks.sink import Sink

if TYPE_CHECKING:
    from confluent_kafka import KafkaError, Message

USUAL = {
    "client.id": "harvester",
    "compression.type": "lz4",
    "linger.ms": "100",  # fewer and larger requests; no event waits for it, since each batch is flushed
    "partitioner": "murmur2_random",  # a key goes where Java's producers would put it
    "log_level": "0",  # what matters comes as errors
}
# The producer keeps a message until a broker has it. One that timed out could be overtaken by its URL's next.
FIXED = {
    "enable.idempotence": "true",
    "message.timeout.ms": "0",
    "delivery.timeout.ms": "0",
    "delivery.report.only.error": True,
}

_SILENT_SECONDS = 5
_BROKER = r"\s*(?:[\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}\s*"
_BROKERS = (rf"(?a:|{_BROKER}(?:,{_BROKER})*)", "written HOST:PORT, with commas between several")
_TOPIC = (r"(?a:[\w.-]{0,249})", "up to 249 letters, digits, dots, dashes and underscores")
_SETTING = (r"(?a:\s*|\s*[\w.]+\s*=[^\0]*)", "written NAME=VALUE")
_SENSITIVE = re.compile("pass|secret|token|pem|config")
_DENIED = ("_AUTHENTICATION", "_SSL", "TOPIC_AUTHORIZATION_FAILED", "TOPIC_EXCEPTION")
_TOO_LARGE = ("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE")
_LARGEST_ROUND = 100_000  # events; as many as the producer's queue holds by default


@dataclass
class Kafka(Sink):
    example = "--group bus --follow \\\n    --brokers localhost:9092 --topic urls"

    brokers: str = option("", "Sink", "kafka: the brokers, separated by commas.", "HOST:PORT", form=_BROKERS)
    topic: str = option("", "Sink", "kafka: the topic to write to.", "NAME", form=_TOPIC)
    tombstones: bool = option(False, "Sink", "kafka: write a removal as a null value, for a compacted topic.")
    kafka_setting: tuple[str, ...] = repeatable(
        "Sink", "kafka: a setting of librdkafka.", "NAME=VALUE", form=_SETTING, secret=True, short="-X"
    )

    def open(self) -> None:
        from confluent_kafka import KafkaException, Producer

        if not (self.brokers and self.topic):
            raise InputError("give --brokers HOST:PORT and --topic NAME")
        pairs = (text.split("=", 1) for text in self.kafka_setting if text.strip())
        self._given = {name.strip(): value.strip() for name, value in pairs}
        fixed = FIXED | {"bootstrap.servers": self.brokers}
        for name, value in self._given.items():
            if fixed.get(name, value) != value or name in ("transactional.id", "logger"):
                raise InputError(f"-X cannot change {name}, on which delivery depends")
        if "random" in map(self._given.get, ("partitioner", "topic.partitioner")):
            raise InputError("-X partitioner=random would put a URL's events out of order")
        self._exception, self._has_topic = KafkaException, False
        self._errors: dict[str, str] = {}
        self._round: dict[str, Row] = {}
        """By URL, the events that the producer has been given, and whose fate is not yet settled."""
        self._failures: dict[str, KafkaError] = {}
        """By URL, why the broker refused some of this round's events."""
        self._round_size = _LARGEST_ROUND
        try:
            self._producer = Producer(USUAL | self._given | fixed, error_cb=self._note, on_delivery=self._failed)
        except (KafkaException, TypeError, ValueError) as error:
            raise InputError(f"-X cannot be used: {self._text(error.args[0])}") from None

    def send(self, events: list[Row]) -> None:
        """Sends in rounds. After a `SinkError`, the next call goes on waiting for the round that is under way.

        A round has at most one event of each URL. So an event can be sent again, and has not been overtaken.
        """
        try:
            self._has_topic = self._has_topic or self._find_topic()
            while events:
                if not self._round:
                    self._begin_round(events)
                self._flush()
                self._end_round(events)
        except self._exception as error:  # a fatal one: this producer can no longer promise order
            raise InputError(f"Kafka at {self.brokers} failed: {self._text(error.args[0])}") from None
        self._errors.clear()

    def _begin_round(self, events: list[Row]) -> None:
        """Give the producer each URL's first event, until the round or the producer's queue is full."""
        produce, topic, tombstoned = self._producer.produce, self.topic, self.tombstones and Op.REMOVED.value
        queued = self._round
        for event in events:
            url = event["url"]
            if url in queued:
                continue
            try:
                if event["op"] == tombstoned:
                    produce(topic, None, url, headers={"event": orjson.dumps(event)})
                else:
                    produce(topic, orjson.dumps(event), url)
            except (BufferError, self._exception) as error:
                if queued:  # the next round meets this event again, with the queue empty
                    return
                if isinstance(error, BufferError):
                    cause = "it is over -X queue.buffering.max.kbytes"
                elif error.args[0].name() in _TOO_LARGE:
                    cause = "it is over -X message.max.bytes"
                else:
                    raise InputError(self._will_not_have(url, error.args[0])) from None
                del events[0]
                raise RefusedError(self._will_not_have(url, cause), event) from None
            queued[url] = event
            if len(queued) >= self._round_size:
                return

    def _flush(self) -> None:
        while waiting := len(self._producer):
            if self._producer.flush(_SILENT_SECONDS) >= waiting:
                raise self._silence()

    def _end_round(self, events: list[Row]) -> None:
        """Delete from the list the events that arrived, and the one that is too large if that is now known."""
        sent, self._round = self._round, {}
        failures, self._failures = self._failures, {}
        for url, error in failures.items():
            if error.name() not in _TOO_LARGE:
                raise InputError(self._will_not_have(url, error))
        # A broker refuses a whole batch of messages, and librdkafka does not split it. So the rounds are halved
        # until a message fails alone, and doubled again as they are taken.
        if len(failures) > 1:
            self._round_size = len(failures) // 2
            for url in failures:
                del sent[url]
        elif not failures:
            self._round_size = min(self._round_size * 2, _LARGEST_ROUND)
        events[:] = [event for event in events if sent.get(event["url"]) is not event]
        if len(failures) == 1:
            url, error = failures.popitem()
            raise RefusedError(self._will_not_have(url, error), sent[url])

    def _find_topic(self) -> bool:
        try:
            error = self._producer.list_topics(self.topic, _SILENT_SECONDS).topics[self.topic].error
        except self._exception:
            self._producer.poll(0)  # which brings the cause
            if denial := next(filter(None, map(self._errors.get, _DENIED)), None):
                raise InputError(f"cannot sign in to Kafka at {self.brokers}: {denial}") from None
            raise self._silence() from None
        if error:  # a topic that the broker is just now making is unknown too
            kind = InputError if error.name() in _DENIED else SinkError
            raise kind(f"cannot use topic {self.topic} at {self.brokers}: {self._text(error)}")
        return True

    def _silence(self) -> SinkError:
        cause = next(reversed(self._errors.values()), f"nothing was taken for {_SILENT_SECONDS} s")
        return SinkError(f"cannot send to Kafka at {self.brokers}: {cause}")

    def _note(self, error: "KafkaError") -> None:
        if error.name() != "_ALL_BROKERS_DOWN":  # which only follows the error that says why
            self._errors[error.name()] = self._text(error)

    def _failed(self, error: "KafkaError", message: "Message") -> None:
        self._failures[(message.key() or b"").decode()] = error

    def _will_not_have(self, url: str, error: "KafkaError | str") -> str:
        return f"topic {self.topic} at {self.brokers} will not have the event of {url}: {self._text(error)}"

    def _text(self, error: Any) -> str:
        """On one line, and without the secrets that librdkafka quotes when it cannot use them."""
        text = " ".join((error if isinstance(error, str) else error.str()).split())
        for word in " ".join(value for name, value in self._given.items() if _SENSITIVE.search(name)).split():
            text = text.replace(word, "***")
        return text
