"""The consumers of a chaos run. Each applies every event that it is given, and must end up equal to the store."""

import json
import re
import time
import zlib
from collections import Counter
from pathlib import Path
from subprocess import Popen

from benchmarks.chaos.sites import Change
from tests.rig.fleet import HARVESTER, Fleet, kill
from tests.rig.servers import until
from tests.sinks.hook import Hook, Post

Held = dict[str, str]  # each URL's lastmod


def apply(event: dict[str, str], held: Held) -> None:
    if event["op"] == "removed":
        held.pop(event["url"], None)
    else:
        held[event["url"]] = event["lastmod"]


class Follower:
    """`changes --follow`, into files: a new one at each start, since a kill can leave half a line."""

    def __init__(self, fleet: Fleet, folder: Path) -> None:
        self._fleet, self._folder = fleet, folder
        self._files: list[Path] = []
        self.start()

    def start(self, *options: str, follow: bool = True) -> None:
        self._files.append(self._folder / f"{len(self._files)}.jsonl")
        command = HARVESTER, "changes", "--group", "follower", *["--follow"] * follow, *options
        with self._files[-1].open("w") as file:
            self.process: Popen[str] = self._fleet.spawn(*command, stdout=file)

    def stop(self) -> None:
        kill(self.process)

    def has_event_after(self, moment: str) -> bool:
        with self._files[-1].open("rb") as file:
            file.seek(max(0, self._files[-1].stat().st_size - 2000))
            return max(re.findall(rb'"seen":"(.*?)"', file.read()), default=b"").decode() > moment

    def outcome(self) -> tuple[Held, Counter[Change], dict[str, int]]:
        """What it holds; the changes that it was told of, counting each id once; and some counts."""
        held: Held = {}
        by_id: dict[str, Change] = {}
        replays, delivered = set(), 0
        for path in self._files:
            with path.open() as lines:
                for event in (json.loads(line) for line in lines if line.endswith("\n")):
                    apply(event, held)
                    if event["id"].startswith("replay-"):
                        replays.add(event["id"].split("-")[1])
                        continue
                    delivered += 1
                    change = event["op"], event["url"], event["lastmod"]
                    assert by_id.setdefault(event["id"], change) == change, f"two changes have the id {event['id']}"
        return held, Counter(by_id.values()), {"delivered again": delivered - len(by_id), "replays": len(replays)}


class Receiver:
    """`feed webhook --follow`, to a receiver that can be made to refuse some events, or all."""

    def __init__(self, fleet: Fleet, hook: Hook) -> None:
        self._fleet, self._hook = fleet, hook
        self._command = HARVESTER, "feed", "webhook", "--group", "receiver", "--url", hook.url
        self.held: Held = {}
        self.refuses_one_in = 0
        self.refusals = 0
        hook.usual = self._answer
        self.start()

    def start(self, *options: str) -> None:
        self.process: Popen[str] = self._fleet.spawn(*self._command, "--follow", *options)

    def stop(self) -> None:
        kill(self.process)
        time.sleep(0.2)  # for a request that it had sent

    def refuse_all_until_the_feed_exits(self) -> None:
        usual, self.refuses_one_in = self.refuses_one_in, 1
        until(lambda: self.process.poll() == 2, 120)
        self.refuses_one_in = usual
        self.start()

    def take_the_rest(self) -> None:
        self.stop()
        self.refuses_one_in = 0
        for options in ([], ["--refused"]):
            assert self._fleet.spawn(*self._command, *options).wait() == 0

    def _answer(self, post: Post) -> int:
        self._hook.posts.clear()
        events, one_in = post.events, self.refuses_one_in
        if one_in and any(zlib.crc32(event["id"].encode()) % one_in == 0 for event in events):
            self.refusals += len(events) == 1
            return 422
        for event in events:
            apply(event, self.held)
        return 204
