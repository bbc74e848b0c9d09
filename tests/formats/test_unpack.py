import zlib
from gzip import compress

import pytest

from tests.formats.files import A, B, read, url, urlset

BODY = urlset(url(A), url(B)).encode()
PACKED = {
    "three layers": compress(compress(compress(BODY))),
    "members": compress(BODY[:50]) + compress(b"") + compress(BODY[50:]),
    "deflate": zlib.compress(BODY),
    "text after": compress(BODY) + b"0.02 seconds",
    "blank line before": b"\xef\xbb\xbf\r\n" + compress(BODY),
}


@pytest.mark.parametrize("data", PACKED.values(), ids=PACKED)
def test_packing_is_told_from_the_bytes(data):
    assert read(data) == read(BODY)


def test_layer_over_the_limit_is_unreadable():
    assert read(compress(PACKED["three layers"])).codes == {"too-many-gzip-layers"}


def test_wrong_checksum_gives_no_entries():
    assert read(compress(BODY, 0).replace(b"/b<", b"/c<")) == (None, [], [], {"corrupt-gzip"}, False)


def test_bomb_stops_at_the_limit_and_keeps_what_came_before():
    bomb = compress(compress(BODY.removesuffix(b"</urlset>")) + compress(b" " * 1_000_000) * 5000, 1)
    assert read(bomb, max_bytes=1_000_000) == ("urlset", [{"url": A}, {"url": B}], [], {"too-large"}, False)


def test_file_of_exactly_the_limit_is_whole():
    assert read(compress(BODY), max_bytes=len(BODY)).whole
