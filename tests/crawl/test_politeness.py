"""robots.txt, delays, retries and hosts that push back."""

import time

import pytest

from tests.support.programs import wait_for
from tests.support.site import Answer, document, html, moved, pyramid


def span(requests):
    return requests[-1].at - requests[0].at


@pytest.mark.parametrize("robots", ["", "User-agent: *\nCrawl-delay: 0.4"], ids=["delay", "Crawl-delay"])
@pytest.mark.parametrize("workers", ["1", "2"])
def test_requests_are_spaced(site, project, robots, workers):
    web = site(pyramid(7) | {"/robots.txt": document(robots)})
    project(start_urls=[web.url()], politeness={"delay": 0.01 if robots else 0.4}).crawl("--workers", workers)
    assert len(web.log) == 9
    assert span(web.log) > 8 * 0.4 - 0.3  # A busy server may note the first request late.


@pytest.mark.parametrize("workers", ["1", "3"])
def test_per_host_holds_for_all_workers_together(site, project, workers):
    web = site(pyramid(70, delay=0.1))
    project(start_urls=[web.url()], politeness={"delay": 0, "per_host": 4}).crawl("--workers", workers)
    asked = web.requests()
    assert 1 < max(sum(other.at <= one.at < other.answered_at for other in asked) for one in asked) <= 4


def test_hosts_take_turns_when_there_are_more_than_can_be_held(site, project):
    endless = [site({"/": html(*(f"/{n}" for n in range(500))), "*": html(delay=0.2)}) for _ in range(3)]
    last = site(pyramid(3))
    project(start_urls=[web.url() for web in (*endless, last)], concurrency=1, sitemaps=False).start()
    wait_for(lambda: len(last.requests()) == 3, 60)
    assert all(len(web.requests()) < 200 for web in endless)


def test_robots_txt_is_followed_through_redirects_and_belongs_to_its_origin(site, project):
    keeper = site({"/rules": document("User-agent: spongescrapy\nDisallow: /no")})
    web = site({"/robots.txt": moved(keeper.url("/rules")), "/": html("/no", "/yes"), "*": html()})
    project(start_urls=[web.url()]).crawl()
    assert set(web.counts()) == {"/", "/yes"}
    assert web.log[0].headers["User-Agent"].startswith("spongescrapy")


@pytest.mark.parametrize(
    "robots", [Answer(status=500), document("User-agent: *\nCrawl-delay: 9000")], ids=["500", "slow"]
)
def test_a_host_that_cannot_be_crawled_politely_is_left(site, project, robots):
    barred, fine = site(pyramid(3) | {"/robots.txt": robots}), site(pyramid(3))
    job = project(start_urls=[barred.url(), fine.url()], http={"retries": 0})
    assert "left for the next run" in job.crawl().stderr
    assert (barred.requests(), len(job.records())) == ([], 3)
    assert [error["example"] for error in job.summary()["errors"]] == [barred.url()]


def test_robots_false_ignores_the_rules_and_still_reads_the_sitemap(site, project):
    web = site({"/": html("/a", head="<meta name=robots content=nofollow>"), "*": html()})
    web.pages |= {"/robots.txt": document("User-agent: *\nDisallow: /\nSitemap: /map"), "/map": document(web.url("/b"))}
    job = project(start_urls=[web.url()], politeness={"delay": 0, "robots": False})
    job.crawl()
    assert job.urls() == [web.url(path) for path in ("/", "/a", "/b")]


def test_what_may_pass_is_retried_and_the_rest_is_not(site, project):
    flaky = iter([Answer(wire=[]), Answer(status=502), html()])
    web = site(
        {"/": html("/flaky", "/down", "/dead", "/wall"), "/flaky": lambda _: next(flaky), "/down": Answer(status=500)}
    )
    web.pages["/wall"] = html(text="Prove that you are human")
    job = project(start_urls=[web.url()], http={"blocked": "you are human"}, fail_on="errors")
    job.crawl(code=3)
    assert (web.counts()["/down"], web.counts()["/dead"]) == (3, 1)
    assert job.urls() == [web.url(), web.url("/flaky")]
    assert {error["kind"] for error in job.summary()["errors"]} == {"HTTP 500", "HTTP 404", "blocked"}
    assert [line[-1] for line in job.log() if line[3] == web.url("/down")] == ["3t"]


