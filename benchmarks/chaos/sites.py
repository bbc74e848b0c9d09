"""Sites that change all the time, and know which events that should make."""

import itertools
import json
import random
import threading
import time

from harvester.store import keys
from harvester.store.sites import contents
from tests.rig.fleet import Fleet
from tests.rig.web import Reply, Request, Site, Web, urlset

Change = tuple[str, str, str]  # op, URL, lastmod


class ChangingSite:
    """Changes as each run begins, but no page twice before a whole sweep has seen it. So its events are known."""

    def __init__(self, fleet: Fleet, web: Web, pages: int, seed: str) -> None:
        self._fleet, self._random, self._numbers = fleet, random.Random(seed), itertools.count()
        self._lock = threading.Lock()
        self.site, self.editions, self.frozen = web.site(), 1, False
        self._files = {f"f{next(self._numbers)}": dict(self._page() for _ in range(pages // 4)) for _ in range(4)}
        self._edition_of_run: dict[str, int] = {}
        self._edition_of_page = dict.fromkeys(self.pages, 1)
        self._edition_of_birth = dict.fromkeys(self.pages, 1)
        self._gone: dict[str, str] = {}
        self._backed_up: int | None = None
        self._immortal: set[str] = set()
        self.expected = [("added", *page) for page in self.pages.items()]
        self.problems: list[str] = []
        self._publish()
        self.site.otherwise = self._answer

    @property
    def pages(self) -> dict[str, str]:
        return {url: date for pages in self._files.values() for url, date in pages.items()}

    def is_settled(self) -> bool:
        """Whether a whole sweep has seen the site as it is now."""
        with self._lock:
            return self._swept() == self.editions

    def spare_new_pages(self, spare: bool) -> None:
        """From a backup until its restore, pages that are new become immortal.

        No restore can know of a page that came after the backup and went before a sweep that lasted.
        """
        with self._lock:
            self._immortal |= set(filter(self._is_immortal, self.pages))
            self._backed_up = self._swept() if spare else None

    def _is_immortal(self, url: str) -> bool:
        return url in self._immortal or (self._backed_up is not None and self._edition_of_birth[url] > self._backed_up)

    def _swept(self) -> int:
        """The latest edition that a whole sweep has seen."""
        runs = contents.history(self._fleet.store, self.site.root)
        whole = (one.run for one in runs if (one.summary.kind, one.summary.state) == ("sweep", "complete"))
        return self._edition_of_run.get(next(whole, ""), 0)

    def _answer(self, request: Request) -> Reply | int:
        with self._lock:
            state = self._fleet.store.sites.call("HGET", keys.site(self.site.root, "run"), "state")
            run = json.loads(state)["id"] if state else ""
            if run and run not in self._edition_of_run:
                last = next(contents.history(self._fleet.store, self.site.root), None)
                self.problems += [problem.code.value for problem in last.summary.problems] if last else []
                if (swept := self._swept()) and not self.frozen:
                    self._change(swept)
                self._edition_of_run[run] = self.editions
            return self._replies.get(request.url.removeprefix(self.site.root), 404)

    def _change(self, swept: int) -> None:
        self.editions += 1
        source, target = (self._files[name] for name in self._random.sample(sorted(self._files), 2))
        known = sorted(url for url in source if self._edition_of_page[url] <= swept)
        for url in self._random.sample(known, min(15, len(known))):
            date, fate = source[url], self._random.choice(["removed", "changed", "moved"])
            if fate == "removed" and self._is_immortal(url):
                continue
            if fate == "removed":
                self._gone[url] = date
            if fate == "changed":
                date = source[url] = self._page()[1]
            if fate != "changed" or self._random.random() < 0.5:
                del source[url]
                target.update({} if fate == "removed" else {url: date})
            if fate != "moved":
                self.expected.append((fate, url, date))
            self._edition_of_page[url] = self.editions
        returning = [url for url in self._gone if self._edition_of_page[url] <= swept][:2]
        for url, date in [*((url, self._gone.pop(url)) for url in returning), *(self._page() for _ in range(13))]:
            source[url] = date
            self._edition_of_page[url] = self._edition_of_birth[url] = self.editions
            self.expected.append(("added", url, date))
        if self._random.random() < 0.3:
            self._files[f"f{next(self._numbers)}"] = self._files.pop(self._random.choice(sorted(self._files)))
        self._publish()

    def _page(self) -> tuple[str, str]:
        number = next(self._numbers)
        return f"{self.site.root}/page/{number}", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(10**9 + number))

    def _publish(self) -> None:
        bodies = {name: urlset(*map(" ".join, pages.items())) for name, pages in self._files.items()}
        self._replies = Site("", {}).shards(**{name: Reply(body, delay=0.1) for name, body in bodies.items()}).files
