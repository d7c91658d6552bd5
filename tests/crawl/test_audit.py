"""`check_links`, on made-up responses."""

import ssl

import pytest

from spongescrapy.net import errors
from spongescrapy.queries.audit_report import AuditReport
from tests.crawl.rig import ORIGIN, Crawl
from tests.support.site import Answer, document, html, moved

OTHER = "http://other.test"
FRAGMENTS = {"fragments": True}
PROSE = "Words of a real page. " * 40


def findings(job, kind="broken_link", field="found_on"):
    """Of the latest run. The last record of a finding counts."""
    return {each["url"].removeprefix(ORIGIN): each.get(field) for each in job.records if each["type"] == kind}


def warnings(job):
    return {
        (each["warning"], each["url"].removeprefix(ORIGIN)) for each in job.records if each["type"] == "link_warning"
    }


def sitemap(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return document(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>', "text/xml")


def sheet(css):
    return Answer(css.encode(), headers={"Content-Type": "text/css", "ETag": "1"})


@pytest.fixture
def audit(crawl, monkeypatch):
    """As `crawl`, but an answer may be a `FetchError`, and `check_links` takes the keys in `check`."""
    download = Crawl._download

    def download_or_fail(self, fetch):
        answer = self.pages.get(fetch.task.url.removeprefix(ORIGIN))
        return answer if isinstance(answer, Exception) else download(self, fetch)

    monkeypatch.setattr(Crawl, "_download", download_or_fail)

    def run(pages, check=True, code=0, **job):
        made = crawl(pages, check_links=check and {"warnings": True} | ({} if check is True else check), **job)
        made.run(code=code)
        return made

    return run


def test_dead_links_are_told_from_those_that_cannot_be_tested(audit):
    outside = {"/ok": html("/further"), "/private": Answer(status=401), "/hop": moved("/lost")}
    links = [OTHER + path for path in (*outside, "/barred", "/ignored")]
    pages = {"/": html("/a", "/dead", *links), "/a": html("/dead", text="<img src=/no.png>")}
    outside["/robots.txt"] = document("User-agent: *\nDisallow: /barred")
    pages |= {OTHER + path: answer for path, answer in outside.items()}
    job = audit(pages, {"ignore": ["ignored"]}, fail_on=["broken_links"], code=3)
    assert findings(job) == {
        "/dead": [f"{ORIGIN}/", f"{ORIGIN}/a"],
        "/no.png": [f"{ORIGIN}/a"],
        f"{OTHER}/hop": [f"{ORIGIN}/"],
    }
    assert findings(job, field="redirects")[f"{OTHER}/hop"] == [{"status": 302, "url": f"{OTHER}/lost"}]
    assert set(findings(job, "unverified_link")) == {f"{OTHER}/private", f"{OTHER}/barred"}
    asked = {url.removeprefix(OTHER): count for url, count in job.asked.items() if url.startswith(OTHER)}
    assert asked == dict.fromkeys(["/robots.txt", "/ok", "/private", "/hop", "/lost"], 1)
    assert (job.summary["broken_links"], job.summary["unverified_links"]) == (3, 2)


def untrusted(reason):
    error = ssl.SSLCertVerificationError()
    error.verify_message = reason
    return errors.tls("other.test", error)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        *((Answer(status=status), "broken_link") for status in (404, 410, 500, 302)),
        *((Answer(status=status), "unverified_link") for status in (300, 400, 405, 502, 503, 504, 522, 999)),
        (errors.refused("other.test"), "broken_link"),
        (untrusted("certificate has expired"), "broken_link"),
        (untrusted("unable to get local issuer certificate"), "unverified_link"),
        (errors.silent(30), "unverified_link"),
        (errors.no_response(), "unverified_link"),
        (errors.proxy_refusal("gateway.test", 407), "unverified_link"),
        (errors.private_address("other.test"), "unverified_link"),
    ],
    ids=lambda value: str(getattr(value, "status", getattr(value, "kind", value))),
)
def test_only_an_answer_about_the_url_or_a_dead_host_breaks_a_link(audit, answer, kind):
    job = audit({"/": html(f"{OTHER}/x"), f"{OTHER}/x": answer}, politeness={"delay": 0, "robots": False})
    assert [record["type"] for record in job.records] == ["page", kind]