@pytest.mark.parametrize("headers", [{"Retry-After": "3"}, {}], ids=["told", "not told"])
def test_a_throttle_holds_the_host_and_loses_no_page(site, project, headers):
    pages, web = pyramid(40), site()

    def throttled(asked):
        seen = web.requests()
        if len(seen) > 10 and time.monotonic() < seen[10].at + 2.5:
            return Answer(status=429, headers=headers)
        return pages.get(asked.path, Answer(status=404))

    web.pages["*"] = throttled
    job = project(start_urls=[web.url()], politeness={"delay": 0, "per_host": 2})
    job.crawl()
    assert len(job.records()) == 40
    assert 0 < sum(asked.status == 429 for asked in web.log) <= (2 if headers else 4)


@pytest.mark.parametrize(
    ("refusal", "times"),
    [(Answer(status=429), 2), (Answer(status=503, headers={"Retry-After": "1"}), 2), (Answer(status=503), 1)],
    ids=["429", "503 with a time", "503"],
)
def test_a_page_that_is_told_to_wait_is_asked_for_again_even_with_no_retries(site, project, refusal, times):
    answers = iter([*[refusal] * times, html()])
    web = site({"/": html("/a", "/down"), "/a": lambda _: next(answers), "/down": Answer(status=500)})
    job = project(start_urls=[web.url()], http={"retries": 0})
    job.crawl()
    assert job.urls() == [web.url(), web.url("/a")]
    assert web.counts()["/down"] == 1


def test_a_temporary_redirect_is_followed_after_its_retry_after(site, project):
    web = site({"/": moved("/ready", 303, {"Retry-After": "2"}), "/ready": html()})
    job = project(start_urls=[web.url()], sitemaps=False)
    job.crawl()
    assert job.urls() == [web.url("/ready")]
    assert span(web.requests()) >= 2


@pytest.mark.parametrize(("seconds", "redirects"), [("3600", 1), ("1", 3)], ids=["one wait", "their sum"])
def test_redirects_that_ask_for_more_than_max_wait_leave_the_host(site, project, seconds, redirects):
    closed = moved("/", 302, {"Retry-After": seconds})
    web = site({"/": html(*(f"/{n}" for n in range(6))), "/robots.txt": document(""), "*": closed})
    job = project(start_urls=[web.url()], sitemaps=False, politeness={"delay": 0, "per_host": 1, "max_wait": 2.5})
    assert "is left for the next run" in job.crawl().stderr
    assert sum(asked.status == 302 for asked in web.log) == redirects


@pytest.mark.parametrize(
    ("status", "headers", "max_wait", "tries"),
    [(503, {"Retry-After": "1"}, 4.5, 3), (429, {"Retry-After": "1"}, 4.5, 4), (429, {}, 7, 3)],
    ids=["503 with a time", "429 with a time", "429"],
)
def test_one_page_that_always_asks_for_a_wait_does_not_cost_its_host(site, project, status, headers, max_wait, tries):
    web = site({"/": html("/bad", "/orphan"), "/bad": html(title="Bad"), "/orphan": html(title="Orphan")})
    job = project(start_urls=[web.url()], sitemaps=False, politeness={"delay": 0, "max_wait": max_wait})
    job.crawl()
    web.pages.update({"/": html("/bad"), "/bad": Answer(status=status, headers=headers)})
    web.log.clear()
    job.crawl()
    assert (web.counts()["/bad"], web.counts()["/orphan"]) == (tries, 1)


def test_a_host_that_dies_with_a_long_queue_is_given_up(site, project):
    web = site({"/": html(*(f"/{n}" for n in range(3000))), "/robots.txt": document(""), "*": Answer(status=503)})
    job = project(start_urls=[web.url()], http={"retries": 0}, sitemaps=False)
    job.crawl()
    assert len(web.requests()) < 60
    errors = {error["kind"]: error["count"] for error in job.summary()["errors"]}
    assert (sum(errors.values()), errors["host left"] > 2900) == (3000, True)


def test_the_delay_holds_across_a_kill(site, project):
    web = site(pyramid(3))
    job = project(start_urls=[web.url()], politeness={"delay": 4, "robots": False}, sitemaps=False)
    job.start()
    wait_for(lambda: web.log)
    job.kill()
    job.start()
    wait_for(lambda: len(web.log) == 2)
    assert span(web.log) > 3.8
