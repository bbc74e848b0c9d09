import pytest

from harvester.formats.unpack import BLOCK
from tests.formats.files import SITE, A, read, url, urlset

WORDS = {"é": "%C3%A9", "€": "%E2%82%AC", "я": "%D1%8F", "①": "%E2%91%A0"}


@pytest.mark.parametrize(
    ("word", "actual", "declared", "codes"),
    [
        ("€", "cp1252", "ISO-8859-1", set()),
        ("я", "koi8-r", "KOI8-R", set()),
        ("①", "cp932", "Shift_JIS", set()),
        ("я", "utf-16", "UTF-8", set()),
        ("я", "utf-32-be", "UTF-8", set()),
        ("é", "utf-8", "ISO-8859-1", set()),
        ("я", "utf-8", "windows-1251", set()),
        ("é", "utf-8", "UTF-16", {"repaired"}),
        ("é", "utf-8", "unheard-of", {"repaired"}),
        ("é", "cp1252", "UTF-8", {"repaired"}),
    ],
)
def test_bytes_outrank_a_wrong_declaration(word, actual, declared, codes):
    reading = read(urlset(url(f"{SITE}/{word}"), encoding=declared).encode(actual))
    assert (reading.urls, reading.codes) == ([f"{SITE}/{WORDS[word]}"], codes)


def test_http_charset_counts_only_if_the_file_declares_none():
    assert read(f"{SITE}/я".encode("cp1251"), charset="windows-1251").urls == [f"{SITE}/%D1%8F"]
    body = urlset(url(f"{SITE}/я"), encoding="koi8-r").encode("koi8-r")
    assert read(body, charset="windows-1251").urls == [f"{SITE}/%D1%8F"]


def test_mislabelled_utf8_is_noticed_after_the_first_block():
    assert read("\n" * BLOCK + f"{SITE}/é", charset="iso-8859-1").urls == [f"{SITE}/%C3%A9"]


def test_undeclared_cyrillic_is_not_taken_for_western():
    reading = read(f"{SITE}/новости\n{SITE}/я\n{A}\n".encode("cp1251"))
    assert (reading.urls, reading.codes) == ([A], {"repaired", "bad-url"})


def test_escape_that_breaks_its_decoder_is_unreadable():
    assert read(b"\x1b.J\x1bN@", charset="iso-2022-jp-2").codes == {"not-a-sitemap"}
