"""What Scrapy's middlewares, extensions and settings expect of a download."""

import gzip

import pytest
from scrapy import Request, signals
from scrapy.exceptions import StopDownload
from scrapy.http import HtmlResponse, JsonResponse, Response, TextResponse, XmlResponse

from spongescrapy.errors import UsageError
from spongescrapy.net.dialer import local_address
from spongescrapy.web.exchange import FetchError
from tests.net.rig import RawServer, Rig, always, sized
from tests.support.site import Answer, document, html


@pytest.mark.parametrize(
    ("media_type", "body", "kind"),
    [
        ("text/html; charset=latin-1", b"<p>caf\xe9", HtmlResponse),
        ("TEXT/HTML", b"<p>", HtmlResponse),
        ("text/plain", b"User-agent: *", TextResponse),
        ("application/json", b"{}", JsonResponse),
        ("application/xml", b"<a/>", XmlResponse),
        ("image/png", b"\x89PNG\r\n\x1a\n", Response),
    ],
)
def test_a_response_has_the_class_of_its_decoded_body(site, media_type, body, kind):
    packed = Answer(gzip.compress(body), headers={"Content-Type": media_type, "Content-Encoding": "gzip"})
    response = Rig().fetch(site({"/": packed}).url())
    assert (type(response), response.body, str(response.ip_address)) == (kind, body, "127.0.0.1")
    if b"caf" in body:
        assert response.css("p::text").get() == "café"


def test_a_requests_own_method_body_and_headers_go_out(site):
    server, rig = site({"/": html()}), Rig(http={"user_agent": "Job/1"})
    headers = {"User-Agent": "Own/1", "Host": "inner.example", "X-Twice": ["a", "b"], "Content-Length": "99"}
    response = rig.run(rig.send(Request(server.url(), method="POST", body=b"q=\xff", headers=headers)))
    [asked] = server.log
    assert (asked.method, asked.body, asked.headers.get_all("X-Twice")) == ("POST", b"q=\xff", ["a", "b"])
    assert (asked.headers.get_all("User-Agent"), asked.headers.get_all("Host")) == (["Own/1"], ["inner.example"])
    assert response.meta["exchange"].request_body == b"q=\xff"


@pytest.mark.parametrize("cookies", [{"lang": "de"}, [{"name": "lang", "value": b"de"}]])
def test_a_requests_own_cookies_replace_and_join_the_jars(site, cookies):
    pages = {"/a": html(headers={"Set-Cookie": "lang=en"}), "/b": html(headers={"Set-Cookie": "id=1"}), "*": html()}
    server, rig = site(pages), Rig()

    async def visit():
        for request in (Request(server.url(path), cookies=cookies if path == "/c" else None) for path in paths):
            await rig.send(request)

    paths = ["/a", "/b", "/c", "/d"]
    rig.run(visit())
    assert [sorted(asked.headers["Cookie"].split("; ")) for asked in server.log[2:]] == [["id=1", "lang=de"]] * 2


def test_a_cookie_for_another_domain_is_not_sent(site, caplog):
    server, rig = site({"/": html()}), Rig()
    rig.run(rig.send(Request(server.url(), cookies=[{"name": "a", "value": "1", "domain": "other.example"}])))
    assert server.log[0].headers["Cookie"] is None
    assert "request.cookies is not sent" in caplog.text


def test_the_bind_address_is_where_connections_come_from():
    def tell_peer(connection):
        connection.request()
        connection.send(sized(connection.socket.getpeername()[0].encode()))

    with RawServer(tell_peer) as server:
        for url in (server.url, server.url.replace("127.0.0.1", "localhost")):
            assert Rig(settings={"DOWNLOAD_BIND_ADDRESS": "127.0.0.7"}).fetch(url).body == b"127.0.0.7"


@pytest.mark.parametrize("setting", [("127.0.0.1",), 5, ("127.0.0.1", "port")])
def test_a_bind_address_that_cannot_be_used_is_refused(setting):
    with pytest.raises(UsageError, match="DOWNLOAD_BIND_ADDRESS cannot be"):
        local_address(setting)


def test_a_body_past_the_warn_size_is_logged(site, caplog):
    server = site({"/small": document("x" * 10), "/large": document("x" * 11)})
    Rig(settings={"DOWNLOAD_WARNSIZE": 10}).fetch_all(server.url("/small"), server.url("/large"))
    assert caplog.messages == [f"{server.url('/large')} has 11 bytes, more than DOWNLOAD_WARNSIZE (10)."]


def test_listeners_hear_of_headers_and_bytes():
    rig, heard = Rig(), []

    def on_headers(headers, body_length, request):
        heard.append((headers["X-A"], body_length, request.url))

    def on_bytes(data):
        heard.append(data)

    rig.signals.connect(on_headers, signals.headers_received)
    rig.signals.connect(on_bytes, signals.bytes_received)
    with RawServer(always(sized(b"x" * 300_000, b"X-A: 1\r\n"))) as server:
        rig.fetch(server.url)
    assert (heard[0], b"".join(heard[1:])) == ((b"1", 300_000, server.url), b"x" * 300_000)


@pytest.mark.parametrize("signal", [signals.headers_received, signals.bytes_received])
def test_a_stopped_download_is_no_page(signal):
    def stop():
        raise StopDownload(fail=False)

    rig = Rig()
    rig.signals.connect(stop, signal)
    with RawServer(always(sized(b"x" * 300_000))) as server, pytest.raises(FetchError, match="StopDownload"):
        rig.fetch(server.url)
