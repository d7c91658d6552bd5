"""Running a job again."""

import json
import random
import time

from tests.support.programs import wait_for
from tests.support.site import Answer, html, moved, pyramid


def changes(job, web, run):
    return {record["url"].removeprefix(web.origin): record["change"] for record in job.records(run)}


def tagged(pages, tag='W/"é1"'):
    for answer in pages.values():
        answer.headers["ETag"] = tag
    return pages


def test_304s_cost_no_body_and_hide_nothing(site, project):
    web = site(tagged(pyramid(30)))
    job = project(start_urls=[web.url()], recrawl={"orphans": "skip"})
    job.crawl()
    web.log.clear()
    web.pages |= {"/29": html("/fresh", title="Edited"), "/fresh": html(), "/28": moved("/1", 308)}
    del web.pages["/27"]
    job.crawl()
    assert sum(asked.status == 304 for asked in web.log) == 27
    expected = {"/29": "changed", "/fresh": "new", "/28": "gone", "/27": "gone"}
    assert changes(job, web, 2) == dict.fromkeys(pyramid(30), "unchanged") | expected
    assert "- title: Page 29\n        + title: Edited" in job.sponge("changes", job.dir).stdout
    assert len(job.sponge("changes", job.dir, "--run", "1", "--json").stdout.splitlines()) == 30
    job.job["recrawl"]["emit"] = "changes"
    job.crawl()
    assert job.records(3) == []
    web.log.clear()
    job.crawl("--full")
    assert (len(job.records(4)), {asked.status for asked in web.log} & {304}) == (29, set())


def test_max_gone_keeps_the_index(site, project):
    web = site(pyramid(40))
    job = project(start_urls=[web.url()], recrawl={"emit": "changes"})
    job.crawl()
    web.pages.update(dict.fromkeys(list(web.pages)[1:], html(text="One moment")))
    assert "max_gone" in job.crawl(code=3).stderr
    assert [record["url"] for record in job.records(2)][1:] == []
    job.crawl("--set", "recrawl.max_gone=1")
    assert len(job.records(2)) + len(job.records(3)) == 39


def test_limited_runs_take_turns_over_the_site(site, project):
    web = site(pyramid(50))
    job = project(start_urls=[web.url()], max_pages=20, recrawl={"orphans": "gone"})
    for _ in range(2):
        web.log.clear()
        for _ in range(3):
            job.crawl()
        assert set(web.counts()) == set(web.pages)
    assert sum(job.summary(run)["changes"]["gone"] for run in range(1, 7)) == 0


def test_a_continuous_job_outlasts_an_outage_and_keeps_few_runs(site, project):
    web = site({"*": Answer(status=500)})
    job = project(start_urls=[web.url()], mode="continuous", interval=0.2, keep_runs=2, http={"retries": 0})
    process = job.start("--workers", "2")
    wait_for(lambda: "Run 2 failed" in job.said())
    web.pages = pyramid(3)
    wait_for(lambda: job.said().count("finished: 3 pages") >= 3)
    job.sponge("stop", job.dir)
    assert process.wait(20) == 130
    assert len(list((job.dir / "runs").iterdir())) <= 3


class ChangingSite:
    def __init__(self, chance):
        self.chance, self.links, self.edits = chance, {}, {}
        for number in range(30):
            self.add(f"/{number}" if number else "/")

    def add(self, path):
        if self.links:
            self.links[self.chance.choice(list(self.links))].append(path)
        self.links[path], self.edits[path] = self.chance.sample(list(self.links), min(len(self.links), 1)), 0

    def mutate(self):
        for _ in range(8):
            path, roll = self.chance.choice(list(self.links)), self.chance.random()
            if roll < 0.25:
                self.add(f"/n{self.chance.getrandbits(30)}")
            elif roll < 0.45 and path != "/":
                del self.links[path]
            elif roll < 0.6 and self.links[path] and path != "/":
                self.links[path].pop()
            else:
                self.edits[path] += 1

    def pages(self):
        pages = {
            path: html(*links, title=f"{path} {self.edits[path]}", delay=0.01) for path, links in self.links.items()
        }
        for path, answer in pages.items():
            if len(path) % 2:
                answer.headers["ETag"] = f'"{hash(answer.body)}"'
        return pages


def test_the_change_feeds_add_up_to_a_fresh_crawl(site, project):
    chance, web = random.Random(0), site()
    world = ChangingSite(chance)
    job = project(start_urls=[web.url()], http={"retries": 0})
    for trouble in ["none", "limit", "outage", "kill", "errors", "limit", "none"]:
        world.mutate()
        web.pages, web.log = world.pages(), []
        job.job["recrawl"] = {"emit": "changes", "orphans": chance.choice(["visit", "skip", "gone"])}
        job.job["max_pages"] = 10 if trouble == "limit" else None
        if trouble == "outage":
            web.pages = {"*": Answer(status=500)}
        elif trouble == "errors":
            web.pages |= dict.fromkeys(chance.sample(list(web.pages), 6), Answer(status=502))
        elif trouble == "kill":
            job.start()
            wait_for(lambda: len(web.log) > 5)
            time.sleep(chance.uniform(0, 0.1))
            job.kill()
        job.crawl(code=None)
    job.job["recrawl"] = {"emit": "changes", "orphans": "gone", "max_gone": 1}
    job.crawl()
    index = {}
    for run in range(1, json.loads((job.dir / "latest" / "summary.json").read_text())["run"] + 1):
        for record in job.records(run):
            index |= dict.fromkeys(record["ids"]) if "ids" in record else {record["id"]: record}
    fresh = project(start_urls=[web.url()])
    fresh.crawl()

    def content(records):
        return sorted((record["id"], record["url"], record["title"], record["links"]) for record in records if record)

    assert content(index.values()) == content(fresh.records())


def test_a_dead_site_fails_the_run_after_a_limited_one(site, project):
    web = site({"/": html("/a", "/b"), "/a": html(), "/b": html()})
    job = project(start_urls=[web.url()], max_pages=2)
    job.crawl()
    web.pages.clear()
    job.crawl(code=1)
    assert set(changes(job, web, 2).values()) == {"unknown"}
