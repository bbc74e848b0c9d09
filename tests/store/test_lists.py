"""Lists of sites: their order, their pages, their problems, and searches."""

import random

import pytest

from harvester.core.model import Code, Problem, RunKind, State, Summary
from harvester.crawl.roots import parse_root
from harvester.store import keys
from harvester.store.sites import listing, registry, search
from tests.rig.runs import file_ended_run


@pytest.fixture
def store(new_fleet):
    return new_fleet().store


def ran(store, site, *codes, state=State.PARTIAL, kind=RunKind.SWEEP):
    summary = Summary(site, state, 1, 0, 0, 0, 1, 0, [Problem(site, code, "") for code in codes], kind)
    file_ended_run(store, summary, at_ms=1000)


def found(store, text, **shelf):
    return [one.site for one in search.Search(store, text).page(listing.shelf(store, **shelf), "", 50).sites]


@pytest.mark.parametrize("few", [4, 3000])
@pytest.mark.parametrize("indexed", [True, False])
def test_every_page_agrees_with_a_plain_sort_and_filter(store, monkeypatch, few, indexed):
    monkeypatch.setattr(search, "_FEW", few)
    monkeypatch.setattr(search, "_PIECE", 100)
    chance = random.Random(1)
    names = [f"{start}{n}.test{port}" for start in ("a", "shop", "www.a") for n in range(9) for port in ("", ":81")]
    sites = chance.sample([scheme + name for name in names for scheme in listing.SCHEMES], 80)
    failed = set(chance.sample(sites, 30))
    for site in sites:
        ran(store, site, *[Code.TIMEOUT] * (site in failed), state=State.FAILED if site in failed else State.COMPLETE)
    for site in sites[:20]:
        registry.forget(store, site)
    for site in sites[:5]:
        ran(store, site, state=State.COMPLETE)
    kept, failed = sites[:5] + sites[20:], failed - set(sites[:20])
    if not indexed:
        store.queue.call("HDEL", keys.TOTALS, "indexed")
        store.queue.call("DEL", keys.NAMES)

    labelled = set(chance.sample(kept, 25))
    for site in kept:
        labels = '{"tier":"gold","customer":"acme"}' if site in labelled else '{"tier":"gold","customer":"acme2"}'
        store.queue.call("HSET", keys.LABELS, site, labels)
    shelves = [
        ({}, kept),
        ({"state": "failed"}, failed),
        ({"problem": "timeout"}, failed),
        ({"problem": "timeout", "state": "complete"}, []),
        ({"state": "failed", "labels": {"customer": "acme", "tier": "gold"}}, failed & labelled),
    ]
    for shelf, its_sites in shelves:
        for text in ("", "test", "www.", "a", "p3", "1", "t:8", "nowhere"):
            wanted = sorted((s for s in its_sites if text in s.split("//")[1]), key=lambda s: s.split("://")[::-1])
            for at in range(0, len(wanted) or 1, 3):
                page = search.Search(store, text).page(listing.shelf(store, **shelf), wanted[at] if at else "", 3)
                assert [one.site for one in page.sites] == wanted[at : at + 3]
                assert page.previous == (wanted[at - 3] if at else None)
                assert page.next == next(iter(wanted[at + 3 :]), None)
                assert (page.before, page.total) == (at, len(wanted)) or (text and few == 4 and page.total is None)


@pytest.mark.parametrize("few", [2, 3000])
def test_the_nearest_spellings_head_the_list_and_come_only_once(store, monkeypatch, few):
    monkeypatch.setattr(search, "_FEW", few)
    others = [f"https://{start}shop.test" for start in ("a", "b", "eu.", "t", "z")]
    plain, www, longer = "http://shop.test", "https://www.shop.test", "https://shop.test.uk"
    for site in (*others, plain, www, longer, "https://elsewhere.test"):
        ran(store, site)
    shelf = listing.shelf(store)
    for typed, first in {"shop.test.": [plain, www, longer], " WWW.Shop.test./": [www, plain, longer]}.items():
        matches, nearest = search.Search(store, search.loosely(typed)), search.nearest(shelf, typed)
        pages = [matches.page(shelf, "", 2, nearest)]
        while pages[-1].next:
            pages.append(matches.page(shelf, pages[-1].next, 2, nearest))
        assert [one.site for page in pages for one in page.sites] == first + others
        assert [matches.page(shelf, page.previous, 2, nearest) for page in pages[1:]] == pages[:-1]
        if few == 3000:
            assert [(page.before, page.total) for page in pages] == [(0, 8), (5, 8), (7, 8)]
        assert matches.states(shelf) == ({"partial": 8} if few == 3000 else None)


@pytest.mark.parametrize("few", [1, 3000])
def test_a_name_is_found_as_it_is_written(store, monkeypatch, few):
    monkeypatch.setattr(search, "_FEW", few)
    munich, russia, *_ = sites = [parse_root(r).name for r in ("münchen.test", "http://пример.рф:81", "a.test")]
    for site in sites:
        ran(store, site)
    for text in ("münch", "MU\u0308N", "chen.te", "xn--mnchen", " https://ann@München.test/a?b "):
        assert found(store, text) == [munich], text
    assert found(store, "мер.рф:8") == [russia]
    assert found(store, "http") == found(store, ".*") == found(store, "\0") == []


def test_problems_are_those_of_each_sites_last_sweep(store):
    one, other = "https://a.test", "http://b.test"
    ran(store, one, Code.BAD_VALUE, Code.BAD_VALUE, Code.BAD_VALUE, Code.TIMEOUT, Code.REFUSED, Code.REFUSED)
    ran(store, other, Code.TIMEOUT, Code("from-a-later-release"))
    ran(store, one, Code.NOT_FOUND, kind=RunKind.VISIT)
    registry.recount(store, one, 5)
    assert listing.problems(store) == {"timeout": 2, "refused": 1, "bad-value": 1, "from-a-later-release": 1}
    assert [row.problem for row in listing.rows(store)] == ["refused", "timeout"]
    assert found(store, "", problem="timeout") == [one, other]

    ran(store, one, state=State.COMPLETE)
    registry.forget(store, other)
    assert listing.problems(store) == {} and [row.problem for row in listing.rows(store)] == [None]


def test_the_names_of_removed_sites_do_not_pile_up(store, monkeypatch):
    monkeypatch.setattr(search, "_FEW", 1)
    ran(store, "https://stays.test")
    for number in range(20):
        ran(store, f"https://s{number}.test")
        registry.forget(store, f"https://s{number}.test")
        assert found(store, "s") == ["https://stays.test"]
    while listing.index_more(store):
        pass
    assert store.queue.call("GET", keys.NAMES) == b"stays.test\n"
    registry.forget(store, "https://stays.test")
    assert not listing.index_more(store) and not store.queue.call("EXISTS", keys.NAMES, keys.PROBLEMS)
