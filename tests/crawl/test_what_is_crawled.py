"""Scope, redirects, sitemaps, limits and traps, judged by what the server is asked for."""

import gzip

import pytest

from tests.support.programs import unused_port
from tests.support.site import Answer, document, html, moved, pyramid


def sitemap(*urls):
    return document("<urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>", "text/xml")


def test_each_page_is_fetched_and_written_once_and_level_by_level(site, project):
    web = site(pyramid(120))
    job = project(start_urls=[web.url()], politeness={"delay": 0, "per_host": 1})
    done = job.crawl()
    assert web.counts() == dict.fromkeys(web.pages, 1)
    assert job.urls() == sorted(map(web.url, web.pages))
    depths = [record["depth"] for record in job.records()]
    assert depths == sorted(depths)
    assert job.summary().items() >= {"outcome": "finished", "pages": 120, "statuses": {"200": 120}}.items()
    assert (job.dir / "latest").resolve() == job.output("").resolve()
    assert (done.stdout, "120 pages" in done.stderr) == ("", True)


def test_why_has_a_verdict_for_every_kind_of_url(site, project):
    other = site({"*": html()})
    links = ["/a", "/barred", "/skip", "/dead", "/old", "/zip", "/big", "/shy", "/x/x/x/", other.url()]
    web = site({
        "/robots.txt": document("User-agent: *\nDisallow: /barred"),
        "/": html(*links), "/a": html("/b"), "/b": html("/c"), "/old": moved("/a"), "/big": html(text="x" * 9000),
        "/zip": document("PK", "application/zip"), "/shy": html("/hidden", head="<meta name=robots content=nofollow>"),
    })  # fmt: skip
    job = project(start_urls=[web.url()], exclude="skip", max_depth=2, accept="text/html", http={"max_bytes": 5000})
    job.crawl()
    listed = {line.split()[1]: line.split()[0] for line in job.sponge("why", job.dir).stdout.splitlines()}
    skipped = {
        "/barred": "robots", "/skip": "excluded", "/c": "too_deep", "/zip": "not_accepted", "/big": "too_large",
        "/hidden": "nofollow", "/x/x/x/": "trap",
    }  # fmt: skip
    assert listed == {web.url(path): verdict for path, verdict in skipped.items()} | {other.url(): "out_of_scope"}
    rest = {"/b": "fetched", "/dead": "failed", "/old": "redirected", "/nowhere": "never_seen"}
    assert {path: job.why(web.url(path))["verdict"] for path in rest} == rest
    assert job.why(web.url("/c#part"))["path"] == [web.url(path) for path in ("/", "/a", "/b", "/c")]
    assert [trap["rule"] for trap in job.summary()["traps"]] == ["traps.max_repeats"]
    assert other.log == []


def test_a_shorter_path_that_is_found_late_still_counts(site, project):
    first, second = site(), site()
    first.pages |= {
        "/": html("/a"),
        "/a": html("/b"),
        "/b": html("/x"),
        "/x": html("/y"),
        "/y": html("/z"),
        "/z": html("/end"),
    }
    second.pages["/"] = html(first.url("/x"), delay=2)
    project(start_urls=[first.url(), second.url()], max_depth=3).crawl()
    assert first.counts() == dict.fromkeys(["/", "/a", "/b", "/x", "/y", "/z"], 1)


@pytest.mark.parametrize(("status", "code", "pages"), [(301, 0, 5), (302, 1, 0)])
def test_only_a_permanent_redirect_takes_a_seed_to_another_site(site, project, status, code, pages):
    new = site(pyramid(5))
    job = project(start_urls=[site({"/": moved(new.url(), status)}).url()])
    assert new.origin in job.crawl(code=code).stderr
    assert len(new.requests()) == pages


def test_a_cookie_check_sends_every_page_back(site, project):
    def guarded(asked):
        return html(title="In") if asked.headers["Cookie"] else moved("/check")

    check = moved("/a", headers={"Set-Cookie": "ok=1"})
    check.delay = 0.3
    web = site({"/": html("/a", "/b", "/c"), "/check": check} | dict.fromkeys(["/a", "/b", "/c"], guarded))
    job = project(start_urls=[web.url()])
    job.crawl()
    assert job.urls() == [web.url(path) for path in ("/", "/a", "/b", "/c")]


def test_redirects_that_never_end_are_errors(site, project):
    web = site({"/": html("/self", "/none", "/r0"), "/self": moved("/self"), "/none": Answer(status=302)})
    web.pages |= {f"/r{n}": moved(f"/r{n + 1}") for n in range(50)}
    job = project(start_urls=[web.url()])
    job.crawl()
    assert {error["kind"]: error["count"] for error in job.summary()["errors"]} == {
        "redirect loop": 2,
        "bad redirect": 1,
    }
    assert web.counts()["/self"] == 11


