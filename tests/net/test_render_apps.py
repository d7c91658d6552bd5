"""Pages that take time, clicks or scrolling to build. One browser renders them all."""

import asyncio
from contextlib import closing

import pytest

from spongescrapy.job.schema import Http
from tests.net.rig import Rig
from tests.net.test_render import seen
from tests.support.programs import need
from tests.support.site import Answer, Site, document, html, moved

SLICES = """
const began = Date.now(), {port1, port2} = new MessageChannel();
port1.onmessage = () => {
  for (const now = Date.now(); Date.now() - now < 5; );
  if (Date.now() - began < %s) port2.postMessage(0); else out.append("built");
};
port2.postMessage(0);"""
SHADOWS = """
const outer = out.attachShadow({mode: "closed"});
out.innerHTML = "<b slot=s>slotted</b><i>hidden</i>";
outer.innerHTML = "<p>outer <slot name=s></slot></p><div></div>";
setTimeout(() => outer.lastChild.attachShadow({mode: "open"}).innerHTML = "<a href=/deep>inner</a>", 50);"""
LIST = """
let count = 0;
new IntersectionObserver(([end]) => {
  if (end.isIntersecting && ++count <= 2) {
    out.innerHTML = `<a href=/item${count}>item</a>`;
    out.style.height = 2000 * (count + 1) + "px";
  }
}).observe(document.body.appendChild(document.createElement("hr")));
out.style.height = "2000px";"""
BUTTONS = """
out.innerHTML = "<button id=more></button><button id=fold></button><button id=away></button><p id=folded></p>";
let count = 0;
more.onclick = () => { out.append(` more${++count}`); if (count == 2) more.remove(); };
fold.onclick = () => folded.textContent = folded.textContent ? "" : "unfolded";
away.onclick = () => { history.pushState(0, "", "/other"); out.textContent = "another page"; };"""


def app(script):
    return html(text=f"<h1>A heading that came with the page</h1><div id=out></div><script>{script}</script>")


def javascript(code):
    return document(code, "text/javascript")


CASES = {
    "/slices": (app(SLICES % 1200), {}),
    "/endless": (app(SLICES % "Infinity"), {"timeout": 3}),
    "/failed": (app("fetch('/posts')"), {}),
    "/awaited": (app("fetch('/posts'); setTimeout(() => out.innerHTML = '<hr>', 3100)"), {"wait_for": "hr"}),
    "/absent": (app(""), {"wait_for": "hr", "timeout": 3}),
    "/unbuilt": (html(text="<div id=root></div><script src=/lost.js></script>"), {}),
    "/unneeded": (app("fetch('/lost.json').then(() => out.append('whole'))"), {}),
    "/heavy": (app("fetch('/half?1').then(() => fetch('/half?2'))"), {"max_bytes": 1000}),
    "/shadows": (app(SHADOWS), {}),
    "/list": (app(LIST), {"scroll": True}),
    "/buttons": (app(BUTTONS), {"click": ["button"]}),
    "/module": (html(text="<link rel=stylesheet href=/old.css><script type=module src=/old.js></script>"), {}),
    "/cyrillic": (document("<p>Я<script src=/word.js></script>".encode("cp1251"), "text/html; charset=cp1251"), {}),
    **{f"/shared{number}": (html(text="Words<script src=/shared.js></script>"), {}) for number in range(2)},
}
OTHERS = {
    "/posts": Answer(status=503),
    "/half?1": document("x" * 1000, "text/plain"),
    "/old.js": moved("/new/main.js"),
    "/new/main.js": javascript("import word from './part.js'; document.body.append(word)"),
    "/new/part.js": javascript("export default 'imported'"),
    "/old.css": moved("/new/main.css"),
    "/new/main.css": document("@import 'part.css';", "text/css"),
    "/word.js": javascript("document.write('корь')".encode("cp1251")),
    "/shared.js": Answer("", headers={"Content-Type": "text/javascript"}, delay=0.5),
}


@pytest.fixture(scope="module")
def rendered():
    """The site, and what came of each path."""
    need("chromium")
    rig = Rig(http={"render": True})

    async def visit(site):
        fetches = {
            path: rig.get(site.url(path), http=Http(render=True, **options)) for path, (_, options) in CASES.items()
        }
        results = dict(zip(fetches, await asyncio.gather(*fetches.values(), return_exceptions=True), strict=True))
        return results | {"/shared.js": await rig.get(site.url("/shared.js"), is_page=False)}

    with closing(Site({path: page for path, (page, _) in CASES.items()} | OTHERS)) as site:
        return site, rig.run(visit(site))


@pytest.mark.parametrize(
    ("path", "ending"),
    [
        ("/slices", "built"),
        ("/unneeded", "whole"),
        ("/shadows", "page outer slotted inner"),
        ("/buttons", "unfolded more1 more2"),
        ("/module", "imported"),
        ("/cyrillic", "Якорь"),
    ],
)
def test_the_text_is_what_a_visitor_sees(rendered, path, ending):
    assert seen(rendered[1][path]).visible_text.endswith(ending)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/endless", "still at work"),
        ("/failed", "/posts did not load (status 503)"),
        ("/absent", "http.wait_for (hr)"),
        ("/unbuilt", "/lost.js did not load (status 404)"),
        ("/heavy", "loaded too much"),
    ],
)
def test_a_page_in_doubt_is_incomplete(rendered, path, reason):
    assert rendered[1][path].kind == "render incomplete"
    assert reason in rendered[1][path].detail


def test_wait_for_alone_says_when_a_page_is_whole(rendered):
    assert b"<hr></div>" in rendered[1]["/awaited"].body


@pytest.mark.parametrize(
    ("path", "links"), [("/shadows", {"/deep"}), ("/list", {"/item1", "/item2"}), ("/buttons", {"/other"})]
)
def test_every_link_that_was_shown_is_kept(rendered, path, links):
    site, results = rendered
    assert set(seen(results[path]).links) == set(map(site.url, links))


def test_a_style_that_redirects_imports_from_its_new_place(rendered):
    assert (rendered[0].counts()["/new/part.css"], rendered[0].counts()["/part.css"]) == (1, 0)


def test_a_script_is_fetched_once_for_all_pages_and_the_crawl(rendered):
    site, results = rendered
    assert (results["/shared.js"].status, site.counts()["/shared.js"]) == (200, 1)


def test_an_application_that_routes_by_fragment_gives_a_page_for_each_route(site, project):
    need("chromium")
    script = """
        document.title = location.hash || "Home";
        out.innerHTML = "<a href=#/>1</a><a href=#/docs/a>2</a><a href=#top>3</a>";
        if (location.hash) out.innerHTML += "<a href=#!b>4</a><a href=plain.txt>5</a>";"""
    web = site({"/app/": app(script), "/app/plain.txt": document("words")})
    job = project(start_urls=[web.url("/app/")], http={"render": True}, writers=["jsonl", "warc", "files"])
    job.crawl()
    titles = {record["url"].removeprefix(web.url("/app/")): record.get("title") for record in job.records()}
    assert titles == {"": "Home", "#/docs/a": "#/docs/a", "#!b": "#!b", "plain.txt": None}
    assert len(list(job.output("files").rglob("*.html"))) == 3
    assert "No damage found" in job.sponge("verify", job.dir).stdout
