"""A run's log on the SQLite frontier, and its delivery, with no crawl."""

import csv
import json
from contextlib import contextmanager

from spongescrapy.crawl.run.delivery import Delivery
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.history import LogEntry
from spongescrapy.frontier.model import Batch, LeaseRequest, Run
from spongescrapy.job.schema import Job
from spongescrapy.writers.base import WriterContext
from tests.support.programs import wait_for


def record(name, **fields):
    common = {"id": str(name), "type": "item", "url": f"http://site.test/{name}", "change": "new", "run": 1}
    return common | {"fetched_at": "2026-01-02T03:04:05Z"} | fields


def gone(name, *ids, type="gone"):
    return record(f"{type} {name}", type=type, url=f"http://site.test/{name}", change="gone", ids=list(ids))


def rows(path, delimiter=","):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter, strict=True))


def ids_in(path):
    return [json.loads(line)["id"] for line in path.read_text().splitlines()]


class Bench:
    def __init__(self, folder, *writers):
        self.folder, self.writers, self.job = folder, list(writers), {}
        (folder / "state").mkdir(parents=True, exist_ok=True)
        self.frontier = open_backend(None, folder / "state")
        if self.frontier.status().run is None:
            self.new_run()

    @property
    def run(self):
        return self.frontier.status().run.number

    def new_run(self):
        latest = self.frontier.status().run
        assert self.frontier.open_run(Run(latest.number + 1 if latest else 1, False, {}), keep_queue=False)

    def log(self, *pages):
        """Each page is a record or a list of them. Gives the length of the log."""
        pages = [page if isinstance(page, list) else [page] for page in pages]
        changes = [{"url": page[0]["url"], "change": "new"} for page in pages]
        entries = [LogEntry(change["url"], page, change).encode() for page, change in zip(pages, changes, strict=True)]
        self.frontier.commit(None, Batch(log=entries))
        return self.frontier.status().written

    def rewind(self):
        """As after a kill that came before any cursor was stored."""
        self.frontier.commit(None, Batch(notes={"run:cursors": dict.fromkeys(self.frontier.notes("run:cursors"))}))

    def output(self, name, host="a"):
        return self.folder / host / "runs" / str(self.run) / name

    def lead(self, host="a"):
        """Makes a host the coordinator, and gives its delivery."""
        token = self.frontier.join("worker", may_lead=True)
        offer = self.frontier.lease(token, LeaseRequest())
        place = WriterContext(self.run, self.output("", host), self.folder / host, self.folder, "test")
        job = Job.model_validate({"writers": self.writers} | self.job)
        job._folder = self.folder
        delivery = Delivery(job, place, self.frontier, token, host)
        delivery.notify(offer.written)
        return delivery

    @contextmanager
    def delivering(self, host="a"):
        delivery = self.lead(host)
        delivery.start()
        try:
            yield delivery
        finally:
            delivery.close(0)

    def attempt(self, *pages, host="a"):
        """Logs the pages, delivers all that can be, and gives the error, if any."""
        self.log(*pages)
        delivery = self.lead(host)
        delivery.start()
        delivery.close(40)
        assert delivery.error or delivery.lag == 0
        return delivery.error

    def deliver(self, *pages, host="a"):
        error = self.attempt(*pages, host=host)
        assert error is None, error


def settle(delivery):
    wait_for(lambda: delivery.idle or delivery.error)
    assert delivery.error is None
