"""The keys that Python names. docs/architecture.md describes all of them, with those that only scripts name."""

FORMAT = "harvester:format"
STORE = "harvester:store"
SITES = "harvester:sites"
TOTALS = "harvester:totals"
ACTIVE = "harvester:active"
ADDED = "harvester:added"
DUE = "harvester:due"
PACE = "harvester:pace"
LAST = "harvester:last"
COUNTERS = "harvester:counters"
CHANGES = "harvester:changes"

QUEUE_NAME = "harvester"
QUEUE = f"rq:queue:{QUEUE_NAME}"
WORKERS = f"rq:workers:{QUEUE_NAME}"


def site(name: str, part: str = "") -> str:
    """The braces are the cluster's hash tag. A site's name is a normal origin, which cannot hold one."""
    return f"harvester:{{{name}}}:{part}"


def state(name: str) -> str:
    return f"harvester:state:{name}"


def host(name: str) -> str:
    return f"harvester:host:{name}"


def watcher(name: str) -> str:
    return f"harvester:watcher:{name}"
