"""The Redis key from which a scrapy-redis spider takes its start URLs."""

from dataclasses import dataclass
from enum import StrEnum

import orjson

from harvester.core.errors import InputError, SinkError, StoreDownError, StoreFullError
from harvester.core.model import Row
from harvester.core.settings import option
from harvester.sinks.crawler import Crawler, hints
from harvester.store.servers.clients import redacted
from harvester.store.servers.server import Arg, Server

_USUAL_PRIORITY = 0.5  # the sitemap protocol's default


class KeyType(StrEnum):
    LIST = "list"
    SET = "set"
    ZSET = "zset"


_COMMANDS = {KeyType.LIST: "RPUSH", KeyType.SET: "SADD", KeyType.ZSET: "ZADD"}


@dataclass
class ScrapyRedis(Crawler):
    example = "--group scrapy --follow \\\n    --to redis://localhost:6379 --key pages:start_urls"
    where = "the spider's Redis URL"

    key: str = option("", "Sink", "scrapy-redis: the spider's redis_key, usually SPIDER:start_urls.", "KEY")
    key_type: KeyType | None = option(
        None, "Sink", "scrapy-redis: the key's type. A zset sorts by priority. Default: list."
    )

    def open(self) -> None:
        if not self.key:
            raise InputError("give --key, the spider's redis_key; that is usually SPIDER:start_urls")
        self._type = self.key_type or KeyType.LIST
        self._server: Server | None = None

    def send(self, events: list[Row]) -> None:
        try:
            self._server = self._server or Server.connect(self.to)  # here, since it may be down at first
            found = self._server.call("TYPE", self.key).decode()
            if found not in ("none", self._type):
                raise InputError(f"{self.key} is a {found}, not a {self._type}; check --key and --key-type")
            if events:
                self._server.call(_COMMANDS[self._type], self.key, *self._arguments(events))
        except StoreDownError as error:
            raise SinkError(str(error)) from None
        except StoreFullError:
            raise SinkError(f"Redis at {redacted(self.to)} is out of memory or disk space") from None

    def _arguments(self, events: list[Row]) -> list[Arg]:
        if self._type is not KeyType.ZSET:
            return [_request(event) for event in events]
        return [arg for event in events for arg in (hints(event).get("priority", _USUAL_PRIORITY), _request(event))]


def _request(event: Row) -> bytes:
    # scrapy-redis would take any other top-level key for form data, in place of the URL's query.
    return orjson.dumps({"url": event["url"], "meta": {"op": event["op"], **hints(event)}})
