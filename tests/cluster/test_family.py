"""The children of `--workers`."""

from tests.support.site import pyramid

SLOW_DISK = """
import os, time

os.fsync = lambda descriptor: time.sleep(1.2 if os.getpgrp() != os.getpid() else 0)

def enhance(record):
    return record
"""


def test_children_get_the_time_to_seal_their_archives_at_the_end_of_a_run(site, project):
    pages = site(pyramid(100, delay=0.1))
    job = project(start_urls=[pages.url()], writers=["warc"], enhancers=[{"type": "script", "path": "disk.py"}])
    (job.folder / "disk.py").write_text(SLOW_DISK)
    assert job.start("--workers", "2").wait(60) == 0
    assert sorted(path.suffix for path in job.dir.glob("warc/*")) == [".cdxj", ".cdxj", ".gz", ".gz"]
