import pytest

from harvester.core.errors import InputError
from tests.export.folder import pages

BASES = ("https://example.org", "https://example.net/")


def test_each_host_has_a_set_in_a_subfolder(folder):
    origins = {"a.test": "https://a.test", "a.test+http": "http://a.test", "b.test:81": "http://b.test:81"}
    origins |= {"xn--bcher-kva.test": "https://xn--bcher-kva.test", "[2001:db8::1]": "http://[2001:db8::1]"}
    folder.export(
        f"{origin}/page/{page}".replace("xn--bcher-kva", "Bücher") for page in "ab" for origin in origins.values()
    )
    assert sorted(path.name for path in folder.path.iterdir()) == sorted(origins)
    for name, origin in origins.items():
        assert (folder / name).urls() == pages("ab", origin)
        assert list((folder / name).children()) == [f"{origin}/sitemap-1.xml"]


@pytest.mark.parametrize("host", ["..", ".", "%2e%2e", ".git", "a..b", "-rf", "$(x)", "a" * 300])
def test_a_host_that_is_no_name_never_becomes_a_path(folder, host):
    folder.export([f"https://{host}/a", "https://a.test/", "https://b.test/"])
    assert [line for line, _ in folder.warnings] == [1]
    assert sorted(path.name for path in folder.path.iterdir()) == ["a.test", "b.test"]
    assert list(folder.path.parent.iterdir()) == [folder.path]


def test_a_set_stays_where_it_is_as_hosts_come_and_go(folder):
    folder.export(["https://a.test/1"])
    folder.export(["https://a.test/2", "https://b.test/2"])
    folder.export(["https://b.test/3"])
    assert (folder.urls(), (folder / "b.test").urls()) == (["https://a.test/2"], ["https://b.test/3"])


@pytest.mark.parametrize("sitemap_url", ["/maps", "https://example.org/maps/"])
def test_no_other_name_appears_under_a_base_url(folder, sitemap_url):
    first = {
        "url": "http://inner.test:8000/a",
        "alternates": {"de": "https://later.test/de", "fr": "https://example.net/fr"},
        "images": [{"loc": "https://cdn.test/a.png", "license": "http://inner.test:8000/terms"}],
    }
    folder.export(
        [first, "https://later.test/b", "/c", "https://example.org/c"], base_url=BASES, sitemap_url=sitemap_url
    )
    for name, other in (("example.org", "example.net"), ("example.net", "example.org")):
        assert (folder / name).urls() == [f"https://{name}/{page}" for page in "abc"]
        assert f"https://{name}/maps/sitemap-index.xml" in folder.announced
        written = b"".join((folder / name).files().values()).decode()
        assert [host for host in (other, "inner.test", "later.test", "cdn.test") if host in written] == ["cdn.test"]


def test_sitemap_url_says_where_the_folder_is_served(folder):
    (folder / "one").export(pages("a"), sitemap_url="https://cdn.test/maps")
    assert list((folder / "one").children()) == ["https://cdn.test/maps/sitemap-1.xml"]
    folder.export(["https://a.test/", "https://b.test/"], sitemap_url="https://cdn.test/maps")
    assert list((folder / "b.test").children()) == ["https://cdn.test/maps/b.test/sitemap-1.xml"]


def test_another_hosts_set_is_not_overwritten(folder):
    folder.export(["https://a.test/1"])
    before = folder.files()
    with pytest.raises(InputError, match=r"holds the set of https://a\.test"):
        folder.export(["https://b.test/1"])
    assert folder.files() == before


@pytest.mark.parametrize(("first", "second"), [("http", "https"), ("https", "http")])
def test_a_set_stays_where_it_is_as_schemes_come_and_go(folder, first, second):
    folder.export([f"{first}://a.test/1", "https://b.test/"])
    folder.export([f"{first}://a.test/2", f"{second}://a.test/2"])
    folder.export([f"{second}://a.test/3"])
    assert (folder / "a.test").urls() == [f"{first}://a.test/2"]
    assert (folder / f"a.test+{second}").urls() == [f"{second}://a.test/3"]


def test_a_base_url_replaces_the_origin_within_text(folder):
    image = {
        "loc": "https://cdn.test/a.png",
        "caption": "See http://in.test:81/a, http://in.test.org or http://in.test.",
    }
    folder.export([{"url": "http://in.test:81/a", "images": [image]}], base_url=BASES[:1])
    assert b"See https://example.org/a, http://in.test.org or https://example.org.<" in folder.read("sitemap-1.xml")
