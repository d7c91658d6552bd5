import select
import socket
import ssl
from types import SimpleNamespace

import pytest

from spongescrapy.errors import UsageError
from spongescrapy.job.schema import Http
from spongescrapy.net.dialer import tls_context
from spongescrapy.net.messages import HttpRequest, split_url
from spongescrapy.net.proxies import Proxies
from spongescrapy.web.exchange import FetchError
from tests.net.rig import RawServer, Rig, always, sized
from tests.net.servers import nginx, tinyproxy
from tests.support.programs import unused_port

CA = {"ca_file": "ca.pem"}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """One site over https and http, and one proxy that nginx also offers over TLS."""
    folder, tls, plain = tmp_path_factory.mktemp("real"), unused_port(), unused_port()
    (folder / "users").write_text("ann:{PLAIN}p@ss wörd\n")
    (folder / "private").write_text("for ann")
    site = f"""server {{
        listen 127.0.0.1:{plain}; listen 127.0.0.1:{tls} ssl; gzip on; gzip_min_length 0;
        location / {{
            return 200 "$scheme $connection_requests $http_authorization$http_proxy_authorization$http_cookie";
        }}
        location /cookie {{ add_header Set-Cookie id=1; return 204; }}
        location /private {{ root {folder}; auth_basic closed; auth_basic_user_file {folder}/users; }}
    }}"""
    with nginx(folder, tls, site), tinyproxy(folder, "bob", "key") as proxy:
        yield SimpleNamespace(
            folder=folder, https=f"https://localhost:{tls}/", http=f"http://localhost:{plain}/", proxy_port=proxy.port
        )


def failure(real, url, **http):
    with pytest.raises(FetchError) as caught:
        Rig(folder=real.folder, http=http).fetch(url)
    assert caught.value.unreachable
    return caught.value


def test_a_private_ca_with_keep_alive_and_gzip(real):
    responses = Rig(folder=real.folder, http=CA).fetch_all(real.https, real.https)
    assert [response.body for response in responses] == [b"https 1 ", b"https 2 "]
    assert responses[0].meta["exchange"].payload.startswith(b"\x1f\x8b")


@pytest.mark.parametrize(
    "save",
    [
        lambda pem: pem.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda pem: f"Autorité\n{pem}".encode("utf-16"),
        ssl.PEM_cert_to_DER_cert,
    ],
    ids=["mark and CRLF", "UTF-16 with a comment", "DER"],
)
def test_a_ca_file_as_people_save_it(real, tmp_path, save):
    (tmp_path / "ca.pem").write_bytes(save((real.folder / "ca.pem").read_text()))
    assert Rig(folder=tmp_path, http=CA).fetch(real.https).status == 200


@pytest.mark.parametrize(("name", "message"), [("absent.pem", "cannot read"), ("users", "holds no certificate")])
def test_a_bad_ca_file_is_the_jobs_mistake(real, name, message):
    with pytest.raises(UsageError, match=rf"http\.ca_file: .*{message}"):
        Rig(folder=real.folder, http={"ca_file": name}).fetch(real.https)


def test_tls_failures_are_told_apart(real):
    assert "http.ca_file" in failure(real, real.https).detail
    assert "mismatch" in failure(real, real.https.replace("localhost", "127.0.0.1"), **CA).detail
    assert "does not speak TLS" in failure(real, real.http.replace("http", "https"), verify_tls=False).detail
    with RawServer(lambda connection: None) as rude:
        # It may hang up before the handshake begins or within it.
        url = rude.url.replace("http", "https")
        assert {failure(real, url, verify_tls=False).kind for _ in range(60)} == {"tls"}
    assert Rig(http={"verify_tls": False}).fetch(real.https).status == 200


def test_an_open_ended_body_over_tls_needs_no_close_notify(real):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(real.folder / "site.pem")

    def hangs_up(connection):
        with context.wrap_socket(connection.socket, server_side=True) as secured:
            secured.recv(65536)
            secured.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 900_000)

    with RawServer(hangs_up) as server:
        assert len(Rig(http={"verify_tls": False}).fetch(f"https://127.0.0.1:{server.port}/").body) == 900_000


def test_basic_auth_from_the_job_or_the_start_url(real):
    url = real.https + "private"
    jobs = [
        {"start_urls": [url], "http": CA | {"auth": {"user": "ann", "password": "p@ss wörd"}}},
        {"start_urls": [url.replace("//", "//ann:p%40ss wörd@")], "http": CA},
        {"start_urls": [url], "http": CA},
    ]
    assert [Rig(folder=real.folder, **job).fetch(url).status for job in jobs] == [200, 200, 401]


