import pytest

from harvester.formats import urls

BASE = "https://www.shop.test/maps/s.xml"


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("\xa0 HTTP://Shop.TEST:80/A/../B c#top\n", "http://shop.test/B%20c"),
        ("https://shop.test", "https://shop.test/"),
        ("https://shop.test/a/?z=%2f&a=%2F", "https://shop.test/a/?z=%2f&a=%2F"),
        ("https://bücher.test/ü", "https://xn--bcher-kva.test/%C3%BC"),
        ("/a", "https://www.shop.test/a"),
        ("a.html", "https://www.shop.test/maps/a.html"),
        ("two words/a", "https://www.shop.test/maps/two%20words/a"),
        ("../a?to=http://b.test", "https://www.shop.test/a?to=http://b.test"),
        ("//cdn.test/a", "https://cdn.test/a"),
        ("shop.test/a", "https://shop.test/a"),
        ("Shop.test:8443", "https://shop.test:8443/"),
        ("blog.shop.test/a", "https://blog.shop.test/a"),
        ("www.other.test/a", "https://www.other.test/a"),
    ],
)
def test_url_has_one_spelling(text, normal):
    assert urls.normalize(text, BASE) == normal


@pytest.mark.parametrize(
    "text",
    [
        *("", "None", "N/A", "#top", "Page not found.", "{{ page.url }}", "${base}/a", "{{site}}/a", '"http://a.test"'),
        *("mailto:a@shop.test", "javascript:go()", "ftp://shop.test/a", "http//shop.test/a", "://shop.test/a"),
        *("http://", "http://a b/", "http://shop.test:99999/", "http://shop.test/\ufffd", "http://shop.test/a</loc>"),
    ],
)
def test_what_is_no_web_url_is_dropped(text):
    assert urls.normalize(text, BASE) is None


def test_site_host_is_known_in_a_file_kept_elsewhere():
    assert urls.normalize("shop.test/a", "http://cdn.test/s.xml", "https://shop.test") == "http://shop.test/a"


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("https://u:p@shop.test/a/b?c/d", ("https://shop.test", "shop.test", 443)),
        ("http://[::1]/", ("http://[::1]", "[::1]", 80)),
        ("http://[::1]:81/", ("http://[::1]:81", "[::1]", 81)),
    ],
)
def test_origin_host_and_port(url, parts):
    assert (urls.origin(url), urls.host(url), urls.port(url)) == parts
