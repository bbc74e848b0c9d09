"""Time the status page's lists, searches and lookups among a million sites: `python -m benchmarks.lists [SITES]`."""

import random
import string
import subprocess
import sys
import time
from statistics import median

import ada_url
import urllib3

from benchmarks import store as servers
from harvester.admin import operate
from harvester.core.model import Code, Problem, State, Summary
from harvester.crawl.roots import parse_root
from harvester.store.connect import Store
from tests.rig.fleet import HARVESTER, environment, harvester, rows
from tests.rig.runs import file_ended_run
from tests.rig.web import Web, urlset

MOST_MS, MOST_HELD_MS = 300, 20
REPEATS = 5


def roots(count: int) -> list[str]:
    """A third begin with www., a tenth are http, and one in a hundred has letters beyond ASCII."""
    chance = random.Random(1)

    def root() -> str:
        word = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(6, 14)))
        word = ada_url.idna_to_ascii(f"{word}bücher").decode() if chance.random() < 0.01 else word
        return f"http{'s' * (chance.random() > 0.1)}://{'www.' * (chance.random() < 1 / 3)}{word}.test"

    distinct: dict[str, None] = {}
    while len(distinct) < count:
        distinct[root()] = None
    return list(distinct)


def fill(store: Store, sites: list[str]) -> None:
    """Add the sites, and file a failed sweep for one in fifty. None is fetched."""
    for at in range(0, len(sites), 10_000):
        operate.add(store, [(parse_root(root), {}) for root in sites[at : at + 10_000]])
    for site in sites[::50]:
        summary = Summary(site, State.FAILED, 0, 0, 0, 0, 0, 0, [Problem(site, Code.TIMEOUT, "")])
        file_ended_run(store, summary, int(time.time() * 1000))


def addresses(sites: list[str], page: str) -> dict[str, str]:
    return {
        "The list's first page": "",
        "A page in its middle": "?from=https://m.test",
        "The sites that have a problem": "?problem=timeout&from=https://m.test",
        "Search: one name": f"?q={sites[len(sites) // 2].split('//')[1]}",
        "Search: no name": "?q=nowhere-",
        "Search: one letter": "?q=e",
        "Search: three letters": "?q=abc",
        "Search: every name": "?q=.test",
        "Search: a third, all at the end": "?q=www.",
        "Search: Unicode": "?q=ab%C3%BCcher",
        "Search: within a state": "?q=abc&state=failed",
        "Lookup: a stored page": f"site?root={page}",
        "Lookup: an unknown site": "site?root=www.nowhere.test/page",
        "API: a page of the list": "api/v1/sites",
        "API: a search": "api/v1/sites?q=abc",
        "API: a lookup": f"api/v1/lookup?url={page}",
    }


def timed(server: servers.Store, url: str) -> tuple[float, float]:
    """The median time of an answer, and the longest of any Redis call, in milliseconds."""
    server.client.slowlog_reset()
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        answer = urllib3.request("GET", url, timeout=60)
        times.append((time.perf_counter() - began) * 1000)
        assert answer.status == (404 if "nowhere.test" in url else 200), answer.data
    return median(times), max(server.calls().slow_ms, default=0)


def main() -> None:
    sites, is_slow = roots(int(sys.argv[1]) if sys.argv[1:] else 1_000_000), False
    with servers.fresh() as server, Web() as web:
        site = web.own_site({"/sitemap.xml": urlset(*(f"/{number}" for number in range(50_000)))})
        assert harvester("harvest", site.root, "--redis", server.url).returncode == 0
        fill(Store.connect(server.url), sites)
        server.client.config_set("slowlog-log-slower-than", 100)
        command = [HARVESTER, "serve", "--port", "0", "--redis", server.url]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as serve:
            try:
                home = rows(serve.stderr.readline())[0]["message"].split()[-1]
                print(f"| Among {len(sites):,} sites | ms | Longest Redis call, ms |\n|---|--:|--:|")
                for name, path in addresses(sites, f"{site.root}/777").items():
                    took, held = timed(server, home + path)
                    is_slow |= took > MOST_MS or held > MOST_HELD_MS
                    print(f"| {name} | {took:.0f} | {held:.1f} |", flush=True)
            finally:
                serve.terminate()
    sys.exit(f"over {MOST_MS} ms, or Redis was held over {MOST_HELD_MS} ms" if is_slow else 0)


if __name__ == "__main__":
    main()
