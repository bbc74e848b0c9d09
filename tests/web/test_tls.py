"""Servers that a browser can reach, and certificates whose fault is named."""

import ssl

import pytest
import trustme

import harvester
from tests.rig.web import urlset


@pytest.fixture(scope="module")
def root():
    return trustme.CA()


@pytest.fixture
def read(loopback, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def read(context, trusted):
        site = loopback({"/s.xml": urlset("/a")}, context)
        trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
        return site.paths(harvester.urls(f"{site.root}/s.xml", ca_bundle=tmp_path / "ca.pem", retries=0))

    return read


def server(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


@pytest.fixture(scope="module")
def rsa(root):
    return root.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)


@pytest.mark.parametrize("cipher", ["AES128-GCM-SHA256", "AES256-GCM-SHA384", "AES128-SHA", "ECDHE-RSA-AES256-SHA"])
def test_tls_1_2_with_one_old_cipher(read, root, rsa, cipher):
    context = server(rsa)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    assert read(context, root) == ["/a"]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
@pytest.mark.parametrize(("version", "cipher"), [("TLSv1_1", "AES128-SHA"), ("TLSv1_2", "NULL-SHA256")])
def test_what_no_browser_accepts_is_refused(read, root, rsa, version, cipher):
    context = server(rsa)
    context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
    context.set_ciphers(f"{cipher}:@SECLEVEL=0")
    with pytest.raises(harvester.ReadError, match="cannot connect"):
        read(context, root)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_missing_intermediate_is_named_and_an_unknown_root_is_not(read, root, version):
    intermediate = root.create_child_ca()
    certificate = intermediate.issue_cert("127.0.0.1")
    with_chain = server(certificate)
    alone = server(trustme.LeafCert(certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes(), []))
    with_chain.maximum_version = alone.maximum_version = version

    assert read(with_chain, root) == read(alone, intermediate) == ["/a"]
    with pytest.raises(harvester.ReadError, match="an intermediate certificate is missing") as missing:
        read(alone, root)
    with pytest.raises(harvester.ReadError, match="bad certificate") as unknown:
        read(with_chain, trustme.CA())
    assert missing.value.problems[0].code == "bad-certificate"
    assert "intermediate" not in str(unknown.value)
