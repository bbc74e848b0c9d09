"""A site's records, laid out as the tree that its indexes make."""

from collections.abc import Mapping
from dataclasses import dataclass

from harvester.core.model import Code
from harvester.crawl.records import ROBOTS, Outcome, Record

KEPT = "kept"
"""A run could not get past the file above it, and so never came to it."""
ABSENT = "absent"
"""A guess at which there is no sitemap."""


@dataclass
class Node:
    url: str
    record: Record
    parent: "Node | None"
    depth: int
    entries: int
    """Its own, and those of everything under it."""
    outcome: str
    """Its record's, unless that would mislead."""

    @property
    def has_failed(self) -> bool:
        """A disallowed file was never asked for, and its site can be complete."""
        return self.was_not_read and self.outcome != Outcome.DISALLOWED

    @property
    def was_not_read(self) -> bool:
        return self.outcome not in (Outcome.READ, Outcome.UNCHANGED, KEPT, ABSENT)

    @property
    def has_problems(self) -> bool:
        return bool(self.record.problems) and self.outcome != ABSENT


def tree(records: Mapping[str, Record]) -> list[Node]:
    """Each sitemap once, depth first, under the first index that lists it."""
    unplaced = {url: record for url, record in records.items() if url != ROBOTS}
    listed = {child.url for record in unplaced.values() for child in record.children}
    # The listed ones come last, and are left by then only if indexes list each other in a ring.
    tops = sorted(unplaced, key=lambda url: (url in listed, url))
    stack: list[tuple[str, Node | None]] = [(url, None) for url in reversed(tops)]
    nodes = []
    while stack:
        url, parent = stack.pop()
        if record := unplaced.pop(url, None):
            outcome = _outcome(record, parent, records.get(ROBOTS))
            nodes.append(node := Node(url, record, parent, parent.depth + 1 if parent else 0, record.entries, outcome))
            stack += [(child.url, node) for child in reversed(record.children)]
    for node in reversed(nodes):
        if node.parent:
            node.parent.entries += node.entries
    return nodes


def _outcome(record: Record, parent: Node | None, robots: Record | None) -> str:
    if record.is_guess and record.kind is None and record.has(Code.NOT_FOUND, Code.WEB_PAGE):
        return ABSENT
    if parent:
        is_cut_off = parent.outcome == KEPT or (parent.was_not_read and parent.record.run != record.run)
    else:
        is_cut_off = robots is not None and robots.outcome is Outcome.FAILED
    return KEPT if record.outcome.is_whole and is_cut_off else record.outcome