def test_another_spelling_is_tried_when_one_cannot_be_reached(site, project):
    web = site({"/page": html(title="Reached")})
    web.pages["/"] = html(web.url("/page").replace("http:", "https:"), "/page")
    job = project(start_urls=[web.url()], http={"retries": 0, "timeout": 3})
    job.crawl()
    assert (job.urls(), job.summary()["errors"]) == ([web.url(), web.url("/page")], [])


def test_sitemaps_lead_to_pages_and_are_none(site, project):
    web = site({"*": html()})
    index = f"<sitemapindex><sitemap><loc>{web.url('/part.gz')}</loc></sitemap></sitemapindex>"
    web.pages |= {
        "/robots.txt": document("Sitemap: /index.xml"),
        "/index.xml": document(index, "text/xml"),
        "/part.gz": document(gzip.compress(sitemap(web.url("/lone")).body.encode()), "application/gzip"),
        "/seed.xml": sitemap(web.url("/listed")),
    }
    job = project(start_urls=[web.url("/seed.xml")], accept="text/html")
    job.crawl()
    assert {record["url"]: record["depth"] for record in job.records()} == {web.url("/lone"): 1, web.url("/listed"): 1}
    assert job.why(web.url("/lone"))["path"][1:] == [web.url(path) for path in ("/index.xml", "/part.gz", "/lone")]


def test_a_url_that_is_embedded_first_and_linked_later_is_a_page(site, project):
    web = site({"/": html("/a", text="<img src=/i.png>"), "/a": html("/i.png"), "/i.png": document("i", "image/png")})
    job = project(start_urls=[web.url()], assets=True, politeness={"delay": 0, "per_host": 1})
    job.crawl()
    assert web.url("/i.png") in job.urls()


def test_limits_are_exact_and_continue_gives_a_fresh_allowance(site, project):
    one, two = site(pyramid(40)), site(pyramid(40))
    hosts = {"127.0.0.2": {"max_pages": 3}}
    job = project(start_urls=[one.url(), two.url()], max_pages=25, hosts=hosts, fail_on="limit")
    job.crawl(code=3)
    first = len(two.requests())  # The quicker host may use the allowance up before this one has had its three.
    assert (len(one.requests()) + first, first <= 3, job.summary()["outcome"]) == (25, True, "limit")
    job.crawl("--continue", code=3)
    assert (len(one.requests()), len(two.requests()), len(set(job.urls()))) == (40, first + 3, first + 43)
    job.job |= {"max_pages": None, "hosts": {}}
    job.crawl("--continue")
    assert len(job.urls()) == len(set(job.urls())) == 80
    assert "nothing to continue" in job.crawl("--continue").stderr


def test_max_seconds_does_not_wait_for_a_download(site, project):
    web = site({"/": html("/hang"), "/hang": html(delay=100)})
    job = project(start_urls=[web.url()], max_seconds=2, http={"timeout": 200})
    job.crawl(timeout=60)
    assert job.summary().items() >= {"outcome": "limit", "pages": 1, "queued": 1}.items()


def test_a_widened_rule_lets_refused_links_in(site, project):
    web = site({"/": html("/in", "/out", "/more"), "*": html()})
    job = project(start_urls=[web.url()], exclude="/out", max_pages=2)
    job.crawl()
    job.job |= {"exclude": [], "max_pages": 10}
    job.crawl("--continue")
    assert job.urls() == [web.url(path) for path in ("/", "/in", "/more", "/out")]


def test_a_copy_at_a_longer_url_gives_no_links(site, project):
    web = site({"/robots.txt": document(""), "*": html("more/")})
    job = project(start_urls=[web.url()], sitemaps=False)
    job.crawl()
    assert set(web.counts()) == {"/", "/more/"}
    assert job.why(web.url("/more/more/"))["detail"].startswith("traps.same_content")


def test_endless_queries_do_not_starve_a_deep_page(site, project):
    def facets(asked):
        number = int(asked.path.partition("=")[2] or 0)
        return html(*(f"/shop?n={5 * number + step}" for step in range(1, 6)), text=asked.path)

    names = "abcdefghijkl"
    chain = {f"/{name}": html(f"/{after}") for name, after in zip(names, names[1:] + "a", strict=True)}
    web = site(chain | {"/": html("/shop", "/a"), "/robots.txt": document(""), "*": facets})
    job = project(start_urls=[web.url()], max_pages=300, traps={"crowd": 20}, sitemaps=False)
    job.crawl()
    assert web.url("/l") in job.urls()
    assert job.summary()["deferred"] > 0


def test_a_dead_seed_fails_the_run_and_the_next_command_starts_another(project):
    job = project(start_urls=[f"127.0.0.1:{unused_port()}"], http={"retries": 0})
    assert "refused" in job.crawl(code=1).stderr
    job.crawl(code=1)
    assert job.summary(2)["outcome"] == "failed"
