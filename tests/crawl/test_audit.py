"""`check_links`."""

from tests.support.programs import unused_port
from tests.support.site import Answer, document, html, moved


def findings(job, kind, run=1):
    return {record["url"]: sorted(record["found_on"]) for record in job.records(run, kind)}


def test_dead_links_are_told_from_those_that_cannot_be_tested(site, project):
    other = site({"/robots.txt": document("User-agent: *\nDisallow: /barred"), "/ok": html("/further")})
    other.pages |= {"/private": Answer(status=401), "/hop": moved("/lost")}
    refused = f"http://127.0.0.9:{unused_port()}/"
    outside = [refused, *map(other.url, ["/ok", "/private", "/barred", "/hop", "/ignored"])]
    web = site({"/": html("/a", "/dead", *outside), "/a": html("/dead", text="<img src=/no.png>")})
    job = project(
        start_urls=[web.url()], check_links={"ignore": "ignored"}, fail_on="broken_links", http={"retries": 0}
    )
    job.crawl(code=3)
    assert findings(job, "broken_link") == {
        web.url("/dead"): [web.url(), web.url("/a")],
        web.url("/no.png"): [web.url("/a")],
        other.url("/hop"): [web.url()],
        refused: [web.url()],
    }
    assert set(findings(job, "unverified_link")) == {other.url("/private"), other.url("/barred")}
    assert other.counts() == dict.fromkeys(["/ok", "/private", "/hop", "/lost"], 1)


def test_fragments_are_checked_also_on_unchanged_pages_and_a_mended_link_is_removed(site, project):
    other = site({"/": html(text="<a name=here></a>")})
    links = ["/a#é", "/a#missing", "/a#top", "#own", "/old#é", other.url("/#here"), other.url("/#not")]
    web = site({"/": html(*links, headers={"ETag": "1"}), "/a": html(text="<p id=é>"), "/old": moved("/a", 301)})
    job = project(start_urls=[web.url()], check_links={"fragments": True})
    job.crawl()
    assert set(findings(job, "broken_link")) == {web.url("/a#missing"), web.url("/#own"), other.url("/#not")}
    web.pages["/a"] = html(text="<p id=é><p id=missing>")
    job.crawl()
    assert set(findings(job, "broken_link", 2)) == {web.url("/#own"), other.url("/#not")}
    mended = [record["id"] for record in job.records(1, "broken_link") if record["url"].endswith("missing")]
    assert [record["ids"] for record in job.records(2, "removed")] == [mended]


def test_the_targets_of_style_sheets_in_the_scope_are_tested(site, project):
    def sheet(css):
        return Answer(css.encode(), headers={"Content-Type": "text/css", "ETag": "1"})

    other = site({"/far.css": sheet("a { background: url(/theirs.png) }")})
    web = site({"/": html(text=f"<link rel=stylesheet href=/s.css><link rel=stylesheet href={other.url('/far.css')}>")})
    web.pages["/s.css"] = sheet("@import 'more.css'; a { background: url(/bg.png) }")
    web.pages["/more.css"] = sheet("@import 's.css'; @font-face { src: url(f.woff) }")
    job = project(start_urls=[web.url()], check_links=True)
    for run in (1, 2):
        job.crawl()
        assert findings(job, "broken_link", run) == {
            web.url("/bg.png"): [web.url("/s.css")],
            web.url("/f.woff"): [web.url("/more.css")],
        }
    assert set(other.counts()) == {"/far.css"}


def test_mistyped_links_are_reported_until_they_are_mended(site, project):
    quiet = ["mailto:a@b.test", "tel://+1 555", "javascript://do it", "urn:x:1", "htp://ignored/", "http://[excluded"]
    quiet += ["whatsapp://send?text=a", "callto://+1 555", "file://bad host/x"]
    web = site({"/": html("htp://typo/x", "http://[bad", "//a b/#c", *quiet, headers={"ETag": "1"})})
    job = project(start_urls=[web.url()], exclude="excluded")
    job.crawl()
    job.job["check_links"] = {"ignore": "ignored"}
    for run in (2, 3):
        job.crawl()
        assert findings(job, "broken_link", run) == {"http://[bad": [web.url()], "//a b/#c": [web.url()]}
        assert findings(job, "unverified_link", run) == {"htp://typo/x": [web.url()]}
    job.sponge("report", job.dir)
    web.pages["/"] = html(*quiet)
    job.crawl()
    assert len(job.records(4, "removed")) == 3


def test_style_sheets_that_import_without_end_are_cut_off(site, project):
    sheet = document("@import url(css/s.css);", "text/css")
    web = site({"/": html(head="<link rel=stylesheet href=/s.css>"), "*": sheet})
    project(start_urls=[web.url()], check_links=True, sitemaps=False).crawl(timeout=60)
    assert len(web.requests()) == 1 + 6
