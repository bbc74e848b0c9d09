import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harvester.admin import operate
from tests.rig.events import Events
from tests.rig.fleet import Fleet, environment, kill, rows
from tests.rig.servers import until
from tests.rig.web import index, urlset
from tests.service.programs import TOKEN, Api, request, serve


@pytest.fixture(scope="module")
def api(web):
    with Fleet(web) as fleet:
        fleet.worker()
        yield Api(fleet)


def test_a_sites_life(api, web):
    site = web.site().shards(a=urlset("/1 2026-01-01", "/2", "/private"), b=500)
    path = api.swept(site.root, every="1h", exclude=["/private"], label={"customer": "acme"})
    (told,) = rows(api.fleet.command("status", site.root, "--json").stdout)
    assert api.all(f"{path}/sitemaps", limit=2) == told.pop("sitemaps")
    assert api("GET", path) == told | {"id": path.removeprefix("sites/")}
    assert (told["state"], told["options"]["every"], told["labels"]) == ("partial", "1h", {"customer": "acme"})
    assert api.all(f"{path}/urls", limit=1) == rows(api.fleet.command("urls", site.root, "--format", "jsonl").stdout)
    assert [(run["state"], run["added"]) for run in api.all(f"{path}/runs")] == [("partial", 2)]
    assert api("GET", "lookup", fields={"url": f"{site.root}/1"})["entry"]["lastmod"] == "2026-01-01T00:00:00Z"
    assert [one["problem"] for one in api.all("sites", state="partial", q=site.root)] == ["http-error"]

    changed = api("PATCH", path, json={"exclude": None, "priority": "high", "paused": True})
    assert changed["options"] == {name: value for name, value in told["options"].items() if name != "exclude"}
    assert changed["paused"] and changed["priority"] == "high" and "paused" in api("POST", f"{path}/runs", 409)
    assert not api("PATCH", path, json={"paused": False})["paused"]
    assert api("POST", "sites", 200, json={"root": site.root})["id"] == changed["id"]

    api("DELETE", f"{path}?announce=true", 204)
    api("GET", path, 404)
    events = rows(api.fleet.command("changes", "--group", "life").stdout)
    assert [event["op"] for event in events if event["site"] == site.root] == ["added"] * 2 + ["removed"] * 2


def test_posting_a_bare_name_replaces_the_stored_sites_options_and_names_them(api):
    first = api("POST", "sites", 201, json={"root": "http://again.test", "auth": "me:hunter2", "retries": 0})
    again = api("POST", "sites", 200, json={"root": "again.test", "retries": 1})
    assert (first["changed"], first["dropped"]) == ([], [])
    assert (again["id"], again["changed"], again["dropped"]) == (first["id"], ["retries"], ["auth"])


def test_sites_come_in_pages(api):
    roots = [f"http{'s' * (number % 2)}://paged{number}.test" for number in range(7)]
    for root in roots:
        api("POST", "sites", 201, json={"root": root})
    assert [one["site"] for one in api.all("sites", q="paged", limit=3)] == roots
    assert len(api.all("sites", limit=2)) == api("GET", "status")["sites"]


def test_each_url_comes_once_and_none_is_missed_when_its_file_changes_between_pages(api, web):
    pages = [f"/{number}" for number in range(9000)]
    site = web.site().shards(a=urlset(*pages), b=urlset("/5", "/b"))
    path = api.swept(site.root)
    assert site.paths(one["url"] for one in api.all(f"{path}/urls", limit=1000)) == sorted([*pages, "/b"])

    first = api("GET", f"{path}/urls?limit=1000")
    site.files["/a.xml"] = urlset(*pages[500:])
    api.fleet.harvest(site)
    rest = api.all(f"{path}/urls", limit=1000, cursor=first["next"])
    assert set(site.paths(one["url"] for one in first["items"] + rest)) >= {*pages[500:], "/b"}


