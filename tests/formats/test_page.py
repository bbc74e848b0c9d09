import pytest

from harvester.formats.page import bot_check, links
from tests.formats.files import SITE
from tests.rig.web import BOT_CHECKS


@pytest.mark.parametrize(
    ("name", "html"),
    [
        *BOT_CHECKS.items(),
        ("Cloudflare", "<html><title>Attention Required! | Cloudflare</title>"),
        ("Imperva", '<html><body><iframe id="main-iframe" src="/_Incapsula_Resource?CWUDNSAI=9"></iframe>'),
        ("Anubis", '<html><title>Oh noes!</title><img src="/.within.website/x/cmd/anubis/static/img/reject.webp">'),
    ],
)
def test_bot_check_is_named(name, html):
    assert bot_check(html) == name


@pytest.mark.parametrize(
    "head",
    [
        '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>',
        '<script src="https://1.token.awswaf.com/1/challenge.js"></script>',
        '<script src="/_Incapsula_Resource?SWJIYLWA=1"></script>',
        '<script src="https://js.datadome.co/tags.js"></script><link rel=preconnect href="//ct.captcha-delivery.com/">',
        "<title>On window._cf_chl_opt, window.gokuProps and &lt;script id=anubis_challenge&gt;</title>",
    ],
)
def test_page_that_was_let_through_is_no_bot_check(head):
    assert bot_check(f"<html><head>{head}</head><body><div id=shop></div></body></html>") is None


def test_sitemap_links():
    html = """<!doctype html><base href="/en/"><!-- <link rel=sitemap href=old.xml> --><link rel=sitemaps href=no.xml>
        <LINK HREF='é.xml?a=1&amp;b=2' REL="alternate SiteMap"><link rel=sitemap><a rel=sitemap href=map.html>"""
    assert links(html, f"{SITE}/") == (f"{SITE}/en/", ["é.xml?a=1&b=2"], [])
    assert links("", f"{SITE}/") == (f"{SITE}/", [], [])


def test_feed_links():
    html = """<link rel=alternate type="application/rss+xml" href=a><LINK TYPE="Application/Atom+XML; charset=utf-8"
        REL="home alternate" HREF=b><a type="application/rss+xml" href=c>Feed</a><a href=/feed.xml>Not declared</a>
        <link rel=alternate hreflang=de href=no><link rel=alternate type="text/xml+oembed" href=no>
        <link rel=service.post type="application/atom+xml" href=no><!-- <link type="application/rss+xml" href=no> -->"""
    assert links(html, f"{SITE}/").feeds == ["./a", "./b", "./c"]
