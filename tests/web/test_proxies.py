"""A site's own proxy, and SOCKS5. The proxies here lead to the tests' own servers, whatever they are asked for."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, suppress

import pytest
import requests
import trustme

import harvester
from harvester.inputs import overrides
from tests.rig.fleet import codes, rows
from tests.rig.web import Web, index, redirect, urlset

PASSWORD, ESCAPED = "s3cr:t/@", "s3cr%3At%2F%40"


class Socks(socketserver.ThreadingTCPServer):
    """RFC 1928 and 1929. `asked` has each destination, all of which lead to `target`."""

    daemon_threads = True

    def __init__(self, target, password=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target, self.password, self.asked = target, password, []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(socketserver.BaseRequestHandler):
    def take(self, count=None):
        return self.request.recv(count or self.take(1)[0], socket.MSG_WAITALL)

    def handle(self):
        client, password = self.request, self.server.password
        self.take(1), self.take()
        client.sendall(b"\5\2" if password else b"\5\0")
        if password:
            _, _, given = self.take(1), self.take(), self.take()
            client.sendall(b"\1\0" if given == password.encode() else b"\1\1")
            if given != password.encode():
                return
        host = self.take().decode() if self.take(4)[3] == 3 else socket.inet_ntoa(self.take(4))
        self.server.asked.append((host, int.from_bytes(self.take(2))))
        client.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target.server_address) as target, suppress(OSError):
            while data := (ready := select.select([client, target], [], [])[0][0]).recv(65536):
                (target if ready is client else client).sendall(data)


@pytest.fixture
def socks():
    """Gives a proxy, and the site that it leads to."""

    def socks(files, password=None, tls=None):
        target = stack.enter_context(Web(tls))
        proxy = stack.enter_context(Socks(target, password))
        stack.callback(proxy.shutdown)
        return proxy, target.own_site(files)

    with ExitStack() as stack:
        yield socks


def test_socks_proxy_of_one_site_is_used_for_that_site_alone(fleet, web, socks):
    other = web.site({"/sitemap.xml": urlset("/b")})
    proxy, behind = socks({"/sitemap.xml": urlset("http://socks.test/a")}, PASSWORD)
    assert fleet.harvest("http://socks.test", proxy=f"socks5://me:{ESCAPED}@{proxy.address}").urls == 1
    assert fleet.harvest(other).urls == 1
    assert set(proxy.asked) == {("socks.test", 80)}
    assert {request.headers["Host"] for request in behind.requests} == {"socks.test"}
    assert not any("authorization" in str(request.headers).lower() for request in behind.requests)


def test_connection_through_one_proxy_is_not_lent_to_a_site_with_another(new_fleet, socks):
    fleet = new_fleet()
    fleet.worker()
    for page in ("/one", "/two"):
        proxy, _ = socks({"/s.xml": urlset(f"http://same.test{page}")})
        fleet.harvest("http://same.test/s.xml", proxy=f"socks5h://{proxy.address}")
        assert fleet.command("urls", "http://same.test").stdout == f"http://same.test{page}\n"


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_all_proxy_carries_https_and_the_certificate_is_checked(socks, monkeypatch, tmp_path, scheme):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("secure.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    proxy, _ = socks({"/sitemap.xml": urlset("https://secure.test/a")}, tls=context)
    for name, value in {"https_proxy": "", "no_proxy": "", "all_proxy": f"{scheme}://{proxy.address}"}.items():
        monkeypatch.setenv(name, value)
    assert harvester.urls("https://secure.test", ca_bundle=tmp_path / "ca.pem") == ["https://secure.test/a"]
    assert set(proxy.asked) == {("secure.test", 443)}
    with pytest.raises(harvester.ReadError, match="bad certificate"):
        harvester.urls("https://other.test", ca_bundle=tmp_path / "ca.pem")


@pytest.mark.parametrize("kind", ["socks5", "http"])
def test_guard_judges_addresses_and_localhost_behind_a_proxy(fleet, web, socks, loopback, kind):
    inner = loopback({"/s.xml": urlset()})
    port = int(inner.root.rpartition(":")[2])
    files = {
        "/sitemap.xml": index("http://guarded.test/by-ip.xml", "http://guarded.test/by-name.xml"),
        "/by-ip.xml": redirect(f"{inner.root}/s.xml"),
        "/by-name.xml": redirect(f"http://localhost:{port}/s.xml"),
        "/s.xml": urlset(),
    }
    proxy, _ = socks(files)
    web.site(files, "http://guarded.test")
    forwarded = [web.site(files, root) for root in (inner.root, f"http://localhost:{port}")]
    url = f"socks5://{proxy.address}" if kind == "socks5" else web.address

    def reached():
        return len({host for host, asked_port in proxy.asked if asked_port == port}) + sum(
            bool(site.requests) for site in forwarded
        )

    summary = fleet.harvest("http://guarded.test", proxy=url)
    assert ([problem.code for problem in summary.problems], reached()) == (["address-blocked"] * 2, 0)
    summary = fleet.harvest("http://guarded.test", proxy=url, allow_network=["127.0.0.1/32"])
    assert (codes(summary), reached(), inner.requests) == ([], 2, [])


def test_password_is_never_shown(new_fleet, socks):
    fleet, (proxy, _) = new_fleet(), socks({}, "another")
    url = f"socks5://me:{ESCAPED}@{proxy.address}"
    commands = [
        ("add", "http://hidden.test", "--proxy", url, "--retries", 0),
        ("harvest", "http://hidden.test", "--workers", 1, "--json"),
        ("status", "http://hidden.test", "--json"),
        ("status", "http://hidden.test"),
        ("harvest", "http://hidden.test", "--proxy", url + "0" * 6),
    ]
    added, harvested, status, _, refused = done = [fleet.command(*command) for command in commands]
    assert not [one.args for one in done if "s3cr" in one.stdout + one.stderr]
    assert (added.returncode, refused.returncode) == (0, 2)
    assert "through the proxy: 'Username and password" in rows(harvested.stdout)[0]["problems"][0]["message"]
    assert f"socks5://***@{proxy.address}" in status.stdout


def test_http_proxy_gets_the_credentials(web):
    site = web.site({"/s.xml": urlset("/a")})
    harvester.urls(f"{site.root}/s.xml", proxy=web.address.replace("//", "//me:p%40ss@"))
    assert {request.headers["proxy-authorization"] for request in site.requests} == {"Basic bWU6cEBzcw=="}


@pytest.mark.parametrize("url", ["proxy.test:80", "ftp://a.test", "http://a.test:99999", "socks5://me:s/cr@a.test"])
def test_bad_proxy_is_refused_without_being_shown(url):
    with pytest.raises(harvester.InputError, match=r"^proxy (must be written|has a host)") as refusal:
        overrides.parse({"proxy": url})
    assert url not in str(refusal.value)


def test_neither_the_api_nor_a_session_takes_a_proxy(web):
    with pytest.raises(harvester.InputError, match="proxy cannot be set here"):
        overrides.untrusted({"proxy": web.address})
    with requests.Session() as session, pytest.raises(harvester.InputError, match="set its `proxies`"):
        harvester.urls(web.address, proxy=web.address, session=session)
