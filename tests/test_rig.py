"""A forked command must behave as the executable does, or the other tests would prove nothing about it."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.rig.fleet import HARVESTER, environment, harvester, kill, start
from tests.rig.forked import Forked
from tests.rig.servers import until
from tests.rig.web import urlset

PAGE = "https://a.test/"


@pytest.fixture(autouse=True, params=["fork", "exec"])
def way(request, monkeypatch):
    monkeypatch.setenv("TEST_START", request.param)
    return request.param


def test_command_has_its_own_streams_directory_and_environment(tmp_path):
    (tmp_path / "s.xml").write_text(urlset(PAGE))
    as_csv = harvester("parse", "s.xml", cwd=tmp_path, env=environment(HARVESTER_FORMAT="csv"))
    assert (as_csv.returncode, ",url," in as_csv.stdout, PAGE in as_csv.stdout) == (0, True, True)
    assert harvester("parse", "-", input=urlset(*[PAGE] * 9000)).stdout.split()[0] == PAGE
    missing = harvester("parse", "s.xml")
    assert (missing.returncode, missing.stdout, "s.xml" in missing.stderr) == (2, "", True)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_command_has_its_own_group_and_gets_signals(way, loopback, number, status):
    site = loopback({"/robots.txt": lambda _: until(lambda: not psutil.pid_exists(process.pid)) and 404})
    process = start(HARVESTER, "check", site.root, stdout=subprocess.DEVNULL)
    try:
        assert isinstance(process, Forked) == (way == "fork")
        until(lambda: site.requests)
        assert (process.poll(), os.getpgid(process.pid)) == (None, process.pid)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.01)
        process.send_signal(number)
        assert process.wait() == status
    finally:
        kill(process)


def test_variable_that_is_read_during_imports_takes_effect():
    done = harvester("status", "--help", env=environment(HARVESTER_LEASE_SECONDS="soon"))
    assert (done.returncode, "HARVESTER_LEASE_SECONDS" in done.stderr) == (2, True)
