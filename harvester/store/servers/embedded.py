"""The private server that commands share when no --redis is given.

Two file locks govern it, and the system drops both when their holders die. Every user holds `users.lock` shared.
The server holds `server.lock`, which has its process id in it, for as long as it lives.
"""

import fcntl
import hashlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import redis

from harvester.core.errors import InputError, StoreError
from harvester.store.servers import install, keeper
from harvester.store.servers.keeper import try_lock

_LONGEST_SOCKET_PATH = 100  # bytes; macOS allows 103

Say = Callable[[str], None]


@contextmanager
def embedded(folder: Path, say: Say) -> Iterator[str]:
    """Yield the URL of the server that keeps its data in `folder`, starting it if need be."""
    folder = folder.expanduser().resolve()
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            users = stack.enter_context((folder / "users.lock").open("a"))
        except OSError as error:
            raise InputError(f"cannot use {folder} as --data-dir: {error.strerror}") from None
        fcntl.flock(users, fcntl.LOCK_SH)  # waits for a server that is being stopped
        socket = _socket(folder)
        started: list[subprocess.Popen[bytes]] = []
        try:
            _await(folder, socket, started, say)
            yield "unix://" + "".join(f"%{ord(c):02X}" if c in "%?#@" else c for c in str(socket))
        finally:
            if try_lock(users):
                _stop(folder)
                for process in started:
                    process.wait()


def _socket(folder: Path) -> Path:
    socket = folder / "redis.sock"
    if len(bytes(socket)) <= _LONGEST_SOCKET_PATH:
        return socket
    own = Path(f"/tmp/harvester-{os.getuid()}")  # not TMPDIR, on which two users of one store may differ
    own.mkdir(mode=0o700, exist_ok=True)
    if own.lstat().st_uid != os.getuid() or own.lstat().st_mode & 0o077:
        raise StoreError(f"{own} is open to other users; remove it, or choose a shorter --data-dir")
    return own / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.sock"


def _await(folder: Path, socket: Path, started: list[subprocess.Popen[bytes]], say: Say) -> None:
    client = redis.Redis(connection_pool=redis.ConnectionPool(redis.UnixDomainSocketConnection, path=str(socket)))
    next_word = time.monotonic() + 2
    with client:
        while True:
            with (folder / "server.lock").open("a") as lock:
                if try_lock(lock):
                    if started:
                        raise StoreError(f"the embedded Redis did not start: {_last_words(folder)}")
                    lock.truncate(0)
                    started.append(_start(folder, socket, lock, say))
            try:
                client.ping()
                return
            except redis.BusyLoadingError:
                if time.monotonic() > next_word:
                    next_word = time.monotonic() + 3
                    share = client.info("persistence").get("loading_loaded_perc", 100)
                    say(f"Loading the store: {share:.0f}%. A server of your own (--redis URL) stays loaded.")
            except (redis.ConnectionError, redis.TimeoutError):
                pass
            time.sleep(0.01)


def _start(folder: Path, socket: Path, lock: IO[str], say: Say) -> subprocess.Popen[bytes]:
    settings = {
        "port": "0",
        "unixsocket": str(socket),
        "unixsocketperm": "700",
        "appendonly": "yes",
        "auto-aof-rewrite-min-size": "256mb",
        "save": "",
    }
    command = [install.server_binary(say), *(word for name, value in settings.items() for word in (f"--{name}", value))]
    with (folder / "server.log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, str(lock.fileno()), *command],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,  # Ctrl-C is for this command, and others may be using the server
        )


def _stop(folder: Path) -> None:
    """SIGTERM makes Redis flush its append-only file and exit."""
    with (folder / "server.lock").open("a") as lock:
        told = False
        while not try_lock(lock):
            if not told:
                with suppress(OSError, ValueError):
                    os.kill(int((folder / "server.lock").read_text()), signal.SIGTERM)
                    told = True
            time.sleep(0.005)


def _last_words(folder: Path) -> str:
    lines = (folder / "server.log").read_text(errors="replace").split("\n")
    return f"{next(filter(None, reversed(lines)), 'it said nothing')} (see {folder / 'server.log'})"
