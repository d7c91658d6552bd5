"""The `mirror` writer."""

import re
import shutil
from urllib.parse import unquote

import pytest

from tests.crawl.rig import ORIGIN, Crawl
from tests.support.site import Answer, document, html, moved

PAGE = """<base href=/guide/><meta charset=windows-1251><title>Причал</title>
<link rel=stylesheet href="/load.php?only=styles" integrity=sha256-x crossorigin>
<style>p > b { background: url( '../boat.png' ) }</style>
<a href="../old#part">1</a><a href=/lost>2</a><a href="mailto:a@b.test">3</a><a href="/page.php">4</a>
<p>Boats leave the pier at six, and come back with the tide. Tickets are sold on board, and dogs travel for nothing.</p>
<img srcset="/boat.png 1x, /boat.png?big 2x" data-src=/boat.png style="background: url(/boat.png)">"""


def tagged(answer):
    answer.headers["ETag"] = f'"{hash(answer.body)}"'
    return answer


@pytest.fixture
def crawl(tmp_path):
    pages = {
        "/": html("/guide/", "#top", title="Home"),
        "/guide/": document(PAGE.encode("cp1251"), "text/html"),
        "/page.php": html("/", title="Script", text="Words that stay. " * 20),
        "/load.php?only=styles": document("@import 'more.css';", "text/css"),
        "/more.css": document("b { background: url(boat.png#x) }", "text/css"),
        "/boat.png": document(b"small", "image/png"),
        "/boat.png?big": document(b"big", "image/png"),
    }
    pages = {path: tagged(answer) for path, answer in pages.items()} | {"/old": moved("/page.php")}
    crawl = Crawl(tmp_path, pages, writers=["mirror"])
    crawl.run()
    return crawl


def files(crawl):
    root = crawl.directory.path / "mirror/site.test"
    return {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}


def contents(crawl):
    return {name: path.read_bytes() for name, path in files(crawl).items()}


def test_every_link_leads_to_a_file_or_to_the_site(crawl):
    found, others = files(crawl), []
    assert len(found) == crawl.summary["mirror"]["files"] == 7
    for path in found.values():
        links = re.findall(r"""(?:href="|src="|srcset="|1x, |url\( ?'?|@import ')([^"' )]+)""", path.read_text())
        others += [link for link in links if not (path.parent / unquote(link.partition("#")[0])).is_file()]
    assert sorted(others) == ["#top", f"{ORIGIN}/lost", "mailto:a@b.test"]
    guide = found["guide/index.html"].read_text()
    for part in ('<meta charset="utf-8">', "Причал", 'href="../page.php~.html#part"', "p > b", '~.css"'):
        assert part in guide
    assert not re.search("1251|integrity|crossorigin|<base href", guide)


def test_what_a_servers_script_sends_is_named_by_its_type(tmp_path):
    types = {"/fetch.php?1": "application/pdf", "/fetch.php?2": "image/png", "/js.php": "application/javascript"}
    types |= {"/photo.png": "image/jpeg", "/tool.pl": "application/octet-stream"}
    pages = {path: document(path.encode(), media_type) for path, media_type in types.items()}
    crawl = Crawl(tmp_path, pages | {"/": html(*pages)}, writers=["mirror"])
    crawl.run()
    found = files(crawl)
    linked = [found[link] for link in re.findall('href="([^"]+)', found["index.html"].read_text())]
    assert [path.suffix for path in linked] == [".pdf", ".png", ".js", ".png", ".pl"]
    assert [path.read_text() for path in linked] == list(types)


def test_a_recrawl_takes_304s_and_touches_no_file(crawl):
    before = {name: path.stat().st_mtime_ns for name, path in files(crawl).items()}
    crawl.run()
    assert crawl.summary["statuses"] == {"304": 7, "302": 1, "404": 1}
    assert {name: path.stat().st_mtime_ns for name, path in files(crawl).items()} == before


def test_links_of_unchanged_pages_follow_what_comes_and_goes(crawl):
    own = crawl.directory.path / "mirror/site.test/notes.txt"
    own.write_text("mine")
    crawl.pages["/lost"] = html(title="Found")
    del crawl.pages["/page.php"], crawl.pages["/boat.png?big"]
    crawl.pages["/boat.png"] = Answer(status=500)
    crawl.run()
    found = contents(crawl)
    assert (found["boat.png"], found["notes.txt"]) == (b"small", b"mine")
    assert "page.php~.html" not in found
    assert b"big" not in found.values()
    assert f'href="{ORIGIN}/page.php"'.encode() in found["guide/index.html"]
    assert b'href="../lost~' in found["guide/index.html"]


def test_what_no_page_embeds_any_more_goes_with_its_body(crawl):
    crawl.pages["/load.php?only=styles"] = document("b {}", "text/css")
    crawl.run()
    assert "more.css" not in files(crawl)
    assert len(list(crawl.directory.state.glob("mirror/?/*"))) == 6


@pytest.mark.parametrize("path", ["/page.php", "/guide/"])
def test_a_blank_answer_costs_neither_a_page_nor_what_it_embeds(crawl, path):
    before = contents(crawl)
    crawl.pages[path] = Answer("")
    crawl.run()
    assert contents(crawl) == before


def test_a_wall_does_not_replace_an_asset(crawl):
    before = contents(crawl)
    crawl.pages["/load.php?only=styles"] = crawl.pages["/boat.png"] = html(title="Just a moment")
    crawl.run()
    assert contents(crawl) == before


@pytest.mark.parametrize("lost", [["mirror"], ["mirror", "state/mirror"]])
def test_what_was_deleted_comes_back_even_with_kills(crawl, lost):
    before = contents(crawl)
    for folder in lost:
        shutil.rmtree(crawl.directory.path / folder)
    crawl.run(kill_after=(2, 3))
    assert contents(crawl) == before


def test_a_run_that_a_limit_ends_removes_nothing(crawl):
    before = contents(crawl)
    crawl.job["max_pages"] = 1
    crawl.run()
    assert (crawl.summary["outcome"], contents(crawl)) == ("limit", before)