@pytest.mark.parametrize("outage", [Answer(status=503), errors.refused("site.test")], ids=["503", "refused"])
def test_an_outage_breaks_no_link_and_passes_no_audit(audit, outage):
    paths = [f"/{number}" for number in range(60)]
    pages = {"/": html("/dead", *paths)} | {path: html(title=path) for path in paths}
    job = audit(pages, fail_on=["broken_links"], politeness={"delay": 0, "max_wait": 0}, code=3)
    pages |= dict.fromkeys(paths, outage) | {"/": html(*paths)}
    job.run(code=3)
    assert findings(job) == {}
    assert len(findings(job, "unverified_link")) == job.summary["unread_pages"] == 60
    assert "incomplete" in job.summary["reason"]
    assert not findings(job, "removed"), "A page that could not be read may still have the dead link."


def test_every_kind_of_reference_is_tested_and_none_is_crawled(audit):
    relations = ["canonical", "alternate", "next", "prefetch", "search", "license"]
    head = "".join(f'<link rel="{rel}" href="/no-{rel}">' for rel in (*relations, "preconnect", "pingback"))
    head += '<link rel=alternate hreflang=fr href="/fr"><meta property="og:image" content="/no-preview">'
    body = '<q cite="/no-cite">x</q><form action="/no-get"></form><form method=POST action="/post"></form>'
    body += '<template><form action="/inert"></form></template><p title="<form action=/quoted>">'
    job = audit({"/": html(head=head, text=body), "/fr": html("/beyond")})
    assert set(findings(job)) == {f"/no-{name}" for name in (*relations, "preview", "cite", "get")}
    assert job.asked["/fr"] == 1
    assert set(findings(job, "page")) == {"/"}


@pytest.mark.parametrize("order", [1, -1])
def test_each_link_is_tested_as_it_is_written(audit, order):
    secure, www = "https://site.test", "http://www.site.test"
    links = ["/a", f"{secure}/a", f"{www}/a", "/b", f"{secure}/b", "/hop"][::order]
    pages = {"/": html(*links), "/a": html(title="A"), f"{secure}/b": html(title="B"), f"{www}/a": moved(f"{ORIGIN}/a")}
    pages |= {"/hop": moved(f"{secure}/")}
    job = audit(pages)
    assert set(findings(job)) == {f"{secure}/a", "/b", "/hop"}
    assert max(job.asked.values()) <= 2


def test_a_move_to_https_is_a_warning_on_the_link_that_needs_it(audit):
    secure = "https://site.test/a"
    job = audit(
        {"/": html("/a#x", "/a#y"), "/a": moved(secure, 301), secure: html(title="A", text="<p id=x>")}, FRAGMENTS
    )
    assert warnings(job) == {("permanent_redirect", "/a")}
    assert set(findings(job)) == {"/a#y"}


def test_fragments_are_checked_also_on_unchanged_pages_and_a_mended_link_is_removed(audit):
    links = ["/a#é", "/a#missing", "/a#top", "#own", "/old#é", f"{OTHER}/#here", f"{OTHER}/#not"]
    pages = {"/": html(*links, headers={"ETag": "1"}), "/a": html(title="A", text="<p id=é>"), "/old": moved("/a")}
    job = audit(pages | {f"{OTHER}/": html(text="<a name=here></a>")}, FRAGMENTS)
    mended = findings(job, field="id")["/a#missing"]
    assert set(findings(job)) == {"/a#missing", "/#own", f"{OTHER}/#not"}
    job.pages["/a"] = html(title="A", text="<p id=é><p id=missing>")
    job.run()
    assert set(findings(job)) == {"/#own", f"{OTHER}/#not"}
    assert findings(job, field="sources")["/#own"][0]["text"] == "to #own"
    assert list(findings(job, "removed", "ids").values()) == [[mended]]


def test_links_that_work_in_a_browser_are_not_broken(audit):
    ids = "".join(f'<p id="{id}">' for id in ("user-content-usage", "L10", "a%3Ab", "c:d"))
    fine = ["usage", "Usage", "L10-L20", "a%3Ab", "c%3Ad", "TOP", "/route", "!route", "page=2", "x:~:text=y", ""]
    unsure = [f"{OTHER}/doc#L7", f"{OTHER}/doc#narrow/stream", f"{OTHER}/app#intro", "https://github.com/a#readme"]
    unsure += [f"{OTHER}/members#rules"]
    masked = ["/cdn-cgi/l/email-protection#214544524a61514e5355", "/cdn-cgi/l/email-protection"]
    pages = {
        "/": html(*(f"{OTHER}/doc#{fragment}" for fragment in (*fine, "lost")), *unsure, *masked, "/a.pdf#part"),
        "/a.pdf": document("%PDF-1.4", "application/pdf"),
        f"{OTHER}/doc": html(text=f"{ids}{PROSE}<script src=/s.js></script>"),
        f"{OTHER}/app": html(text="<div id=root></div><script src=/app.js></script>"),
        f"{OTHER}/members": moved("/doc"),
        "https://github.com/a": html(text=PROSE),
    }
    job = audit(pages, FRAGMENTS)
    assert set(findings(job)) == {f"{OTHER}/doc#lost"}
    assert set(findings(job, "unverified_link")) == set(unsure)


