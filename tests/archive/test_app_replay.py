"""A React application with lazy images, endless scrolling and POSTs, archived and then replayed by pywb."""

import http.client
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from spongescrapy.formats.warc import digest_of
from tests.archive.support import read_records
from tests.archive.test_replay import REPLAY_BIN
from tests.support.programs import Server, need, unused_port
from tests.support.project import Project, clean_environment
from tests.support.site import Answer, Site, document, html

LIBRARIES = {name: Path(f"/usr/share/nodejs/{name}/umd/{name}.production.min.js") for name in ("react", "react-dom")}
APP = """
const {createElement: h, useEffect, useRef, useState} = React;
function Feed() {
  const [posts, setPosts] = useState([]), end = useRef();
  useEffect(() => {
    const observer = new IntersectionObserver(async ([entry]) => {
      if (!entry.isIntersecting || posts.length == 3) return;
      observer.disconnect();
      const body = JSON.stringify({query: "posts", variables: {after: posts.length}});
      const answer = await fetch("/graph", {method: "POST", headers: {"Content-Type": "application/json"}, body});
      const post = await answer.json();
      React.startTransition(() => setPosts([...posts, post]));
    });
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [posts]);
  const show = post => h("article", {key: post.title, style: {paddingTop: 3000}},
    h("h2", null, post.title), h("img", {loading: "lazy", src: post.image}),
    h("img", {"data-src": `/large${post.image}`}));
  return [...posts.map(show), h("footer", {key: "end", ref: end}, "The end")];
}
// No crawl does this, so only their attribute leads to the large images.
addEventListener("zoom", () => document.querySelectorAll("[data-src]").forEach(each => each.src = each.dataset.src));
ReactDOM.createRoot(root).render(h(Feed));
"""
SQUARE = document('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', "image/svg+xml")
POSTS = [
    ("application/x-www-form-urlencoded", "q=caf%C3%A9+au+lait&b=1%0A2&c=100%25"),
    ("application/x-www-form-urlencoded", "q=tea"),
    ("application/json", '{"a": [1, 2.0, 2.5], "b": {"a": true, "c": null}, "d": "x & y"}'),
    ("text/plain", "no JSON at all"),
    ("application/octet-stream", "z" * 5000),
    ("text/plain", ""),
]
SENDER = (
    "for (const [type, body] of %s) fetch('/?v=1', {method: 'POST', headers: {'Content-Type': type}, body})"
).replace("%s", json.dumps(POSTS))


def post(asked):
    number = json.loads(asked.body)["variables"]["after"]
    return document(json.dumps({"title": f"Post {number}", "image": f"/{number}.svg"}), "application/json")


def guarded_image(asked):
    return SQUARE if asked.headers.get("Referer") == f"http://{asked.headers['Host']}/" else Answer(status=403)


def echo(asked):
    return Answer(b"<title>Echo</title>" + asked.body) if asked.method == "POST" else html(title="The page")


@pytest.fixture(scope="module")
def archived(tmp_path_factory):
    """The project, the site, which is closed by now, and the port of pywb."""
    need("chromium")
    if not all(path.exists() for path in LIBRARIES.values()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("node-react and node-react-dom are not installed")
    scripts = {name: path.read_text() for name, path in LIBRARIES.items()} | {"app": APP, "sender": SENDER}
    pages = {f"/{name}.js": document(code, "text/javascript") for name, code in scripts.items()}
    shell = "<div id=root></div>" + "".join(f"<script src={path}></script>" for path in pages)
    pages |= {"/": html("/?v=1", text=shell), "/graph": post, "/?v=1": echo}
    pages |= {f"{folder}/{n}.svg": guarded_image for n in range(3) for folder in ("", "/large")}
    folder = tmp_path_factory.mktemp("app")
    with closing(Site(pages)) as site:
        options = {"render": ["/$"], "scroll": True}
        project = Project(folder, start_urls=[site.url()], http=options, writers=["jsonl", "warc"])
        project.crawl()
    for name, other_kind in (("archive", "*.cdxj"), ("indexes", "*.gz")):
        shutil.copytree(
            project.dir / "warc", folder / "collections/site" / name, ignore=shutil.ignore_patterns(other_kind)
        )
    port = unused_port()
    command = [need("wayback", REPLAY_BIN), "--bind", "127.0.0.1", "--port", port, "--directory", folder]
    with Server(command, port, env=clean_environment()):
        yield project, site, port


def test_the_application_replays_with_nothing_missing(archived):
    _, site, port = archived
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium"), args=flags).new_page()
        missing = []
        page.on("response", lambda response: response.status >= 400 and missing.append(response.url))
        page.on("requestfailed", lambda request: missing.append(request.url))
        page.goto(f"http://127.0.0.1:{port}/site/2099/{site.url()}")
        frame = page.frame_locator("iframe")
        for number in range(3):
            frame.get_by_text(f"Post {number}").wait_for()
            frame.locator("footer").scroll_into_view_if_needed()
        loaded = "[...document.images].filter(image => image.naturalWidth).length"
        page.frames[1].wait_for_function(f"{loaded} == 3")
        page.frames[1].evaluate("dispatchEvent(new Event('zoom'))")
        page.frames[1].wait_for_function(f"{loaded} == 6")
    assert [url for url in missing if site.origin in url] == []


def test_each_post_replays_by_its_body_and_never_in_place_of_the_page(archived):
    _, site, port = archived

    def replayed(method, body=None, content_type="text/plain"):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request(method, f"/site/2099id_/{site.url('/?v=1')}", body, {"Content-Type": content_type})
            return connection.getresponse().read().decode()

    assert "The page" in replayed("GET")
    for content_type, body in POSTS:
        assert replayed("POST", body, content_type) == f"<title>Echo</title>{body}"


def test_the_archive_is_sound_and_each_script_was_fetched_once(archived):
    project, site, _ = archived
    assert {count for path, count in site.counts().items() if path.endswith((".js", ".svg"))} == {1}
    assert {body.encode() for _, body in POSTS} <= {each.body for each in read_records(project.dir / "warc", "request")}
    assert "No damage found" in project.sponge("verify", project.dir).stdout
    assert "Pages: 2." in project.sponge("wacz", project.dir, project.folder / "app.wacz").stderr


@pytest.mark.parametrize("pattern", ["*.cdxj", "*.warc.gz"])
def test_no_post_is_imported_as_a_pages_history(archived, archive, sponge, pattern):
    project, site, _ = archived
    sponge("history", "import", archive.path, *project.dir.glob(f"warc/{pattern}"))
    history = archive.history()
    assert site.url("/graph") not in history
    assert history[site.url("/?v=1")].version.digest == digest_of(html(title="The page").body.encode())
