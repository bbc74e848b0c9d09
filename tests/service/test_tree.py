from harvester.core.model import Child
from harvester.crawl.records import ROBOTS, Record
from harvester.service.tree import tree
from harvester.snapshots.stored import BatchRef


def _index(*children):
    return Record(children=list(map(Child, children)))


def _laid_out(records):
    return [(node.url, node.depth, node.entries) for node in tree(records)]


def test_a_sitemap_that_two_indexes_list_is_counted_once():
    leaf = Record(batches=[BatchRef("d", 3, 0, "leaf"), BatchRef("e", 4, 0, "leaf")])
    records = {ROBOTS: _index("top"), "leaf": leaf, "a": _index("leaf"), "b": _index("leaf"), "top": _index("b", "a")}
    assert _laid_out(records) == [("top", 0, 7), ("b", 1, 7), ("leaf", 2, 7), ("a", 1, 0)]


def test_indexes_that_list_each_other_are_shown():
    assert _laid_out({"a": _index("b", "unread"), "b": _index("a")}) == [("a", 0, 0), ("b", 1, 0)]