def test_a_finding_has_the_words_and_line_of_each_link(audit):
    text = '\n<a class=x href="/dead#a">The <b>old</b>\n guide</a>\n<a href=dead><img src=/no.png alt="A map"></a>'
    job = audit({"/": html(text=text, head="<link rel=stylesheet href=/s.css>"), "/s.css": sheet("\n\na{b:url(x)}")})
    places = {
        url: [(each["line"], each["href"], each["text"]) for each in sources]
        for url, sources in findings(job, field="sources").items()
    }
    assert places == {
        "/dead": [(2, "/dead#a", "The old guide"), (4, "dead", "A map")],
        "/no.png": [(4, "/no.png", "A map")],
        "/x": [(3, "x", "url()")],
    }


def test_a_preview_is_tested_in_place_of_the_public_site(audit):
    public = "https://port.example/docs"
    links = [public, f"{public}/a#no", "http://www.port.example/docs/lost", "/moved", "https://port.example/docs2"]
    pages = {
        "/": html(*links),
        "/robots.txt": document(f"Sitemap: {public}/map.xml"),
        "/map.xml": sitemap(f"{public}/a", f"{public}/b", f"{public}/dropped"),
        "/moved": moved(f"{public}/a"),
        "/a": html(title="A"),
        "/b": html(title="B"),
        "https://port.example/docs2": html(),
    }
    job = audit(pages, FRAGMENTS | {"site_url": public})
    assert set(findings(job)) == {"/a#no", "/lost", "/dropped"}
    assert findings(job, field="sources")["/lost"][0]["href"] == links[2]
    assert {url for url in job.asked if "port.example" in url} == {links[-1], "https://port.example/robots.txt"}
    assert warnings(job) == {("orphan", "/b")}


def test_a_sitemap_of_another_site_gets_a_hint(audit):
    job = audit({"/": html(), "/sitemap.xml": sitemap("https://port.example/")}, {"external": False})
    assert "site_url" in findings(job, "link_warning", "error")["/sitemap.xml"]


def test_a_dead_sitemap_is_a_warning(audit):
    job = audit({"/": html(), "/robots.txt": document(f"Sitemap: {ORIGIN}/map.xml")}, fail_on=["broken_links"])
    assert warnings(job) == {("unread", "/map.xml")}


def test_a_continued_audit_names_every_page_and_counts_a_link_once(audit):
    pages = {f"/{number}": html(title=number, text="<img src=/lost.png>") for number in range(4)}
    job = audit(pages | {"/": html(*pages, "/0#no")}, FRAGMENTS, max_pages=3)
    assert len(findings(job)["/lost.png"]) == 2
    job.run(carry_on=True)
    assert findings(job) == {"/lost.png": [ORIGIN + path for path in pages]}
    assert job.summary["broken_links"] == 2


def test_a_kill_neither_loses_nor_repeats_a_finding(crawl):
    for steps in range(1, 14, 2):
        job = crawl({"/": html("/a", "/b", "/c", "https://site.test/")}, check_links=True)
        job.run(kill_after=[steps])
        assert len([each for each in job.records if each["type"] == "broken_link"]) == job.summary["broken_links"] == 4


def test_warnings_fail_nothing(audit):
    twin = html(title="Same", text="One")
    pages = {
        "/": html("/old", "/far", "/brief", "/a", "/a?again", "/b", "/print", title="Home"),
        "/sitemap.xml": sitemap(*(ORIGIN + path for path in ("/", "/a", "/c", "/alone"))),
        "/old": moved("/c", 301),
        "/far": moved("/brief"),
        "/brief": moved("/a"),
        "/a": twin,
        "/a?again": twin,
        "/b": html(title="Same", text="Two"),
        "/print": html(title="Same", head="<link rel=canonical href=/a>"),
        "/c": html(title="C"),
        "/alone": html("/alone", title="Alone"),
    }
    job = audit(pages, fail_on=["broken_links"])
    assert warnings(job) == {
        ("permanent_redirect", "/old"),
        ("redirect_chain", "/far"),
        ("orphan", "/alone"),
        ("repeated_title", "/a"),
    }
    assert findings(job, "link_warning")["/a"] == [f"{ORIGIN}/a", f"{ORIGIN}/b"]
    assert job.summary["link_warnings"] == 4


