import asyncio
import contextlib
import gzip
import os
import resource
import socket
import struct
import threading
import time

import pytest

from spongescrapy.net.addresses import is_public
from spongescrapy.web.exchange import FIRST_TRY_TIMEOUT, OPEN_FILES, FetchError
from tests.net.rig import OK, RawServer, Rig, always, sized
from tests.support.programs import unused_port, wait_for


def failure(url, environment=None, **http):
    with pytest.raises(FetchError) as caught:
        Rig(http=http, environment=environment).fetch(url)
    return caught.value


def dripping(count):
    def script(connection):
        connection.request()
        connection.send(OK + b"\r\n")
        for _ in range(count):
            time.sleep(0.05)
            connection.send(b"x")

    return script


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS: a name to its addresses, or to a function that gives them."""
    known = {}

    def look_up(host, *args, **options):
        if (found := known.get(host.decode())) is None:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(0, 0, 0, "", (address, 0)) for address in (found() if callable(found) else found)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


def test_the_target_goes_out_as_given_and_the_exchange_holds_the_wire():
    packed = gzip.compress(b"page")
    with RawServer(always(sized(packed, b"content-encoding: gzip\r\n"))) as server:
        response = Rig().fetch(server.url + "a|b/%7e%zz//[c]?x=^&&y={}?", headers={"If-None-Match": "1", "X-Own": "o"})
    assert server.requests[0].startswith(b"GET /a|b/%7e%zz//[c]?x=^&&y={}? HTTP/1.1\r\nHost: 127.0.0.1:")
    exchange = response.meta["exchange"]
    assert (response.body, exchange.payload, exchange.ip) == (b"page", packed, "127.0.0.1")
    assert response.headers["Content-Encoding"] == b"gzip"
    assert exchange.request_head == server.requests[0].replace(b"X-Own: o\r\n", b"") != server.requests[0]


def test_nothing_can_smuggle_a_line_into_the_request():
    with RawServer(always(sized(b""))) as server:
        Rig().fetch(server.url + "a b\r\nX: é")
        with pytest.raises(FetchError, match="line break"):
            Rig().fetch(server.url, headers={"If-None-Match": "a\r\nX: y"})
    assert [head.split(b"\r\n")[0] for head in server.requests] == [b"GET /a%20b%0D%0AX:%20%C3%A9 HTTP/1.1"]


def test_an_archiving_job_asks_for_gzip_alone():
    with RawServer(always(sized(b""))) as server:
        Rig().fetch(server.url)
        Rig(writers=[{"type": "warc"}], http={"user_agent": "Own/2"}).fetch(server.url)
    assert b"User-Agent: spongescrapy/" in server.requests[0]
    assert b"Accept-Encoding: gzip, deflate, br, zstd\r\n" in server.requests[0]
    assert b"User-Agent: Own/2\r\n" in server.requests[1]
    assert b"Accept-Encoding: gzip\r\n" in server.requests[1]


@pytest.mark.parametrize("goodbye", [b"", b"HTTP/1.1 408 Timeout\r\n\r\n"])
def test_a_connection_is_kept_and_a_stale_one_is_replaced(goodbye):
    def serves_two(connection):
        for _ in range(2):
            connection.request()
            connection.send(sized(b"page"))
        connection.request()
        connection.send(goodbye)

    with RawServer(serves_two) as server:
        assert [response.body for response in Rig().fetch_all(*[server.url] * 4)] == [b"page"] * 4
    assert server.connections == 2


def test_idle_connections_are_bounded(monkeypatch):
    monkeypatch.setattr("spongescrapy.net.connection.MAX_IDLE", 5)
    rig, ended = Rig(), []

    def script(connection):
        with contextlib.suppress(OSError):
            always(sized(b""))(connection)
        ended.append(connection)

    async def visit(port):
        for number in range(30):
            await rig.get(f"http://host{number}.localhost:{port}/")
        await asyncio.to_thread(wait_for, lambda: len(ended) >= 25)
        await rig.get(f"http://host29.localhost:{port}/")

    with RawServer(script) as server:
        rig.run(visit(server.port))
    assert server.connections == 30


@pytest.mark.parametrize(
    ("answer", "connections"),
    [(sized(b"x" * 9000), 1), (sized(b"x" * 900_000), 2), (sized(b"x" * 9000)[:-5], 2), (OK + b"\r\nx", 2)],
    ids=["small", "large", "stalled", "open-ended"],
)
def test_an_unwanted_body_is_not_waited_for(answer, connections):
    rig = Rig(http={"max_bytes": 100})

    async def twice(url):
        return [await rig.get(url, wants_body=lambda status, content_type: False) for _ in range(2)]

    with RawServer(always(answer)) as server:
        responses = rig.run(twice(server.url))
    assert [(each.status, each.body, each.meta["exchange"].body_skipped) for each in responses] == [
        (200, b"", True)
    ] * 2
    assert server.connections == connections


def test_a_redirect_holds_though_its_body_is_broken():
    wire = b"HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 500\r\n\r\nshort"
    with RawServer(lambda connection: connection.request() and connection.send(wire)) as server:
        assert Rig().fetch(server.url).headers["Location"] == b"/b"


def test_a_reset_cuts_an_open_ended_body_short():
    def resets(connection):
        dripping(2)(connection)
        connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.socket.close()

    with RawServer(resets) as server:
        assert failure(server.url).kind == "cut short"


def test_timeout_is_the_longest_silence_and_max_time_the_whole():
    with RawServer(dripping(24)) as steady, RawServer(dripping(999)) as endless, RawServer(always(OK)) as silent:
        assert Rig(http={"timeout": 0.8}).fetch(steady.url).body == b"x" * 24
        assert "http.max_time" in failure(endless.url, max_time=0.2).detail
        fault = failure(silent.url, timeout=0.2)
        assert (fault.kind, fault.code, fault.retry, fault.unreachable) == ("timeout", -4, True, False)
        handshake = failure(silent.url.replace("http", "https"), timeout=0.2, verify_tls=False)
        assert (handshake.kind, handshake.unreachable) == ("connection timeout", True)


def test_a_busy_event_loop_is_not_the_servers_silence():
    rig = Rig(http={"timeout": 0.8})

    async def block(url):
        page = asyncio.create_task(rig.get(url))
        await asyncio.sleep(0)
        time.sleep(1.2)
        return await page

    with RawServer(dripping(4)) as server:
        assert rig.run(block(server.url)).body == b"xxxx"


def test_a_cancelled_download_leaves_no_socket_open():
    rig = Rig()

    async def cancel(server):
        page = asyncio.create_task(rig.get(server.url))
        await asyncio.to_thread(wait_for, lambda: server.requests)
        page.cancel()
        await asyncio.to_thread(closed.wait, 20)

    closed = threading.Event()
    with RawServer(
        lambda connection: connection.request() and not connection.socket.recv(1) and closed.set()
    ) as server:
        rig.run(cancel(server))
    assert closed.is_set()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_closed_port(host):
    fault = failure(f"http://{host}:{unused_port()}/")
    assert (fault.kind, fault.code, fault.unreachable) == ("connection refused", -2, True)


def test_an_unknown_name(names):
    fault = failure("http://nowhere.test/")
    assert (fault.detail, fault.code, fault.unreachable) == ("DNS does not know the name nowhere.test", -1, True)


def test_a_name_is_looked_up_once_and_ipv4_follows_ipv6(names):
    asked, rig = [], Rig()
    names["xn--bcher-kva.test"] = lambda: asked.append(1) or ["::1", "127.0.0.1"]

    async def together(url):
        return await asyncio.gather(*(rig.get(url) for _ in range(3)))

    with RawServer(always(sized(b""))) as server:
        responses = rig.run(together(f"http://xn--bcher-kva.test:{server.port}/"))
    assert [response.meta["exchange"].ip for response in responses] == ["127.0.0.1"] * 3
    assert len(asked) == 1


def test_a_stuck_look_up_times_out_and_holds_nothing_up(names):
    release = threading.Event()
    names["stuck.test"] = lambda: release.wait(60) and []
    assert failure("http://stuck.test/", timeout=0.2).unreachable
    assert [thread.daemon for thread in threading.enumerate() if thread.name == "dns"][-1:] == [True]
    release.set()


def test_an_ipv6_address():
    try:
        server = RawServer(always(sized(b"six")), "::1")
    except OSError:
        pytest.skip("this system has no IPv6 loopback")
    with server:
        assert Rig().fetch(server.url).body == b"six"
    assert b"Host: [::1]:%d\r\n" % server.port in server.requests[0]


def test_the_address_guard_holds_after_dns_and_for_proxies(names):
    names["inside.test"] = ["127.0.0.1"]
    guarded = {"SPONGE_PUBLIC_ONLY": "1"}
    with RawServer(always(sized(b""))) as server:
        for host in ("127.0.0.1", "localhost", "inside.test", "[::ffff:7f00:1]"):
            fault = failure(f"http://{host}:{server.port}/", guarded)
            assert (fault.kind, fault.retry) == ("private address", False)
        assert failure(server.url, guarded, proxy=server.url).kind == "private address"
    assert server.connections == 0


def test_which_addresses_are_public():
    public = ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
    private = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.0.0.192 192.168.1.1 224.0.0.1
        255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 fc00::1 fe80::1%lo
        fec0::1 ff0e::1"""
    assert list(filter(is_public, public + private.split())) == public


