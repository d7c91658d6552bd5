"""What an archive needs besides the plain assets: a `Referer`, lazy images, and the files that scripts name."""

import random
from contextlib import closing

import pytest

from spongescrapy.web.document import Document
from spongescrapy.web.guesses import MAX_NAMES, guessed_assets
from spongescrapy.web.referrers import referer
from tests.crawl.rig import ORIGIN, Crawl
from tests.support.project import Project
from tests.support.site import Site, document, html, moved

PICTURE = document(b"\x89PNG\r\n\x1a\n", "image/png")


def script(code):
    return document(code, "text/javascript")


def guesses(code):
    found = guessed_assets(Document(f"{ORIGIN}/a.js", code.encode(), {"content-type": "text/javascript"}), None)
    return [url.removeprefix(ORIGIN) for url in found]


@pytest.mark.parametrize(
    ("source", "url", "sent"),
    [
        ("https://a.test/p?key=1#/route", "https://a.test/i.png", "https://a.test/p?key=1"),
        ("https://a.test/p?key=1", "https://a.test.b.test/", "https://a.test/"),
        ("https://a.test/p?key=1", "https://a.test:8443/", "https://a.test/"),
        ("http://a/p?key=1", "https://a/", "http://a/"),
        ("https://a.test/p", "http://a.test/", None),
        ("file:///home/p.html", "https://a.test/", None),
        ("http://a.test/" + "x" * 5000, "http://a.test/", "http://a.test/"),
    ],
    ids=range(7),
)
def test_another_origin_learns_only_the_origin(source, url, sent):
    assert referer(source, url) == sent


def test_requests_carry_what_a_browser_would_send(tmp_path):
    with closing(Site({"*": PICTURE})) as other, closing(Site({})) as site:
        images = f"<img src=/own.png><img src=/moved.png><img src={other.url('/far.png')}>"
        site.pages |= {
            "/?key=1": html("/shy", "/private", text=images),
            "/moved.png": moved(other.url("/target.png")),
            "/shy": html(head="<meta name=referrer content=no-referrer>", text="<img src=/shy.png>"),
            "/private": html(text=f"<img src={other.url('/private.png')}>", headers={"Referrer-Policy": "same-origin"}),
        }
        Project(tmp_path, start_urls=[site.url("/?key=1").replace("//", "//ann:secret@")], assets=True).crawl()
        sent = {each.path: each.headers.get("Referer") for each in site.log + other.log}
    assert {path: value for path, value in sent.items() if value} == {
        **dict.fromkeys(("/shy", "/private", "/own.png", "/moved.png"), site.url("/?key=1")),
        **dict.fromkeys(("/far.png", "/target.png"), site.url("/")),
    }
    assert {"/shy.png", "/private.png", "/robots.txt"} <= sent.keys()


def test_lazy_images_are_assets_and_a_missing_one_is_an_error(tmp_path):
    text = """<img src="data:," data-src=/1 data-srcset="/2.png 2x, /3.png 3x"><img data-src="{{ image }}">
        <picture><source data-lazy-srcset=/lost.png></picture><p data-bg="url(/4.png)"><p data-src=menu>"""
    pages = {"/": html(text=text)} | dict.fromkeys(("/1", "/2.png", "/3.png", "/4.png"), PICTURE)
    crawl = Crawl(tmp_path, pages, assets=True, sitemaps=False)
    crawl.run()
    assert crawl.asked.keys() == {"/robots.txt", "/lost.png", *pages}
    assert [error["example"] for error in crawl.summary["errors"]] == [f"{ORIGIN}/lost.png"]


SEARCH = {
    "/docs/": html(text='<script type=application/json>{"app": "js\\/main.js"}</script>'),
    "/docs/js/main.js": script('new Worker(join(base, "search/worker.js")); var name = "Node.js"'),
    "/docs/search/worker.js": script("importScripts('lunr.js')"),
    "/docs/search/lunr.js": script("'fourth.js'"),
}


def test_guesses_lead_to_a_worker_and_their_failures_count_as_nothing(tmp_path):
    for page in SEARCH.values():
        page.headers["ETag"] = '"1"'
    job = {"start_urls": [f"{ORIGIN}/docs/"], "check_links": True, "fail_on": ["errors", "broken_links"]}
    crawl = Crawl(tmp_path, SEARCH, assets=True, **job)
    for status in ("200", "304"):
        crawl.run()
        assert {*SEARCH, "/docs/Node.js"} <= crawl.asked.keys()
        assert not any("fourth" in path for path in crawl.asked)
        assert (crawl.summary["statuses"], crawl.summary["unverified_links"]) == ({status: 4}, 0)


@pytest.mark.parametrize("job", [{}, {"check_links": True}, {"assets": True, "guess_assets": False}])
def test_nothing_is_guessed_unless_the_job_wants_it(tmp_path, job):
    crawl = Crawl(tmp_path, SEARCH, start_urls=[f"{ORIGIN}/docs/"], sitemaps=False, **job)
    crawl.run()
    assert crawl.asked.keys() == {"/robots.txt", "/docs/"}


def test_only_names_of_files_and_plain_loads_are_guessed():
    assert guesses("""/* don't */ a("x.css?v=2", "text/html", ".js", "a.b"); fetch("/api/list"); b(`y.woff2`)""") == [
        "/x.css?v=2",
        "/api/list",
        "/y.woff2",
    ]
    assert guesses("""go("/delete?id=1"); fetch("/order", {method: "POST"}); "file:///etc/a.json" """) == []


def test_guesses_are_bounded_whatever_the_script():
    assert len(guesses(",".join(f'"{n}.png"' for n in range(5000)))) == MAX_NAMES
    chance, pieces = random.Random(1), ['"', "'", "a.js", "/", "\\", "?", "url(", ")", "fetch(", "//", ":", "%"]
    for _ in range(300):
        assert all(url.startswith(("/", "http")) for url in guesses("".join(chance.choices(pieces, k=40))))
