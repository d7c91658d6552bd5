"""The limits on bytes, on bandwidth and on the disk."""

import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from spongescrapy.crawl import quotas
from spongescrapy.errors import SpongeError
from spongescrapy.job.schema import Job
from tests.crawl.rig import Crawl
from tests.support.project import Project
from tests.support.site import Site, document, html, pyramid

FILES = {f"/{n}": document(b"%2d" % n * 5000, "application/octet-stream") for n in range(20)}


def test_a_run_keeps_its_bandwidth_ends_at_its_bytes_and_is_continued(tmp_path):
    with closing(Site(FILES | {"/": html(*FILES)})) as site:
        limits = {"max_total_bytes": 120_000, "max_bytes_per_second": 200_000}
        project = Project(tmp_path, start_urls=[site.url()], politeness={"delay": 0, "per_host": 2}, **limits)
        project.crawl()
        assert project.summary()["outcome"] == "limit"
        assert 120_000 <= project.summary()["bytes"] < 170_000
        assert site.log[-1].at - site.log[0].at > 0.3
        project.crawl("--continue")
    assert (project.summary()["outcome"], project.summary()["pages"]) == ("finished", 21)


def test_workers_share_the_rate_and_a_rest_earns_no_burst():
    quota = quotas.ByteQuota(Job(max_bytes_per_second=1000))
    quota.update(0, workers=2)
    quota.charge(500, started=10)
    quota.charge(500, started=10)
    assert (quota.wait(10.5), quota.wait(13)) == (1.5, 0)
    quota.charge(1000, started=100)
    assert quota.wait(100) == 2


def test_a_crawl_stops_before_the_disk_is_full_and_resumes(tmp_path, monkeypatch):
    crawl = Crawl(tmp_path, pyramid(30), sitemaps=False)
    monkeypatch.setattr(quotas, "DISK_INTERVAL", 0)
    with monkeypatch.context() as filling:
        usage = lambda _: SimpleNamespace(total=10**12, free=300_000_000 - 10_000_000 * len(crawl.asked))  # noqa: E731
        filling.setattr(shutil, "disk_usage", usage)
        with pytest.raises(SpongeError, match=r"stops at 250\.0 MB"):
            crawl.run()
    fetched = crawl.asked.keys() - {"/robots.txt"}
    assert len(crawl.run()) == 30
    assert fetched
    assert fetched.isdisjoint(crawl.asked)


@pytest.mark.parametrize(("total", "free", "reserve"), [(10**8, 10**7, None), (0, 0, None), (10**12, 1, 0)])
def test_a_small_disk_an_unknown_one_and_no_reserve_stop_nothing(tmp_path, monkeypatch, total, free, reserve):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=free))
    assert len(Crawl(tmp_path, pyramid(2), min_free_disk=reserve).run()) == 2
