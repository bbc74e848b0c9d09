import io
import time
from functools import partial

import pytest
import urllib3

from harvester.core.settings import Options
from harvester.web.answer import read_headers
from harvester.web.fetch import FetchError, Response
from harvester.web.guard import Guard
from harvester.web.routes import Route, proxy_for
from harvester.web.transport import Transport


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("2", 2), ("1.5", 1.5), ("-1", 0), ("soon", 0), ("\u0662", 0), ("Mon, 05 Jan 2026 10:00:30 GMT", 30)],
)
def test_retry_after(value, seconds):
    headers = urllib3.HTTPHeaderDict({"Retry-After": value, "Date": "Mon, 05 Jan 2026 10:00:00 GMT"})
    assert Response("http://a.test/", 429, headers, None).retry_after == seconds


@pytest.mark.parametrize("status", [202, 301, 503])
@pytest.mark.parametrize("date", ["Mon Jan  5 10:00:30 2026", "Mon, 05 Jan 2026 10:00:30", "5 Jan 2026 10:00:30 -0000"])
def test_retry_after_with_no_zone_is_utc_wherever_the_worker_is(status, date):
    headers = urllib3.HTTPHeaderDict({"Retry-After": date, "Date": "Mon, 05 Jan 2026 10:00:00 GMT"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "WEST+8")
        time.tzset()
        seconds = Response("http://a.test/", status, headers, None).retry_after
    time.tzset()
    assert seconds == 30


def test_route_is_not_sent(loopback, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site = loopback({"/app": "hello"})
    Transport().get(f"{site.root}/app#/one", {}, Options(), Guard(("127.0.0.1/32",)), most=100, seconds=30)
    assert site.asked == ["/app"]


def test_connection_kept_open_for_one_site_is_not_lent_to_another(loopback, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site = loopback({"/": "hello"})
    get = Transport().get
    response = get(f"{site.root}/", {}, Options(), Guard(("127.0.0.1/32",)), most=100, seconds=30)
    assert (response.status, response.cut) == (200, None)
    with pytest.raises(FetchError, match="not a public address"):
        get(f"{site.root}/", {}, Options(), Guard(), most=100, seconds=30)
    assert len(site.requests) == 1


def test_proxy_variables_are_read_at_each_request(monkeypatch):
    monkeypatch.setenv("no_proxy", "near.test")
    for proxy in ("one.test:1", "two.test:2"):
        monkeypatch.setenv("https_proxy", proxy)
        assert (proxy_for("https://far.test/"), proxy_for("https://www.near.test/")) == (f"http://{proxy}", None)


def test_header_values_are_unfolded_and_fit_to_be_sent_back():
    head = b'ETag : "a\0b\rc" \r\nLink: one,\r\n\ttwo\nlink: three\r\n\r\nBody: no'
    headers = read_headers(io.BytesIO(head))
    assert list(headers.items()) == [("ETag", '"a b c"'), ("Link", "one, two"), ("Link", "three")]


def test_connection_is_not_used_again_for_another_address(loopback):
    site, transport = loopback({"/": "hello"}), Transport()
    get = partial(transport.get, f"{site.root}/", {}, Options(), Guard(("127.0.0.0/8",)), most=100, seconds=30)
    assert get(route=Route(addresses=("127.0.0.1",))).status == 200
    with pytest.raises(FetchError, match="cannot connect"):
        get(route=Route(addresses=("127.0.9.1",)))
    assert len(site.requests) == 1
