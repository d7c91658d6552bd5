import asyncio
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from spongescrapy.job.schema import Http
from spongescrapy.net.messages import HttpRequest
from spongescrapy.net.render.chromium import RenderSetupError
from spongescrapy.net.render.loading import AssetCache, Loader
from spongescrapy.net.render.shells import needs_browser
from spongescrapy.web.document import Document
from spongescrapy.web.exchange import FetchError
from tests.net.rig import OK, RawServer, Rig, descendants
from tests.support.programs import need
from tests.support.site import Answer, document, html, moved

APP = """
document.cookie = "made=here";
fetch("/old-data").then(answer => answer.json()).then(data => setTimeout(() => {
  root.innerHTML = `<h1>${data.title}</h1><a href="/next">next</a> <p>${document.cookie}`;
}, 600));
"""
SHELL = '<div id=root></div><noscript>Turn scripts on</noscript><script src="/app.js"></script><img src=/logo.png>'
TEXT = "Words that a reader came for. " * 10


def seen(response):
    return Document(response.url, response.body, {"content-type": response.headers["Content-Type"].decode()})


def scripted(script):
    return html(text=f"Some words <script>{script}</script> and some after them")


@pytest.fixture
def chromium():
    return need("chromium")


def test_a_page_is_built_through_our_client_and_its_rules(site, chromium):
    other, private = site({"*": document("", "text/javascript")}), site()
    extra = f"<script src={other.url('/lib.js')}></script><script src=/forbidden.js></script>"
    private.pages |= {
        "/": html(text=SHELL + extra, headers={"Set-Cookie": "session=s3cret; HttpOnly"}),
        "/again": html(text=SHELL),
        "/app.js": document(APP, "text/javascript"),
        "/old-data": moved("/data"),
        "/data": document('{"title": "Caf\\u00e9"}', "application/json"),
    }
    other.pages["/"] = scripted(f"fetch('{private.url('/stolen')}', {{credentials: 'include'}})")
    http = {"render": True, "headers": {"X-Key": "key"}}
    rig = Rig(start_urls=[private.url()], http=http, writers=[{"type": "warc"}], forbidden=["forbidden"])

    first, second, _ = rig.fetch_all(private.url(), private.url("/again"), other.url())

    assert seen(first).visible_text == "Café next made=here"
    assert seen(first).links == seen(second).links == [private.url("/next")]
    assert first.meta["rendered"]
    assert b"Caf" not in first.meta["exchange"].payload
    paths = ["/app.js", "/logo.png", "/old-data", "/data"]
    assert {each.url for each in first.meta["loaded"]} == {*map(private.url, paths), other.url("/lib.js")}
    assert private.url("/app.js") in rig.paced
    assert (private.counts()["/app.js"], private.counts()["/forbidden.js"]) == (1, 0)
    asked = {each.path: each.headers for each in private.log}
    assert (asked["/data"]["X-Key"], asked["/data"]["Cookie"]) == ("key", "session=s3cret; made=here")
    assert (asked["/stolen"]["X-Key"], asked["/stolen"]["Cookie"]) == (None, None)
    assert not any(each.headers["X-Key"] or each.headers["Cookie"] for each in other.log)


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [("POST", 302, "GET"), ("POST", 307, "POST"), ("PUT", 301, "PUT"), ("PUT", 303, "GET"), ("HEAD", 303, "HEAD")],
)
def test_a_redirect_changes_a_scripts_method_as_a_browser_would(method, status, then):
    def script(connection):
        first = b" /next " not in connection.request()
        head = b"HTTP/1.1 %d \r\nLocation: /next\r\n" % status if first else OK
        connection.send(head + b"Connection: close\r\nContent-Length: 0\r\n\r\n")

    rig = Rig()
    with RawServer(script) as server:
        loader = Loader(rig.session, HttpRequest(server.url, rig.job.http, {}), AssetCache(), lambda step: None)
        rig.run(loader.load(server.url, method, {b"Content-Type": [b"text/plain"]}, b"", asker="", static=False))
    assert server.requests[1].startswith(f"{then} /next ".encode())
    assert (b"Content-Type" in server.requests[1]) == (then == method)


def test_another_origin_learns_no_path_or_query_from_a_rendered_page(site, chromium):
    other = site({"*": document("", "text/javascript")})
    scripts = f"<script src=/moved.js></script><script referrerpolicy=unsafe-url src={other.url('/lib.js')}></script>"
    web = site({"/page?key=1": html(text=f"Words {scripts}"), "/moved.js": moved(other.url("/here.js"))})
    Rig(http={"render": True}).fetch_all(web.url("/page?key=1"))
    assert {each.path: each.headers["Referer"] for each in other.log} == {"/lib.js": web.url(), "/here.js": web.url()}
    assert web.log[-1].headers["Referer"] == web.url("/page?key=1")


