"""A site changes at random, and a model of it says what each run may announce."""

import itertools
import os
import random
from collections import Counter

import pytest

from tests.rig.events import Events
from tests.rig.web import PAGE, urlset

SEEDS = range(int(os.environ.get("TEST_SEEDS", 6)))


class Model:
    def __init__(self, seed):
        self.random, self._numbers = random.Random(seed), itertools.count()
        self.files = {self._name("file"): {} for _ in range(3)}  # name: {path: lastmod}
        self.troubles = {}  # name: a status, a body, or the share of the file that is served
        for _ in range(15):
            self.add()

    @property
    def pages(self):
        listings = sorted((date, path) for pages in self.files.values() for path, date in pages.items())
        return {path: date for date, path in listings}

    def change(self):
        changes = [self.add, self.remove, self.redate, self.move, self.copy] * 2
        changes += [self.split, self.merge, self.rename, self.fail, self.recover]
        for change in self.random.choices(changes, k=self.random.randrange(6)):
            change()

    def add(self):
        self._file()[self._name("/page")] = self._date()

    def remove(self):
        if pages := self._file():
            path = self.random.choice(list(pages))
            return path, pages.pop(path)

    def redate(self):
        if pages := self._file():
            pages[self.random.choice(list(pages))] = self._date()

    def move(self):
        if page := self.remove():
            self._file().update([page])

    def copy(self):
        if self.pages:
            self._file()[self.random.choice(list(self.pages))] = self._date()

    def split(self):
        pages = self._file()
        self.files[self._name("file")] = {path: pages.pop(path) for path in list(pages)[::2]}

    def merge(self):
        if len(self.files) > 2:
            pages = self.files.pop(self.random.choice(list(self.files)))
            self._file().update(pages)

    def rename(self):
        self.files[self._name("file")] = self.files.pop(self.random.choice(list(self.files)))

    def fail(self):
        trouble = self.random.choice([500, 403, 404, PAGE, "", self.random.random(), self.random.random()])
        self.troubles[self.random.choice([*self.files, "sitemap"])] = trouble

    def recover(self):
        self.troubles.clear()

    def publish(self, site):
        site.shards(**{name: urlset(*map(" ".join, pages.items())) for name, pages in self.files.items()})
        self.troubles = {name: trouble for name, trouble in self.troubles.items() if f"/{name}.xml" in site.files}
        for name, trouble in self.troubles.items():
            body = site.files[f"/{name}.xml"]
            site.files[f"/{name}.xml"] = body[: int(len(body) * trouble)] if isinstance(trouble, float) else trouble

    def _file(self):
        return self.random.choice(list(self.files.values()))

    def _name(self, stem):
        return f"{stem}{next(self._numbers)}"

    def _date(self):
        return f"2026-01-{self.random.randint(1, 28):02}T00:00:00Z"


def stored_dates(fleet, site):
    return {row["url"].removeprefix(site.root): row["lastmod"] for row in fleet.entries(site)}


@pytest.mark.parametrize("seed", SEEDS)
def test_events_follow_the_site(fleet, web, seed):
    model, site = Model(seed), web.site()
    events = Events(fleet, f"model{seed}", site)
    replayed, ids, seen = {}, set(), set()
    failing, troubled_runs, last_clean = {}, 0, None
    for _ in range(50):
        model.change()
        model.publish(site)
        summary = fleet.harvest(site)
        failing = {name: failing.get(name, 0) + 1 for name in model.troubles}
        troubled_runs = troubled_runs + 1 if model.troubles else 0

        announced = {}  # each path's first event
        for event in events.read():
            path, op = event["url"].removeprefix(site.root), event["op"]
            assert event["id"] not in ids and (path in replayed) == (op != "added")
            if path in announced:  # it was added from one file, and another lists it with a later date
                assert (announced[path], op) == ("added", "changed") and event["lastmod"] > replayed[path]
                assert model.troubles or event["lastmod"] == model.pages[path]
            assert op != "changed" or event["previous_lastmod"] == replayed[path]
            announced.setdefault(path, op)
            ids.add(event["id"])
            seen.add(op)
            replayed.pop(path) if op == "removed" else replayed.update({path: event["lastmod"]})
            if op == "removed" and path in model.pages:
                # Only once every failing file is past holding removals back, or this one has waited its longest.
                assert failing
                assert min(failing.values()) >= 3 or failing.get("sitemap", 0) >= 3 or troubled_runs > 5
        assert sorted(replayed) == fleet.pages(site)
        assert replayed == stored_dates(fleet, site)

        if not model.troubles:
            assert summary.state == "complete"
            assert replayed == model.pages
            if last_clean is not None:
                redated = {path for path, date in model.pages.items() if last_clean.get(path, date) != date}
                assert {path for path, op in announced.items() if op == "changed"} == redated
        last_clean = None if model.troubles else model.pages
    assert seen == {"added", "changed", "removed"}


@pytest.mark.parametrize("seed", SEEDS)
def test_visits_and_sweeps_keep_a_consumer_exact(fleet, web, seed):
    """Each event must be news to a consumer that has applied all before it, so none can be a repeat."""
    model, site = Model(seed), web.site()
    events, known, ids, seen = Events(fleet, f"mixed{seed}", site), {}, set(), set()
    for _ in range(60):
        model.change()
        model.publish(site)
        due = [path for path in site.files if model.random.random() < 0.6]
        if model.random.random() < 0.05:
            summary = fleet.harvest(site)
        else:
            summary = fleet.paced(site, *due, sweep=model.random.random() < 0.2)
        if summary is None:  # no file that the site is known to have was due
            continue
        counts = Counter()
        for event in events.read():
            path, op = event["url"].removeprefix(site.root), event["op"]
            assert event["id"] not in ids and (path in known) == (op != "added")
            if op == "changed":
                assert event["lastmod"] != known[path]
                assert summary.kind == "sweep" or event["lastmod"] > known[path]
                assert summary.kind == "visit" or event["previous_lastmod"] == known[path]
            ids.add(event["id"])
            seen.add(f"{summary.kind} {op}")
            counts[op] += 1
            known.pop(path) if op == "removed" else known.update({path: event["lastmod"]})
        assert [counts[op] for op in ("added", "changed", "removed")] == [
            summary.added,
            summary.changed,
            summary.removed,
        ]
        assert sorted(known) == fleet.pages(site)
        assert known == stored_dates(fleet, site)
        assert summary.kind == "visit" or model.troubles or known == model.pages
    assert seen >= {"visit added", "sweep changed", "sweep removed"} and "visit removed" not in seen
