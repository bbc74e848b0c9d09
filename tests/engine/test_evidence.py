"""What a `changed` event says of its evidence when no page is requested."""

import pytest

from harvester import Client
from tests.rig.events import Events
from tests.rig.fleet import rows
from tests.rig.pages import FEB, JAN, MAR, Published
from tests.rig.web import urlset


@pytest.mark.parametrize(
    ("pages", "moved", "evidence"),
    [(20, 1, "lastmod"), (20, 10, "lastmod"), (20, 11, "rebuild"), (9, 9, "lastmod"), (10, 10, "rebuild")],
)
@pytest.mark.parametrize("date", [MAR, JAN])
def test_dates_that_move_together_are_a_rebuild(fleet, web, pages, moved, evidence, date):
    site = Published(fleet, web.site(), pages, FEB)
    site.harvest(verify=False)
    site.dates |= {f"/{number}": date for number in range(moved)}
    site.deploy()
    assert site.harvest(verify=False) == {f"/{number}": evidence for number in range(moved)}
    assert site.verdict == {"lastmod": "own", "rebuild": "rebuild"}[evidence]
    assert site.pages_asked == []


def test_verdict_follows_the_latest_move(fleet, web):
    undated, site = Published(fleet, web.site(), lastmod=None), Published(fleet, web.site())
    assert undated.harvest(verify=False) == {} and undated.verdict == "none"
    assert site.harvest(verify=False) == {} and site.verdict == "own"
    site.deploy(stamp=FEB)
    site.harvest(verify=False)
    assert site.harvest(verify=False) == {} and site.verdict == "rebuild"
    site.dates["/3"] = MAR
    site.deploy()
    assert site.harvest(verify=False) == {"/3": "lastmod"} and site.verdict == "own"


def test_each_file_is_weighed_by_itself_even_if_they_share_pages(fleet, web):
    def files(date):
        def pages(numbers):
            return urlset(*(f"/{number} {date}" for number in numbers))

        return {"a": pages(range(20)), "b": pages(range(4, 24)), "c": urlset(f"/own {date}", f"/other {JAN}")}

    site = web.site().shards(**files(JAN))
    events = Events(fleet, "overlap", site)
    fleet.harvest(site)
    events.read()
    fleet.harvest(site.shards(**files(FEB)))
    said = {event["url"].removeprefix(site.root): event["evidence"] for event in events.read()}
    assert said == {f"/{number}": "rebuild" for number in range(24)} | {"/own": "lastmod"}


def test_consumers_filter_by_evidence(fleet, web):
    site = Published(fleet, web.site())
    site.harvest(verify=False)
    site.deploy(stamp=FEB)
    site.harvest(verify=False)
    site.dates["/1"] = MAR
    site.deploy()
    site.harvest(verify=False)

    done = fleet.command("changes", "--group", "wary", "--site", site.site.root, "--evidence", "Lastmod,content")
    assert [row["op"] for row in rows(done.stdout)] == ["added"] * 12 + ["changed"]
    with Client(fleet.redis.url) as client:
        events = list(client.changes("rebuilds", site=site.site.root, evidence="rebuild"))
    assert [event.evidence for event in events] == [None] * 12 + ["rebuild"] * 12
    refused = fleet.command("changes", "--group", "wary", "--evidence", "text")
    assert refused.returncode == 2 and "lastmod, rebuild or content" in refused.stderr
