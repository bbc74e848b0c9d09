import io
import tracemalloc
import zlib
from gzip import compress

import brotli
import pytest
import zstandard
from zstandard import compress as zstd

from harvester.core.settings import MIB
from harvester.formats.notes import Notes
from harvester.formats.unpack import unpack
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


CODED = {
    "br": (brotli.compress(BODY), ["br"]),
    "br around gzip": (brotli.compress(compress(BODY)), ["br"]),
    "gzip around br": (compress(brotli.compress(BODY)), ["br", "gzip"]),
    "text labelled br": (BODY, ["br"]),
    "zstd": (zstd(BODY), ["zstd"]),
    "zstd with no label": (zstd(BODY), []),
    "zstd frames": (b"\x50\x2a\x4d\x18\1\0\0\0x" + zstd(BODY[:50]) + zstd(b"") + zstd(BODY[50:]) + b"0.02 s", []),
}
MANY = urlset(*(url(f"{A}/{n**3}") for n in range(30_000))).encode()
PACKERS = {"br": lambda data: brotli.compress(data, quality=2), "zstd": zstd}


@pytest.mark.parametrize(("data", "codings"), CODED.values(), ids=CODED)
def test_brotli_and_zstandard(data, codings):
    assert read(data, codings=codings) == read(BODY)


@pytest.mark.parametrize("coding", PACKERS)
def test_other_codings_have_the_caps_and_the_faults_of_gzip(coding):
    pack, pages = PACKERS[coding], read(MANY).urls
    packed = pack(MANY)
    assert read(packed, codings=[coding], max_bytes=len(MANY)) == read(MANY)
    assert read(packed, codings=[coding], max_bytes=len(MANY) - 1).codes == {"too-large"}
    cut = read(packed[: len(packed) // 2], codings=[coding])
    assert cut.codes == {"truncated"} and cut.urls and cut.urls == pages[: len(cut.urls)]
    assert read(packed[:4] + b"\xff" * 99 + packed, codings=[coding]).codes == {"corrupt-gzip"}
    assert read(pack(PACKED["three layers"]), codings=[coding]).codes == {"too-many-gzip-layers"}


def test_bomb_of_any_coding_is_refused_in_little_memory():
    stream = brotli.Compressor(quality=2)
    bombs = {
        "gzip": compress(bytes(MIB)) * 200,
        "br": b"".join(stream.process(bytes(MIB)) for _ in range(200)) + stream.finish(),
        "zstd": zstd(bytes(200 * MIB)),
    }
    for coding, bomb in bombs.items():
        notes = Notes()
        tracemalloc.start()
        try:
            size = sum(map(len, unpack(io.BytesIO(bomb), 100 * MIB, 3, notes, [coding])))
            assert tracemalloc.get_traced_memory()[1] < 10 * MIB
        finally:
            tracemalloc.stop()
        assert (size, notes.loss[0]) == (100 * MIB, "too-large")


@pytest.mark.parametrize(("window_log", "codes"), [(23, set()), (24, {"corrupt-gzip"})])
def test_zstandard_window_is_at_most_that_of_http(window_log, codes):
    parameters = zstandard.ZstdCompressionParameters(window_log=window_log)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    assert read(stream.compress(BODY) + stream.flush()).codes == codes
