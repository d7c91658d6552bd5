"""The archive and imported history in whole crawls."""

import subprocess
from collections import Counter

from tests.archive.support import read_records
from tests.support.programs import need, wait_for
from tests.support.site import html, pyramid

WARC = [{"type": "warc"}]


def test_a_crawl_after_wget_stores_only_what_changed(site, project):
    served = site(pyramid(6))
    job = project(start_urls=[served.url()], writers=WARC)
    command = [need("wget"), "--no-config", "-qr", "--warc-file=old", served.url()]
    subprocess.run(command, cwd=job.folder, env=job.env, timeout=60, check=True)
    job.sponge("history", "import", job.dir, "old.warc.gz")
    served.pages["/5"] = html(title="Edited")
    job.crawl()
    kinds = {record.url: record.kind for record in read_records(job.dir / "warc", "response", "revisit")}
    assert [kinds[served.url(path)] for path in served.pages] == ["revisit"] * 5 + ["response"]
    assert sum("duplicate:digest" in line[-1] for line in job.log() if line[1] == "200") == 5
    assert job.summary()["changes"]["new"] == 6
    assert "in another archive: 5." in job.sponge("verify", job.dir).stdout


def test_a_304_after_a_bot_wall_refers_to_the_page_and_not_to_the_wall(site, project):
    page = html(title="Tides", headers={"ETag": '"1"'})
    served = site({"/": html("/a"), "/a": page})
    job = project(start_urls=[served.url()], writers=WARC, http={"blocked": ["Are you human"], "retries": 0})
    for answer in (page, html(text="Are you human?"), page):
        served.pages["/a"] = answer
        job.crawl()
    first, _, last = (r for r in read_records(job.dir / "warc", "response", "revisit") if r.url == served.url("/a"))
    assert last.warc["WARC-Profile"].endswith("server-not-modified")
    assert last.warc["WARC-Refers-To"] == first.warc["WARC-Record-ID"]


def test_killed_workers_leave_each_page_once(site, project):
    served = site(pyramid(200, delay=0.05))
    job = project(start_urls=[served.url()], writers=[{"type": "warc", "max_size": 20_000}])
    job.start("--workers", "2")
    wait_for(lambda: len(served.requests()) >= 120)
    job.kill()
    job.crawl()
    stored = Counter(record.url for record in read_records(job.dir / "warc", "response"))
    assert [stored[served.url(path)] for path in served.pages] == [1] * 200
    assert list(job.dir.glob("warc/*.open")) == []
    job.sponge("verify", job.dir)