def test_a_part_that_nobody_asked_for_is_no_page():
    def part_of(size):
        return RawServer(always(sized(b"part", b"Content-Range: bytes 0-3/%d\r\n" % size).replace(b"200", b"206")))

    with part_of(100) as partial, part_of(4) as whole:
        assert failure(partial.url).kind == "cut short"
        assert Rig().fetch(partial.url, headers={"Range": "bytes=0-3"}).body == Rig().fetch(whole.url).body == b"part"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_first_try_gives_up_on_silence(scheme):
    with RawServer(lambda connection: time.sleep(5)) as server, pytest.raises(FetchError) as caught:
        Rig().fetch(server.url.replace("http", scheme), first_try_timeout=0.1)
    assert (caught.value.kind, caught.value.unreachable) == (FIRST_TRY_TIMEOUT, False)


def test_a_first_try_waits_once_the_answer_has_begun():
    def pausing(connection):
        connection.request()
        connection.send(OK)
        time.sleep(1)
        connection.send(b"\r\nlate")

    with RawServer(pausing) as server:
        assert Rig().fetch(server.url, first_try_timeout=0.5).body == b"late"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_no_file_descriptor_is_not_the_hosts_fault(host):
    rig, limits = Rig(), resource.getrlimit(resource.RLIMIT_NOFILE)

    async def starved(url):
        os.close(lowest := os.open(os.devnull, os.O_RDONLY))
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest, limits[1]))
        try:
            with pytest.raises(FetchError) as caught:
                await rig.get(url)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        return caught.value, await rig.get(url)

    with RawServer(always(sized(b"ok"))) as server:
        error, response = rig.run(starved(server.url.replace("127.0.0.1", host)))
    assert (error.kind, error.unreachable, error.retry, response.body) == (OPEN_FILES, False, True, b"ok")
