import base64
import hmac
import sqlite3
import ssl
import sys
import threading
import time
from contextlib import closing

import pytest
import trustme
from standardwebhooks import Webhook

from harvester.core.errors import SinkError
from harvester.core.settings import Options
from harvester.sinks import webhook
from tests.rig.events import Events
from tests.rig.fleet import harvester, kill
from tests.rig.servers import free_port, until
from tests.rig.web import urlset
from tests.service.programs import request
from tests.sinks.hook import SECRET, Hook, recipe

RSS = "<rss version='2.0'><channel>{}</channel></rss>"


def told(hook):
    return [(event["op"], "/" + event["url"].rpartition("/")[2], event.get("reason")) for event in hook.events]


def test_events_arrive_whole_signed_and_in_batches(feeding, hook):
    feeding.harvest("/a 2026-01-01 0.8", "/b", "/c")
    feeding.harvest("/a 2026-02-02", "/b")
    assert feeding.feed("webhook", "--url", f"{hook.url}/in?x=1", "--secret", f"{SECRET}\n", "--batch", 2) == []
    assert feeding.count == "Events sent to webhook: 5."
    assert hook.events == Events(feeding.fleet, f"all{hook.server_port}", feeding.site).read()
    assert [(post.path, len(post.events)) for post in hook.posts] == [("/in?x=1", 2), ("/in?x=1", 2), ("/in?x=1", 1)]
    assert len({post.headers["webhook-id"] for post in hook.posts}) == 3
    for _, headers, body, _ in hook.posts:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = hmac.digest(base64.b64decode(SECRET.removeprefix("whsec_")), signed, "sha256")
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        assert headers["Content-Type"] == "application/json"
        Webhook(SECRET).verify(body, headers)
    assert feeding.unread() == 0


def test_expired_and_shared_removals_are_sent_only_when_asked_for(new_fleet, web, hook):
    fleet, site, other = new_fleet(), web.site(), web.site()
    fleet.worker()
    site.shards(pages=urlset("/kept", "/gone", "/moved"), news=RSS.format("<item><link>ROOT/old</link></item>"))
    other.files["/sitemap.xml"] = urlset(f"{site.root}/moved")
    fleet.harvest_all([site, other], scope="any")
    site.shards(pages=urlset("/kept"), news=RSS.format("<item><link>ROOT/kept</link></item>"))
    fleet.harvest(site, scope="any")
    fleet.command("remove", site.root, "--announce")

    def removals(group, *args):
        hook.posts.clear()
        fleet.command("feed", "webhook", "--url", hook.url, "--group", group, "--op", "removed", *args)
        return sorted(event[1:] for event in told(hook))

    assert removals("usual") == [("/gone", "unlisted"), ("/kept", "withdrawn"), ("/old", "withdrawn")]
    assert removals("asked", "--reason", "expired,shared") == [("/moved", "shared"), ("/old", "expired")]


def test_what_may_pass_is_tried_again_under_the_same_id(feeding, hook):
    feeding.harvest("/a", "/b", "/c", "/d", "/e")
    hang_up = lambda _handler: None  # noqa: E731
    hook.answers = [408, 200, 429, 201, 500, 202, hang_up, 299, (503, {"Retry-After": "1"})]
    *complaints, _ = feeding.feed("webhook", "--url", hook.url, "--batch", 1)
    assert len(complaints) == 5
    assert complaints[-1] == f"harvester: the webhook at {hook.url} answered HTTP 503; trying again in 1 s"
    tries = [(post.headers["webhook-id"], post.body) for post in hook.posts]
    assert tries[::2] == tries[1::2] and len(set(tries)) == 5
    assert hook.posts[-1].at - hook.posts[-2].at >= 1
    assert "webhook-signature" not in hook.posts[0].headers


@pytest.mark.parametrize("status", [408, 429])
def test_a_retry_after_beyond_its_patience_is_not_cut_short(feeding, hook, status):
    feeding.harvest("/a")
    hook.answers = [(status, {"Retry-After": "3600"})]
    (line,) = feeding.feed("webhook", "--url", hook.url, status=2)
    assert "asks for a pause of 3600 s; gave up" in line
    assert (len(hook.posts), feeding.unread()) == (1, 1)


