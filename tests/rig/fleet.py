"""The `harvester` command, and a fleet of real workers on a real Redis."""

import atexit
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from rq.utils import import_attribute

from harvester.admin.add import add
from harvester.core.settings import Options
from harvester.crawl.records import Plan
from harvester.crawl.roots import merge, parse_root
from harvester.engine.follow import Follower
from harvester.engine.schedule import reconcile
from harvester.inputs import overrides
from harvester.store import keys
from harvester.store.connect import Store
from harvester.store.runs import dispatch, queue
from harvester.store.sites import contents, registry
from tests.rig.forked import Forked, ForkServer
from tests.rig.servers import Kvrocks, Redis, Replicated, cluster, until

HARVESTER = str(Path(sys.executable).with_name("harvester"))


def environment(**more):
    """No proxy or setting of the developer's reaches a test."""
    own = ("HARVESTER_", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
    return {k: v for k, v in os.environ.items() if not (k.lower().endswith("_proxy") or k.startswith(own))} | more


@cache
def _fork_server():
    server = ForkServer(environment())
    atexit.register(server.close)
    return server


def start(*command, **options):
    """Start a process in a session of its own. `options` are those of `subprocess.Popen`.

    Under TEST_START=fork, which is pytest's default, `harvester` is forked from a server that has imported it. The
    executable itself is started only for what a fork cannot do, such as `preexec_fn` or another PYTHONPATH.
    """
    command, options = list(map(str, command)), {"env": environment()} | options
    if command[0] == HARVESTER and os.environ.get("TEST_START") == "fork" and _fork_server().can_start(options):
        return Forked(_fork_server(), command, **options)
    return subprocess.Popen(command, start_new_session=True, **options)


def harvester(*args, env=None, input=None, check=False, **options):
    """Run the command to its end, as `subprocess.run` does. It must never show a traceback."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    if input is not None:
        options["stdin"] = subprocess.PIPE
    process = start(HARVESTER, *args, env=env or environment(), **options)
    try:
        stdout, stderr = process.communicate(input, timeout=120)
    except BaseException:
        kill(process)
        raise
    assert "Traceback" not in str(stderr), stderr
    done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
    if check:
        done.check_returncode()
    return done


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def codes(summary):
    return sorted({problem.code.value for problem in summary.problems})


class Fleet:
    """Made-up hosts are reached through `web`, and loopback directly.

    `store`, by default TEST_STORE, puts the sites' data on another `redis`, a `cluster` or `kvrocks`.
    With `sentinel` both that and the queue are replicated, and with `sentinel-alone` there is only that queue.
    """

    def __init__(self, web, *redis_settings, store=None, **variables):
        with ExitStack() as stack:
            self.kind = os.environ.get("TEST_STORE") if store is None else store
            is_replicated = self.kind in ("sentinel", "sentinel-alone")
            self.redis = stack.enter_context(Replicated() if is_replicated else Redis(*redis_settings))
            self.nodes = stack.enter_context(cluster()) if self.kind == "cluster" else []
            if single := {"redis": Redis, "kvrocks": Kvrocks, "sentinel": Replicated}.get(self.kind):
                self.nodes = [stack.enter_context(single())]
            self.store = Store.connect(self.redis.url, self.nodes[0].url if self.nodes else None)
            self._stack = stack.pop_all()
        proxies = {"http_proxy": web.address, "https_proxy": web.address, "no_proxy": "127.0.0.1,localhost"}
        self.env = environment(HARVESTER_REDIS=self.redis.url, **proxies | variables)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def spawn(self, *command, **options):
        """Start a process in a group of its own, which is killed with the fleet. TEST_LOG names a file for its log."""
        log = self._stack.enter_context(open(os.environ.get("TEST_LOG", os.devnull), "a"))  # noqa: SIM115
        options = {"stderr": log, "env": self.env, "text": True} | options
        process = start(*command, **options)
        self._stack.callback(kill, process)
        return process

    def worker(self, *args, **options):
        return self.spawn(HARVESTER, "worker", "--workers", 1, *args, **options)

    def do_jobs_here(self):
        """Until the queue is empty. The caller has given `workers.jobs` this fleet's store."""
        while taken := queue.take(self.store, 100):
            for job in map(queue.decode, taken):
                import_attribute(job.function)(*job.args)

    def command(self, *args, **options):
        return harvester(*args, env=self.env, **options)

    def standing(self, *args):
        """Run a command, such as `add`, and then start a scheduler."""
        assert self.command(*args).returncode == 0
        return self.spawn(HARVESTER, "scheduler")

    def harvest(self, *roots, **options):
        """One run of one site, by the fleet's workers. No retries, unless a test asks."""
        (summary,) = self.harvest_all(roots, **options)
        return summary

    def harvest_all(self, roots, seconds=120, **options):
        named = merge(parse_root(getattr(root, "root", root)) for root in roots)
        summaries = []
        with Follower(
            self.store, [Plan.of(site, Options.of(**{"retries": 0} | options)) for site in named]
        ) as follower:
            until(lambda: summaries.extend(follower.poll()) or follower.done, seconds)
        return summaries

    def paced(self, site, *due, sweep=False, **options):
        """One run as a scheduler opens it under `auto`: a visit to the files at the paths `due`, unless a sweep is due.

        Its bounds are so long that nothing falls due by itself. Gives the run's summary, or None if nothing was due.
        """
        for path in due:
            self.store.sites.call("ZADD", keys.site(site.root, "visits"), "XX", 1, site.root + path)
        if sweep:
            self.store.sites.call("HDEL", keys.site(site.root, "meta"), "sweep_due")
        given = overrides.parse({"retries": 0, "every": "auto", "min_every": 3600} | options)
        add(self.store, [(parse_root(site.root), given)])
        registry.make_due(self.store, [site.root])
        earlier = {ended.run for ended in contents.history(self.store, site.root)}
        # Just one round of dispatching, since a visit may make a sweep due at once.
        until(lambda: dispatch.dispatch(self.store, dispatch.SHORT_QUEUE) is not None)

        def is_idle():
            reconcile(self.store)
            return not self.store.queue.call("ZCARD", keys.ACTIVE)

        until(is_idle, 120)
        summaries = [one.summary for one in contents.history(self.store, site.root) if one.run not in earlier]
        assert len(summaries) <= 1
        return summaries[0] if summaries else None

    def pages(self, site):
        """The site's public set, which must agree with its entries."""
        members = [url.decode() for url in self.store.sites.call("SMEMBERS", keys.site(site.root, "urls"))]
        assert sorted(members) == sorted(entry["url"] for entry in self.entries(site))
        return site.paths(members)

    def entries(self, site):
        stored = contents.entries(self.store, site.root)
        return [row for sitemap, batch in stored for row in batch.rows(sitemap=sitemap)]

    def all_keys(self):
        """But for those in which --store keeps the last minutes' events."""
        found = (key for server in (self.redis, *self.nodes) for key in server.client.scan_iter(count=1000))
        return [key for key in found if not key.endswith(("}:sent", keys.RECENT, *[keys.RELAYED] * bool(self.nodes)))]

    def leftovers(self):
        """Keys that only a run under way should have."""
        endings = (":run", ":tasks", ":waiting", ":unjudged", ":outbox", keys.ACTIVE, keys.BACKLOG, keys.QUEUE)
        return [
            key for key in self.all_keys() if key.endswith(endings) or key.startswith(("rq:job:", "harvester:slots:"))
        ]


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
