"""Runs the commands of docs/tutorial.md in one shell, and compares their output with what the page shows.

    python -m tests.tutorial PATH/TO/bin

The folder holds an installed `harvester` and its `python3`. Every `sh` block of the page must succeed. If a `text` or
`json` block comes straight after it, the commands must print that. A block marked `<!-- repeat -->` waits for the
fleet, so it is run again until it does.
"""

import difflib
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.rig.fleet import environment
from tests.rig.servers import free_port, until

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
PORTS = "8000", "8180"
TOOLS = "cat", "curl", "grep", "mkdir", "rm", "sed"
"""All that the page may use of the machine's own PATH."""

SUCCEEDED, FAILED = "STEP-SUCCEEDED", "STEP-FAILED"
TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
STEP = re.compile(r"(<!-- repeat -->\n)?```sh\n(.*?)```\n(?:\n```(?:text|json)\n(.*?)```\n)?", re.S)


@dataclass
class Step:
    commands: str
    shown: str | None
    repeats: bool


def steps(page):
    return [Step(commands=match[2], shown=match[3], repeats=bool(match[1])) for match in STEP.finditer(page)]


def comparable(output):
    """The lines of an output, less what differs from run to run. The page's own lastmods are all at midnight."""
    output = re.sub(r"[\d-]{10}T(?!00:00:00)[\d:]{8}Z", "TIME", output)
    output = re.sub(r'"id":"[\w-]+"', "ID", output)
    output = re.sub(r"\d+\.\d s\b", "SECONDS", output)
    # A table's columns are as wide as the port makes them.
    output = re.sub("─+", "─", output)
    return [" ".join(line.split()) for line in output.splitlines()]


class Shell:
    """One bash, which keeps its variables and jobs from one step to the next, and stops its jobs when it exits.

    It prints to a terminal, as the reader's does, because Harvester words some messages differently for a pipe.
    """

    def __init__(self, folder, path):
        env = environment(PATH=os.pathsep.join(map(str, path)), TERM="xterm", COLUMNS="120")
        ours, theirs = os.openpty()
        self._terminal = open(ours, encoding="utf-8", newline="\n")  # noqa: SIM115
        self._bash = subprocess.Popen(
            shutil.which("bash"), stdin=subprocess.PIPE, stdout=theirs, stderr=theirs, text=True, cwd=folder, env=env
        )
        os.close(theirs)
        self.run(f"set -e -o pipefail; trap 'echo {FAILED}; kill $(jobs -p) 2> /dev/null || true; wait' EXIT")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._bash.communicate()
        self._terminal.close()

    def run(self, commands):
        """Give the text that the commands leave on the screen."""
        print(f"{{ {commands}\n}} < /dev/null; echo {SUCCEEDED}", file=self._bash.stdin, flush=True)
        screen = ""
        while True:
            # A progress line is overwritten by what follows its carriage return.
            line = self._terminal.readline().rstrip().rpartition("\r")[2]
            line = TERMINAL_CODE.sub("", line)
            assert not line.endswith(FAILED), f"{commands}failed:\n{screen}"
            if line.endswith(SUCCEEDED):
                return screen + line.removesuffix(SUCCEEDED)
            screen += line + "\n"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run_step(shell, step):
    deadline = time.monotonic() + (60 if step.repeats else 0)
    printed = shell.run(step.commands)
    while step.shown is not None and comparable(printed) != comparable(step.shown):
        difference = difflib.unified_diff(comparable(step.shown), comparable(printed), "shown", "printed", lineterm="")
        assert time.monotonic() < deadline, step.commands + "\n".join(difference)
        printed = shell.run(step.commands)

    # A reader is slower than a server is to start.
    for port in re.findall(r"(?:http\.server|--port) (\d+)", step.commands):
        until(lambda port=port: is_listening(int(port)))


def follow(page, *bin_folders):
    """Do as the page says, on free ports, and give the number of outputs that were compared."""
    free_ports = {port: str(free_port()) for port in PORTS}
    page = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda match: free_ports[match[0]], page)
    with TemporaryDirectory() as scratch:
        tools = Path(scratch, "tools")
        tools.mkdir()
        for name in TOOLS:
            assert shutil.which(name), f"the tutorial needs {name}"
            (tools / name).symlink_to(shutil.which(name))
        with Shell(Path(scratch), [*bin_folders, tools]) as shell:
            for step in steps(page):
                run_step(shell, step)
    return sum(step.shown is not None for step in steps(page))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    compared = follow(PAGE.read_text(), Path(sys.argv[1]).absolute())
    print(f"The tutorial ran, and all {compared} outputs are as it shows them.")
