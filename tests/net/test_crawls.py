"""Whole crawls of real and of hostile servers."""

import gzip
import itertools
import os
import resource
import signal
import ssl
import time
import zlib
from pathlib import Path

import pytest

from tests.net.rig import OK, descendants
from tests.net.servers import nginx, tinyproxy, write_certificates
from tests.net.test_login import Club
from tests.net.test_reader import BROKEN, SLOPPY
from tests.support.programs import need, unused_port, wait_for
from tests.support.site import Answer, document, html, moved, pyramid

BOTH_WRITERS = [{"type": "jsonl"}, {"type": "warc"}]


def everything_stored(job):
    files = [path for path in job.dir.rglob("*") if path.is_file()]
    return b"".join((gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in files)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_every_page_of_a_throttling_nginx_with_tls_a_password_and_a_proxy(project, tmp_path):
    port, pages = unused_port(), pyramid(40)
    for path, page in pages.items():
        (tmp_path / (path[1:] or "index.html")).write_text(page.body)
    (tmp_path / "users").write_text("ann:{PLAIN}hush-hush\n")
    server = f"""limit_req_zone $binary_remote_addr zone=all:1m rate=10r/s;
        server {{
            listen 127.0.0.1:{port} ssl; root {tmp_path}; limit_req zone=all burst=12 nodelay;
            auth_basic closed; auth_basic_user_file users;
        }}"""
    with nginx(tmp_path, port, server), tinyproxy(tmp_path, "bob", "hush-proxy") as proxy:
        job = project(
            start_urls=[f"https://ann:hush-hush@localhost:{port}/"],
            http={"ca_file": str(tmp_path / "ca.pem"), "proxy": f"http://bob:hush-proxy@127.0.0.1:{proxy.port}"},
            writers=BOTH_WRITERS,
        )
        said = job.crawl().stderr
    assert job.urls() == sorted(f"https://localhost:{port}{path}" for path in pages)
    assert '" 503 ' in (tmp_path / "access.log").read_text()
    kept = everything_stored(job) + said.encode()
    assert (b"hush" in kept, b"Basic " in kept) == (False, False)


def test_a_slow_handshake_takes_nothing_from_the_delay(site, project, tmp_path):
    write_certificates(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem")
    web = site({"/": html()})

    def accept_slowly():
        connection, address = web.socket.accept()
        time.sleep(1)
        return context.wrap_socket(connection, server_side=True), address

    web.get_request = accept_slowly
    url = f"https://localhost:{web.server_address[1]}/"
    project(
        start_urls=[url], http={"ca_file": str(tmp_path / "ca.pem")}, politeness={"delay": 1.5}, sitemaps=False
    ).crawl()
    robots, page = web.log
    assert page.at - robots.at > 1.2


def test_a_site_with_every_fault_at_once_ends_in_500_mb_with_every_sound_page(site, project):
    def dripping():
        yield OK + b"\r\n"
        while not time.sleep(0.1):
            yield b"x"

    def endless(head, piece):
        return lambda asked: Answer(wire=itertools.chain([OK + head + b"\r\n"], itertools.repeat(piece)))

    megabyte = gzip.compress(bytes(1 << 20))
    sound = {f"/sloppy/{number}": Answer(wire=[wire]) for number, wire in enumerate(SLOPPY.values())}
    bad = {f"/broken/{number}": Answer(wire=[wire]) for number, (wire, _) in enumerate(BROKEN.values())}
    for number in range(5):
        bad[f"/endless/{number}"] = endless(b"", b"x" * (1 << 20))
        bad[f"/bomb/{number}"] = Answer(megabyte * 2000, headers={"Content-Encoding": "gzip"})
    bad |= {
        "/bomb/endless": endless(b"Content-Encoding: gzip\r\n", megabyte),
        "/bomb/stacked": Answer(zlib.compress(megabyte * 2000), headers={"Content-Encoding": "gzip, deflate"}),
        "/dripping": lambda asked: Answer(wire=dripping()),
        "/silent": html(delay=30),
        "/loop": moved("/loop"),
    }
    web = site(sound | bad | {"/": html(*itertools.chain(*itertools.zip_longest(bad, sound, fillvalue="/")))})
    job = project(
        start_urls=[web.url()],
        politeness={"delay": 0, "per_host": 32, "adaptive": False},
        http={"timeout": 4, "max_time": 5, "retries": 0},
    )

    process = job.start()
    # The kernel refuses any allocation past this. The process is still starting, and far below it.
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (500_000_000, 500_000_000))

    assert process.wait(120) == 0, job.said()
    assert "MemoryError" not in job.said() + job.output("summary.json").read_text()
    assert job.urls() == sorted(map(web.url, ["/", *sound]))
    kinds = {error["kind"] for error in job.summary()["errors"]}
    assert kinds >= {"timeout", "too large", "cut short", "bad answer", "bad encoding", "no answer"}
    assert "http.max_bytes" in job.why(web.url("/bomb/stacked"))["detail"]


def test_a_page_that_is_cut_short_has_not_changed(site, project):
    web = site({"/": html("/a"), "/a": html(text="Whole")})
    job = project(start_urls=[web.url()], http={"retries": 0})
    job.crawl()
    web.pages["/a"] = Answer(wire=[OK + b"Content-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n<p>\r\n"])
    job.crawl()
    assert {record["url"]: record["change"] for record in job.records(2)}[web.url("/a")] == "unknown"


def test_a_cookie_outlasts_a_kill(site, project):
    pages = pyramid(60, delay=0.05)
    pages["/"].headers["Set-Cookie"] = "visitor=hush-hush"
    web = site(pages)
    job = project(start_urls=[web.url()], politeness={"delay": 0, "per_host": 1})
    job.start()
    wait_for(lambda: len(web.requests()) > 25)
    job.kill()
    job.job["politeness"]["per_host"] = 8
    job.crawl()
    assert len(job.records()) == 60
    assert {asked.headers["Cookie"] for asked in web.requests()[1:]} == {"visitor=hush-hush"}
    assert b"hush" not in everything_stored(job)


def test_workers_get_every_page_behind_a_login_and_store_no_session(site, project):
    club = Club(site, visits=15)
    club.password, club.extra = "hush-hush", "".join(f"<a href=/{number}>page</a>" for number in range(40))
    login = {"url": club.site.url("/login"), "fields": {"user": "ann", "password": club.password}}
    job = project(start_urls=[club.site.url()], http={"login": login}, writers=BOTH_WRITERS)
    said = job.crawl("--workers", "2").stderr
    assert sorted(record["title"] for record in job.records()) == sorted(["/", *(f"/{n}" for n in range(40))])
    kept = everything_stored(job) + said.encode()
    assert (b"hush" in kept, b"Cookie: id=" in kept) == (False, False)


def test_links_records_and_the_archive_come_from_the_rendered_page(site, project):
    need("chromium")
    script = "fetch('/data').then(answer => answer.text()).then(markup => root.innerHTML = markup)"
    shell = html(text="<div id=root></div><script src=/app.js></script>", headers={"ETag": '"1"'})
    web = site({"/": shell, "/app.js": document(script, "text/javascript"), "/next": html()})
    web.pages["/data"] = document("<a href=/next>From the API</a>")
    job = project(start_urls=[web.url()], http={"render": "auto"}, writers=BOTH_WRITERS)
    job.crawl()
    assert job.urls() == [web.url(), web.url("/next")]
    assert f"WARC-Target-URI: {web.url('/data')}".encode() in everything_stored(job)
    web.pages["/data"] = document("<a href=/next>Edited</a>")
    job.crawl()
    assert {record["url"]: record["change"] for record in job.records(2)}[web.url()] == "changed"


def test_a_missing_browser_fails_the_run_with_the_cure(site, project):
    job = project(start_urls=[site({"/": html()}).url()], http={"render": True, "browser": "absent"})
    done = job.crawl(code=None)
    assert done.returncode in (1, 2)
    assert "http.browser" in done.stderr


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_browser_dies_with_the_crawl(site, project, ending, code):
    need("chromium")
    web = site({"/": html(text="<script>fetch('/cue').then(() => { for (;;); })</script>")})
    job = project(start_urls=[web.url()], http={"render": True})
    process = job.start()
    wait_for(lambda: web.counts()["/cue"])
    family = descendants(process.pid)
    os.kill(process.pid, ending)
    assert process.wait(30) == code
    assert len(family) > 2
    wait_for(lambda: not any(map(is_running, family)))
    assert "Traceback" not in job.said()
