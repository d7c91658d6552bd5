"""What a crawl for the service's API cannot reach."""

import subprocess
import sys

import pytest

from spongescrapy.web.exchange import FetchError
from tests.extractors.test_folders import server
from tests.support.site import html, moved

# One loopback address stands in for the public ones.
CRAWL = """
import runpy, sys
from spongescrapy.net import dialer
dialer.is_public = sys.argv.pop(1).__eq__
runpy.run_module("spongescrapy", run_name="__main__")
"""


def test_a_name_that_leads_to_a_private_address_is_not_crawled(site, project):
    inside = site({"/": html()})
    job = project(start_urls=[inside.url().replace("127.0.0.1", "localhost")])
    job.env["SPONGE_PUBLIC_ONLY"] = "1"
    assert "localhost is a private address" in job.crawl(code=1).stderr
    assert inside.log == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_redirect_to_a_private_address_is_not_followed(site, project, host):
    inside = site({"*": html()})
    target = inside.url("/secret").replace("127.0.0.1", host)
    outside = site({"/": html("/away"), "/away": moved(target)})
    job = project()
    job.file.write_text(f'{{"start_urls": "{outside.url()}", "scope": "any", "politeness": {{"delay": 0}}}}')
    command = [sys.executable, "-c", CRAWL, "127.0.0.2", "crawl", job.file, "--dir", job.dir]
    subprocess.run(command, env=job.env | {"SPONGE_PUBLIC_ONLY": "1"}, check=True, capture_output=True, timeout=120)
    assert (outside.counts(), inside.log) == ({"/": 1, "/away": 1}, [])
    assert [(error["kind"], error["count"]) for error in job.summary()["errors"]] == [("private address", 1)]


@pytest.mark.parametrize(
    ("variable", "in_job", "is_read"),
    [("SPONGE_PUBLIC_ONLY", True, True), ("SPONGE_PUBLIC_ONLY", False, False), ("SPONGE_NO_FILES", True, False)],
)
def test_which_file_seeds_are_read(variable, in_job, is_read, monkeypatch, tmp_path):
    (tmp_path / "a.txt").write_text("words")
    monkeypatch.setenv(variable, "1")
    get, url = server(tmp_path.as_uri(), in_job=in_job), (tmp_path / "a.txt").as_uri()
    if is_read:
        assert get(url).body == b"words"
    else:
        with pytest.raises(FetchError, match="may not read"):
            get(url)