@pytest.mark.parametrize("was_listed_twice", [False, True])
def test_url_that_moves_to_a_file_that_was_already_given_is_not_missed(api, web, was_listed_twice):
    own = {name: [f"/{name}1", f"/{name}2"] for name in "abc"}
    site = web.site().shards(**{name: urlset(*pages) for name, pages in own.items()})
    path = f"{api.swept(site.root)}/urls"
    first, middle, last = dict.fromkeys(one["url"][-2] for one in api.all(path))
    copy = ["/moves 2026-01-01"] if was_listed_twice else []
    site.files[f"/{first}.xml"] = urlset(*own[first], *copy)
    site.files[f"/{last}.xml"] = urlset(*own[last], "/moves 2026-02-01")
    api.fleet.harvest(site)
    page = api("GET", f"{path}?limit=3")
    assert [one["url"][-2] for one in page["items"]] == [first, first, middle]

    site.files[f"/{first}.xml"] = urlset(*own[first], "/moves 2026-01-01")
    site.files[f"/{last}.xml"] = urlset(*own[last])
    api.fleet.harvest(site)
    entries = page["items"] + api.all(path, limit=2, cursor=page["next"])
    assert set(site.paths(one["url"] for one in entries)) == {"/moves", *own["a"], *own["b"], *own["c"]}


def test_no_credential_can_be_read_back(api, web):
    site = web.site({"/sitemap.xml": index("/a.xml?token=hunter2", "/b.xml")})
    site.files["/b.xml"] = urlset("/page?key=data")
    path = api.swept(site.root.replace("//", "//ann:hunter2@"), header={"X-Key": "hunter2"})
    assert site.requests[-1].headers["X-Key"] == "hunter2"
    for part in ("", "/sitemaps", "/runs"):
        assert "token=***" in (text := json.dumps(api("GET", path + part))) and "hunter2" not in text
    for wrong in ({"auth": "hunter2"}, {"auth": ["a:hunter2"]}, {"header": "hunter2"}):
        assert "hunter2" not in api("PATCH", path, 422, json=wrong)
    assert site.paths(one["url"] for one in api.all(f"{path}/urls")) == ["/page?key=data"]


def test_nor_can_the_token_of_a_start_sitemap_from_its_entries_or_their_cursor(api, web):
    site = web.site({f"/s.xml?token=hunter{n}": urlset(f"/{n}a", f"/{n}b") for n in (1, 2)})
    api.fleet.command("add", *(site.root + path for path in site.files))
    api.fleet.harvest(*(site.root + path for path in site.files))
    (path,) = (f"sites/{one['id']}/urls" for one in api.all("sites", q=site.root))
    entries, cursor = api.all(path, limit=1), api("GET", f"{path}?limit=1")["next"]
    assert site.paths(one["url"] for one in entries) == ["/1a", "/1b", "/2a", "/2b"]
    entries.append(api("GET", "lookup", fields={"url": f"{site.root}/1a"})["entry"])
    assert {one["sitemap"] for one in entries} == {f"{site.root}/s.xml?token=***"}
    assert b"hunter" not in base64.urlsafe_b64decode(f"{cursor}==")


def test_only_serve_can_open_a_private_address(api, loopback):
    site = loopback({"/sitemap.xml": urlset("/a")})
    path = api.swept(site.root)
    assert [problem["code"] for problem in api("GET", path)["problems"]] == ["address-blocked"]
    for option in ({"allow_network": ["127.0.0.1/32"]}, {"ca_bundle": __file__}, {"untrusted": False}):
        assert min(option) in api("PATCH", path, 422, json=option)
        assert min(option) in api("POST", "sites", 422, json={"root": site.root, **option})
    assert site.requests == []

    api("DELETE", path, 204)
    assert api("GET", Api(api.fleet, "--allow-network", "127.0.0.1/32").swept(site.root))["urls"] == 1


def test_a_change_keeps_what_an_operator_opened(api, loopback):
    site = loopback({"/sitemap.xml": urlset("/a")})
    api.fleet.command("add", site.root)
    (path,) = (f"sites/{one['id']}" for one in api.all("sites", q=site.root))
    api("PATCH", path, json={"every": "2h"})
    api("POST", f"{path}/runs", 202)
    until(lambda: api("GET", path)["urls"])


def test_refusals_name_their_cause(api, web):
    assert "is not a root" in api("POST", "sites", 422, json={"root": "ftp://a.test"})
    assert "body.root" in api("POST", "sites", 422, json={})
    assert "did you mean 'exclude'" in api("POST", "sites", 422, json={"root": "a.test", "exlude": "x"})
    assert "every takes a time" in api("POST", "sites", 422, json={"root": "a.test", "every": "soon"})
    assert "JSON" in api("POST", "sites", 422, body=b"{")
    assert "cursor" in api("GET", "sites?cursor=odd", 422)
    assert "no stored site" in api("GET", "sites/odd/urls", 404)
    api("GET", "nothing", 404)
    api("PUT", "sites", 405)
    big = json.dumps({"root": "a.test", "user_agent": "a" * 2**20}).encode()
    api("POST", "sites", 413, body=big)
    api("POST", "sites", 413, body=iter([big]))
    operate.block(api.fleet.store, "blocked.test")
    assert "blocked" in api("POST", "sites", 409, json={"root": "www.blocked.test"})
    api.fleet.harvest(site := web.site())
    (listed,) = api.all("sites", q=site.root)
    assert "not been added" in api("PATCH", f"sites/{listed['id']}", 409, json={"every": "1h"})
    assert api.all("sites", q="a.test") == []


