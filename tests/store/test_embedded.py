import os
import signal
import subprocess
import threading
from contextlib import suppress

import psutil
import pytest

from tests.rig.fleet import HARVESTER, environment, harvester, kill, rows
from tests.rig.servers import until
from tests.rig.web import urlset


@pytest.fixture
def start(tmp_path):
    """Starts commands on one embedded store, whose path is too long for a socket."""
    env = environment(HARVESTER_DATA_DIR=str(tmp_path / ("long name " * 12)), TEST_MARK=str(tmp_path))
    started = []

    def start(*args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([HARVESTER, *args], env=env, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        kill(process)


def alive(tmp_path):
    """Every process of this test's commands. Redis writes its title over its variables, but keeps its folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(tmp_path)) or process.environ().get("TEST_MARK") == str(tmp_path):
                found.append(process)
    return found


@pytest.fixture
def stalling(loopback):
    """A site whose second file is not served until `site.go` is set."""
    site = loopback().shards(one=urlset("/a"), two=lambda _: site.go.wait(60) and urlset("/b"))
    site.go = threading.Event()
    yield site
    site.go.set()


def test_ctrl_c_leaves_no_process_and_the_same_command_finishes_the_work(start, stalling, tmp_path):
    first = start("harvest", stalling.root, "--json")
    until(lambda: start("urls", "--all").communicate()[0] and "/two.xml" in stalling.asked)  # two commands at once
    os.killpg(first.pid, signal.SIGINT)
    _, said = first.communicate()
    assert (first.returncode, alive(tmp_path)) == (130, [])
    assert "same command" in said and "Traceback" not in said
    assert start("urls", stalling.root).communicate()[0] == f"{stalling.root}/a\n"

    stalling.go.set()
    (summary,) = rows(start("harvest", stalling.root, "--json").communicate()[0])
    assert (summary["state"], summary["urls"], summary["added"]) == ("complete", 2, 2)
    assert (stalling.asked.count("/one.xml"), alive(tmp_path)) == (1, [])


def test_stopped_run_gives_way_to_one_with_other_options(start, stalling):
    first = start("harvest", stalling.root)
    until(lambda: "/two.xml" in stalling.asked)
    first.terminate()
    first.wait()
    (summary,) = rows(start("harvest", stalling.root, "--json", "--sitemap-exclude", "two").communicate()[0])
    assert (summary["state"], summary["urls"], stalling.asked.count("/two.xml")) == ("complete", 1, 1)


def test_server_and_workers_go_soon_after_the_last_user_is_killed(start, stalling, tmp_path):
    command = start("harvest", stalling.root)
    until(lambda: "/two.xml" in stalling.asked)
    assert any("server" in process.name() for process in alive(tmp_path))
    command.kill()
    until(lambda: not alive(tmp_path))


def test_commands_that_start_together_share_one_server_and_one_run(start, stalling, loopback, tmp_path):
    others = [loopback({"/sitemap.xml": urlset("/c")}) for _ in range(2)]
    commands = [start("harvest", stalling.root, other.root, "--json") for other in others]
    until(lambda: all(other.asked for other in others))
    stalling.go.set()
    first, second = ([row for row in rows(c.communicate()[0]) if row["site"] == stalling.root] for c in commands)
    assert first == second
    assert len(start("urls", "--all").communicate()[0].split()) == 4
    until(lambda: not alive(tmp_path))


def test_server_that_cannot_start_is_explained(start, tmp_path):
    start("status").communicate()
    next(tmp_path.glob("*/**/*.aof")).write_text("*1\r\nnonsense\r\n")
    command = start("status")
    assert "the embedded Redis did not start" in command.communicate()[1]
    assert command.returncode == 2


def test_data_dir_that_is_a_file_is_explained(tmp_path):
    (tmp_path / "file").touch()
    done = harvester("status", "--data-dir", tmp_path / "file")
    assert done.returncode == 2 and "--data-dir" in done.stderr
