import os
import signal
import sys
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from harvester.store import keys
from tests.rig.fleet import Fleet
from tests.rig.servers import until
from tests.rig.web import Web

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# Tests fork their `harvester` commands from a server. Benchmarks share the rig, and start the executable.
os.environ.setdefault("TEST_START", "fork")

# Compiling the tests anew, as PYTHONDONTWRITEBYTECODE would have it, doubles the time that collecting them takes.
sys.dont_write_bytecode = False

# A shell starts a background job with SIGINT ignored, which the tests of Ctrl-C and their children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def web():
    with Web() as web:
        yield web


@pytest.fixture(scope="session")
def fleet(web):
    """Two worker processes, shared by the tests that keep to sites of their own."""
    with Fleet(web) as fleet:
        fleet.worker("--workers", 2)
        until(lambda: fleet.redis.client.scard(keys.WORKERS) == 2)
        yield fleet


@pytest.fixture
def new_fleet(web):
    """Makes fleets with an empty Redis and no workers yet."""
    with ExitStack() as stack:
        yield lambda *settings, **variables: stack.enter_context(Fleet(web, *settings, **variables))


@pytest.fixture
def loopback():
    """Makes sites that are served directly, each on a port of its own."""
    with ExitStack() as stack:
        yield lambda files=(), tls=None: stack.enter_context(Web(tls)).own_site(files)


def pytest_collection_modifyitems(items):
    """The folders with long tests go first, so that no process is left to finish one while the others stand idle."""
    slow_folders = {"admin", "engine", "harvest", "service", "store", "upgrade", "workers"}
    items.sort(key=lambda item: item.path.parent.name not in slow_folders)


def pytest_make_parametrize_id(val, argname):
    """Bytes are not spelled out: gzip's hold the time, and xdist's processes must all collect the same names."""
    return argname if isinstance(val, bytes) else None