def test_every_route_but_the_description_needs_the_token(api):
    paths = api("GET", "openapi.json", headers={})["paths"]
    routes = [(method.upper(), path.removeprefix("/api/v1/")) for path in paths for method in paths[path]]
    assert len(routes) == 12
    replayed_by_a_browser = basic(f"me:{TOKEN}")
    for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer \xe9"}, replayed_by_a_browser):
        for method, path in routes:
            api(method, path, 401, headers=headers, body=b"{")


def basic(credentials):
    return {"Authorization": f"Basic {base64.b64encode(credentials.encode()).decode()}"}


def test_the_pages_need_the_token_as_a_password_and_the_probes_do_not(api):
    api("POST", "sites", 201, json={"root": "client.test"})
    home = api.url.removesuffix("api/v1/")
    malformed = [{"Authorization": f"Basic {value}"} for value in (TOKEN, "\xe9", "")]
    for page in ("?q=client", "site?root=https://client.test"):
        for headers in ({}, basic(f"me:{TOKEN}x"), basic(f"{TOKEN}:"), basic(TOKEN), *malformed):
            answer = request(home + page, headers=headers)
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, 'Basic realm="Harvester"')
            assert b"Next run" not in answer.data and b"site?root=" not in answer.data
        for headers in (basic(f"anyone:{TOKEN}"), basic(f":{TOKEN}"), {"Authorization": f"Bearer {TOKEN}"}):
            answer = request(home + page, headers=headers)
            assert answer.status == 200 and b"https://client.test" in answer.data
    assert [request(home + probe).status for probe in ("healthz", "readyz", "metrics")] == [200] * 3


def test_a_link_to_a_page_keeps_its_query_and_no_link_holds_a_sitemaps_secret(api, web):
    site = web.site({"/s.xml?token=hunter2": urlset("/page?key=data")})
    api.fleet.harvest(f"{site.root}/s.xml?token=hunter2")
    home, login = api.url.removesuffix("api/v1/"), basic(f"me:{TOKEN}")

    def shown(root):
        return request(f"{home}site", fields={"root": root}, headers=login).data.decode()

    link = re.search(r'another spelling:\s*<div><a href="([^"]+)"', shown(f"{site.root}/page/?key=data"))[1]
    followed = request(home + link, headers=login).data.decode()
    assert "is stored, under" in followed and "hunter2" not in followed
    for token in ("hunter2", "***"):
        text = shown(f"{site.root}/s.xml?token={token}")
        assert 'id="sitemaps"' in text and 'id="lookup"' not in text and "hunter2" not in text


def test_without_a_token_it_only_reads_and_without_redis_it_says_so(new_fleet):
    fleet = new_fleet()
    fleet.command("add", "a.test")
    url = serve(fleet).url + "api/v1/"
    (site,) = request(f"{url}sites").json()["items"]
    path = f"sites/{site['id']}"
    for method, target in (("POST", "sites"), ("PATCH", path), ("DELETE", path), ("POST", f"{path}/runs")):
        assert request(url + target, method, json={"root": "b.test"}).status == 403
    assert request(f"{url}sites").json()["items"] == [site]
    fleet.redis.kill()
    assert request(f"{url}status").json()["status"] == 503


def test_schemathesis_finds_no_500_and_no_answer_that_departs_from_the_description(new_fleet, web, tmp_path):
    """No worker runs meanwhile, so none of the roots that it makes up is fetched."""
    fleet = new_fleet()
    api, worker = Api(fleet), fleet.worker()
    path = api.swept(web.site().shards(a=urlset("/1 2026-01-01", "/2"), b=500).root)
    Events(fleet, "crawler").read()
    kill(worker)
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\ninclude-method = ["GET", "PATCH"]\nparameters = {{"path.id" = "{path.split("/")[1]}"}}\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}openapi.json", "--checks", checks]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--seed", "1", "--max-examples", "20"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment(), timeout=600)
    assert done.returncode == 0 and "Tested: 12" in done.stdout, done.stdout + done.stderr
