"""Any change to a site's options, or to the defaults that it follows, makes a sweep due at once."""

import threading

import pytest

from harvester import Client
from harvester.admin import operate
from harvester.admin.add import set_defaults
from harvester.engine.schedule import tick
from harvester.inputs import overrides
from harvester.store import keys
from harvester.store.sites import contents, registry
from tests.rig.fleet import Fleet
from tests.rig.servers import until
from tests.rig.web import in_turn, urlset

PAGES = urlset("/docs/a", "/blog/b")


@pytest.fixture(scope="module")
def fleet(web):
    """The tests are its scheduler."""
    with Fleet(web, HARVESTER_LEASE_SECONDS="4") as fleet:
        fleet.worker()
        yield fleet


@pytest.fixture
def client(fleet):
    with Client(fleet.redis.url) as client:
        yield client
        for site in list(registry.all_added(fleet.store)):
            client.remove(site)
    fleet.store.queue.call("DEL", keys.DEFAULTS)


def change(fleet, client, site, whose, **options):
    if whose == "own":
        client.add(site.root, update=True, **options)
    else:
        set_defaults(fleet.store, overrides.parse(options))


def run_what_is_due(fleet, site):
    """Gives the kinds of the site's runs so far."""

    def is_idle():
        tick(fleet.store)
        return not (fleet.store.queue.call("ZCARD", keys.ACTIVE) or registry.overdue(fleet.store)[0])

    until(is_idle)
    return [ended.summary.kind for ended in contents.history(fleet.store, site.root)]


@pytest.mark.parametrize("every", ["auto", "6h"])
@pytest.mark.parametrize("whose", ["own", "defaults"])
def test_change_makes_a_sweep_at_once_and_the_same_options_make_none(fleet, client, web, whose, every):
    site = web.site({"/sitemap.xml": PAGES})
    client.add(site.root, every=every)
    assert run_what_is_due(fleet, site) == ["sweep"]
    for sweeps, options in [(2, {"include": ["/blog/"]}), (2, {"include": ["/blog/"]}), (3, {"timeout": 7})]:
        change(fleet, client, site, whose, **options)
        assert (run_what_is_due(fleet, site), fleet.pages(site)) == (["sweep"] * sweeps, ["/blog/b"])
    assert registry.due(fleet.store, site.root) > fleet.store.clock() + 600


def test_default_that_a_site_overrides_makes_no_sweep(fleet, client, web):
    site = web.site({"/sitemap.xml": PAGES})
    client.add(site.root, every="6h", include=["/docs/"])
    run_what_is_due(fleet, site)
    change(fleet, client, site, "defaults", include=["/blog/"])
    assert (run_what_is_due(fleet, site), fleet.pages(site)) == (["sweep"], ["/docs/a"])


@pytest.mark.parametrize(("every", "kind"), [("6h", "sweep"), ("auto", "sweep"), ("auto", "visit"), ("6h", "command")])
@pytest.mark.parametrize("whose", ["own", "defaults"])
@pytest.mark.parametrize("ends_first", [False, True], ids=["scheduler first", "run ends first"])
def test_change_while_a_run_is_under_way_is_followed_by_a_sweep(fleet, client, web, whose, every, kind, ends_first):
    site, is_asked, may_answer = web.site({"/sitemap.xml": PAGES}), threading.Event(), threading.Event()
    client.add(site.root, every=every)
    run_what_is_due(fleet, site)
    answers = in_turn(lambda: is_asked.set() or may_answer.wait(60), lambda: True)
    site.files["/sitemap.xml"] = lambda request: answers(request)() and PAGES

    if kind == "visit":
        fleet.store.sites.call("ZADD", keys.site(site.root, "visits"), 1, f"{site.root}/sitemap.xml")
    elif kind == "sweep":
        fleet.store.sites.call("HDEL", keys.site(site.root, "meta"), "sweep_due")
    if kind == "command":
        operate.sweep_now(fleet.store, site.root)
    else:
        registry.make_due(fleet.store, [site.root])
        tick(fleet.store)
    assert is_asked.wait(60)

    change(fleet, client, site, whose, include=["/blog/"])
    if not ends_first:
        tick(fleet.store)
        until(lambda: not fleet.store.queue.call("LLEN", keys.QUEUE))
    may_answer.set()
    until(lambda: not fleet.store.queue.call("ZCARD", keys.ACTIVE))
    until(lambda: run_what_is_due(fleet, site) and fleet.pages(site) == ["/blog/b"])
    assert registry.due(fleet.store, site.root) > fleet.store.clock() + 600
