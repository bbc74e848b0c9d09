"""Consumer groups: each has its own place in the stream, and one consumer at a time."""

import logging
import os
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from harvester.errors import InputError, StoreError
from harvester.store import keys
from harvester.store.server import Arg, Server

log = logging.getLogger("harvester")

_LOCK_SECONDS = 5
_NAME = re.compile(r"[\w.-]{1,100}", re.ASCII)


@dataclass(frozen=True, order=True)
class Lag:
    group: str
    unread: int
    dropped: int
    """Events that left the stream before the group had read them."""


class LockLostError(Exception):
    """Another consumer has the group, or may have had it."""


def lags(server: Server) -> list[Lag]:
    found = server.script("groups", keys.CHANGES, "lags", "", "")
    return sorted(Lag(name.decode(errors="replace"), unread, dropped) for name, unread, dropped in found)


class Group:
    """While entered, keeps the group's lock once `lock` has taken it."""

    def __init__(self, server: Server, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(f"--group takes up to 100 letters, digits, dots, dashes and underscores, not {name!r}")
        self.name = name
        self._server, self._token = server, ""
        self._left = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._renew, name="group lock", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        with suppress(StoreError, LockLostError):
            Server(self._server.client, self._server.name).script(
                "groups", keys.CHANGES, "unlock", self.name, self._token
            )

    def lock(self, *, stand_by: bool) -> None:
        """Outwait a consumer that was killed. Stand by for one that lives, or else refuse."""
        self._token, give_up = os.urandom(8).hex(), time.monotonic() + _LOCK_SECONDS + 1
        while self._server.script("groups", keys.CHANGES, "lock", self.name, self._token, _LOCK_SECONDS * 1000) is None:
            if time.monotonic() > give_up:
                if not stand_by:
                    raise InputError(f"group {self.name} has a consumer already; --shard shares work between groups")
                log.warning("group %s has a consumer already; standing by", self.name)
                give_up = float("inf")
            time.sleep(0.2)

    def delete(self) -> None:
        self.lock(stand_by=False)
        if not self.call("delete"):
            raise InputError(f"there is no group {self.name}; `harvester status` lists them")

    def call(self, op: str, *args: Arg) -> Any:
        reply = self._server.script("groups", keys.CHANGES, op, self.name, self._token, *args)
        if reply is None:
            raise LockLostError
        return reply

    def _renew(self) -> None:
        while not self._left.wait(_LOCK_SECONDS / 5):
            with suppress(StoreError, LockLostError):  # the consumer will learn of either at its next call
                self.call("renew", _LOCK_SECONDS * 1000)
