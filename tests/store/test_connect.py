import re
from itertools import count
from pathlib import Path

import pytest
import trustme
from redis.crc import key_slot

from harvester.core.errors import InputError, StoreDownError, StoreError
from harvester.store.connect import Store
from harvester.store.servers import clients
from harvester.store.servers.server import Server
from harvester.store.sites import contents
from tests.rig.fleet import harvester, rows
from tests.rig.servers import SLOTS, Redis, Sentinel, cluster, free_port, until
from tests.rig.web import urlset


@pytest.fixture
def site(loopback):
    return loopback({"/sitemap.xml": urlset("/a")})


def root_in(slots):
    return next(root for number in count() if key_slot((root := f"http://slot{number}.test").encode()) in slots)


def documented_acl_rules():
    text = (Path(__file__).parents[2] / "docs" / "fleet.md").read_text()
    return re.search(r"An ACL user needs\s+`(.*?)`", text)[1].split()


@pytest.mark.parametrize("denied", [[], ["-info"]], ids=["as documented", "without INFO"])
def test_acl_user_over_tls(site, tmp_path, denied):
    authority, port, pem = trustme.CA(), free_port(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = "--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"
    with Redis(*tls) as server:
        rules = ["on", ">s3cret", *documented_acl_rules(), *denied]
        server.client.execute_command("ACL", "SETUSER", "crawler", *rules)
        server.client.execute_command("ACL", "SETUSER", "default", "off")
        url = f"rediss://crawler:s3cret@127.0.0.1:{port}?ssl_ca_certs={tmp_path}/ca.pem"
        assert rows(harvester("harvest", site.root, "--json", "--redis", url).stdout)[0]["urls"] == 1
        assert len(rows(harvester("changes", "--group", "g", "--redis", url).stdout)) == 1
        refused = harvester("status", "--redis", url.replace("s3cret", "wr0ng"))
        assert refused.returncode == 2 and "password" in refused.stderr and "wr0ng" not in refused.stderr


def test_sites_on_a_cluster_with_a_password_and_workers_that_know_only_the_queue(new_fleet, web, monkeypatch):
    monkeypatch.delenv("TEST_STORE", raising=False)
    fleet, many = new_fleet(), [web.site(root=root_in(slots)).shards(a=urlset("/a")) for slots in SLOTS]
    fleet.worker()
    until(lambda: fleet.redis.client.exists("rq:workers"))
    with cluster() as nodes:
        for node in nodes:
            node.client.config_set("requirepass", "s3cret")
        store = nodes[0].url.replace("//", "//:s3cret@")
        done = fleet.command("harvest", *(site.root for site in many), "--store", store, "--workers", 0)
        assert done.returncode == 0
        assert len(fleet.command("urls", "--all").stdout.split()) == len(many)
        held = [server.client.keys("*:urls") for server in (fleet.redis, *nodes)]
        assert held == [[], *([f"harvester:{{{site.root}}}:urls"] for site in many)]
        assert "is a cluster" in harvester("status", "--redis", store).stderr
        with Redis() as elsewhere:
            assert "copy it there first" in fleet.command("status", "--store", elsewhere.url).stderr


def test_newer_format_is_refused_and_left_untouched(site):
    with Redis() as server:
        server.client.set("harvester:format", 4)
        for command in (["harvest", site.root], ["add", site.root], ["worker"], ["changes", "--group", "g"]):
            done = harvester(*command, "--redis", server.url)
            assert done.returncode == 2 and "format 4" in done.stderr
        assert server.client.keys() == ["harvester:format"]


def test_server_that_evicts_gets_a_warning():
    with Redis("--maxmemory-policy", "allkeys-lru") as server:
        done = harvester("status", "--redis", server.url)
        assert done.returncode == 0 and "noeviction" in done.stderr


def test_connection_and_scripts_come_back_after_a_restart():
    with Redis() as redis:
        server = Server.connect(redis.url)
        redis.kill()
        with pytest.raises(StoreError, match="cannot reach"):
            server.call("PING")
        redis.start()
        assert list(contents.progress(Store(server, server), "s")) == [0, 0, 0]  # the restart forgot the script


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://a:1,b", ["redis://a:1", "redis://b"]),
        ("rediss://u:p,@w@a:1,[::1]:2/0?x=y,@z", ["rediss://u:p,@w@a:1/0?x=y,@z", "rediss://u:p,@w@[::1]:2/0?x=y,@z"]),
        ("redis://:p,w@a:1?x=y,z", ["redis://:p,w@a:1?x=y,z"]),
        ("redis+sentinel://a:1,b:2/main", ["redis+sentinel://a:1,b:2/main"]),
        ("unix:///a,b", ["unix:///a,b"]),
    ],
)
def test_each_node_in_a_url_gets_its_password_and_settings(url, expected):
    assert clients.node_urls(url) == expected


def test_several_nodes_must_be_a_cluster():
    with Redis() as server:
        with pytest.raises(InputError, match="is not in a cluster"):
            Server.connect(f"{server.url},127.0.0.1:{free_port()}")
        with pytest.raises(InputError, match="a comma too many"):
            Server.connect(f"{server.url},")
        with pytest.raises(StoreDownError):  # a remembered address that has passed to another server
            Server.connect(f"redis://127.0.0.1:{free_port()}", [f"127.0.0.1:{server.port}"])


@pytest.fixture(scope="module")
def guarded_url():
    """Of a primary and a sentinel, each with a password. A second sentinel in it is down."""
    with Redis("--requirepass", "pr1mary") as primary, Sentinel(primary) as sentinel:
        sentinel.client.execute_command("SENTINEL", "SET", "main", "auth-pass", "pr1mary")
        until(lambda: sentinel.client.sentinel_master("main")["flags"] == "master")
        sentinel.client.execute_command("ACL", "SETUSER", "default", "resetpass", ">s3ntinel")
        sentinels = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"
        yield f"redis+sentinel://:pr1mary@{sentinels}/main?sentinel_password=s3ntinel"


@pytest.mark.parametrize(
    ("command", "right", "wrong", "refuser"),
    [
        ("scheduler", "s3ntinel", "wr0ng", "the sentinels at"),
        ("worker", "?sentinel_password=s3ntinel", "", "the sentinels at"),
        ("worker", "pr1mary", "wr0ng", "Redis at"),
        ("scheduler", ":pr1mary@", "", "Redis at"),
    ],
)
def test_wrong_password_through_sentinels_ends_a_standing_process(guarded_url, command, right, wrong, refuser):
    done = harvester(command, "--redis", guarded_url.replace(right, wrong))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and refuser in line and "this user or password" in line
    assert not re.search("wr0ng|pr1mary|s3ntinel|<redis", line)


def test_outage_behind_sentinels_is_told_briefly(guarded_url):
    silent = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{free_port()}/main"
    for url, cause in ((silent, "no sentinel answers"), (guarded_url.replace("/main", "/other"), "no such service")):
        with pytest.raises(StoreDownError, match=cause) as raised:
            Server.connect(url)
        assert len(str(raised.value)) < 200
