"""Shows a harvest going on: one live line on a terminal, and plain lines anywhere else."""

import shutil
import sys
import time
from typing import Self

from harvester.cli.terminal import say
from harvester.core.model import Summary
from harvester.store.connect import Store
from harvester.store.runs import workers
from harvester.store.runs.run import Run
from harvester.store.sites import contents

_SITES_ASKED = 50


class ProgressLine:
    def __init__(self, store: Store, total: int) -> None:
        self._store, self._total = store, total
        self._live = sys.stderr.isatty()
        self._every = 0.2 if self._live else 5
        self._began = self._shown = time.monotonic()
        self._done = self._urls = self._sitemaps = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def ended(self, summary: Summary) -> None:
        self._done += 1
        self._urls += summary.urls
        self._sitemaps += summary.sitemaps
        self.clear()
        if not self._live:
            say(f"{summary.site}: {summary.state}, {summary.urls:,} URLs")

    def show(self, running: list[Run]) -> None:
        if time.monotonic() - self._shown < self._every or not running:
            return
        self._shown = time.monotonic()
        seconds = self._shown - self._began
        asked = [contents.progress(self._store, run.site) for run in running[:_SITES_ASKED]]
        urls, done, left = map(sum, zip(*asked, strict=True))
        line = (
            f"{self._done:,} of {self._total:,} sites, {self._urls + urls:,} URLs, "
            f"{self._sitemaps + done:,} files read and {left:,} to go, {seconds:.0f} s"
        )
        if seconds > 3 and not workers.count(self._store):
            line = f"Waiting for a worker: start one with `harvester worker`. {line}"
        if not self._live:
            return say(line)
        spinner = "-\\|/"[int(seconds * 5) % 4]
        print(
            f"\r\x1b[K{spinner} {line[: shutil.get_terminal_size().columns - 3]}", end="", file=sys.stderr, flush=True
        )

    def clear(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
