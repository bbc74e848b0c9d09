"""A process that imports Harvester once, and forks a `harvester` command for each request. `forked.py` is its client.

Its standard input is a Unix socket. A request is one byte with four descriptors: the command's three standard
streams, and a connection. On that the client sends the arguments, the environment and the working directory, and
receives first the command's process id and later its exit status.
"""

import atexit
import gc
import os
import socket
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

# Commands import these only when they need them. Leaving one out costs only time.
IMPORTED_LATE = [
    "dateutil.parser",
    "harvester.cli.report",
    "harvester.service.app",
    "harvester.store.migrations",
    "harvester.web.adapter",
    "uvicorn",
]


def serve():
    """Fork a child for each request. Only those children return, each with the descriptors of its request."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if os.fork() == 0:
                return descriptors
            close_all(descriptors)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    os._exit(0)  # the tests have ended


def fork_and_report(client, streams):
    """Only a parent can learn an exit status, so the command gets one that just waits. Only the command returns."""
    if pid := os.fork():
        close_all(streams)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with suppress(ConnectionError):
            client.send(status)
        os._exit(0)
    os.setsid()
    client.send(os.getpid())
    client.close()


def adopt(args, env, cwd, streams):
    """Make this process what a new Python would be, if it were started with these."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    close_all(streams)
    sys.stdin = sys.__stdin__ = reopened(sys.stdin, "r")
    sys.stdout = sys.__stdout__ = reopened(sys.stdout, "w")
    sys.argv = args
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    time.tzset()
    # Harvester reads this one variable while it is imported.
    if "HARVESTER_LEASE_SECONDS" in env:
        for name in [name for name in sys.modules if name.split(".")[0] in ("harvester", "workers")]:
            del sys.modules[name]


def reopened(stream, mode):
    """A stream remembers whether it can seek, and whether it is a terminal."""
    return open(stream.fileno(), mode, encoding=stream.encoding, errors=stream.errors, closefd=False)


def close_all(descriptors):
    for descriptor in descriptors:
        os.close(descriptor)


def exit_without_teardown(statuses):
    """Python's last step, freeing every module, would copy the server's memory and double a short command's cost."""
    for status in statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def main():
    statuses = []  # the command's, once it has one
    atexit.register(exit_without_teardown, statuses)  # first, so that it runs after all other exit handlers
    commands = [f"harvester.cli.commands.{name.replace('-', '_')}" for name in import_module("harvester.cli").COMMANDS]
    for name in commands + IMPORTED_LATE:
        import_module(name)
    gc.freeze()  # or each command's collector would touch, and so copy, the server's memory

    *streams, connection = serve()
    client = Connection(connection)
    args, env, cwd = client.recv()
    fork_and_report(client, streams)
    adopt(args, env, cwd, streams)
    try:
        import_module("harvester.cli").main()
    except SystemExit as ending:
        statuses.append(ending.code or 0)
        raise


if __name__ == "__main__":
    main()