@pytest.mark.parametrize("typed", [True, False], ids=["a start URL", "a hosts entry"])
def test_secrets_never_go_from_https_down_to_http(real, typed):
    secret = {"headers": {"Authorization": "Bearer 7"}}
    job = (
        {"start_urls": [real.https], "http": CA | secret}
        if typed
        else {"http": CA, "hosts": {"localhost": {"http": secret}}}
    )
    _, encrypted, plain = Rig(folder=real.folder, **job).fetch_all(real.https + "cookie", real.https, real.http)
    assert (encrypted.body, plain.body) == (b"https 2 Bearer 7id=1", b"http 1 ")


def test_both_schemes_through_a_proxy_with_a_password(real):
    http = CA | {"proxy": f"http://bob:key@127.0.0.1:{real.proxy_port}"}
    responses = Rig(folder=real.folder, http=http).fetch_all(real.http + "a", real.https + "b", real.https + "c")
    assert [response.body for response in responses] == [b"http 1 ", b"https 1 ", b"https 2 "]
    log = (real.folder / "proxy.log").read_text()
    assert f"GET {real.http}a " in log
    assert f"CONNECT {real.https[8:-1]} " in log
    exchange = responses[0].meta["exchange"]
    assert exchange.request_head.startswith(b"GET /a ")
    assert (b"Proxy" in exchange.request_head, exchange.ip) == (False, None)


def test_a_proxy_that_refuses_or_is_down(real):
    for url in (real.http, real.https):
        assert "status 407" in failure(real, url, proxy=f"127.0.0.1:{real.proxy_port}").detail
        assert "valid user:password" in failure(real, url, proxy=f"bob:wrong@127.0.0.1:{real.proxy_port}").detail
    down = failure(real, real.http, proxy=f"http://bob:key@127.0.0.1:{unused_port()}")
    assert "connection refused" in down.detail
    assert "key" not in down.detail


def test_a_proxy_that_speaks_tls(real):

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(real.folder / "site.pem")

    def unwrap_for_tinyproxy(connection):
        with (
            context.wrap_socket(connection.socket, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", real.proxy_port)) as inner,
        ):
            while data := (source := select.select([outer, inner], [], [])[0][0]).recv(65536):
                (inner if source is outer else outer).sendall(data)

    with RawServer(unwrap_for_tinyproxy) as front:
        http = CA | {"proxy": f"https://bob:key@localhost:{front.port}"}
        responses = Rig(folder=real.folder, http=http).fetch_all(real.http, real.https)
    assert [response.body for response in responses] == [b"http 1 ", b"https 1 "]


def test_a_middleware_may_choose_the_proxy():
    with RawServer(always(sized(b"proxy"))) as proxy, RawServer(always(sized(b"site"))) as site:
        headers = {"Proxy-Authorization": "Own 1"}
        assert Rig().fetch(site.url, headers=headers, proxy=proxy.url).body == b"proxy"
        assert Rig(http={"proxy": proxy.url}).fetch(site.url, headers=headers, proxy=None).body == b"site"
    assert b"Proxy-Authorization: Own 1" in proxy.requests[0]
    assert b"Proxy" not in site.requests[0]


@pytest.mark.parametrize(
    ("url", "port"),
    [
        ("http://site.test/", 1),
        ("https://site.test/", 2),
        ("http://a.inside.test/", None),
        ("http://notinside.test/", 1),
        ("http://one.test:81/", None),
        ("http://one.test/", 1),
        ("http://10.2.3.4/", None),
        ("http://[::1]/", None),
    ],
)
def test_the_usual_environment_variables(url, port):
    environment = {"http_proxy": "p.test:1", "HTTPS_PROXY": "http://p.test:2/"}
    proxies = Proxies(environment | {"NO_PROXY": ".inside.test, one.test:81,10.0.0.0/8,::1"})
    proxy = proxies.choose(HttpRequest(url, Http(), {}), split_url(url)[0])
    assert (proxy and proxy.origin.port) == port


def test_an_unusable_proxy_is_named_without_its_password():
    with pytest.raises(UsageError, match="variable http_proxy must be") as caught:
        Rig(environment={"http_proxy": "socks4://bob:key@127.0.0.1:1"}).fetch("http://127.0.0.1:1/")
    assert "key" not in str(caught.value)


@pytest.mark.parametrize("verify", [True, False])
def test_a_server_without_secure_renegotiation_is_not_turned_away(verify):
    def handshake_after_hello(context):
        """The ServerHello is one of TLS 1.2 with no extension, and so without that of RFC 5746."""
        hello = b"\x03\x03" + bytes(32) + b"\x00\xc0\x2f\x00"
        client = context.wrap_bio(incoming := ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost")
        incoming.write(b"\x16\x03\x03\x00%c\x02\x00\x00%c%b" % (len(hello) + 4, len(hello), hello))
        with pytest.raises(ssl.SSLError) as caught:
            client.do_handshake()
        return caught.value

    context = tls_context(verify, None)
    assert isinstance(handshake_after_hello(context), ssl.SSLWantReadError)
    context.options &= ~4
    assert handshake_after_hello(context).reason == "UNSAFE_LEGACY_RENEGOTIATION_DISABLED"
