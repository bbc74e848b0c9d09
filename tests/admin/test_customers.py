"""One customer's sites: choosing them by label, and sending them to a group again."""

import json
import pty
import subprocess
from itertools import islice

import pytest

from harvester import Client, InputError
from harvester.admin.consume import Consumer, Selection
from harvester.store import keys
from harvester.store.backup import load, save
from harvester.store.runs import brakes
from harvester.store.sites import listing
from tests.rig.events import Events, applied, stored
from tests.rig.fleet import HARVESTER
from tests.rig.web import urlset
from tests.service.programs import Api

ACME = {"customer": "acme"}


@pytest.fixture
def fleet(new_fleet, web):
    """Two sites of Acme's, another customer's, and one with no label."""
    fleet = new_fleet()
    fleet.worker()
    fleet.sites = [web.site({"/sitemap.xml": urlset("/a 2026-01-01", "/b")}) for _ in range(4)]
    fleet.acme = [site.root for site in fleet.sites[:2]]
    with Client(fleet.redis.url) as fleet.client:
        for site, label in zip(fleet.sites, (ACME | {"tier": "gold"}, ACME, {"customer": "acme2"}, None), strict=True):
            fleet.client.add(site.root, label=label)
        fleet.harvest_all(fleet.sites)
        yield fleet


def pages(roots):
    return [root + path for root in roots for path in ("/a", "/b")]


def paused(fleet):
    return [site for site in ("", *listing.names(fleet.store)) if brakes.is_paused(fleet.store, site)]


def test_commands_act_on_the_sites_that_have_every_label(fleet):
    assert sorted(fleet.command("urls", "--label", "customer=acme").stdout.split()) == pages(fleet.acme)
    fleet.command("pause", "--label", "customer=acme")
    assert paused(fleet) == fleet.acme
    fleet.command("resume", "--label", "customer=acme", "--label", "tier=gold")
    assert paused(fleet) == fleet.acme[1:]


def test_the_client_and_the_api_choose_by_label(fleet):
    client, api = fleet.client, Api(fleet)
    assert sorted(client.urls(label=ACME)) == sorted(one.url for one in client.entries(label=ACME)) == pages(fleet.acme)
    client.pause(label=ACME)
    client.resume(label={"tier": "gold"})
    assert paused(fleet) == fleet.acme[1:]

    assert [one["site"] for one in api.all("sites", label="customer=acme", state="complete", limit=1)] == fleet.acme
    assert [one["site"] for one in api("GET", "sites?label=customer=acme&label=tier=gold")["items"]] == fleet.acme[:1]
    assert api.all("sites", label="customer=nobody") == api.all("sites", label="customer=acme", state="failed") == []
    assert "NAME=VALUE" in api("GET", "sites?label=acme", 422) and "NAME=VALUE" in api("GET", "sites?label=", 422)
    assert "no parameter 'labels'" in api("GET", "sites?labels=customer=acme", 422)
    assert "only once" in api("GET", "sites?state=failed&state=complete", 422)
    assert "takes announce" in api("DELETE", f"sites/{api.all('sites')[0]['id']}?anounce=true", 422)

    with pytest.raises(InputError, match="yes=True"):
        client.remove(label=ACME)
    assert len(api.all("sites")) == 4
    client.remove(label=ACME, yes=True)
    assert [one["site"] for one in api.all("sites")] == [site.root for site in fleet.sites[2:]]


def test_a_label_that_chooses_nothing_never_means_the_fleet(fleet):
    refusals = {
        "no site has the label customer=acm": ["--label", "customer=acm"],
        "has no value": ["--label", "customer="],
        "two values": ["--label", "customer=acme", "--label", "customer=acme2"],
        "not both": ["--label", "customer=acme", fleet.acme[0]],
    }
    for message, args in refusals.items():
        for command in (["pause"], ["remove", "--yes"]):
            done = fleet.command(*command, *args)
            assert done.returncode == 2 and message in done.stderr
    for label in ({}, {"customer": None}, {"customer": "acm"}):
        with pytest.raises(InputError):
            fleet.client.pause(label=label)
    assert paused(fleet) == [] and len(list(listing.names(fleet.store))) == 4


def test_a_variable_that_labels_new_sites_chooses_none(fleet):
    fleet.env |= {"HARVESTER_LABEL": "customer=acme", "HARVESTER_YES": "1"}
    assert fleet.command("remove").returncode == 2 and fleet.command("pause").returncode == 0
    assert paused(fleet) == [""] and len(list(listing.names(fleet.store))) == 4
    assert len(fleet.command("status").stdout.splitlines()) == 2  # the variable does still narrow a mere list


