"""robots.txt, delays and retries from end to end. `test_pacing.py` has their rules in full."""

import json
import subprocess
from itertools import pairwise

import pytest

from tests.support.programs import wait_for
from tests.support.project import BIN
from tests.support.site import Answer, document, html, moved, pyramid


def gaps(requests):
    return [later.at - earlier.at for earlier, later in pairwise(requests)]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_requests_are_spaced(site, project, workers):
    web = site(pyramid(6))
    project(start_urls=[web.url()], politeness={"delay": 0.5}).crawl("--workers", workers)
    assert len(web.log) == 8
    assert min(gaps(web.log)) > 0.25  # A busy server notes a request late. The made-up clock shows the exact gaps.


HOLD_BACK = """
import asyncio

class HoldBack:
    async def process_request(self, request):
        await asyncio.sleep(0.6 * request.url.endswith(("/1", "/3")))
"""


def test_a_request_that_is_held_up_on_its_way_does_not_crowd_the_next(site, project):
    web = site(pyramid(5))
    job = project(start_urls=[web.url()], politeness={"delay": 0.6}, sitemaps=False)
    (job.folder / "own.py").write_text(HOLD_BACK)
    command = [BIN / "scrapy", "crawl", "sponge", "-a", f"job={json.dumps(job.job)}"]
    env = job.env | {"SCRAPY_SETTINGS_MODULE": "spongescrapy.settings", "PYTHONPATH": str(job.folder)}
    subprocess.run([*command, '-sDOWNLOADER_MIDDLEWARES={"own.HoldBack": 900}'], cwd=job.folder, env=env, check=True)
    assert len(web.log) == 6
    assert min(gaps(web.log)) > 0.25


def test_per_host_holds_for_all_workers_together(site, project):
    web = site(pyramid(70, delay=0.1))
    project(start_urls=[web.url()], politeness={"delay": 0, "per_host": 4}).crawl("--workers", "3")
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


def test_a_temporary_redirect_is_followed_after_its_retry_after(site, project):
    web = site({"/": moved("/ready", 303, {"Retry-After": "2"}), "/ready": html()})
    job = project(start_urls=[web.url()], sitemaps=False)
    job.crawl()
    assert job.urls() == [web.url("/ready")]
    assert gaps(web.requests())[0] >= 2


def test_the_delay_holds_across_a_kill(site, project):
    web = site(pyramid(3))
    job = project(start_urls=[web.url()], politeness={"delay": 4, "robots": False}, sitemaps=False)
    job.start()
    wait_for(lambda: web.log)
    job.kill()
    job.start()
    wait_for(lambda: len(web.log) == 2)
    assert gaps(web.log)[0] > 3.8


def test_a_page_that_is_slow_to_begin_makes_way_and_arrives(site, project):
    answers = iter([html(delay=60), html()])
    web = site({"/": html("/slow", "/a", "/b"), "/slow": lambda _: next(answers), "*": html()})
    job = project(start_urls=[web.url()], http={"retries": 0}, politeness={"delay": 0, "per_host": 1})
    job.crawl()
    assert [asked.path for asked in web.requests()] == ["/", "/slow", "/a", "/b", "/slow"]
    assert len(job.records()) == 4


def test_a_sitemap_in_the_seeds_folder_is_tried(site, project):
    web = site({"/docs/": html(), "/docs/tides": html(), "/blog/post": html()})
    web.pages["/docs/sitemap.xml"] = document(web.url("/docs/tides"))
    job = project(start_urls=[web.url("/docs/"), web.url("/blog/post")], scope="prefix")
    job.crawl()
    assert job.urls() == [web.url(path) for path in ("/blog/post", "/docs/", "/docs/tides")]
    assert (web.counts()["/blog/sitemap.xml"], job.summary()["errors"]) == (1, [])


@pytest.mark.parametrize("hard", [64, 1024], ids=["lowered", "the soft limit is raised"])
def test_the_concurrency_fits_the_limit_on_open_files(site, project, hard):
    web = site({"/": html(*(f"/{number}" for number in range(100))), "*": html(delay=0.05)})
    job = project(start_urls=[web.url()], concurrency=100, politeness={"delay": 0, "per_host": 100})
    job.file.write_text(json.dumps(job.job))
    limited = ["sh", "-c", f'ulimit -Sn 64 && ulimit -Hn {hard} && exec "$@"', "sh", BIN / "sponge"]
    command = [*limited, "crawl", job.file, "--dir", job.dir]
    said = subprocess.run(command, env=job.env, capture_output=True, text=True, check=True, timeout=120).stderr
    assert ("ulimit -n" in said, len(job.records()), job.summary()["errors"]) == (hard == 64, 101, [])
