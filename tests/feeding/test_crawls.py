"""Feeding real crawls."""

import time

from spongescrapy.directory import CrawlDirectory
from tests.support.programs import Redis, wait_for
from tests.support.site import html


def test_a_feed_reaches_a_running_crawl_and_a_directive_holds(site, project):
    home = site({"/": html("/slow", "/private/a"), "/slow": html(delay=60), "*": html()})
    other = site({"/fed": html("/beyond", home.url("/back"))})
    job = project(seeds_file="seeds.txt")
    (job.folder / "seeds.txt").write_text(f"{home.url()}\n-{home.url('/private/')}\n")
    job.start()
    wait_for(lambda: home.counts()["/slow"])
    assert "1 queued, 1 already seen" in job.sponge("feed", job.dir, input=f"{other.url('/fed')}\n{home.url()}").stdout
    wait_for(lambda: home.counts()["/back"])
    assert (home.counts(), other.counts()) == ({"/": 1, "/slow": 1, "/back": 1}, {"/fed": 1})


def test_an_import_dies_with_its_crawl_and_carries_on(site, project):
    home = site({"*": html()})
    job = project(seeds_file="seeds.txt", max_pages=20)
    (job.folder / "seeds.txt").write_text("".join(home.url(f"/{number}\n") for number in range(120_000)))
    job.start()
    wait_for(home.requests)
    job.kill()
    frontier = CrawlDirectory(job.dir).open_frontier()
    time.sleep(0.3)
    queued = frontier.status().queued
    time.sleep(0.5)
    assert frontier.status().queued == queued
    frontier.close()
    job.crawl()
    assert (job.summary()["pages"], job.summary()["queued"]) == (20, 119_980)


def test_a_long_list_reaches_a_redis_that_has_a_password(site, project, tmp_path):
    home = site({"*": html()})
    job = project(seeds_file="seeds.txt", max_pages=3)
    (job.folder / "seeds.txt").write_text("".join(home.url(f"/{number:0100}\n") for number in range(3000)))
    with Redis(tmp_path, "--requirepass", "hunter2") as server:
        job.crawl("--redis", server.url.replace("//", "//:hunter2@"))
    assert (job.summary()["pages"], job.summary()["queued"]) == (3, 2997)


def test_a_run_whose_seeds_are_all_refused_fails_and_says_why(project):
    job = project(seeds_file="seeds.txt")
    (job.folder / "seeds.txt").write_text(f"{job.folder.as_uri()}/\n")
    job.env["SPONGE_PUBLIC_ONLY"] = "1"
    assert "takes a file: seed only from start_urls" in job.crawl(code=1).stderr
    assert job.summary()["outcome"] == "failed"
