"""--verify from each way of adding a site, and what the service shows of it."""

import lxml.html
from prometheus_client.parser import text_string_to_metric_families

from harvester import Client
from harvester.store import counters
from tests.rig.fleet import rows
from tests.rig.pages import FEB, Published
from tests.rig.servers import until
from tests.service.programs import TOKEN, request, serve

LOGIN = {"Authorization": f"Bearer {TOKEN}"}


def test_verify_works_from_add_a_table_the_client_the_api_and_the_defaults(new_fleet, web, tmp_path):
    fleet, table = new_fleet(), tmp_path / "sites.csv"
    sites = added, listed, by_client, by_api, by_default = [Published(fleet, web.site()) for _ in range(5)]
    table.write_text(f"root,verify,verify-budget\n{listed.site.root},yes,500\n")
    fleet.command("add", added.site.root, "--verify", check=True)
    fleet.command("add", "--roots", table, check=True)
    with Client(fleet.redis.url) as client:
        client.add(by_client.site.root, verify=True)
    served, given = serve(fleet, "--api-token", TOKEN), {"root": by_api.site.root, "verify": True}
    assert request(f"{served.url}api/v1/sites", "POST", headers=LOGIN, json=given).status == 201
    fleet.worker()
    fleet.standing("add", by_default.site.root)
    until(lambda: all(site.status["fingerprints"] == 12 for site in sites[:4]) and by_default.status["urls"])
    assert by_default.pages_asked == []
    fleet.command("defaults", "--verify", check=True)
    until(lambda: by_default.status["fingerprints"] == 12)


def test_pages_metrics_and_status_show_checks_and_spared_events(new_fleet, web):
    fleet = new_fleet()
    fleet.worker()
    site, served = Published(fleet, web.site()), serve(fleet)
    site.harvest()
    site.texts["/1"] = "Edited."
    site.deploy("2", stamp=FEB)
    site.harvest()
    until(lambda: counters.read(fleet.store).get("spared") == 11)

    def says(path):
        return " ".join(" ".join(lxml.html.fromstring(served.get(path).data.decode()).itertext()).split())

    assert "first 12 same 11 edited 1 Events spared 11" in says("")
    page = says(f"site?root={site.site.root}")
    assert "Verified pages 12" in page and "Checked Spared" in page and "12 rebuild" in page
    families = text_string_to_metric_families(served.get("metrics").data.decode())
    samples = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert samples["harvester_checks_total", "edited"] == 1 and samples["harvester_checks_total", "late"] == 0
    assert (samples["harvester_spared_events_total",], samples["harvester_requests_total", "check"]) == (11, 25)
    (listed,) = served.get("api/v1/sites").json()["items"]
    printed = rows(fleet.command("urls", site.site.root, "--format", "jsonl").stdout)
    assert served.get(f"api/v1/sites/{listed['id']}/urls").json()["items"] == printed  # with no spared lastmod
    status = fleet.command("status", site.site.root).stdout
    assert "12 of its pages have a fingerprint" in status and " rebuild " in status
