"""`scrapy crawl`, `sponge try`, the terminal, the Python function and the example jobs."""

import csv
import json
import os
import pty
import subprocess
import sys

import pytest
from scrapy.settings import Settings

from spongescrapy.api import SpongeError, run_job
from spongescrapy.engine.arguments import flags_from
from spongescrapy.errors import UsageError
from tests.support.project import BIN, ROOT, clean_environment
from tests.support.site import document, html, moved, pyramid

PIPELINE = """
from scrapy.exceptions import DropItem

class Mine:
    def process_item(self, item):
        if item["url"].endswith("/1"):
            raise DropItem("not wanted")
        return {**item, "mine": 1 / (not item["url"].endswith("/2"))}
"""


def test_scrapy_crawl_takes_settings_pipelines_and_a_feed(site, project):
    web = site(pyramid(30) | {"/3": html(title="=1+1")})
    job = project(start_urls=[web.url()])
    (job.folder / "mine.py").write_text(PIPELINE)
    settings = ["DEPTH_LIMIT=1", f"JOBDIR={job.dir}", "USER_AGENT=own/1", 'ITEM_PIPELINES={"mine.Mine": 500}']
    settings += ["SCHEDULER_PERSIST=True"]
    command = [BIN / "scrapy", "crawl", "sponge", "-a", f"job={json.dumps(job.job)}", "-a", "set=fail_on=errors"]
    command += ["-O", job.folder / "out.csv", *(f"-s{setting}" for setting in settings)]
    done = subprocess.run(
        command, cwd=ROOT, env=job.env | {"PYTHONPATH": str(job.folder)}, capture_output=True, text=True
    )
    assert done.returncode == 3, done.stderr
    assert {(record["url"], record["mine"]) for record in job.records()} == {(web.url(p), 1) for p in ("/", "/3", "/4")}
    assert [error["example"] for error in job.summary()["errors"]] == [web.url("/2")]
    assert "'=1+1" in [row["title"] for row in csv.DictReader((job.folder / "out.csv").read_text().splitlines())]
    assert {asked.headers["User-Agent"] for asked in web.log} == {"own/1"}


@pytest.mark.parametrize(
    ("arguments", "settings", "cure"),
    [
        (["job=j", "worker=2"], {}, "Did you mean workers"),
        (["job=j", "max_pages=2"], {}, "set=max_pages"),
        (["job=j", "full=perhaps"], {}, "true or false"),
        (["job=j"], {"HTTPCACHE_ENABLED": True}, "recrawl"),
        (["job=j"], {"DOWNLOAD_DELAY": "soon"}, "DOWNLOAD_DELAY"),
        (["job=j"], {"SCHEDULER": "scrapy_redis.scheduler.Scheduler"}, "SCHEDULER cannot be changed.*REDIS_URL"),
        (["job=j"], {"SCHEDULER_PERSIST": "False"}, "new_run"),
        (["job=j"], {"SCHEDULER_FLUSH_ON_START": True}, "frontier"),
        ([], {}, "job=JOB"),
    ],
)
def test_no_argument_or_setting_is_ignored(arguments, settings, cure):
    with pytest.raises(UsageError, match=cure):
        flags_from(arguments, Settings(settings))


def test_try_shows_records_and_links_and_stores_nothing(site, project):
    web = site({"/": moved("/home"), "/home": html("/a", "/no", "/skip", title="Home")})
    web.pages["/robots.txt"] = document("User-agent: *\nDisallow: /no")
    job = project()
    source = json.dumps({"start_urls": web.url(), "exclude": "skip"})
    trial = json.loads(job.sponge("try", source, web.url(), "--json").stdout)
    assert [record["title"] for record in trial["records"]] == ["Home"]
    assert [link["verdict"] for link in trial["links"]] == ["follow", "robots", "excluded"]
    assert "404" in job.sponge("try", source, web.url("/a"), code=1).stderr
    assert list(job.folder.iterdir()) == []


def test_try_reads_a_robots_txt_that_is_over_max_bytes(site, project):
    web = site({"/": html("/no"), "/robots.txt": document("#\n" * 2000 + "User-agent: *\nDisallow: /no")})
    source = json.dumps({"start_urls": web.url(), "http": {"max_bytes": 1000}})
    trial = json.loads(project().sponge("try", source, "--json").stdout)
    assert [link["verdict"] for link in trial["links"]] == ["robots"]


def test_try_says_which_redirects_the_job_would_not_follow(site, project):
    other = site({"/skip": html("/a")})
    web = site({"/": moved(other.url("/skip"), 301), "/old": moved("/skip"), "/skip": html()})
    job, source = project(), json.dumps({"start_urls": web.url(), "exclude": "skip"})
    assert "would not follow this redirect" in job.sponge("try", source, web.url("/old")).stderr
    seed = job.sponge("try", source)
    assert "would not" not in seed.stderr
    assert seed.stdout.split()[-2:] == ["follow", other.url("/a")]


