from itertools import compress, permutations
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.formats.batch import Batch
from harvester.snapshots import compare
from harvester.snapshots.stored import BatchRef

LISTINGS = st.dictionaries(st.sampled_from("abcdefgh"), st.sampled_from([None, "1", "2", "3"]), min_size=1)
OTHERS = st.sampled_from("XYZ").map(lambda letter: {f"{letter}{number}": "1" for number in range(20)})


def stored(listings, since=""):
    """Batches with their entries. Equal listings have equal digests."""
    return {
        BatchRef(repr(pages), len(pages), 0, "s", since=since): Batch({"url": [*pages], "lastmod": [*pages.values()]})
        for pages in listings
    }


def newest(listings):
    return dict(sorted(((url, date or "") for pages in listings for url, date in pages.items()), key=lambda p: p[1]))


def marked(masks, batches):
    pairs = (zip(batches[part].urls, batches[part].lastmods, strict=True) for part in masks)
    return sorted(
        (url, date or "")
        for some, mask in zip(pairs, masks.values(), strict=True)
        for url, date in compress(some, mask)
    )


def changes(redated, batches):
    rows = (row for _, batch in redated.batches(batches.get) for row in batch.rows())
    return sorted((row["url"], row.get("previous_lastmod", ""), row["lastmod"]) for row in rows)


@pytest.mark.parametrize("memory", [compare.MEMORY, 600], ids=["in memory", "spilled"])
@given(
    st.lists(LISTINGS | OTHERS, max_size=4),
    *[st.lists(LISTINGS, max_size=3)] * 2,
    st.sampled_from(["", "1", "2"]),
    st.booleans(),
)
def test_differences_are_those_of_plain_dicts(memory, kept, gone, came, since, knows_size):
    batches = stored(kept + gone + came, since)
    old, new = newest(kept + gone), newest(kept + came)
    size = len(old) if knows_size and new.keys() <= old.keys() else 0
    with patch.object(compare, "MEMORY", memory), patch.object(compare, "_SPILL", 50):
        found = compare.differences([*stored(kept + gone, since)], [*stored(kept + came, since)], batches.get, size)

    def is_change(previous, date):
        return date not in ("", previous) if previous else "" < since < date

    moved = sorted((url, old[url], date) for url, date in new.items() if url in old and is_change(old[url], date))
    assert (changes(found.redated, batches), found.redated.count) == (moved, len(moved))
    assert marked(found.unlisted, batches) == sorted((url, date) for url, date in old.items() if url not in new)
    assert marked(found.arrived, batches) == sorted((url, date) for url, date in new.items() if url not in old)

    only_new = {repr(pages): pages for pages in came if repr(pages) not in map(repr, kept + gone)}
    pairs = permutations(only_new, 2)
    assert found.overlapping == {one for one, other in pairs if only_new[one].keys() & only_new[other].keys()}


@pytest.mark.parametrize("memory", [compare.MEMORY, 2500], ids=["all pairs", "near pairs"])
@settings(max_examples=300)
@given(LISTINGS, LISTINGS, st.randoms(use_true_random=False))
def test_comparing_in_step_equals_comparing_by_url(memory, before, after, random):
    sides = [
        [dict(some) for some in (rows[:2], rows[2:5], rows[5:]) if some]
        for rows in map(list, (before.items(), after.items()))
    ]
    batches = {part.but(undated=random.random() < 0.2): batch for part, batch in stored(sides[0] + sides[1]).items()}
    old, new = ([part for part in batches if part.digest in map(repr, side)] for side in sides)
    with patch.object(compare, "MEMORY", memory), patch.object(compare, "_by_url", wraps=compare._by_url) as by_url:
        quick = compare.differences(old, new, batches.get, len(before | after))
        assert memory == 2500 or not by_url.called
    slow = compare.differences(old, new, batches.get)
    assert (changes(quick.redated, batches), quick.unlisted) == (changes(slow.redated, batches), slow.unlisted)


@pytest.mark.parametrize(("elsewhere", "loads"), [("z", 2), ("a", 5)])
def test_unchanged_parts_are_read_only_if_they_may_list_a_url_that_moved(elsewhere, loads):
    batches, loaded = stored([dict.fromkeys(f"{elsewhere}vwxy"), {"a": "1"}, {"b": "1"}]), []
    kept, gone, came = batches
    size = len({url for batch in batches.values() for url in batch.urls})
    found = compare.differences([kept, gone], [kept, came], lambda ref: loaded.append(ref) or batches[ref], size)
    assert (list(found.unlisted), len(loaded)) == ([] if elsewhere == "a" else [gone], loads)


@pytest.mark.parametrize("memory", [compare.MEMORY, 600], ids=["in memory", "spilled"])
@given(st.lists(LISTINGS, max_size=5))
def test_latest_gives_each_url_once(memory, listings):
    batches = stored(listings)
    with patch.object(compare, "MEMORY", memory):
        assert marked(compare.latest(list(batches), batches.get), batches) == sorted(newest(listings).items())