def test_other_statuses_stop_it_and_no_secret_is_shown(feeding, hook):
    feeding.harvest("/a")
    url = hook.url.replace("//", "//me:hunter2%21@") + "/hunter2?token=hunter2"
    for status, advice in {307: "redirects are not followed", 401: "--secret", 404: "--url"}.items():
        hook.answers = [(status, {"Location": f"{hook.url}/hunter2"})]
        (line,) = feeding.feed("webhook", "--url", url, "--secret", SECRET, "--follow", status=2)
        assert f"{hook.url} answered HTTP {status}" in line and advice in line
        assert "hunter2" not in line and SECRET[6:] not in line
    assert [post.headers["Authorization"] for post in hook.posts] == ["Basic bWU6aHVudGVyMiE="] * 3
    assert feeding.unread() == 1


def test_an_answer_that_drips_is_given_up_on(hook, monkeypatch):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
        for _ in range(600):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    monkeypatch.setattr(webhook, "_REQUESTS", Options(timeout=0.3))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hook.answers, sink, events = [drip], webhook.Webhook(hook.url), [{"id": "1"}]
    sink.open()
    with pytest.raises(SinkError, match=r"not finished within 0\.3 s$"):
        sink.send(events)
    assert events == [{"id": "1"}]


def test_certificates_are_checked(feeding, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    feeding.harvest("/a")
    with Hook(tls) as hook:
        (line,) = feeding.feed("webhook", "--url", hook.url, "--follow", status=2)
        assert "bad certificate" in line and "REQUESTS_CA_BUNDLE" in line and not hook.posts
        env = feeding.fleet.env | {"REQUESTS_CA_BUNDLE": str(tmp_path / "ca.pem")}
        assert harvester("feed", "webhook", "--url", hook.url, *feeding.reading, env=env).returncode == 0
        assert told(hook) == [("added", "/a", None)]


def test_a_killed_feeder_repeats_what_was_not_answered(feeding, hook):
    feeding.harvest("/a")
    feeding.harvest("/b")
    killed = threading.Event()
    hook.answers = [204, lambda _handler: killed.wait(60)]
    feed = feeding.start("webhook", "--url", hook.url, "--batch", 1)
    until(lambda: len(hook.posts) == 2)
    kill(feed)
    killed.set()
    feeding.feed("webhook", "--url", hook.url, "--batch", 1)
    assert hook.events[:2] == hook.events[2:4]
    assert told(hook)[2:] == [("added", "/a", None), ("added", "/b", None), ("removed", "/a", "unlisted")]


def test_the_manuals_search_index_keeps_in_step_with_a_site(feeding, tmp_path):
    port, env = str(free_port()), feeding.fleet.env | {"HARVESTER_SECRET": SECRET}
    (tmp_path / "index.py").write_text(recipe("fts5").replace("8080", port))
    feeding.fleet.spawn(sys.executable, "index.py", cwd=tmp_path, env=env)
    url = f"http://127.0.0.1:{port}"
    assert until(lambda: request(url, "POST", json={"events": []})).status == 401

    def search(words):
        assert harvester("feed", "webhook", "--url", url, *feeding.reading, env=env).returncode == 0
        with closing(sqlite3.connect(tmp_path / "index.db")) as db:
            return feeding.site.paths(url for (url,) in db.execute("SELECT url FROM search(?)", [words]))

    feeding.harvest("/red-shoes 2026-01-01", "/blue-shoes", "/red-hat")
    assert search("shoes") == ["/blue-shoes", "/red-shoes"]
    feeding.harvest("/red-shoes 2026-02-02", "/red-hat", "/green-shoes")
    assert search("shoes") == ["/green-shoes", "/red-shoes"]
    feeding.harvest("/blue-shoes", "/red-hat")
    assert search("http") == feeding.fleet.pages(feeding.site) == ["/blue-shoes", "/red-hat"]
    feeding.reading.append("--replay")
    assert search("http") == ["/blue-shoes", "/red-hat"]
