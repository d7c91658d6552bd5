"""HTTP/2, SOCKS, and Scrapy's own download handlers, all under the job's rules."""

import asyncio
import json
import random
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from scrapy import Request

from spongescrapy.net import dialer
from spongescrapy.web.exchange import FetchError
from tests.net.rig import RawServer, Rig, sized
from tests.net.servers import microsocks, nginx
from tests.support.programs import unused_port
from tests.support.project import BIN
from tests.support.site import Answer, document, html, moved

H2 = {"ca_file": "ca.pem", "http2": True}
LARGE = random.Random(1).randbytes(6_000_000)
AIOHTTP = "scrapy.core.downloader.handlers._aiohttp.AiohttpDownloadHandler"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder, h2, h1, plain = tmp_path_factory.mktemp("real"), unused_port(), unused_port(), unused_port()
    (folder / "large").write_bytes(LARGE)
    site = f"""server {{
        listen 127.0.0.1:{h2} ssl http2; listen 127.0.0.1:{h1} ssl; listen 127.0.0.1:{plain};
        gzip on; gzip_min_length 0; keepalive_requests 20; root {folder};
        location / {{ return 200 "$server_protocol $connection $http_user_agent $http_x_key $http_cookie"; }}
        location /cookie {{ add_header Set-Cookie id=1; return 204; }}
        location /large {{ gzip off; }}
        location /slow {{ gzip off; alias {folder}/large; limit_rate 10k; }}
        location /drop {{ return 444; }}
        location /post {{ proxy_pass http://127.0.0.1:{plain}/length; }}
        location /length {{ return 200 "$request_method $content_length"; }}
    }}"""
    with nginx(folder, h2, site), microsocks("bob", "k@y") as proxy:
        urls = {"h2": f"https://localhost:{h2}/", "h1": f"https://localhost:{h1}/"}
        yield SimpleNamespace(
            folder=folder, plain=f"http://localhost:{plain}/", socks=f"bob:k%40y@127.0.0.1:{proxy.port}", **urls
        )


def failure(real, url, environment=None, **http):
    with pytest.raises(FetchError) as caught:
        Rig(folder=real.folder, http=http, environment=environment).fetch(url)
    return caught.value


def test_http2_carries_the_jobs_headers_and_cookies_on_one_connection(real):
    rig = Rig(folder=real.folder, start_urls=[real.h2], http=H2 | {"user_agent": "Bot/1", "headers": {"X-Key": "k"}})
    first, _, last = rig.fetch_all(real.h2, real.h2 + "cookie", real.h2)
    assert last.text == f"HTTP/2.0 {first.text.split()[1]} Bot/1 k id=1"
    exchange = last.meta["exchange"]
    assert (last.protocol, exchange.payload[:2]) == ("h2", b"\x1f\x8b")
    assert exchange.response_head.startswith(b"HTTP/1.1 200 OK\r\n")


def test_http2_is_used_only_where_it_is_asked_for_and_offered(real):
    unasked = Rig(folder=real.folder, http={"ca_file": "ca.pem"}).fetch(real.h2)
    responses = [unasked, *Rig(folder=real.folder, http=H2).fetch_all(real.h1, real.h1, real.plain)]
    assert {(each.protocol, each.text.split()[0]) for each in responses} == {("HTTP/1.1", "HTTP/1.1")}


def test_http2_loses_no_request_when_the_server_retires_connections(real):
    rig = Rig(folder=real.folder, http=H2)

    async def many():
        await rig.get(real.h2)
        return await asyncio.gather(*(rig.get(f"{real.h2}{number}") for number in range(60)))

    responses = rig.run(many())
    assert {response.status for response in responses} == {200}
    assert len({response.text for response in responses}) < 60


def test_http2_moves_bodies_larger_than_its_windows(real):
    assert Rig(folder=real.folder, http=H2).fetch(real.h2 + "large").body == LARGE
    rig = Rig(folder=real.folder, http=H2)
    assert rig.run(rig.send(Request(real.h2 + "post", method="POST", body=LARGE[:900_000]))).text == "POST 900000"


def test_the_limits_hold_over_http2(real):
    assert failure(real, real.h2 + "large", **H2, max_bytes=1000).kind == "too large"
    assert "http.max_time" in failure(real, real.h2 + "slow", **H2, max_time=0.3).detail
    assert failure(real, real.h2 + "drop", **H2).kind == "no answer"


@pytest.mark.parametrize(
    ("frames", "outcome"),
    [
        pytest.param(b"\0\0\1\1\4\0\0\0\1\xff", "HTTP/1.1", id="headers that do not decode"),
        pytest.param(b"\0\0\4\3\0\0\0\0\1\0\0\0\x0d", "HTTP/1.1", id="HTTP/1.1 required"),
        pytest.param(b"\0\0\1\1\4\0\0\0\1\x88" + b"\0\0\3\0\0\0\0\0\1<p>", "cut short", id="no end of stream"),
    ],
)
def test_faulty_http2_falls_back_and_gives_no_partial_page(real, frames, outcome):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(real.folder / "site.pem")
    context.set_alpn_protocols(["h2", "http/1.1"])

    def script(connection):
        with context.wrap_socket(connection.socket.dup(), server_side=True) as secured:
            secured.recv(65536)
            settings = b"\0\0\0\4\0\0\0\0\0"
            secured.sendall(settings + frames if secured.selected_alpn_protocol() == "h2" else sized(b"whole"))
            secured.unwrap()

    with RawServer(script) as server:
        url = f"https://localhost:{server.port}/"
        if outcome == "cut short":
            assert failure(real, url, **H2).kind == outcome
        else:
            response = Rig(folder=real.folder, http=H2).fetch(url)
            assert (response.protocol, response.body) == (outcome, b"whole")


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_socks_proxy_carries_http_https_and_http2(real, scheme):
    rig = Rig(folder=real.folder, http=H2 | {"proxy": f"{scheme}://{real.socks}"})
    urls = real.plain.replace("localhost", "127.0.0.1"), *((real.h1, real.h2) if scheme == "socks5" else ())
    responses = rig.fetch_all(*urls)
    assert [each.text.split()[0] for each in responses] == ["HTTP/1.1", "HTTP/1.1", "HTTP/2.0"][: len(urls)]
    assert {each.ip_address for each in responses} == {None}


