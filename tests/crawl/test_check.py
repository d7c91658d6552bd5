"""`sponge check`, and the audit of a built folder."""

import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from spongescrapy.cli.main import main
from spongescrapy.queries.audit_report import MAX_MARKDOWN_BYTES, AuditReport
from tests.support.programs import unused_port
from tests.support.site import Answer, html, moved

OFFLINE = ("--set", "check_links.external=false")
FINISHED = {"outcome": "finished", "pages": 1, "unread_pages": 0, "seconds": 1}


def build(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(getattr(content, "body", content))
    return folder


def test_a_folder_is_audited_as_a_server_would_serve_it(project):
    job = project()
    fine = ["/", "/guide", "/guide/?x=1#setup", "../../guide/index.html", "caf%C3%A9 (1).html", "linked/#setup"]
    fine += ["//cdn.example/x.js", "/s.css?v=2"]
    dead = ["/missing.html", "guide/#nowhere", "guide#gone", "empty/", "empty", "about", "about.html/", "/Guide/"]
    index = html(*fine, title="Home", head="<link rel=stylesheet href=/s.css>").body
    files = {
        "index.html": index + "".join(f'\n<a href="{link}">Dead</a>' for link in dead),
        "guide/index.html": html("../", text="<h2 id=setup>", title="Guide"),
        "café (1).html": html(title="Café"),
        "about.html": html(text="<img src=/no.png alt=Logo><script src=out.js></script>", title="Linked from nowhere"),
        "s.css": "a {\n background: url(/img/bg.png) }",
        "empty/notes.txt": "Notes",
        "linked/notes.txt": "Notes",
        "../out.js": "",
    }
    public = build(job.folder / "my site", files)
    (public / "linked" / "index.html").symlink_to("../guide/index.html")
    (public / "out.js").symlink_to("../out.js")
    said = job.sponge("check", "my site", *OFFLINE, "--junit", "out/links.xml", "--markdown", "links.md", code=3)
    assert [" ".join(line.split()) for line in said.stdout.splitlines() if line] == [
        "my site/about.html",
        '1 broken /no.png "Logo": there is no such file',
        "1 unverified out.js <script>: it cannot be read, or is a symbolic link that leaves the folder",
        "my site/index.html",
        '2 broken /missing.html "Dead": there is no such file',
        '3 broken guide/#nowhere "Dead": the page has no #nowhere',
        '4 broken guide#gone "Dead": the page has no #gone',
        '5 broken empty/ "Dead": the folder has no index.html',
        '6 broken empty "Dead": the folder has no index.html',
        '7 broken about "Dead": it needs a server that adds .html: if yours does, set check_links.clean_urls',
        '8 broken about.html/ "Dead": it is a file, and the link ends in a slash',
        '9 broken /Guide/ "Dead": there is no such file',
        "my site/s.css",
        '2 broken /img/bg.png "url()": there is no such file',
        "10 broken links, 1 unverified and 0 warnings in 4 pages.",
    ]
    suite = ElementTree.parse(job.folder / "out" / "links.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped", "errors")] == ["12", "10", "1", "0"]
    assert suite.find("testcase[@name='/missing.html']").attrib.items() >= {
        ("file", "my site/index.html"),
        ("line", "2"),
    }
    assert "| 2 | /missing.html | Dead | there is no such file |" in (job.folder / "links.md").read_text()
    assert sorted(path.name for path in job.folder.iterdir()) == ["links.md", "my site", "out", "out.js"]


def test_a_folder_stands_in_for_its_part_of_the_public_site(site, project):
    public = site({"/blog": html()})
    locations = "".join(f"<url><loc>{public.url('/docs/' + name)}</loc></url>" for name in ("", "a", "b", "dropped"))
    files = {
        "index.html": html("/docs/a#x", "a#y", public.url("/docs/lost/"), "/blog", "../shop", title="Home"),
        "a.html": html(text="<p id=x>", title="A"),
        "b.html": html(title="B"),
        "sitemap.xml": f"<urlset>{locations}</urlset>",
    }
    check = {"fragments": True, "warnings": True, "clean_urls": True, "site_url": public.url("/docs/")}
    job = project(start_urls=["file:public"], check_links=check)
    root = build(job.folder / "public", files).as_uri()
    for run in (1, 2):
        job.crawl()
        broken = {record["url"]: record for record in job.records(run, "broken_link")}
        assert set(broken) == {f"{root}/a#y", f"{root}/lost/", f"{root}/dropped", public.url("/shop")}
        assert broken[f"{root}/a#y"]["sources"][0]["file"] == str(job.folder / "public" / "index.html")
        assert [(each["warning"], each["url"]) for each in job.records(run, "link_warning")] == [
            ("orphan", f"{root}/b")
        ]
    assert set(public.counts()) == {"/blog", "/shop"}


