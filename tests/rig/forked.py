"""Starts `harvester` commands by forking a server that has imported everything, which saves most of a test's CPU.

A forked command is a process like any other, with its own session, environment, directory, streams and exit status.
"""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from pathlib import Path

OPTIONS = {"env", "cwd", "stdin", "stdout", "stderr", "text"}
"""The keywords of `subprocess.Popen` that `Forked` has too."""


def startup_variables(env):
    """Python reads these as it starts, so a fork cannot have other values than the server's."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LC_", "LANG"))}


class ForkServer:
    def __init__(self, env):
        self._startup_variables = startup_variables(env)
        self._requests, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
            self._process = subprocess.Popen(command, stdin=theirs, env=env, start_new_session=True)

    def close(self):
        self._requests.close()
        self._process.wait()

    def can_start(self, options):
        return options.keys() <= OPTIONS and startup_variables(options["env"]) == self._startup_variables

    def fork(self, args, env, cwd, streams):
        """Give the connection on which the command's process id arrives, and later its exit status."""
        ours, theirs = Pipe()
        with theirs:
            socket.send_fds(self._requests, [b"."], [*streams, theirs.fileno()])
        ours.send((args, env, os.path.abspath(cwd)))
        return ours


class Forked:
    """A command that the server has forked. It behaves as a `subprocess.Popen` does."""

    def __init__(self, server, args, env, cwd=None, stdin=None, stdout=None, stderr=None, text=False):
        self.args, self.returncode, self._text = args, None, text
        self._outputs = None
        with ExitStack() as theirs:
            self.stdin, their_stdin = self._connect(0, stdin, theirs)
            self.stdout, their_stdout = self._connect(1, stdout, theirs)
            self.stderr, their_stderr = self._connect(
                2, their_stdout if stderr == subprocess.STDOUT else stderr, theirs
            )
            self._reports = server.fork(args, env, cwd or ".", [their_stdin, their_stdout, their_stderr])
        self.pid = self._reports.recv()

    def _connect(self, number, target, theirs):
        """Give our end of a standard stream, if it is a pipe, and the descriptor of the command's end."""
        if target == subprocess.PIPE:
            reading, writing = os.pipe()
            our_end, mode, their_end = (writing, "w", reading) if number == 0 else (reading, "r", writing)
            theirs.callback(os.close, their_end)
            return open(our_end, mode if self._text else f"{mode}b"), their_end
        if target == subprocess.DEVNULL:
            target = theirs.enter_context(open(os.devnull, "r+b"))  # noqa: SIM115
        if target is None:
            return None, number
        return None, target if isinstance(target, int) else target.fileno()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            stream.close()
        self.wait()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self._reports.poll(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._reports.recv()
            self._reports.close()
        return self.returncode

    def communicate(self, input=None, timeout=None):
        if self._outputs is None:
            threads = ThreadPoolExecutor(3)
            if self.stdin:
                threads.submit(_write_all, self.stdin, input)
            self._outputs = [threads.submit(_read_all, stream) for stream in (self.stdout, self.stderr)]
            threads.shutdown(wait=False)
        self.wait(timeout)
        return tuple(output.result(timeout) for output in self._outputs)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _write_all(stream, data):
    with suppress(BrokenPipeError), stream:
        if data:
            stream.write(data)


def _read_all(stream):
    if stream is None:
        return None
    with stream:
        return stream.read()
