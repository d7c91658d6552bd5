"""Runs of a job in this process: a real worker and a real SQLite frontier, with made-up responses and no HTTP."""

import asyncio
import time
from collections import Counter

from spongescrapy.crawl.fetch import FetchedResponse
from spongescrapy.crawl.invocation import Invocation
from spongescrapy.crawl.job_worker import JobWorker
from spongescrapy.crawl.processor import PageInProgress
from spongescrapy.crawl.run.opening import RunOpener
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.summary import summarize
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import PageError
from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.formats.warc import digest_of
from spongescrapy.frontier.history import log_entries
from spongescrapy.frontier.model import Batch, Flag, Task
from spongescrapy.job.schema import Job
from spongescrapy.web.exchange import Exchange
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import host_of
from tests.support.site import Answer

ORIGIN = "http://site.test"


class Killed(BaseException):
    """Ends a worker with nothing more committed."""


class Crawl:
    """`pages` is as for `Site`, with whole URLs for other origins. `index` is what a consumer of every run holds."""

    def __init__(self, folder, pages, **job):
        self.pages = pages
        self.job = {"start_urls": [f"{ORIGIN}/"], "politeness": {"delay": 0}, "http": {"retries": 0}} | job
        self.enhance = lambda record: record
        self.directory = CrawlDirectory(folder)
        self.directory.create()
        self.frontier = self.directory.open_frontier()
        self.index, self.records, self.asked, self.summary = {}, [], Counter(), None
        self._steps_left = None

    def run(self, *, code=0, kill_after=(), feed=(), full=False, carry_on=False, **recrawl):
        """Gives each path's `change`. The worker is killed after each of `kill_after` steps, and the run resumed."""
        job = Job.model_validate(self.job | {"recrawl": self.job.get("recrawl", {}) | recrawl})
        self.asked.clear()
        before = self.frontier.status().written if carry_on else 0
        for self._steps_left in (*kill_after, None):
            invocation = Invocation(job, self.directory, full=full, carry_on=carry_on)
            run, carry_on = RunOpener(invocation, self.frontier).enter(), False
            urls, feed, keys = feed, (), UrlKeys(job.identity)
            self.frontier.commit(
                None, Batch(found=[Task(keys.key(url), url, host_of(url), flags=Flag.FED) for url in urls])
            )
            try:
                asyncio.run(self._work(JobWorker(invocation, self.frontier, run, self, ExtractorChain(job))))
                break
            except Killed:
                continue
        self.records = [record for entry in list(log_entries(self.frontier))[before:] for record in entry.records]
        for record in self.records:
            for id in record.get("ids", ()):
                self.index.pop(id, None)
            if "ids" not in record:
                self.index[record["id"]] = record
        assert code in (None, self.summary["exit_code"]), self.summary
        return {record["url"].removeprefix(ORIGIN): record["change"] for record in self.records}

    def indexed(self, field="text"):
        return {record["url"].removeprefix(ORIGIN): record[field] for record in self.index.values()}

    async def _work(self, worker):
        add = worker.run.buffer.add

        def add_or_die(result):
            add(result)
            if self._steps_left is not None:
                self._steps_left -= 1
                if self._steps_left < 0:
                    raise Killed
                if self._steps_left % 3 == 1:
                    worker.run.buffer.commit()

        worker.run.buffer.add = add_or_die
        if worker.run.state.rotate:
            worker.sync()
            RunState(rotate=False).save(self.frontier)
        worker.queue_seeds()
        finalizer = worker.finalizer()
        while True:
            offer = worker.sync()
            fetches = list(iter(worker.next_fetch, None))
            for fetch in fetches:
                worker.finish(await self._result(worker, fetch))
            if offer.drained and not fetches and not await finalizer.queue_more(offer):
                break
        outcome, reason = await finalizer.settle(offer)
        findings = await finalizer.findings(worker.sync())
        self.summary = summarize(self.frontier, worker.run.job, outcome, reason) | findings
        RunState(summary=self.summary).save(self.frontier, ended=True)

    async def _result(self, worker, fetch):
        response, processor = self._download(fetch), worker.processor
        if result := worker.triage(fetch, response):
            return result
        page = PageInProgress(fetch, response)
        try:
            if (version := processor.parse(page)) is None:
                return await processor.conclude(page, [])
            processor.follow(page, version)
            if added := await processor.extract(page):
                processor.follow(page, added)
            return await processor.conclude(page, await self.run_pipelines(processor.records(page)))
        except PageError as error:
            return processor.fail(page, error)

    def _download(self, fetch):
        path = fetch.task.url.removeprefix(ORIGIN)
        self.asked[path] += 1
        other = None if path == "/robots.txt" else self.pages.get("*")
        answer = self.pages.get(path, other) or Answer("Nothing here", 404)
        answer = answer(path) if callable(answer) else answer
        status, body = answer.status, answer.body if isinstance(answer.body, bytes) else answer.body.encode()
        headers = {name.lower(): value for name, value in answer.headers.items()}
        old = fetch.previous and fetch.previous.version
        if status == 200 and fetch.reusable and old.etag and old.etag == headers.get("etag"):
            status, body, fetch.conditional = 304, b"", True
        else:
            fetch.digest = digest_of(body)
            fetch.same_bytes = bool(old) and old.digest == fetch.digest
        return FetchedResponse(Exchange(fetch.task.url, time.time(), 0, status, b"", b"", body), headers, body)

    async def run_pipelines(self, records):
        return [enhanced for record in records if (enhanced := record if "ids" in record else self.enhance(record))]

    def wake(self):
        pass

    def cancel_downloads(self):
        pass
