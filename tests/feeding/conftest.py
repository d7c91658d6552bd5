import pytest

from spongescrapy.directory import CrawlDirectory
from spongescrapy.feeding.feeder import Feeder
from spongescrapy.frontier.model import Batch, Run, Verdict
from spongescrapy.job.loading import build_job
from spongescrapy.job.secrets import stored_form
from tests.support.programs import wait_for


class Bench:
    """A crawl directory in which nothing is fetched."""

    def __init__(self, folder):
        self.folder, self.directory, self.feeders = folder, CrawlDirectory(folder / "crawl"), []
        self.directory.create()
        self.frontier = self.directory.open_frontier()

    def write(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        return self.folder / name

    def open_run(self, **keys):
        raw = {"start_urls": ["http://port.example/"], **keys}
        self.job = build_job(raw, source="test", folder=self.folder, environment={})
        run = self.frontier.status().run
        self.frontier.open_run(Run(run.number + 1 if run else 1, False, {}), keep_queue=False)
        self.frontier.commit(None, Batch(notes={"job": {"job": stored_form(self.job)}}))

    def start_feeder(self):
        self.close_feeders()
        self.feeders.append(feeder := Feeder(self.job, self.directory, self.frontier))
        feeder.start()
        return feeder

    def feed(self):
        feeder = self.start_feeder()
        wait_for(lambda: not feeder.busy or feeder.error)
        assert (feeder.error, feeder.ready) == (None, True)
        return feeder

    def urls(self, verdict=Verdict.QUEUED):
        return sorted(visit.task.url for visit in self.frontier.visits([verdict]))

    def close_feeders(self):
        while self.feeders:
            self.feeders.pop().close()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr("spongescrapy.feeding.watching.QUIET", 0.1)
    monkeypatch.setattr("spongescrapy.feeding.feeder.POLL_EVERY", 0.02)
    made = Bench(tmp_path)
    yield made
    made.close_feeders()
    made.frontier.close()
