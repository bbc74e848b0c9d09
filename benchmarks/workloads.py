"""The benchmarks. Readers take turns within each repeat, so that a machine's drift falls on all of them alike."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from benchmarks import readers, sites, store
from benchmarks.readers import HARVESTER
from benchmarks.results import Results
from benchmarks.sites import Changes, Shape
from benchmarks.web import Usage, serve

_DEEP_TIMED = ("deep", "deep-embedded", "unchanged", "few-changes")
_DEEP = (*_DEEP_TIMED, "memory")
USUAL = (*_DEEP, "rich", "wide", "wide-https")
LONG = ("huge", "many", "handshakes")


@dataclass(frozen=True)
class Plan:
    names: frozenset[str]
    repeat: int
    peers: tuple[str, ...]


def run(plan: Plan, results: Results) -> None:
    if plan.names.intersection(_DEEP):
        _deep(plan, results)
    if "rich" in plan.names:
        _first_read("rich", sites.RICH, plan, results)
    if "wide" in plan.names:
        _first_read("wide", sites.WIDE, plan, results)
    if "wide-https" in plan.names:
        _first_read("wide-https", sites.WIDE_HTTPS, plan, results)
    if "huge" in plan.names:
        _huge(plan, results)
    if "many" in plan.names:
        _many(plan, results)
    if "handshakes" in plan.names:
        _eight_workers(results)


def _first_read(name: str, shape: Shape, plan: Plan, results: Results) -> None:
    usages: defaultdict[str, list[Usage]] = defaultdict(list)
    with serve(shape) as web:
        for _ in range(plan.repeat):
            with store.fresh() as server:
                results.add(name, HARVESTER, readers.harvest(web, server))
            usages[HARVESTER].append(web.usage())
            for peer in plan.peers:
                results.add(name, peer, readers.peer(peer, web))
                usages[peer].append(web.usage())
    if shape.scheme == "https":
        results.notes += (f"{name}: {reader}: {_handshakes(runs, shape)}" for reader, runs in usages.items())


def _eight_workers(results: Results) -> None:
    """The more processes there are, the likelier it is that a site's jobs scatter, and each opens a connection."""
    with serve(sites.WIDE_HTTPS) as web, store.fresh() as server:
        results.add("wide-https, 8 workers", HARVESTER, readers.harvest(web, server, options=["--workers", "8"]))
        results.notes.append(f"wide-https, 8 workers: {_handshakes([web.usage()], web.shape)}")
        scripts = server.calls().scripts / web.shape.sites
        results.notes.append(f"wide-https, 8 workers: {scripts:.1f} script calls a site, with the workers' idle ones.")


def _handshakes(runs: list[Usage], shape: Shape) -> str:
    connections = median(run.tls_connections for run in runs) / shape.sites
    resumed = median(run.resumed for run in runs) / shape.sites
    cpu = median(run.cpu for run in runs)
    return f"{connections:.2f} TLS connections a site, {resumed:.2f} of them resumed. The web used {cpu:.1f} s of CPU."


def _deep(plan: Plan, results: Results) -> None:
    """Everything measured on the deep site. The re-reads need a first read, so they share one."""
    timed = [name for name in _DEEP_TIMED if name in plan.names]
    with serve(sites.DEEP) as web:
        for _ in range(plan.repeat):
            if plan.names & {"deep", "memory", "unchanged", "few-changes"}:
                with store.fresh() as server:
                    empty = server.used_memory()
                    first = readers.harvest(web, server)
                    if "deep" in plan.names:
                        results.add("deep", HARVESTER, first)
                    if "memory" in plan.names:
                        results.bytes_per_url.append((server.used_memory() - empty) / web.shape.urls)
                    if "unchanged" in plan.names:
                        results.add("unchanged", HARVESTER, readers.harvest(web, server, Changes()))
                    if "few-changes" in plan.names:
                        web.publish(revised=True)
                        results.add("few-changes", HARVESTER, readers.harvest(web, server, web.shape.revision))
                        web.publish(revised=False)
            if "deep-embedded" in plan.names:
                results.add("deep-embedded", HARVESTER, readers.harvest_embedded(web))
            for peer in plan.peers if timed else ():
                # A peer remembers nothing, so its one full read is what each of these would cost it.
                cost = readers.peer(peer, web)
                for name in timed:
                    results.add(name, peer, cost)


def _huge(plan: Plan, results: Results) -> None:
    seconds_per_url = []
    for shape in (sites.LARGE, sites.HUGE):
        name = f"huge, {shape.urls:,} URLs"
        calls = []
        with serve(shape) as web:
            for _ in range(plan.repeat):
                with store.fresh() as server:
                    results.add(name, HARVESTER, readers.harvest(web, server))
                    web.publish(revised=True)
                    results.add(f"{name}, renamed", HARVESTER, readers.harvest(web, server, shape.revision))
                    web.publish(revised=False)
                    calls.append(server.calls())
        seconds_per_url.append(results.median(name, HARVESTER).wall / shape.urls)
        results.notes.append(f"{name}: the second run added and removed exactly {shape.revision.added:,} URLs.")
        results.notes.append(f"{name}: {_latency(calls)}")
    ratio = seconds_per_url[1] / seconds_per_url[0]
    results.notes.append(f"huge: a URL takes {ratio:.2f} times as long in the larger site.")


def _latency(calls: list[store.Calls]) -> str:
    scripts, slow = sum(each.scripts for each in calls), [ms for each in calls for ms in each.slow_ms]
    text = f"{len(slow):,} Redis calls among more than {scripts:,} took {store.SLOW_MS} ms or longer"
    return (
        f"{text}, so at least {1 - len(slow) / scripts:.3%} did not. The slowest took {max(slow):.0f} ms."
        if slow
        else f"{text}."
    )


def _many(plan: Plan, results: Results) -> None:
    left: set[str] = set()
    with serve(sites.WIDE) as fewer, serve(sites.MANY) as more:
        webs = {f"many, {web.shape.sites:,} sites": web for web in (fewer, more)}
        for _ in range(plan.repeat):
            for name, web in webs.items():
                with store.fresh() as server:
                    results.add(name, HARVESTER, readers.harvest(web, server))
                    left.update(server.leftovers())
    short, long = (results.median(name, HARVESTER).wall for name in webs)
    listed = "".join(f" `{key}`" for key in sorted(left)[:20]) + (" and more" if len(left) > 20 else "")
    results.notes.append(f"many: ten times the sites take {long / short:.1f} times as long.")
    results.notes.append(f"many: {len(left):,} job or run keys were left.{listed}")
