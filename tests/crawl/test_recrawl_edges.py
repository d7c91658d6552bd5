"""What must not be deleted, or passed off as unchanged, when a site misbehaves between runs."""

import subprocess

from tests.support.project import BIN, ROOT
from tests.support.site import Answer, html, moved


def changes(job, web, run=2):
    records = (record for record in job.records(run) if record["url"].startswith(web.origin))
    return {record["url"].removeprefix(web.origin): record["change"] for record in records}


def test_a_listed_seed_that_has_moved_keeps_its_site_while_it_is_down(site, project):
    new, other = site({"/": html("/a"), "/a": html()}), site({"/": html()})
    old = site({"/": moved(new.url(), 301)})
    job = project(seeds_file="seeds.txt", http={"retries": 0})
    (job.folder / "seeds.txt").write_text(f"{old.url()}\n{other.url()}\n")
    job.crawl()
    old.pages["/"] = Answer(status=500)
    job.crawl()
    assert changes(job, new) == {"/": "unchanged", "/a": "unchanged"}


def test_a_pipeline_that_fails_on_a_tombstone_loses_no_deletion(site, project):
    web = site({"/": html("/a"), "/a": html()})
    job = project(start_urls=[web.url()])
    job.crawl()
    del web.pages["/a"]
    (job.folder / "mine.py").write_text(
        "class Mine:\n    def process_item(self, item):\n        return item | {'t': item['title']}"
    )
    command = [BIN / "scrapy", "crawl", "sponge", "-a", f"job={job.file}", "-a", f"dir={job.dir}"]
    command += ["-s", 'ITEM_PIPELINES={"mine.Mine": 500}']
    done = subprocess.run(command, cwd=ROOT, env=job.env | {"PYTHONPATH": str(job.folder)}, capture_output=True)
    assert done.returncode == 0, done.stderr[-600:]
    assert changes(job, web) == {"/": "unchanged", "/a": "gone"}
