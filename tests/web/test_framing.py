"""However a server frames a sitemap, every stored URL is one that the sitemap listed."""

import gzip
import os
import random
import re
import time

import pytest
import requests

import harvester
from tests.rig.fleet import codes
from tests.rig.web import Reply, urlset

SITES = int(os.environ.get("TEST_FRAMINGS", 250))
MALFORMED = [b"no colon", b": no name", b"Bad Name: 1", "\u2018x-allow\u2019: *".encode(), b"X(1): 2", b"\0"]
FOLDED = [b"X-Folded: a\r\n b", b"X-Folded:\r\n\tContent-Length: 1", b" stray", b"X-Nul: \0"]
CHUNKED = [b"Transfer-Encoding: chunked", b"transfer-encoding:Chunked", b"Transfer-Encoding:\r\n identity, chunked"]
UNANNOUNCED = [b"Transfer Encoding: chunked", b"X: 1\rTransfer-Encoding: chunked", b"X: 1", b"X: 1\r\n\r\nY: 2"]


def in_chunks(body, chance, error=0):
    """Cut anywhere. One chunk's size is off by `error`."""
    cuts = sorted({0, len(body), *(chance.randrange(len(body)) for _ in range(chance.randrange(8)))})
    parts = [body[start:end] for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    sizes = list(map(len, parts))
    wrong = chance.randrange(len(parts))
    sizes[wrong] = max(1, sizes[wrong] + error)
    form = chance.choice([b"%x", b"%X", b"%04x", b"%x;note=1"])
    return b"".join(form % size + b"\r\n%b\r\n" % part for size, part in zip(sizes, parts, strict=True)) + b"0\r\n\r\n"


def is_in_chunks(body):
    size = re.match(rb"([0-9a-fA-F]+)(?:;.*)?\r\n", body)
    rest = size and body[size.end() + int(size[1], 16) :]
    return bool(rest and rest.startswith(b"\r\n") and (not int(size[1], 16) or is_in_chunks(rest[2:])))


def sent(*pieces, stays_open=0):
    def route(_request):
        def body():
            for piece in pieces:
                yield piece if isinstance(piece, bytes) else time.sleep(piece) or b""
            time.sleep(stays_open)

        return Reply(body(), status=0)

    return route


def framed(root, chance):
    """The paths that a sitemap lists, a route that sends it oddly, and whether all of it must be read."""
    paths = [f"/{chance.getrandbits(40):x}/page{number}" for number in range(chance.randrange(1, 12))]
    newline, is_xml, is_packed = chance.choice(["\n", "\r\n"]), chance.random() < 0.5, chance.random() < 0.4
    text = urlset(*paths) if is_xml else "\n".join(f"ROOT{path}" for path in paths) + chance.choice(["", "\n"])
    plain = text.replace("ROOT", root).replace("\n", newline).encode()
    body = gzip.compress(plain) if is_packed else plain

    kind = chance.choice(["length", "short", "long", "chunks", "twice", "unannounced", "wrong size", "cut chunks"])
    is_whole = True
    if kind in ("length", "short", "long"):
        longer = chance.choice([len(body) + chance.randrange(1, 50), max(len(plain), len(body) + 1)])
        declared = {"length": len(body), "short": chance.randrange(len(body)), "long": longer}[kind]
        header = b"Content-Length: %d" % declared
        is_whole = kind == "length" or is_packed or (kind == "short" and is_xml)
    else:
        header = chance.choice(UNANNOUNCED if kind == "unannounced" else CHUNKED)
        error = chance.choice([-9, -2, -1, 1, 2, 3, 4, 5, 6, 12, 40, 5000]) if kind == "wrong size" else 0
        body = in_chunks(in_chunks(body, chance) if kind == "twice" else body, chance, error)
        if error and is_in_chunks(body):  # by chance it is a sound framing of another file, which no client can tell
            return framed(root, chance)
        body = body[: chance.randrange(len(body))] if kind == "cut chunks" else body
        is_whole = kind not in ("wrong size", "cut chunks")

    lines = chance.sample(MALFORMED + FOLDED, chance.randrange(4))
    lines.insert(len(lines) if kind == "unannounced" else chance.randint(0, len(lines)), header)
    lines += [b"Content-Encoding: gzip"] * (is_packed and chance.random() < 0.5)
    whole = b"HTTP/1.1 200 OK\r\nServer: odd\r\n%b\r\n\r\n%b" % (b"\r\n".join(lines), body)
    stays_open = 0 if kind == "unannounced" else chance.choice([0, 0, 0.4])
    return paths, sent(whole, stays_open=stays_open), is_whole, whole


def test_every_stored_url_was_listed(fleet, web):
    cases = {}
    for seed in range(SITES):
        site = web.site()
        paths, site.files["/s.xml"], is_whole, whole = framed(site.root, random.Random(seed))
        cases[site.root] = site, paths, is_whole, whole
    summaries = fleet.harvest_all([f"{root}/s.xml" for root in cases], ignore_robots=True, scope="any")
    assert len(summaries) == SITES
    for summary in summaries:
        site, paths, is_whole, whole = cases[summary.site]
        stored = fleet.pages(site)
        assert set(stored) <= set(paths), whole
        assert (summary.state == "complete") <= (stored == sorted(paths)), whole
        assert is_whole <= (summary.state == "complete"), (whole, summary.problems)


def head(*lines):
    return b"HTTP/1.1 200 OK\r\n%b\r\n\r\n" % b"\r\n".join(lines)


ROOT = "http://framed.test"
XML = urlset("/a", "/bb").replace("ROOT", ROOT).encode() + b" " * 300
TEXT = f"{ROOT}/a\n{ROOT}/bb".encode()
PACKED = gzip.compress(XML)
# The first size is three too large, and the second chunk's content then passes for a size.
SWALLOWED = b"%x\r\n%b\r\n1\r\n4\r\n2\r\n/c\r\n0\r\n\r\n" % (len(TEXT) + 3, TEXT)
BOTH = ["/a", "/bb"]


def sized(length, body, pause=None, **more):
    pieces = [body] if pause is None else [body[:length], pause, body[length:]]
    return sent(head(b"Content-Length: %d" % length) + pieces[0], *pieces[1:], **more)


CASES = {
    "malformed header": (sent(head(b"a b: c", b"Content-Length: %d" % len(XML)), XML), BOTH, ["bad-header"]),
    "folded header": (sent(head(b"A: b\r\n c", b"Content-Length: %d" % len(XML)), XML), BOTH, []),
    "two lengths": (sent(head(b"Content-Length: 9999", b"Content-Length: 9"), PACKED), BOTH, ["wrong-length"]),
    "gzip, unpacked length": (sized(len(XML), PACKED, stays_open=60), BOTH, ["wrong-length"]),
    "gzip, too long": (sized(9999, PACKED), BOTH, ["wrong-length"]),
    "gzip, too short": (sized(30, PACKED), BOTH, ["wrong-length"]),
    "gzip, and a late rest": (sized(30, PACKED, pause=0.02), BOTH, ["wrong-length"]),
    "gzip without its checksum": (sized(len(PACKED), PACKED[:-8]), BOTH, ["connection-lost"]),
    "gzip with a wrong checksum": (sized(9999, PACKED[:-8] + bytes(8)), [], ["connection-lost"]),
    "XML, too short": (sized(100, XML), BOTH, ["wrong-length"]),
    "text, too short": (sized(len(TEXT) - 1, TEXT), ["/a"], ["truncated"]),
    "text, and a late rest": (sized(len(TEXT) - 1, TEXT, pause=0.02), ["/a"], ["truncated"]),
    "text, and a line end": (sized(len(TEXT), TEXT + b"\r\n"), BOTH, []),
    "text that starts with a count": (sized(len(TEXT) + 3, b"2\r\n" + TEXT), BOTH, ["bad-url"]),
    "chunk that swallows a size": (sent(head(CHUNKED[0]), SWALLOWED), ["/a"], ["connection-lost"]),
    "chunk that swallows a CR": (sent(head(CHUNKED[0]), b"6\r\nhttp:\r\n1\r\n/\r\n0\r\n\r\n"), [], ["connection-lost"]),
    "trailers": (sent(head(CHUNKED[0]), b"%x\r\n%b\r\n0\r\nSum: 1\r\n\r\n" % (len(TEXT), TEXT)), BOTH, []),
    "data after the last chunk": (
        sent(head(CHUNKED[0]), SWALLOWED.replace(b"\n4", b"\n0")),
        ["/a"],
        ["connection-lost"],
    ),
    "unannounced chunks": (sent(head(b"X: 1"), in_chunks(TEXT, random.Random(5))), BOTH, ["repaired"]),
}


@pytest.mark.parametrize("case", CASES)
def test_repair_is_reported_and_its_look_alike_gets_none(web, case):
    route, paths, problems = CASES[case]
    site, found = web.site({"/s.xml": route}, ROOT), []
    try:
        urls = harvester.urls(f"{ROOT}/s.xml", proxy=web.address, retries=0, on_problem=found.append)
    except harvester.ReadError as error:
        urls, found = [], error.problems
    assert (site.paths(urls), sorted(problem.code for problem in found)) == (paths, problems)


def test_malformed_header_of_a_redirect_is_reported_without_its_value(fleet, web):
    moved = Reply(status=301, headers={"Set Cookie": "secret", "Location": "/s.xml"})
    summary = fleet.harvest(web.site({"/sitemap.xml": moved, "/s.xml": urlset("/a")}))
    assert (summary.urls, codes(summary)) == (1, ["bad-header"])
    assert summary.problems[0].message.endswith("'Set Cookie'")


def test_robots_txt_is_read_past_a_short_length_and_its_repairs_fail_no_site(fleet, web):
    site = web.site({"/s.xml": urlset("/a")})
    text = f"User-agent: *\nSitemap: {site.root}/s.xml".encode()
    site.files["/robots.txt"] = sized(len(text) - 3, text)
    summary = fleet.harvest(site)
    assert (summary.urls, codes(summary)) == (1, ["wrong-length"])
    summary = fleet.harvest(web.site({"/robots.txt": Reply("User-agent: *", headers={"Bad Name": "1"})}))
    assert (summary.state, codes(summary)) == ("no-sitemap", ["bad-header"])


def test_session_that_loses_the_headers_gives_no_damaged_url(loopback):
    site = loopback()
    body = in_chunks(f"{site.root}/a\n{site.root}/bb\n".encode(), random.Random(5))
    site.files["/s.txt"] = sent(head(b"no colon", b"Transfer-Encoding: chunked"), body)
    with requests.Session() as session:
        session.trust_env = False
        assert site.paths(harvester.urls(f"{site.root}/s.txt", session=session, on_problem=print)) == BOTH