def test_navigations_become_links_and_the_browser_opens_no_socket(site, chromium):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        port, udp = listener.getsockname()[1], datagrams.getsockname()[1]
        sockets = f"""
            new WebSocket("ws://127.0.0.1:{port}/"); new WebSocket("ws://localhost:{port}/");
            const peer = new RTCPeerConnection({{iceServers: [
              {{urls: "stun:127.0.0.1:{udp}"}},
              {{urls: "turn:127.0.0.1:{port}?transport=tcp", username: "a", credential: "b"}}]}});
            peer.createDataChannel(""); peer.setLocalDescription();
            setTimeout(() => document.body.append("tried"), 800);"""
        web = site({"/": scripted("alert(1); window.open('/popup'); location = '/elsewhere'")})
        web.pages["/sockets"] = scripted(sockets)
        web.pages["/sockets"].body += f"<link rel=preconnect href=http://127.0.0.1:{port}>"

        leaving, trying = Rig(http={"render": True}).fetch_all(web.url(), web.url("/sockets"))

        assert set(seen(leaving).links) == {web.url("/popup"), web.url("/elsewhere")}
        assert "Some words" in seen(leaving).visible_text
        assert set(web.counts()) == {"/", "/sockets"}
        assert "tried" in seen(trying).visible_text
        for own, take in ((listener, listener.accept), (datagrams, lambda: datagrams.recv(99))):
            own.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


def test_a_hung_page_a_missing_script_or_a_crash_costs_one_page(site, chromium):
    web = site({"/hung": scripted("for (;;);"), "/empty": html(text=SHELL), "/app.js": Answer(status=503)})
    web.pages |= {"/crash": scripted("fetch('/cue')"), "/fine": scripted("document.write(6 * 7)")}
    before = descendants(os.getpid())

    def kill_browser(asked):
        del web.pages["/cue"]
        for pid in descendants(os.getpid()) - before:
            if b"--remote-debugging-pipe" in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGKILL)
        return Answer()

    web.pages["/cue"] = kill_browser
    rig = Rig(http={"render": True})

    async def visit():
        hung = rig.get(web.url("/hung"), http=Http(render=True, timeout=1.5))
        failures = await asyncio.gather(hung, rig.get(web.url("/empty")), return_exceptions=True)
        return *failures, await rig.get(web.url("/crash")), await rig.get(web.url("/fine"))

    hung, empty, crashed, fine = rig.run(visit())
    assert isinstance(hung, FetchError)
    assert (hung.kind, empty.kind) == ("render timeout", "render incomplete")
    assert "/app.js did not load (status 503)" in empty.detail
    assert crashed.meta["rendered"]
    assert web.counts()["/cue"] == 2
    assert "42" in seen(fine).visible_text


@pytest.mark.parametrize(
    ("render", "body", "needed"),
    [
        ("auto", SHELL, True),
        ("auto", f"<nav>{TEXT}</nav>{SHELL}", True),
        ("auto", f"<noscript>{TEXT}</noscript><script>build()</script>", True),
        ("auto", f"{TEXT}<script>count()</script>", False),
        ("auto", "Short, with no script", False),
        ("auto", 'Short <script type="application/ld+json">{}</script>', False),
        (["/app/"], TEXT, True),
        (["/shop/"], SHELL, False),
        (True, TEXT, True),
    ],
)
def test_which_pages_are_rendered(render, body, needed):
    page = Document("http://site.test/app/", body.encode(), {"content-type": "text/html"})
    assert needs_browser(Http(render=render), page) is needed


def test_errors_and_other_types_are_not_rendered(site):
    web = site({"/text": document("plain")})
    responses = Rig(http={"render": True, "browser": "absent"}).fetch_all(web.url("/text"), web.url("/missing"))
    assert [response.meta.get("rendered") for response in responses] == [None, None]


def test_what_is_missing_is_named_with_its_cure(site, monkeypatch):
    web = site({"/": html()})
    with pytest.raises(RenderSetupError, match=r"http\.browser: absent is not a program"):
        Rig(http={"render": True, "browser": "absent"}).fetch(web.url())
    with pytest.raises(RenderSetupError, match="does not start"):
        Rig(http={"render": True, "browser": "false"}).fetch(web.url())
    monkeypatch.setattr("shutil.which", lambda name: None)
    with pytest.raises(RenderSetupError, match="apt install chromium"):
        Rig(http={"render": True}).fetch(web.url())
    monkeypatch.setitem(sys.modules, "playwright.async_api", None)
    with pytest.raises(RenderSetupError, match="pip install 'playwright"):
        Rig(http={"render": True}).fetch(web.url())
