"""Answers that could be taken for the next request's, written byte by byte."""

import itertools
import socketserver
import ssl
import threading
import time
import warnings
from contextlib import ExitStack, closing, suppress
from functools import partial

import pytest
import requests
import trustme
import urllib3

import harvester
from harvester.core.settings import Options
from harvester.web.fetch import FetchError
from harvester.web.guard import Guard
from harvester.web.session import adopt
from harvester.web.transport import Transport
from tests.rig.servers import until

HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
PAUSE = 0.05


def ok(body):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


class Server(socketserver.ThreadingTCPServer):
    """`answers` maps a path to bytes and pauses; any other path is echoed. It is also a proxy, to itself."""

    daemon_threads = True

    def __init__(self, answers, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.tls, self.asked, self.open = answers, tls, [], set()
        self.resumed = []
        self.root = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.open.add(self)
        with suppress(OSError):
            self.talk(self.request)
        self.server.open.remove(self)

    def talk(self, sock):
        while request := sock.recv(65536, 2 * (sock is self.request)):  # MSG_PEEK, to tell TLS from HTTP
            if request[0] == 22:
                with self.server.tls.wrap_socket(sock, server_side=True) as wrapped:
                    self.server.resumed.append(wrapped.session_reused)
                    return self.talk(wrapped)
            if sock is self.request:
                sock.recv(len(request))
            method, target = request.decode().split()[:2]
            path = method if method == "CONNECT" else target[target.rindex("/") :]
            self.server.asked.append((path, self))
            usual = b"HTTP/1.1 200 OK\r\n\r\n" if method == "CONNECT" else ok(path.encode())
            for piece in self.server.answers.get(path, [usual]):
                sock.sendall(piece) if isinstance(piece, bytes) else time.sleep(piece)


@pytest.fixture(scope="module")
def tls():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
def serve(tls, monkeypatch):
    """Gives a server, the address of its site by that route, and a function that gets a path's status and body."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")

    def serve(answers, route="http", session=None):
        server = stack.enter_context(Server(answers, tls))
        stack.callback(server.shutdown)
        root = server.root.replace("http", "https") if route in ("https", "tunnel") else server.root
        if route in ("proxy", "tunnel"):
            monkeypatch.setenv(f"{root.partition(':')[0]}_proxy", server.root)
        transport = stack.enter_context(closing(Transport(session and adopt(session, Options())[0])))

        def get(path, seconds=20):
            options, guard = Options(insecure=True), Guard(("127.0.0.1/32",))
            response = transport.get(root + path, {}, options, guard, most=10**6, seconds=seconds)
            with response.body:
                response.body.seek(0)
                return response.cut or response.status, response.body.read()

        return server, root, get

    with ExitStack() as stack:
        yield serve


def connections(server):
    return len({handler for _, handler in server.asked})


routes = pytest.mark.parametrize("route", ["http", "https", "proxy", "tunnel"])


@routes
def test_interim_answers_are_passed_over_and_the_connection_is_kept(serve, route):
    others = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 199 New\r\n\r\n"
    answers = {"/a": [HINTS, PAUSE, others, ok(b"a")], "CONNECT": [HINTS, b"HTTP/1.1 200 OK\r\n\r\n"]}
    server, _, get = serve(answers | {"/same": [b"HTTP/1.1 304 Not Modified\r\n\r\n"]}, route)
    assert [get("/a"), get("/same"), get("/b")] == [(200, b"a"), (304, b""), (200, b"/b")]
    assert connections(server) == 1


@pytest.mark.parametrize(
    "answer",
    [
        itertools.repeat(HINTS),
        itertools.repeat(b"HTTP/1.1 100 Continue\r\n\r\n"),
        [b"HTTP/1.1 101 Go\r\n\r\n", PAUSE, ok(b"a")],
    ],
    ids=["103", "100", "101"],
)
def test_no_final_answer_is_a_failure(serve, answer):
    _, _, get = serve({"/a": answer})
    with pytest.raises(FetchError, match="no final one"):
        get("/a")
    assert get("/b") == (200, b"/b")


@pytest.mark.parametrize(("path", "route"), [("/a", "http"), ("CONNECT", "tunnel")])
def test_dripping_interim_answers_end_at_the_deadline(serve, path, route):
    _, _, get = serve({path: itertools.cycle([HINTS, PAUSE])}, route)
    with pytest.raises(FetchError, match="raise --timeout"):
        get("/a", seconds=0.3)


UNCLEAR = {
    "304 with a body": ([b"HTTP/1.1 304 Same\r\nContent-Length: 41\r\n\r\n", PAUSE, ok(b"bad")], (304, b"")),
    "204 with a body": ([b"HTTP/1.1 204 None\r\nContent-Length: 41\r\n\r\n", PAUSE, ok(b"bad")], (204, b"")),
    "204 in chunks": ([b"HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n"], (204, b"")),
    "beyond the length": ([ok(b"a") + b"more", PAUSE, ok(b"bad")], (200, b"a")),
    "beyond a long body": ([ok(b"a" * 12000) + ok(b"bad")], (200, b"a" * 12000)),
    "late and unannounced": ([b"HTTP/1.1 304 Same\r\n\r\n", PAUSE, b"<urlset/>\n"], (304, b"")),
}


@routes
@pytest.mark.parametrize("case", UNCLEAR)
def test_stray_bytes_never_answer_the_next_request(serve, route, case):
    answer, expected = UNCLEAR[case]
    server, _, get = serve({"/a": answer}, route)
    assert [get("/a"), get("/b")] == [expected, (200, b"/b")]
    assert connections(server) == 2


@pytest.mark.parametrize("route", ["https", "tunnel"])
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_later_connections_to_an_origin_resume_its_tls_session(serve, tls, route, version, monkeypatch):
    monkeypatch.setattr(tls, "maximum_version", version)
    server, _, get = serve({"/a": [b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 1\r\n\r\na"]}, route)
    assert [get("/a") for _ in range(3)] == [(200, b"a")] * 3
    assert server.resumed == [False, True, True]


def test_session_of_an_unchecked_connection_does_not_excuse_a_bad_certificate(serve):
    _, root, _ = serve({}, "https")
    with closing(Transport()) as transport:
        get = partial(transport.get, f"{root}/a", {}, guard=Guard(("127.0.0.1/32",)), most=100, seconds=20)
        assert get(Options(insecure=True)).status == 200
        with pytest.raises(FetchError, match="bad certificate"):
            get(Options())


def test_proxy_that_speaks_tls_has_its_certificate_checked(serve, monkeypatch):
    server, _, get = serve({})
    monkeypatch.setenv("http_proxy", server.root.replace("http", "https"))
    with pytest.raises(FetchError, match="bad certificate"):
        get("/a")
    assert not server.asked


@pytest.mark.parametrize("line", [b"no colon", b": no name", b"Bad Name: 1", b"X-Folded: a\r\n b", b"X-Nul: \0\r"])
def test_odd_header_line_loses_no_other(serve, line):
    answer = b"HTTP/1.1 200 OK\r\nX: 1\r\n%b\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n" % line
    server, _, get = serve({"/a": [answer]})
    assert [get("/a"), get("/b"), connections(server)] == [(200, b"a"), (200, b"/b"), 1]


@pytest.mark.parametrize("head", [b"X: 1\r\n" * 101, b"X: %b\r\n" % (b"1" * 70_000)])
def test_headers_are_bounded(serve, head):
    _, _, get = serve({"/a": [b"HTTP/1.1 200 OK\r\n%bContent-Length: 0\r\n\r\n" % head]})
    with pytest.raises(FetchError, match="got more than"):
        get("/a")


def test_robots_txt_after_early_hints_is_obeyed(serve):
    server, root, _ = serve({"/robots.txt": [HINTS, PAUSE, ok(b"User-agent: *\nDisallow: /\n")]})
    with pytest.raises(harvester.ReadError, match="disallows it"):
        harvester.urls(f"{root}/sitemap.xml")
    with requests.Session() as session, pytest.raises(harvester.ReadError, match="cannot read past HTTP 103"):
        harvester.urls(f"{root}/sitemap.xml", session=session)
    assert {path for path, _ in server.asked} == {"/robots.txt"}


def read(response, **_):
    assert response.content is not None
    return response


class Reading(requests.adapters.HTTPAdapter):
    def send(self, *args, **kwargs):
        return read(super().send(*args, **kwargs))


@pytest.mark.parametrize("reader", ["none", "hook", "adapter"])
def test_session_never_gives_another_requests_answer(serve, reader):
    with requests.Session() as session:
        if reader == "hook":
            session.hooks["response"].append(read)
        if reader == "adapter":
            session.mount("http://", Reading())
        answers = {"/a": [HINTS, PAUSE, ok(b"a")], "/same": UNCLEAR["304 with a body"][0]}
        _, _, get = serve(answers, session=session)
        with pytest.raises(FetchError, match="HTTP 103"):
            get("/a")
        assert [get("/b"), get("/same"), get("/c")] == [(200, b"/b"), (304, b""), (200, b"/c")]


def test_call_leaves_no_connection_no_thread_and_no_warning_filter(serve):
    server, root, _ = serve({}, "https")
    server.answers["/sitemap.txt"] = [ok(f"{root}/page".encode())]
    threads = set(threading.enumerate())
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", urllib3.exceptions.InsecureRequestWarning)
        filters = list(warnings.filters)
        assert harvester.urls(f"{root}/sitemap.txt", insecure=True) == [f"{root}/page"]
        assert (warnings.filters, warned) == (filters, [])
    assert not [one for one in set(threading.enumerate()) - threads if one.name in ("watchdog", "harvester")]
    until(lambda: not server.open)


def test_watchdog_ends_when_idle_and_returns_for_the_next_download(serve):
    _, _, get = serve({"/slow": itertools.cycle([HINTS, PAUSE])})
    threads = set(threading.enumerate())
    get("/a")
    until(lambda: "watchdog" not in {one.name for one in set(threading.enumerate()) - threads})
    with pytest.raises(FetchError, match="raise --timeout"):
        get("/slow", seconds=0.2)


@pytest.mark.parametrize("kind", [urllib3.connection.HTTPConnection, urllib3.connection.HTTPSConnection])
def test_nothing_is_sent_if_urllib3_goes_round_the_guard(serve, monkeypatch, kind):
    server, root, _ = serve({})
    unguarded = urllib3.connection.HTTPConnection._new_conn
    monkeypatch.setattr(kind, "connect", lambda self: setattr(self, "sock", unguarded(self)))
    with pytest.raises(harvester.HarvesterError, match="address guard does not work"):
        harvester.urls(root)
    assert not server.asked
