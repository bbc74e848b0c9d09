"""The library in a program that forks. Each program runs in a process of its own, as pytest's has many threads."""

import subprocess
import sys

import pytest

from tests.rig.fleet import environment
from tests.rig.web import urlset

PRELUDE = """
import multiprocessing, os, signal, sys, threading, time
import harvester

root = sys.argv[1]

def right(n):
    return harvester.urls(f"{root}/{n}.xml") == [f"{root}/page{n}"]

def in_child(function):
    if not (pid := os.fork()):
        signal.alarm(20)
        sys.exit(not function())
    assert os.waitpid(pid, 0)[1] == 0
"""

PROGRAMS = {
    "a pool after a call": """
assert right(0)
with multiprocessing.get_context("fork").Pool(4) as pool:
    assert all(pool.map(right, range(40), 1))
""",
    "while another thread makes the first call": """
threading.Thread(target=right, args=[0]).start()
while "harvester.library.api" not in sys.modules:
    time.sleep(0.001)
in_child(lambda: right(1))
""",
    "while another thread parses robots.txt": """
import types
from harvester.formats import robots
assert right(0)
parse, inside, forked = robots._KEY, threading.Event(), threading.Event()

def slowly(name):
    robots._KEY = parse
    inside.set()
    forked.wait()
    return parse.match(name)

robots._KEY = types.SimpleNamespace(match=slowly)
threading.Thread(target=right, args=[1]).start()
assert inside.wait(20)
try:
    in_child(lambda: right(2))
finally:
    forked.set()
""",
    "a fork lets a TLS handshake end first": """
import socket
server = socket.create_server(("127.0.0.1", 0))
address = f"https://127.0.0.1:{server.getsockname()[1]}/a.xml"
threading.Thread(target=harvester.urls, args=[address], kwargs={"insecure": True}, daemon=True).start()
client = server.accept()[0]
client.recv(1)
threading.Timer(0.2, client.close).start()
in_child(lambda: client.fileno() == -1)
""",
    "an iterator stays the parent's": """
entries = harvester.entries(f"{root}/big.xml")
first = next(entries)

def refused():
    try:
        list(entries)
    except harvester.HarvesterError as error:
        return "fork" in str(error)

in_child(refused)
in_child(lambda: right(1))
assert [entry.url for entry in (first, *entries)] == [f"{root}/{n:040}" for n in range(30_000)]
""",
    "a transport that was used before": """
from harvester.core.settings import Options
from harvester.web.guard import Guard
from harvester.web.transport import Transport

def get(n, transport=Transport()):
    return transport.get(f"{root}/{n}.xml", {}, Options(), Guard(("127.0.0.1/32",)), most=9999, seconds=20).digest

digests = list(map(get, range(40)))
with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map(get, range(40), 1) == digests
""",
}


@pytest.mark.parametrize("case", PROGRAMS)
def test_fork(loopback, case):
    site = loopback({f"/{n}.xml": urlset(f"/page{n}") for n in range(40)})
    site.files["/robots.txt"] = lambda _: f"User-agent: *\nDisallow: /private{len(site.requests)}\n"
    site.files["/big.xml"] = urlset(*(f"/{n:040}" for n in range(30_000)))
    command = [sys.executable, "-c", PRELUDE + PROGRAMS[case], site.root]
    subprocess.run(command, check=True, timeout=60, env=environment())
