"""Stores what a release writes, for later releases to carry on.

    python -m tests.stored.make tests/stored/format-N

Never make a released format's files again.
"""

import argparse
import json
import sys
import tarfile
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import redis

from tests.service.serving import Served
from tests.support import project
from tests.support.programs import Redis, wait_for
from tests.support.site import Site, html

ORIGIN = "http://stored.test"
"""Served by a proxy, so that the stored URLs hold no port."""
JOB = {"name": "stored", "start_urls": [f"{ORIGIN}/"], "writers": [{"type": "jsonl"}, {"type": "warc"}]}
SERVICE_FLAGS = ("--allow-private", "--allow-env", "STORED_PROXY")


def pages():
    home = html("/a", "/slow", title="Home", text="Long enough to be compressed. " * 50, headers={"ETag": '"1"'})
    return {f"{ORIGIN}/": home, f"{ORIGIN}/a": html(title="A"), f"{ORIGIN}/slow": html(title="Slow")}


def wait_for_two_records(crawl_folder):
    records = crawl_folder / "runs/2/records.jsonl"
    wait_for(lambda: records.exists() and records.read_text().count("\n") == 2)


def make_crawl(folder, proxy, *, on_redis, killed):
    """One ended run and, if `killed`, a second that has all pages but /slow."""
    job = project.Project(folder, **JOB, http={"proxy": proxy.origin})
    with ExitStack() as stack:
        server = stack.enter_context(Redis(folder, "--rdbcompression", "no")) if on_redis else None
        flags = ["--redis", server.url] if server else []
        job.crawl(*flags)
        if killed:
            proxy.pages[f"{ORIGIN}/slow"].delay = 60
            job.start(*flags)
            wait_for_two_records(job.dir)
            job.kill()
        if server:
            redis.Redis.from_url(server.url).save()
            marker = job.dir / "state/directory.json"
            marker.write_text(marker.read_text().replace(json.dumps(str(folder)), '"."'))
    return [job.dir, *folder.glob("dump.rdb")]


def make_service(folder, proxy):
    """The job `finished` has one ended run. The service is killed in the second run of the job `killed`.

    From format 2 on, that job got its name by an edit, and its run accepts a loss.
    """
    environment = {"STORED_PROXY": proxy.origin, "PYTHONSAFEPATH": "1"}  # Or it would import the current folder's code.
    with Served(folder / "root", *SERVICE_FLAGS, environment=environment) as served:
        job = JOB | {"http": {"proxy": "${STORED_PROXY}"}}
        can_edit = json.loads((served.root / "service.json").read_text())["format"] > 1
        names = ("finished", "first" if can_edit else "killed")
        finished, killed = (served.submit(ORIGIN, **job | {"name": name}) for name in names)
        assert [served.wait(each)["state"] for each in (finished, killed)] == ["finished"] * 2
        proxy.pages[f"{ORIGIN}/slow"].delay = 60
        if can_edit:
            served.call("PUT", killed, served.get(f"{killed}/source")["job"] | {"name": "killed"})
        served.post(f"{killed}/run", accept_loss=can_edit)
        wait_for_two_records(served.folder(killed) / "crawl")
        served.kill()
        wait_for(lambda: not served.children())
    for log in served.root.glob("jobs/*/*.log"):
        log.write_text(log.read_text().replace(f"{folder}/", ""))
    return [served.root]


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def store(target, make):
    with tempfile.TemporaryDirectory() as name, closing(Site(pages())) as proxy:
        paths = make(Path(name), proxy)
        for path in (each for top in paths for each in (top, *top.rglob("*")) if each.is_file()):
            assert name.encode() not in path.read_bytes(), f"{path} names this machine's folder"
        with tarfile.open(target, "w:xz") as archive:
            for path in paths:
                archive.add(path, path.name, filter=anonymous)


def main():
    makers = {
        f"{backend}-{end}": partial(make_crawl, on_redis=backend == "redis", killed=end == "killed")
        for backend in ("sqlite", "redis")
        for end in ("finished", "killed")
    } | {"service": make_service}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("--bin", type=Path, default=project.BIN, help="the folder of that release's sponge and python")
    parser.add_argument("--only", nargs="+", choices=makers, default=list(makers))
    args = parser.parse_args()
    project.BIN, sys.executable = args.bin, str(args.bin / "python")
    args.target.mkdir(exist_ok=True)
    for name in args.only:
        store(args.target / f"{name}.tar.xz", makers[name])


if __name__ == "__main__":
    main()