def test_the_failures_of_a_socks_proxy_are_told_from_the_sites(real):
    wrong = failure(real, real.plain, proxy=f"socks5://{real.socks.replace('k%40y', 'hush')}")
    assert (wrong.kind, wrong.retry, "hush" in wrong.detail) == ("proxy", False, False)
    assert failure(real, real.plain, proxy=f"socks5://127.0.0.1:{unused_port()}").kind == "proxy"
    closed = f"http://127.0.0.1:{unused_port()}/"
    assert failure(real, closed, {"all_proxy": f"socks5://{real.socks}"}).kind == "connection refused"


def test_the_address_guard_holds_over_http2_and_socks(real, site, monkeypatch):
    guard = {"SPONGE_PUBLIC_ONLY": "1"}
    _, inside = site(), site({"/": html()})  # The first has the proxy's address.
    assert failure(real, real.h2, guard, **H2).kind == "private address"
    # In turn, the proxy's address and the site's stand in for the public ones.
    for public in ("127.0.0.1", inside.server_address[0]):
        monkeypatch.setattr(dialer, "is_public", public.__eq__)
        assert "is a private address" in failure(real, inside.url(), guard, proxy=f"socks5h://{real.socks}").detail
    assert inside.log == []


def test_another_handler_works_under_the_jobs_rules(site, project):
    elsewhere = site({"*": html()})
    cut = Answer(wire=[b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<p>"])
    pages = {"/next": html(), "/away": moved(elsewhere.url()), "/large": document("x" * 99_000), "/cut": cut}
    server = site({"/": html(*pages, headers={"Set-Cookie": "id=1"}), **pages})
    http = {"user_agent": "Bot/1", "headers": {"X-Key": "k"}, "auth": {"user": "a", "password": "b"}}
    limits = {"max_bytes": 50_000, "retries": 0}
    job = project(start_urls=[server.url()], scope="any", handlers={"http": AIOHTTP}, http=http | limits)
    job.crawl()

    def sent(site, path):
        [asked] = [asked for asked in site.log if asked.path == path]
        return [asked.headers[name] for name in ("User-Agent", "X-Key", "Authorization", "Cookie")]

    assert sent(server, "/next") == ["Bot/1", "k", "Basic YTpi", "id=1"]
    assert sent(elsewhere, "/") == ["Bot/1", None, None, None]
    assert job.urls() == sorted([server.url(), server.url("/next"), elsewhere.url()])
    assert sorted(error["kind"] for error in job.summary()["errors"]) == ["cut short", "too large"]


def test_another_handler_is_refused_under_the_address_guard(site, project):
    server = site({"/": html()})
    job = project(start_urls=[server.url()], handlers={"http": AIOHTTP})
    job.env["SPONGE_PUBLIC_ONLY"] = "1"
    assert "another download handler" in job.crawl(code=2).stderr
    assert server.log == []


def test_a_handler_that_needs_the_reactor_names_the_setting(site, project):
    handlers = {"http": "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"}
    job = project(start_urls=[site({"/": html()}).url()], handlers=handlers)
    assert "TWISTED_REACTOR_ENABLED=True" in job.crawl(code=2).stderr


LISTENER = """
from scrapy import signals

class Listener:
    @classmethod
    def from_crawler(cls, crawler):
        listener = cls()
        listener.receivers = [listener.receiver(crawler, name) for name in %r]
        return listener

    def receiver(self, crawler, name):
        def receive(request, spider):
            print(name, request.url, flush=True)

        crawler.signals.connect(receive, getattr(signals, name))
        return receive
"""


def test_an_extension_hears_the_downloaders_signals_in_order(site, project):
    names = "request_reached_downloader headers_received bytes_received response_downloaded request_left_downloader"
    server = site({"/": html()})
    job = project(start_urls=[server.url()])
    (job.folder / "listener.py").write_text(LISTENER % names.split())
    options = ["-a", f"job={json.dumps(job.job)}", "-a", f"dir={job.dir}", "-s", 'EXTENSIONS={"listener.Listener": 0}']
    environment = job.env | {"PYTHONPATH": str(job.folder), "SCRAPY_SETTINGS_MODULE": "spongescrapy.settings"}
    command = [BIN / "scrapy", "crawl", "sponge", *options]
    said = subprocess.run(command, env=environment, cwd=job.folder, capture_output=True, text=True, check=True).stdout
    assert [line.split()[0] for line in said.splitlines() if line.endswith(f" {server.url()}")] == names.split()