def test_remove_by_label_asks_first(fleet):
    def answering(reply):
        keyboard, terminal = pty.openpty()
        with open(keyboard, "wb", 0) as typing, open(terminal) as stdin:
            typing.write(reply)
            return fleet.command("remove", "--label", "tier=gold", stdin=stdin)

    done = fleet.command("remove", "--label", "customer=acme", stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and ", ".join(fleet.acme) in done.stderr and "--yes" in done.stderr
    assert answering(b"\n").returncode == 2 and len(list(listing.names(fleet.store))) == 4
    assert answering(b"y\n").returncode == 0 and len(list(listing.names(fleet.store))) == 3
    fleet.command("remove", "--label", "customer=acme", "--yes", "--announce")
    withdrawn = [event["url"] for event in Events(fleet, "g").read() if event["op"] == "removed"]
    assert sorted(withdrawn) == pages(fleet.acme[1:]) and len(list(listing.names(fleet.store))) == 2


def test_sites_are_resent_to_one_group_while_its_consumer_runs(fleet):
    Events(fleet, "other").read()
    consumer = fleet.spawn(HARVESTER, "changes", "--group", "g", "--follow", stdout=subprocess.PIPE)
    events = map(json.loads, consumer.stdout)
    ids = {event["id"] for event in islice(events, 8)}

    api, last = Api(fleet), fleet.sites[3]
    assert fleet.command("resend", "--label", "customer=acme", "--group", "g").returncode == 0
    assert fleet.client.resend(fleet.sites[2].root, group="g") == [fleet.sites[2].root]
    api("POST", f"sites/{api.all('sites')[3]['id']}/resend", 202, json={"group": "g"})
    last.files["/sitemap.xml"] = urlset("/a 2026-01-01", "/b", "/new")
    again = list(islice(events, 8))
    assert applied(again) == stored(fleet, *fleet.sites) and again[0]["labels"]["customer"] == "acme"
    assert {event["op"] for event in again} == {"added"} and len(ids | {event["id"] for event in again}) == 16

    fleet.harvest(last)
    assert next(events)["url"] == f"{last.root}/new" and consumer.poll() is None
    assert [event["url"] for event in Events(fleet, "other").read()] == [f"{last.root}/new"]


def test_a_resend_takes_its_turn_and_outlasts_a_killed_consumer_and_a_restore(fleet, new_fleet):
    site = fleet.sites[0]
    Events(fleet, "g").read()
    site.files["/sitemap.xml"] = urlset("/a 2026-01-01")
    fleet.harvest(site)
    fleet.client.resend(site.root, group="g")

    deliveries = Consumer(fleet.store, "g", Selection()).deliveries()
    (removal,), (unacknowledged,) = islice(deliveries, 2)
    deliveries.close()
    assert (removal["op"], unacknowledged["op"], unacknowledged["url"]) == ("removed", "added", f"{site.root}/a")

    restored, backup = new_fleet(), list(save.items(fleet.store))
    load.restore(restored.store, lambda: iter(backup), replay=False)
    for one in (fleet, restored):
        assert Events(one, "g").read() == [unacknowledged] and Events(one, "g").read() == []


def test_a_site_that_is_asked_for_again_while_it_is_being_sent_is_sent_again(fleet):
    Events(fleet, "g").read()
    fleet.command("resend", "--all", "--group", "g")
    deliveries = Consumer(fleet.store, "g", Selection()).deliveries()
    assert len(next(deliveries)) == 8
    fleet.client.resend(fleet.acme[0], group="g")
    assert [sorted(event["url"] for event in events) for events in deliveries] == [pages(fleet.acme[:1])]


def test_resend_refuses_what_nobody_would_receive(fleet):
    Events(fleet, "g").read()
    fleet.store.queue.call("XGROUP", "CREATE", keys.CHANGES, "theirs", "0")
    refusals = {
        "no group typo": [fleet.acme[0], "--group", "typo"],
        "another program": [fleet.acme[0], "--group", "theirs"],
        "not in the store": [fleet.acme[0], "typo.test", "--group", "g"],
        "--label or --all": ["--group", "g"],
    }
    for message, args in refusals.items():
        done = fleet.command("resend", *args)
        assert done.returncode == 2 and message in done.stderr
    assert Events(fleet, "g").read() == []
    fleet.client.resend(label=ACME, group="g")
    fleet.command("changes", "--group", "g", "--delete")
    assert not [key for key in fleet.all_keys() if key.startswith("harvester:group:g")]
