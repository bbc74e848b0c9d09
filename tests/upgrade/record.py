"""Writes a fixture: a store as a release leaves it, its backup, and what that release's commands say of it.

With that commit installed elsewhere: python -m tests.upgrade.record COMMIT PATH/TO/.venv/bin/harvester
"""

import base64
import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

from tests.rig.fleet import Fleet, kill, rows
from tests.rig.servers import until
from tests.rig.web import Web
from tests.upgrade.dump import dump, write_fixture
from tests.upgrade.sites import AT_FIRST, CDN, FORMATS, NOW, SECOND, TOKEN_ROOT, root, second_sites, serve

WORKER_THAT_CLOSES_NO_RUN = """
import runpy, threading
from {} as Closer
Closer.close = lambda *_: threading.Event().wait()
runpy.run_module("harvester", run_name="__main__")
"""
CLOSERS = {1: "harvester.store.ledger import Lease", 2: "harvester.store.sites.writes import SiteWriter"}


class Release:
    def __init__(self, command, fleet):
        self.command, self.fleet, self.redis = command, fleet, fleet.redis.client

    def run(self, *args):
        done = subprocess.run([self.command, *args], env=self.fleet.env, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    def spawn(self, *args, **options):
        return self.fleet.spawn(self.command, *args, **options)

    def has(self, name, part, field=None):
        key = f"harvester:{{{root(name)}}}:{part}"
        return self.redis.hexists(key, field) if field else self.redis.exists(key)

    def start(self, name, path=""):
        """Open a run, and leave its first job in the queue."""
        command = self.spawn("harvest", root(name) + path, "--workers", 0)
        until(lambda: self.has(name, "run"))
        kill(command)


def end_runs(release, web):
    serve(web, AT_FIRST)
    release.run("add", root("auto"), root("feed"), "--every", "auto", "--min-every", "30m", "--max-every", "3d")
    release.run("add", root("daily"), "--at", "02:00")
    release.run("add", root("fixed"), "--every", "6h", "--exclude", "/private/", "--header", "X-Key: secret")
    release.run("add", root("start") + "/news/map.xml", "--every", "6h")
    release.run("add", root("failed"), "--every", "6h", "--retries", "0")
    processes = [release.spawn("scheduler"), release.spawn("worker", "--workers", 1)]
    release.run("harvest", "--workers", "0", *map(root, ["big", "held", "halved", "second-run", "finishing"]))
    until(lambda: release.redis.hlen("harvester:last") == len(AT_FIRST))
    release.run("changes", "--group", "part-way")

    serve(web, NOW)["held"].files["/two.xml"] = 403
    release.run("harvest", "--workers", "0", root("held"), root("halved"))
    for process in processes:
        process.terminate()
        process.wait()


def use_second_format(release, web):
    """What format 1 did not have: defaults, labels, pauses, reasons, and visits whose sweep is yet to come."""
    second_sites(web, 0)
    release.run("defaults", "--auth", "fleet:password", "--header", "From: me@a.test", "--header", "X-Fleet: secret")
    release.run(
        "add", root("visited"), "--every", "auto", "--min-every", "1h", "--label", "tier=gold", "--priority", "high"
    )
    release.run("add", root("paused"), root("news"), TOKEN_ROOT, "--every", "6h")
    processes = [release.spawn("scheduler"), release.spawn("worker", "--workers", 1)]
    until(lambda: release.redis.hlen("harvester:last") == len(AT_FIRST) + len(SECOND))
    release.run("pause", root("paused"))

    sites = second_sites(web, 1)
    release.run("harvest", "--workers", "0", root("news"))
    files = [root("visited") + path for path in sites["visited"].files]
    release.redis.zadd(f"harvester:{{{root('visited')}}}:visits", dict.fromkeys(files, 1))
    release.redis.zadd("harvester:due:high", {root("visited"): 1})
    until(lambda: release.has("visited", "visited") and not release.redis.exists("harvester:active"))
    for process in processes:
        process.terminate()
        process.wait()


def interrupt_replay(release):
    """The consumer blocks on its pipe in its second delivery."""
    consumer = release.spawn("changes", "--group", "replaying", "--replay", stdout=subprocess.PIPE)
    for _ in range(2100):
        consumer.stdout.readline()
    assert release.redis.exists("harvester:group:replaying:sent")
    kill(consumer)


def interrupt_runs(release, web, closer):
    sites = serve(web, NOW)
    for name in ("first-run", "second-run"):
        sites[name].files["/leased.xml"] = lambda _request: threading.Event().wait()
    # The redirect leads to a host that is paused, as by another site's Retry-After, so the task is parked on its way.
    paused = f"harvester:host:{CDN.removeprefix('http://')}"
    release.redis.zadd(paused, {"pause": round(time.time() + 100) * 1000})
    release.redis.expire(paused, 100)
    release.start("second-run")
    release.start("finishing")
    release.run("add", root("first-run"), "--every", "6h")
    python = release.command.with_name("python")
    worker = release.fleet.spawn(python, "-P", "-c", WORKER_THAT_CLOSES_NO_RUN.format(closer), "worker", "--workers", 1)
    scheduler = release.spawn("scheduler")
    until(lambda: release.has("finishing", "run", "removed"))
    until(lambda: release.has("second-run", "files", root("second-run") + "/sitemap_index.xml"))
    until(lambda: release.has("second-run", "run", "added") and "/leased.xml" in sites["second-run"].asked)
    parked = f"harvester:{{{root('first-run')}}}:tasks", root("first-run") + "/parked.xml"
    until(lambda: "target.xml" in (release.redis.hget(*parked) or ""))
    until(lambda: "/leased.xml" in sites["first-run"].asked)
    kill(worker)
    kill(scheduler)


def queue_jobs(release):
    """Three jobs of a stock worker bring one run to its finish, or past it, and another to its reads."""
    release.start("queued-finish", "/map.xml")
    release.start("queued-read")
    stock = ["worker", "harvester", "--serializer", "json", "--worker-class", "rq.SimpleWorker", "--max-jobs", 3]
    release.fleet.spawn(release.command.with_name("rq"), *stock, "--url", release.fleet.redis.url, cwd="/").wait()
    release.start("queued-discover")


def answers(release, names):
    return {
        "entries": rows(release.run("urls", "--all", "--format", "jsonl")),
        "fleet": json.loads(release.run("status", "--json")),
        "listing": rows(release.run("status", "--state", "all", "--json")),
        "sites": {name: json.loads(release.run("status", root(name), "--json")) for name in names},
        "groups": {name: rows(release.run("changes", "--group", name)) for name in ("part-way", "replaying", "new")},
    }


def backup(release):
    with NamedTemporaryFile() as file:
        release.run("backup", file.name)
        return base64.b64encode(Path(file.name).read_bytes()).decode()


def main(commit, command):
    is_second = FORMATS[commit] == 2
    with Web() as web, Fleet(web, HARVESTER_LEASE_SECONDS="100") as fleet:
        fleet.redis.client.flushall()  # today's code has marked it with its own format
        release = Release(command, fleet)
        end_runs(release, web)
        if is_second:
            use_second_format(release, web)
        interrupt_replay(release)
        interrupt_runs(release, web, CLOSERS[FORMATS[commit]])
        queue_jobs(release)
        fixture = {"store": dump(fleet.redis.url)}
        fleet.redis.client.save()
        fixture["answers"] = answers(release, [*NOW, *(SECOND if is_second else ())])
        if is_second:  # format 1 had no backups
            fleet.redis.kill()
            fleet.redis.start()  # as it was before the groups were read
            fixture["backup"] = backup(release)
    write_fixture(commit, fixture)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