def test_try_lists_the_sitemaps_of_an_index(site, project):
    web = site()
    entries = "".join(f"<sitemap><loc>{web.url(path)}</loc></sitemap>" for path in ("/a.xml", "/skip.xml"))
    web.pages["/index.xml"] = document(f"<sitemapindex>{entries}</sitemapindex>", "application/xml")
    done = project().sponge("try", json.dumps({"start_urls": web.url("/index.xml"), "exclude": "skip"}))
    assert "0 pages and 2 sitemaps" in done.stderr
    lines = [line.split()[:2] for line in done.stdout.splitlines()]
    assert lines == [["follow", web.url("/a.xml")], ["excluded", web.url("/skip.xml")]]


def test_try_names_the_extractors_that_gave_nothing(site, project):
    web = site({"/": html(text="<p class=product>")})
    typo = {"type": "fields", "each": ".prodcut", "fields": {"name": "h2"}}
    extractors = [{"type": "page"}, typo, {"type": "links", "urls": "/shop/"}]
    done = project().sponge("try", json.dumps({"start_urls": web.url(), "extractors": extractors}))
    assert done.stderr.splitlines() == [
        "`each` matched nothing: .prodcut",
        "The extractor fields found nothing on this page.",
        "The extractor links did not run: its `urls` do not match this page.",
    ]


def test_a_terminal_gets_a_live_line_and_a_pipe_does_not(site, project):
    web = site(pyramid(6, delay=0.4))
    job = project(start_urls=[web.url()])
    assert "\r" not in job.crawl().stderr
    screen, terminal = pty.openpty()
    subprocess.run([BIN / "sponge", "crawl", job.file], cwd=job.folder, env=job.env, stderr=terminal, check=True)
    assert b"queued" in os.read(screen, 4096).split(b"\x1b[K")[1]


def test_questions_do_not_import_scrapy(site, project):
    web = site(pyramid(2))
    job = project(start_urls=[web.url()])
    job.crawl()
    for args in (["--help"], ["status", job.dir], ["why", job.dir, web.url()], ["changes", job.dir]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "spongescrapy", *args], capture_output=True, text=True
        )
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, "argparse" in imported, imported & {"scrapy", "twisted"}) == (0, True, set())


def test_a_folder_that_is_no_crawl_and_a_newer_one_are_refused(project):
    job = project(start_urls=["127.0.0.1:1"])
    assert "not a crawl directory" in job.sponge("status", job.folder, code=2).stderr
    (job.dir / "state").mkdir(parents=True)
    (job.dir / "state" / "directory.json").write_text('{"format": 99, "id": "x"}')
    assert "format 99" in job.crawl(code=1).stderr


def test_a_near_miss_for_the_crawl_directory_gets_the_right_command(site, project):
    web, job = site(pyramid(1)), project()
    job.file.write_text(json.dumps({"name": "shop", "start_urls": web.url(), "writers": [{"type": "warc"}]}))
    assert "is a file, not a crawl directory" in job.sponge("status", "job.json", code=2).stderr
    job.sponge("crawl", "job.json")
    for command in ("status", "changes", "verify"):
        for path in ("job.json", "crawls/shop/latest"):
            assert f"Run: sponge {command} crawls/shop\n" in job.sponge(command, path, code=2).stderr
    assert f"sponge why crawls/NAME {web.url()}" in job.sponge("why", web.url(), code=2).stderr
    assert f"sponge why crawls/shop {web.url()}" in job.sponge("why", web.url(), "crawls/shop", code=2).stderr


def test_run_job_gives_the_records(site, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", clean_environment())
    job = {"start_urls": site(pyramid(4)).url(), "politeness": {"delay": 0}}
    assert [record["change"] for record in run_job(job)] == ["new"] * 4
    first = run_job(job, tmp_path)
    assert [record["change"] for record in run_job(job, tmp_path)] == ["unchanged"] * 4
    assert [(record["run"], record["change"]) for record in first] == [(1, "new")] * 4
    with pytest.raises(SpongeError, match="max_pages") as caught:
        run_job(job | {"max_page": 1})
    assert caught.value.exit_code == 2


@pytest.mark.parametrize(("name", "output"), [("first-100", "url.txt"), ("site-map", "result.txt")])
def test_an_example_job_is_aimed_with_set(site, project, name, output):
    web, job = site(pyramid(120)), project()
    done = job.sponge("crawl", name, "--set", f"start_urls={web.url()}", "--set", "politeness.delay=0")
    text = (job.folder / "crawls" / name / "latest" / output).read_text()
    assert len(text.split()) == 100 if name == "first-100" else text == done.stdout != ""
