"""Writers declare what they need of the crawl, and their subclasses inherit it."""

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.loading import build_job
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.job.secrets import from_stored, stored_form
from tests.support.site import document, html

PLUGINS = """
from spongescrapy.writers.base import Writer
from spongescrapy.writers.files import FilesWriter
from spongescrapy.writers.warc import WarcWriter

class Shouting(FilesWriter):
    def store(self, url, media_type, body):
        super().store(url, media_type, body.upper())

class Archive(WarcWriter):
    class Options(WarcWriter.Options):
        prefix: str = "mine"

class Needy(Writer):
    needs = ["a cup of tea"]
    def write(self, records): ...
"""


def job_with(folder, *writers):
    (folder / "mine.py").write_text(PLUGINS)
    raw = {"start_urls": ["https://example.org/"], "writers": list(writers)}
    return build_job(raw, source="job", folder=folder, environment={})


def test_subclasses_store_bodies_and_archive(site, project):
    web = site({"/": html(text='<img src="/a.txt">'), "/a.txt": document("quiet")})
    crawl = project(start_urls=[web.url()], writers=["mine.py:Shouting", "mine.py:Archive"])
    (crawl.folder / "mine.py").write_text(PLUGINS)
    crawl.crawl()
    assert any(b"<IMG" in path.read_bytes() for path in crawl.output("files").glob("*/*.html"))
    assert list((crawl.dir / "warc").glob("mine-*.warc.gz"))
    assert web.counts()["/a.txt"] == 1
    assert web.requests()[0].headers["Accept-Encoding"] == "gzip"


def test_a_subclass_counts_as_a_second_archive(tmp_path):
    with pytest.raises(JobError, match="one warc writer at most"):
        job_with(tmp_path, "warc", "mine.py:Archive")


def test_an_attribute_of_the_same_name_declares_nothing(tmp_path):
    assert not writers_needing(job_with(tmp_path, "mine.py:Needy", "jsonl"), ~Need.NOTHING)


def test_a_stored_job_runs_no_code_that_it_names(tmp_path, monkeypatch):
    own, built_in = (stored_form(job_with(tmp_path, writer)) for writer in ("mine.py:Archive", "warc"))
    (tmp_path / "mine.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    assert not from_stored(own).fetches_assets
    assert from_stored(built_in).fetches_assets
