"""A worker's side of the archive with no crawl around it."""

import itertools
from types import SimpleNamespace

from warcio.archiveiterator import ArchiveIterator

from spongescrapy.archive.recorder import FetchedExchange, WarcRecorder
from spongescrapy.directory import CrawlDirectory
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import Batch
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import Exchange

ORIGIN = "http://port.example"
_clock = itertools.count(1_772_352_000.25)


def exchange(path, body=b"", status=200, headers=None, **fields):
    """Each starts a second after the last."""
    headers = {"Content-Type": "text/html", "Content-Length": len(body)} | (headers or {})
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    request = f"GET {path} HTTP/1.1\r\nHost: port.example\r\n\r\n".encode()
    response = f"HTTP/1.1 {status} Reason\r\n{lines}\r\n".encode("latin-1")
    return Exchange(ORIGIN + path, next(_clock), 0.1, status, request, response, body, "192.0.2.1", **fields)


class Archive:
    def __init__(self, path):
        self.directory = CrawlDirectory(path)
        self.directory.create()
        self.path, self.folder = path, self.directory.warc
        self.frontier = self.directory.open_frontier()

    def recorder(self, worker="w", folder=None, **options):
        job = Job(name="tide tables", writers=[{"type": "warc", **options}])
        return WarcRecorder.for_job(job, folder or self.folder, self.frontier, worker)

    def commit(self, recorder, *fetched):
        stored, notes = recorder.record(
            [each if isinstance(each, FetchedExchange) else FetchedExchange(each, None) for each in fetched]
        )
        self.frontier.commit(None, Batch(notes=notes))
        recorder.committed()
        return stored

    def run(self, *fetched, **options):
        recorder = self.recorder(**options)
        stored = self.commit(recorder, *fetched)
        recorder.close()
        return stored

    def files(self):
        return sorted(self.folder.glob("*.warc.gz"))

    def records(self, *kinds):
        return read_records(self.folder, *kinds)

    def history(self):
        return {page.url: page for page in map(PageHistory.from_row, self.frontier.history())}


def read_records(folder, *kinds):
    """As warcio reads them, with the digests checked."""
    found = []
    for path in sorted(folder.glob("*.warc.gz")):
        with open(path, "rb") as stream:
            for record in ArchiveIterator(stream, check_digests="raise"):
                payload, headers = record.raw_stream.read(), record.rec_headers
                if record.rec_type in kinds:
                    url, http = headers["WARC-Target-URI"], record.http_headers
                    found.append(SimpleNamespace(kind=record.rec_type, url=url, warc=headers, http=http, body=payload))
    return sorted(found, key=lambda record: record.warc["WARC-Date"])
