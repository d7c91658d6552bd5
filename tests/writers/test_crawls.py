"""The writers' guarantees, through the `sponge` program."""

import json
import re
import resource
import subprocess

import pytest

from tests.support.broker import Broker
from tests.support.postgres import Postgres
from tests.support.programs import Redis, wait_for
from tests.support.project import BIN, ROOT
from tests.support.site import Answer, html, pyramid
from tests.writers.bench import rows
from tests.writers.test_redis import streamed
from tests.writers.test_sql import Sqlite


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with Postgres() as postgres, Broker(folder) as broker, Redis(folder, "--appendonly", "yes") as redis:
        yield postgres, broker, redis


def remote_writers(servers, hook, name):
    postgres, broker, redis = servers
    return {
        "sql": {"type": "sql", "url": postgres.url, "table": name},
        "stomp": {"type": "stomp", "url": broker.url, "destination": f"/queue/{name}"},
        "redis": {"type": "redis", "url": redis.url, "stream": name},
        "webhook": {"type": "webhook", "url": hook.url()},
    }


def received(kind, servers, hook, name):
    """The URLs that a server got. Only `sql` promises no repeats."""
    postgres, broker, redis = servers
    if kind == "sql":
        return sorted(url for (url,) in postgres.query(f"select url from {name}"))
    if kind == "stomp":
        records = [json.loads(frame.body) for frame in broker.drain(f"/queue/{name}")]
    elif kind == "redis":
        records = streamed(redis, name)
    else:
        records = [record for asked in hook.log if asked.status == 200 for record in json.loads(asked.body)]
    return sorted({record["url"] for record in records})


def test_every_writer_keeps_its_guarantee_through_kills(project, site, servers):
    web = site(pyramid(200, delay=0.05))
    hook = site({"/": Answer()})
    remotes = remote_writers(servers, hook, "kills")
    files = [{"type": "jsonl"}, {"type": "urls"}, {"type": "print", "path": "p.txt"}, {"type": "files"}]
    job = project(start_urls=[web.url()], writers=[*remotes.values(), *files, {"type": "csv", "append": True}])
    for requests in (10, 70, 140):
        job.start()
        wait_for(lambda requests=requests: len(web.requests()) >= requests)
        job.kill()
    printed = job.crawl().stdout + job.said()
    urls = sorted(map(web.url, web.pages))
    for kind in remotes:
        assert received(kind, servers, hook, "kills") == urls, kind
    assert job.urls() == sorted(job.output("urls.txt").read_text().split()) == urls
    assert sorted(row[2] for row in rows(job.dir / "records.csv")[1:]) == urls
    assert sorted(re.findall(r"^http\S+", job.output("p.txt").read_text(), re.MULTILINE)) == urls
    assert [url for url in urls if f"{url}  (page" not in printed] == []
    assert len(list(job.output("files").rglob("*.html"))) == len(urls)


@pytest.mark.parametrize("kind", ["sql", "stomp", "redis", "webhook"])
def test_a_server_that_stays_down_fails_the_run_and_a_resume_delivers_the_rest(project, site, servers, kind):
    web, hook = site(pyramid(30)), site({"/": Answer(status=503)})
    server = dict(zip(["sql", "stomp", "redis"], servers, strict=True)).get(kind)
    job = project(start_urls=[web.url()], writers=[remote_writers(servers, hook, "outage")[kind] | {"retry_for": 0.3}])
    if server:
        server.stop()
    try:
        said = job.crawl(code=1).stderr
    finally:
        hook.pages["/"] = Answer()
        if server:
            server.start()
    assert f"The {kind} writer (writers.0) failed: still unavailable" in said
    assert "S3cret" not in said + job.output("summary.json").read_text()
    job.crawl()
    assert received(kind, servers, hook, "outage") == sorted(map(web.url, web.pages))
    assert job.summary()["outcome"] == "finished"


def test_a_full_disk_fails_the_run_and_a_resume_mends_it(project, site):
    web = site({"/": html(*(f"/{number}" for number in range(60))), "*": html(title="x" * 100_000)})
    job = project(start_urls=[web.url()], traps=False)
    job.file.write_text(json.dumps(job.job))
    done = subprocess.run(
        [BIN / "sponge", "crawl", job.file, "--dir", job.dir],
        env=job.env,
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000)),
    )
    assert (done.returncode, "records.jsonl: File too large" in done.stderr) == (1, True), done.stderr
    job.crawl()
    assert len(set(job.urls())) == len(job.urls()) == 61


def test_the_manuals_writers_work(project, site):
    web = site({"/": html(title="Axe", text="<b>$2.50</b><i>a1</i>")})
    sql = {"type": "manual.py:PricesWriter", "url": "sqlite:///shop.db"}
    job = project(
        start_urls=[web.url()],
        extractors=[{"type": "fields", "fields": {"title": "title::text", "price": "b::text", "sku": "i::text"}}],
        writers=[sql, {"type": "manual.py:TitlesWriter", "path": "titles.txt"}],
    )
    manual = (ROOT / "docs/writers.md").read_text()
    (job.folder / "manual.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)))
    job.crawl()
    assert job.output("titles.txt").read_text() == "Axe\n"
    assert Sqlite(job.dir / "shop.db").query("select sku, price from records") == [("a1", 2.5)]


def test_writers_may_be_edited_until_the_run_has_output(site, project):
    web = site({"/": html(delay=2), "/fed": html(delay=2)})
    job = project(start_urls=[web.url()], writers=[{"type": "jsonl"}, {"type": "jsonl", "path": "/dev/null/typo"}])
    job.sponge("feed", job.dir, "-", input=web.url("/fed"))
    assert "--new-run" not in job.crawl(code=1).stderr
    job.job["writers"] = [{"type": "csv"}, {"type": "jsonl"}]
    assert "Resuming run 1" in job.crawl().stderr
    assert job.urls() == [web.url(), web.url("/fed")]
    assert len(job.output("records.csv").read_text().splitlines()) == 3


def test_an_archive_cannot_be_added_once_a_url_that_is_no_page_was_fetched(site, project):
    web = site({"/": html("/a.pdf"), "/a.pdf": html(delay=100)})
    job = project(start_urls=[web.url()], accept=["application/pdf"], max_seconds=2)
    job.crawl()
    job.job["writers"] = [{"type": "warc"}]
    assert "writers changed" in job.crawl("--continue", code=2).stderr


def test_a_writer_that_fails_later_says_what_an_edit_needs(site, project):
    web, hook = site(pyramid(2)), site()
    job = project(start_urls=[web.url()], writers=[{"type": "webhook", "url": hook.url("/typo")}])
    assert "add --new-run" in job.crawl(code=1).stderr
    job.job["writers"] = [{"type": "jsonl"}]
    assert "writers changed" in job.crawl(code=2).stderr


def test_a_field_that_no_record_has_gets_one_warning(site, project):
    names = ["title", "via", "titel"]
    writers = [{"type": "sql", "url": "sqlite:///a.db", "columns": names}, {"type": "csv", "fields": names}]
    said = project(start_urls=[site({"/": html()}).url()], writers=writers).crawl().stderr
    warnings = re.findall(r"No record written to (.+) had (.+?)\.", said)
    assert sorted(warnings) == [("records.csv", "`titel`"), ("the table records", "`titel`")]