@pytest.mark.parametrize("site_url", [None, "https://port.example/"])
def test_a_pattern_that_matches_the_folder_itself_hides_none_of_its_files(project, site_url):
    job = project()
    links = html("/lost.html", "/api/x", "/old/x", "/github.html", "/beta/x", text="<img src=no.png>")
    build(job.folder / "github", {"index.html": links})
    ignore = ["^https?://", "github", "^/api/", "^https://port.example/beta/", "site|port|/old/"]
    check = {"external": False, "ignore": ignore, "site_url": site_url}
    said = job.sponge("check", "github", "--set", f"check_links={json.dumps(check)}", code=3)
    broken = {line.split()[2] for line in said.stdout.splitlines() if line.split()[1:2] == ["broken"] and '"' in line}
    assert broken - {"no.png"} == {"/lost.html"} | (set() if site_url else {"/beta/x"})
    assert "no.png" in said.stdout


def test_an_audit_that_robots_txt_ends_at_the_seed_does_not_pass(site, project):
    robots = Answer(b"User-agent: *\nDisallow: /docs/", headers={"Content-Type": "text/plain"})
    web = site({"/": html("/docs/"), "/docs/": html("/dead", title="Docs"), "/robots.txt": robots})
    assert "robots.txt ended it at the seed" in project().sponge("check", web.url(), code=3).stdout


def test_a_site_is_audited_over_http(site, project):
    web, job = site({"/a": html(title="A"), "/old": moved("/a", 301), "/shut": Answer(status=403)}), project()
    web.pages["/"] = html("/old", "/shut")
    said = job.sponge("check", web.url())
    assert f'warning     /old "to /old": it has moved for good (301 {web.url("/a")})' in said.stdout
    assert said.stdout.endswith("0 broken links, 1 unverified and 1 warning in 2 pages.\n")
    dead = [f"http://127.0.0.1:{unused_port()}/", web.url("/a").replace("http:", "https:")]
    web.pages["/"] = html("/a", *dead)
    said = job.sponge("check", web.url(), "--set", "http.retries=0", "--set", "http.timeout=3", code=3)
    assert (
        sorted(
            line.split()[2] for line in said.stdout.splitlines() if line.split()[1:2] == ["broken"] and "://" in line
        )
        == dead
    )


def test_an_audit_of_nothing_does_not_pass(site, project):
    job = project()
    job.sponge("check", site().url(), "--junit", "links.xml", code=1)
    assert "No seed" in ElementTree.parse(job.folder / "links.xml").find(".//error").get("message")
    assert "No HTML page" in job.sponge("check", ".", code=1).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["public"], "neither a folder nor a URL"),
        (["./site.v2"], "neither a folder nor a URL"),
        (["page.html"], "is a file"),
        ([".", "--set", "check_links=false"], "check_links stays on"),
        ([".", "--set", "check_links.site_url=/docs"], "whole URL"),
        ([".", "--junit", "page.html/links.xml"], "cannot be written"),
    ],
)
def test_wrong_arguments_name_their_cause(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(build(tmp_path, {"page.html": ""}))
    assert main(["check", *arguments]) == 2
    assert cause in capsys.readouterr().err


def finding(number, text):
    source = {"page": "http://site.test/", "line": 1, "href": f"/{number}", "text": text}
    fields = {"error": text, "found_on": [source["page"]], "sources": [source]}
    return {"id": number, "type": "broken_link", "url": f"http://site.test/{number}", **fields}


def test_the_words_of_a_page_stay_text():
    words = "<img src=x> [a](b) | `c` **d** &amp; \\"
    report = AuditReport(FINISHED, [finding(1, words), finding(2, "\x1b[2J\x00\n\uffff]]>")])
    tokens = MarkdownIt("commonmark").enable("table").parse(report.markdown())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert words in [child.content for child in inline]
    assert ElementTree.fromstring(report.junit()).find(".//failure").get("message") == words
    assert "\x1b" not in report.text()


def test_long_markdown_is_cut_to_fit_a_comment():
    markdown = AuditReport(FINISHED, [finding(number, "Words") for number in range(5000)]).markdown()
    assert len(markdown) < MAX_MARKDOWN_BYTES + 500
    assert "5,000 broken links" in markdown
    assert "There are more" in markdown
