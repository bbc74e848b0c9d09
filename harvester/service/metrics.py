"""The Prometheus collector. Names and labels are public: docs/monitoring.md lists them."""

import logging
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from harvester.core.errors import HarvesterError
from harvester.core.model import Code, Op, RunKind, State
from harvester.crawl.trust import SPARED, CheckOutcome
from harvester.service.connection import LazyStore
from harvester.service.vitals import Vitals

log = logging.getLogger("harvester")

_FETCH_OUTCOMES = (
    "ok",
    Code.UNREACHABLE,
    Code.TIMEOUT,
    Code.CONNECTION_LOST,
    Code.BAD_CERTIFICATE,
    Code.ADDRESS_BLOCKED,
    Code.TOO_LARGE,
    Code.CRASHED,
)
_FETCHES = [
    f"{outcome} {status}" for outcome in _FETCH_OUTCOMES for status in ("1xx", "2xx", "3xx", "4xx", "5xx", "none")
]


class FleetCollector(Collector):
    def __init__(self, connection: LazyStore) -> None:
        self._connection = connection

    def collect(self) -> Iterator[Metric]:
        try:
            vitals = Vitals.of(self._connection.store())
        except HarvesterError as error:
            log.warning("%s", error)
            vitals = None
        yield _gauge("redis_up", "1 if Redis answered this scrape, else 0.", vitals is not None)
        if vitals:  # zeros in place of what is unknown would look like counter resets
            yield from _counters(vitals)
            yield _histogram(vitals, "fetch", "Time of one HTTP request, with its body.")
            yield _histogram(vitals, "parse", "Time to parse one sitemap and store its entries.")
            yield _histogram(vitals, "run", "Time of one run of a site.")
            yield _histogram(vitals, "announce", "Time from a new entry's lastmod to its event.", "delay")
            yield from _gauges(vitals)


def _counters(vitals: Vitals) -> Iterator[Metric]:
    def counter(name: str, about: str, field: str, labels: list[str], known: Iterable[str]) -> Metric:
        family = CounterMetricFamily(f"harvester_{name}", about, labels=labels)
        for values, amount in (dict.fromkeys(known, 0.0) | vitals.labelled(field)).items():
            family.add_metric(values.split(), amount)
        return family

    yield counter("url_changes", "Events sent to the change stream.", "changes", ["op"], Op)
    yield counter("fetches", "HTTP requests.", "fetches", ["outcome", "status_class"], _FETCHES)
    yield counter("requests", "HTTP requests, by their purpose.", "requests", ["kind"], [*RunKind, "check"])
    yield counter("checks", "Page checks of --verify.", "checks", ["outcome"], CheckOutcome)
    spared = vitals.counts.get(SPARED, 0)
    yield CounterMetricFamily("harvester_spared_events", "Moved lastmods of pages that were found unchanged.", spared)
    yield counter("problems", "Problems in the summaries of ended runs.", "problems", ["code"], Code)
    yield counter("runs", "Runs that ended.", "runs", ["state"], State)
    yield CounterMetricFamily("harvester_fetched_bytes", "Bytes of response bodies.", vitals.counts.get("bytes", 0))
    yield CounterMetricFamily("harvester_entries_read", "Entries parsed.", vitals.counts.get("entries", 0))


def _histogram(vitals: Vitals, step: str, about: str, noun: str = "duration") -> Metric:
    counts = vitals.buckets(f"{step}_seconds")
    buckets = list(zip(map(floatToGoString, counts), counts.values(), strict=True))
    total = vitals.counts.get(f"{step}_seconds sum", 0)
    return HistogramMetricFamily(f"harvester_{step}_{noun}_seconds", about, buckets, total)


def _gauges(vitals: Vitals) -> Iterator[Metric]:
    fleet = vitals.overview
    yield _gauges_by("state", "sites", "Stored sites, by how their last run ended.", fleet.states)
    yield _gauge("urls", "Stored URLs, as of each site's last run.", fleet.urls)
    yield _gauge("scheduled_sites", "Sites that were added to the standing fleet.", fleet.added)
    yield _gauge("overdue_sites", "Sites that are due and whose run has not started.", fleet.overdue)
    yield _gauge("schedule_delay_seconds", "How long the most overdue site has been due.", vitals.schedule_delay)
    yield _gauge("paused", "1 while the whole fleet is paused, or RQ is suspended.", fleet.paused)
    yield _gauge("paused_sites", "Sites that are paused by themselves.", fleet.paused_sites)
    yield _gauge("blocked_domains", "Domains that are blocked.", fleet.blocked)
    yield _gauge("active_runs", "Runs under way.", fleet.running)
    yield _gauge("waiting_sitemaps", "Files that the runs under way have yet to finish.", fleet.waiting_sitemaps)
    yield _gauge("queue_jobs", "Jobs in the RQ queue.", fleet.queued)
    yield _gauge("queue_oldest_job_age_seconds", "How long the oldest queued job has waited.", vitals.oldest_job_age)
    yield _gauge("workers", "Live worker processes.", fleet.workers)
    yield _gauge("worker_slots", "Jobs that the live workers can run at once.", vitals.slots.total)
    yield _gauge("worker_busy_slots", "Slots that are running a job.", vitals.slots.busy)

    unread, dropped = {g.group: g.unread for g in fleet.groups}, {g.group: g.dropped for g in fleet.groups}
    yield _gauges_by("group", "group_lag_events", "Events that a consumer group has yet to acknowledge.", unread)
    yield _gauges_by("group", "group_dropped_events", "Events that left the stream before a group read them.", dropped)
    refused = {lag.group: lag.refused for lag in fleet.groups}
    yield _gauges_by("group", "group_refused_events", "Events that a group's receiver refused, set aside.", refused)

    used = {role: memory.used for role, memory in vitals.memory.items()}
    most = {role: memory.most for role, memory in vitals.memory.items()}
    yield _gauges_by("role", "redis_memory_used_bytes", "Redis's used_memory.", used)
    yield _gauges_by("role", "redis_memory_max_bytes", "Redis's maxmemory; 0 if it has none.", most)


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"harvester_{name}", about, value)


def _gauges_by(label: str, name: str, about: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"harvester_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
