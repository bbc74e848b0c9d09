"""A URLFrontier service, through its PutURLs call. Needs the `urlfrontier` extra."""

import logging
import re
import time
from dataclasses import dataclass
from typing import Any

from harvester.core.errors import InputError, SinkError
from harvester.core.model import Op, Row
from harvester.core.settings import option
from harvester.sinks.crawler import Crawler, hints

log = logging.getLogger("harvester")

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", re.ASCII)
_PUT_URLS = "/urlfrontier.URLFrontier/PutURLs"
_OK, _SKIPPED = 0, 1
_CALL_SECONDS = 60
_LASTING = ("UNIMPLEMENTED", "UNAUTHENTICATED", "PERMISSION_DENIED")
_CHANNEL = (
    ("grpc.enable_http_proxy", 0),  # http_proxy is set for reaching sites
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel could inherit gRPC's own backoff, of up to two minutes
)

# Described here because generated code is tied to a protobuf version. On the wire, a map is a list of pairs,
# an enum is an integer, and a oneof is just its fields.
_MESSAGES = {
    "StringList": {1: "repeated string values"},
    "Pair": {1: "string key", 2: "StringList value"},
    "URLInfo": {1: "string url", 3: "repeated Pair metadata", 4: "string crawlID"},
    "DiscoveredURLItem": {1: "URLInfo info"},
    "KnownURLItem": {1: "URLInfo info", 2: "uint64 refetchable_from_date"},
    "URLItem": {1: "DiscoveredURLItem discovered", 2: "KnownURLItem known", 3: "string ID"},
    "AckMessage": {1: "string ID", 2: "int32 status"},
}


def _classes(*names: str) -> list[Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="urlfrontier.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            *repeated, kind, field_name = declaration.split()
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


@dataclass
class URLFrontier(Crawler):
    example = "--group storm --to localhost:7071"
    where = "the frontier's HOST:PORT"

    crawl_id: str = option("", "Sink", "urlfrontier: the crawl to add to. Default: the frontier's default crawl.", "ID")

    def open(self) -> None:
        import grpc

        self._grpc, (self._URLItem, self._Ack) = grpc, _classes("URLItem", "AckMessage")
        match = _ADDRESS.fullmatch(self.to)
        if not match or not 0 < int(match[1]) < 65536:  # not shown, as it may hold a password
            raise InputError("--to must be written HOST:PORT for urlfrontier, such as localhost:7071")
        if not self.crawl_id.isprintable():
            raise InputError("--crawl-id must be printable text")

    def send(self, events: list[Row]) -> None:
        items, pages = list(map(self._item, events)), {event["url"]: event for event in events}
        try:
            with self._grpc.insecure_channel(f"dns:///{self.to}", _CHANNEL) as channel:
                put = channel.stream_stream(_PUT_URLS, self._URLItem.SerializeToString, self._Ack.FromString)
                for ack in put(iter(items), timeout=_CALL_SECONDS):
                    event = pages.pop(ack.ID, None) if ack.status in (_OK, _SKIPPED) else None
                    if event and ack.status == _SKIPPED and event["op"] == Op.CHANGED:  # not merely "already known"
                        log.warning("URLFrontier at %s will not have %s", self.to, event["url"])
        except self._grpc.RpcError as error:
            reason = f"{error.code().name}: {' '.join((error.details() or '').split())}"
            if error.code().name in _LASTING:
                raise InputError(f"{self.to} refuses URLFrontier's PutURLs call: {reason}") from None
            raise SinkError(f"cannot send to URLFrontier at {self.to}: {reason}") from None
        finally:
            events[:] = pages.values()
        if pages:
            raise SinkError(f"URLFrontier at {self.to} did not take {len(pages)} of {len(items)} URLs")

    def _item(self, event: Row) -> Any:
        metadata = [{"key": name, "value": {"values": [str(value)]}} for name, value in hints(event).items()]
        info = {"url": event["url"], "metadata": metadata, "crawlID": self.crawl_id}
        # `discovered` would leave a known URL as it is. A crawler that holds the URL now will overwrite `known` with
        # its own report, and the API has no conditional write to stop that; docs/frontiers.md says what users can do.
        if event["op"] == Op.CHANGED:
            return self._URLItem(ID=event["url"], known={"info": info, "refetchable_from_date": int(time.time())})
        return self._URLItem(ID=event["url"], discovered={"info": info})
