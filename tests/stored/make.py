"""Stores a crawl directory in today's format: python -m tests.stored.make tests/stored/format-N.tar.gz

It has one ended run, and one that was killed. Never make a released format's file again.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.programs import wait_for
from tests.support.project import Project
from tests.support.site import Site, html

ORIGIN = "http://stored.test"
"""Served by a proxy, so that the stored URLs hold no port."""
JOB = {"name": "stored", "start_urls": [f"{ORIGIN}/"], "writers": [{"type": "jsonl"}, {"type": "warc"}]}


def pages():
    home = html("/a", "/slow", title="Home", text="Long enough to be compressed. " * 50, headers={"ETag": '"1"'})
    return {f"{ORIGIN}/": home, f"{ORIGIN}/a": html(title="A"), f"{ORIGIN}/slow": html(title="Slow")}


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(target):
    proxy = Site(pages())
    with tempfile.TemporaryDirectory() as folder:
        job = Project(Path(folder), **JOB, http={"proxy": proxy.origin})
        job.crawl()
        proxy.pages[f"{ORIGIN}/slow"].delay = 20
        job.start()
        records = job.output("records.jsonl", 2)
        wait_for(lambda: records.exists() and records.read_text().count("\n") == 2)
        job.kill()
        with tarfile.open(target, "w:gz") as archive:
            archive.add(job.dir, ".", filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
