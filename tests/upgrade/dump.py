"""A store's keys as JSON, by type and value, so that any version of Redis or Valkey can load them."""

import gzip
import json
import time
from pathlib import Path

import redis

_EPOCH_MS = 1e12  # a smaller score is an order, not a time


def fixture_path(name):
    return Path(__file__).with_name(f"{name}.json.gz")


def fixture(name):
    return json.loads(gzip.decompress(fixture_path(name).read_bytes()))


def write_fixture(name, value):
    fixture_path(name).write_bytes(gzip.compress(json.dumps(value).encode()))


def dump(url):
    with redis.Redis.from_url(url, protocol=2) as client:
        keys = {
            key.decode(): {"type": kind, "value": _text(_read(client, key, kind)), "expires": client.pttl(key) > 0}
            for key in sorted(client.scan_iter())
            if (kind := client.type(key).decode()) != "none"
        }
    return {"at": time.time(), "keys": keys}


def load(fleet, dumped, age):
    """Fill the fleet's servers as if the dump were `age` seconds old. Gives the seconds by which its times moved."""
    shift = round(time.time() - age - dumped["at"])
    queue = redis.Redis.from_url(fleet.redis.url, protocol=2)
    kind = redis.RedisCluster if fleet.kind == "cluster" else redis.Redis
    sites = kind.from_url(fleet.nodes[0].url, protocol=2) if fleet.nodes else queue
    with queue, sites:
        for server in (fleet.redis, *fleet.nodes):
            server.client.flushall()
        for key, row in dumped["keys"].items():
            client = sites if key.startswith("harvester:{") else queue
            _write(client, key, row["type"], _bytes(row["value"]), shift * 1000)
            if row["expires"]:  # a host's slots or a dead process's record, which today's code should get to see
                client.expire(key, 2)
            if key.endswith("}:run"):
                client.hincrby(key, "began", shift * 1000)
            if key.endswith("}:meta") and client.hexists(key, "sweep_due"):
                client.hincrby(key, "sweep_due", shift * 1000)
        if fleet.nodes:
            queue.set("harvester:store", fleet.nodes[0].url)
            sites.set("harvester:format", queue.get("harvester:format"))
    return shift


def _read(client, key, kind):
    match kind:
        case "string":
            return client.get(key)
        case "list":
            return client.lrange(key, 0, -1)
        case "set":
            return sorted(client.smembers(key))
        case "hash":
            return sorted(client.hgetall(key).items())
        case "zset":
            return client.zrange(key, 0, -1, withscores=True, score_cast_func=bytes)
    groups = [(group["name"], group["last-delivered-id"]) for group in client.xinfo_groups(key)]
    return [(number, list(fields.items())) for number, fields in client.xrange(key)], groups


def _write(client, key, kind, value, shift_ms):
    match kind:
        case "string":
            client.set(key, value)
        case "list":
            client.rpush(key, *value)
        case "set":
            client.sadd(key, *value)
        case "hash":
            client.hset(key, mapping=dict(value))
        case "zset":
            client.zadd(key, {member: float(score) + shift_ms * (float(score) > _EPOCH_MS) for member, score in value})
        case "stream":
            entries, groups = value
            for number, fields in entries:
                client.xadd(key, dict(fields), number)
            for name, place in groups:
                client.xgroup_create(key, name, place)


def _text(value):
    """Latin-1 has a character for every byte."""
    return value.decode("latin-1") if isinstance(value, bytes) else [_text(item) for item in value]


def _bytes(value):
    return value.encode("latin-1") if isinstance(value, str) else [_bytes(item) for item in value]