def test_a_job_gets_no_warning_record_unasked_and_still_hears_of_a_gap(crawl, caplog):
    home = html("/old", "/b", head="<meta name=robots content=nofollow>")
    job = crawl({"/": home, "/old": moved("/b", 301), "/b": html()}, check_links=True)
    job.run()
    assert ({record["type"] for record in job.records}, job.summary["link_warnings"]) == ({"page"}, 0)
    assert f"{ORIGIN}/b: its links were not tested" in caplog.text


def test_nofollow_is_blamed_for_just_the_links_that_it_held_back(audit):
    head = "<meta name=robots content=nofollow><link rel=alternate href=/print>"
    pages = {"/": html("/old", head=head), "/old": moved("/a"), "/a": html(title="A"), "/print": html(title="Print")}
    assert warnings(audit(pages)) == {("nofollow", "/a")}
    assert warnings(audit(pages, politeness={"delay": 0, "robots": False}, max_depth=0)) == set()


def test_pages_behind_nofollow_are_named(audit):
    pages = {"/": html("/a", head="<meta name=robots content=nofollow>"), "/a": html("/dead", title="A")}
    job = audit(pages)
    assert warnings(job) == {("nofollow", "/a")}
    report = AuditReport(job.summary, job.records)
    assert (report.exit_code, 'errors="1"' in report.junit()) == (3, True)
    assert set(findings(audit(pages, politeness={"delay": 0, "robots": False}))) == {"/dead"}


def test_a_page_too_large_to_read_leaves_the_audit_incomplete(audit):
    pages = {"/": html("/all.html", "/all.zip")} | dict.fromkeys(["/all.html", "/all.zip"], errors.too_large(9))
    assert warnings(audit(pages, fail_on=["broken_links"], code=3)) == {("unread", "/all.html")}


def test_the_targets_of_style_sheets_in_the_scope_are_tested(audit):
    pages = {
        "/": html(text=f"<link rel=stylesheet href=/s.css><link rel=stylesheet href={OTHER}/far.css>"),
        "/s.css": sheet("@import 'more.css'; a { background: url(/bg.png) }"),
        "/more.css": sheet("@import 's.css'; @font-face { src: url(f.woff) }"),
        f"{OTHER}/far.css": sheet("a { background: url(/theirs.png) }"),
    }
    job = audit(pages)
    for _ in range(2):
        assert findings(job) == {"/bg.png": [f"{ORIGIN}/s.css"], "/f.woff": [f"{ORIGIN}/more.css"]}
        job.run()


def test_style_sheets_that_import_without_end_are_cut_off(audit):
    pages = {"/": html(head="<link rel=stylesheet href=/s.css>"), "*": sheet("@import url(css/s.css);")}
    assert sum(path.endswith(".css") for path in audit(pages, sitemaps=False).asked) == 6


def test_a_pattern_that_ignores_the_whole_site_gets_a_warning(audit, caplog):
    audit({"/": html("/dead")}, {"ignore": ["^https?://", "/$", "/api/"]})
    assert [text for text in caplog.messages if "hides" in text] == [
        f"check_links.ignore has ^https?://, which hides the broken links to {ORIGIN}/ itself."
    ]


def test_mistyped_links_are_reported_until_they_are_mended(audit):
    quiet = ["mailto:a@b.test", "tel://+1 555", "javascript://do it", "urn:x:1", "htp://ignored/", "http://[excluded"]
    quiet += ["whatsapp://send?text=a", "callto://+1 555", "file://bad host/x", "file:///tmp/x"]
    page = html("htp://typo/x", "http://[bad", "//a b/#c", *quiet, headers={"ETag": "1"})
    job = audit({"/": page}, False, exclude=["excluded"])
    job.job["check_links"] = {"ignore": ["ignored"]}
    for _ in range(2):
        job.run()
        assert set(findings(job)) == {"http://[bad", "//a b/#c"}
        assert set(findings(job, "unverified_link")) == {"htp://typo/x"}
    job.pages["/"] = html(*quiet)
    job.run()
    assert len(findings(job, "removed")) == 3
