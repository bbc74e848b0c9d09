"""Web Bot Auth, as the verifier of http-message-signatures judges it, given only the published directory."""

import base64
import json
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from http_message_signatures import HTTPMessageVerifier, InvalidSignature, MappingKeyResolver, algorithms

from harvester.core.errors import InputError
from harvester.core.settings import Signing
from harvester.web import identity
from harvester.web.signatures import Signer
from tests.rig.fleet import HARVESTER, harvester
from tests.rig.servers import free_port, until
from tests.rig.web import PAGE, redirect, urlset

AGENT = "https://bot.example.com"


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("signing") / "bot.pem"
    directory = json.loads(harvester("signing-key", path, check=True).stdout)
    public = {jwk["kid"]: Ed25519PublicKey.from_public_bytes(decoded(jwk["x"])) for jwk in directory["keys"]}
    keys = MappingKeyResolver(public_keys=public, private_keys={})
    verifier = HTTPMessageVerifier(signature_algorithm=algorithms.ED25519, key_resolver=keys)
    flags = ("--signing-key", path, "--signature-agent", AGENT)
    return SimpleNamespace(path=path, directory=directory, verify=verifier.verify, flags=flags)


def assert_signed(key, *sites):
    nonces = []
    for request in (request for site in sites for request in site.requests):
        (result,) = key.verify(SimpleNamespace(method="GET", url=request.url, headers=request.headers))
        assert list(result.covered_components)[:-1] == ['"@authority"', '"signature-agent"']
        assert (result.parameters["tag"], request.headers["Signature-Agent"]) == ("web-bot-auth", f'"{AGENT}"')
        assert result.parameters["expires"] - result.parameters["created"] == 300
        nonces.append(result.parameters["nonce"])
    assert all(site.requests for site in sites) and len(set(nonces)) == len(nonces)


@pytest.fixture
def sites(web):
    cdn = web.site({"/1.xml": redirect("/2.xml"), "/2.xml": lambda _: urlset(f"{site.root}/a")})
    site = web.site({"/sitemap.xml": redirect(f"{cdn.root}/1.xml"), "/a": PAGE})
    return site, cdn


@pytest.mark.parametrize("who", ["harvest", "worker", "stock worker", "check"])
def test_every_hop_is_signed_and_the_key_stays_out_of_redis(new_fleet, key, sites, who):
    fleet, (site, cdn) = new_fleet(), sites
    if who == "check":
        fleet.command("check", site.root, "--pages", *key.flags)
        assert site.asked[-1] == "/a"
    elif who == "harvest":
        fleet.command("harvest", site.root, "--workers", 1, *key.flags, check=True)
    elif who == "worker":
        fleet.worker(*key.flags)
        assert fleet.harvest(site).urls == 1
    else:
        variables = fleet.env | {"HARVESTER_SIGNING_KEY": str(key.path), "HARVESTER_SIGNATURE_AGENT": AGENT}
        stock = ["worker", "harvester", "--serializer", "json", "--worker-class", "rq.SimpleWorker"]
        fleet.spawn(Path(sys.executable).with_name("rq"), *stock, "--url", fleet.redis.url, env=variables)
        assert fleet.harvest(site).urls == 1
    assert cdn.asked == ["/robots.txt", "/1.xml", "/2.xml"]
    assert_signed(key, site, cdn)
    with pytest.raises(InvalidSignature):
        key.verify(SimpleNamespace(method="GET", url=site.root + "/", headers=cdn.requests[0].headers))

    fleet.redis.client.config_set("rdbcompression", "no")
    stored = b"".join(fleet.redis.client.dump(name) or b"" for name in fleet.all_keys())
    assert key.path.read_bytes().splitlines()[1] not in stored and b"bot.pem" not in stored


def test_serve_publishes_a_signed_directory_that_needs_no_token(new_fleet, key):
    fleet, session = new_fleet(), requests.Session()
    session.trust_env = False
    for flags, authority in [(key.flags, AGENT), (key.flags[:2], "https://asked.example")]:
        port = free_port()
        server = fleet.spawn(HARVESTER, "serve", "--port", port, "--api-token", "t", *flags, stderr=subprocess.PIPE)
        until(lambda server=server: "serving at" in server.stderr.readline())
        response = session.get(f"http://127.0.0.1:{port}{identity.DIRECTORY_PATH}", headers={"Host": "asked.example"})
        assert response.json() == key.directory and "d" not in key.directory["keys"][0]
        assert response.headers["Content-Type"] == "application/http-message-signatures-directory+json"
        assert response.headers["Cache-Control"] == "max-age=86400"
        response.request.url = authority + identity.DIRECTORY_PATH
        (result,) = key.verify(response, body=response.content)
        assert list(result.covered_components)[:-1] == ['"@authority";req', '"content-digest"']
        assert result.parameters["tag"] == "http-message-signatures-directory"


def test_key_id_is_the_thumbprint_that_rfc_8037_gives():
    private = Ed25519PrivateKey.from_private_bytes(decoded("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"))
    assert Signer(private).key_id == "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"


def test_key_is_private_and_never_overwritten(key):
    before = key.path.read_bytes()
    again = harvester("signing-key", key.path)
    assert (again.returncode, key.path.read_bytes(), stat.S_IMODE(key.path.stat().st_mode)) == (2, before, 0o600)


def test_given_host_is_signed_and_a_given_signature_is_kept(key, monkeypatch):
    monkeypatch.setattr(identity, "_signer", identity.signer_of(Signing(str(key.path), AGENT)))
    headers = identity.signed("https://staging.test/a", {"Host": "www.test"})
    assert key.verify(SimpleNamespace(method="GET", url="https://www.test/a", headers=headers))
    assert identity.signed("https://shop.test/", {"Signature": "own"}) == {"Signature": "own"}


@pytest.mark.parametrize(
    ("file", "agent", "cause"),
    [
        ("KEY", "", "needs --signature-agent"),
        ("", AGENT, "needs --signing-key"),
        ("KEY", "http://bot.example.com", "must be an https site"),
        ("KEY", f"{AGENT}/about", "with no path"),
        ("/no/such.pem", AGENT, "cannot read"),
        (__file__, AGENT, "holds no Ed25519 private key"),
        ("-----BEGIN PRIVATE KEY-----\nMC4C", AGENT, "not the key itself$"),
    ],
    ids=range(7),
)
def test_bad_setting_names_its_cause(key, file, agent, cause):
    with pytest.raises(InputError, match=cause):
        identity.assume(Signing(str(key.path) if file == "KEY" else file, agent))
