from harvester.formats.batch import Batch


def test_url_listed_twice_keeps_its_first_entry_with_the_latest_lastmod():
    batch = Batch({"url": list("abaa"), "lastmod": [None, None, "2026", "2026"], "priority": [0.1, 0.0, 0.3, 0.4]})
    assert list(batch.distinct().rows()) == [
        {"url": "b", "priority": 0.0},
        {"url": "a", "lastmod": "2026", "priority": 0.3},
    ]
