import pytest

from harvester.core.settings import Options
from harvester.crawl.limits import limits_of, registered_domain


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("example.com", "example.com"),
        ("a.b.example.com.", "example.com"),
        ("shop.example.co.uk", "example.co.uk"),
        ("someone.github.io", "github.io"),
        ("shop1.platform.test", "platform.test"),
        ("www.example.xn--55qx5d.cn", "example.xn--55qx5d.cn"),
        ("k12.ca.us", "k12.ca.us"),
        ("localhost", "localhost"),
    ],
)
def test_registered_domain(host, domain):
    assert registered_domain(host) == domain


@pytest.mark.parametrize(
    ("host", "address", "servers"),
    [
        ("www.a.test", None, ["domain:a.test"]),
        ("www.a.test", "::ffff:192.0.2.1", ["domain:a.test", "address:192.0.2.1"]),
        ("192.0.2.1", None, ["address:192.0.2.1"]),
        ("[2001:db8::1]", "2001:db8::1", ["address:2001:db8::1"]),
    ],
)
def test_what_a_request_counts_against(host, address, servers):
    assert limits_of(host, address, Options(), 0) == [(f"host:{host}", 2), *((name, 16) for name in servers)]


@pytest.mark.parametrize(
    ("options", "most"), [({"per_host": 40}, 40), ({"per_host": 40, "per_server": 20}, 20), ({"per_server": 1}, 1)]
)
def test_only_the_default_gives_way_to_per_host(options, most):
    assert limits_of("a.test", None, Options(**options), 0)[1].most == most
