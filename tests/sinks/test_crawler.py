from harvester.sinks.crawler import Crawler, hints

PAGE = {"url": "https://a.test/", "op": "changed", "priority": 0.9}


def priority_after(*events):
    (selected,) = Crawler.select([PAGE | event for event in events])
    return hints(selected)["priority"]


def test_rebuild_has_the_lowest_priority_unless_its_page_has_other_news():
    rebuild, content, added = {"evidence": "rebuild"}, {"evidence": "content"}, {"op": "added"}
    assert priority_after(rebuild) == priority_after(rebuild, rebuild) == 0
    assert priority_after(content) == priority_after(content, rebuild) == priority_after(rebuild, content) == 0.9
    assert priority_after(added, rebuild, rebuild) == 0.9
