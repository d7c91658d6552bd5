import asyncio

import orjson
import pytest
import uvloop

from spongescrapy.extractors.extraction import ExtractorChain
from spongescrapy.job.loading import build_job
from spongescrapy.web.document import Document

URL = "http://port.example/docs/page"


class Reader:
    """A job's extractors, fed by hand."""

    def __init__(self, folder, extractors, **job):
        raw = {"start_urls": [URL], "extractors": list(extractors), **job}
        self.extraction = ExtractorChain(build_job(raw, source="job.json", folder=folder, environment={}))
        self.runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)  # A pool's processes belong to one loop.

    async def reading(self, body, content_type="text/html", url=URL, headers=None, **how):
        body = body.encode() if isinstance(body, str) else body
        document = Document(url, body, {"content-type": content_type, **(headers or {})})
        how = {"key": url, "url": url, "digest": "sha1:X", "depth": 0, "via": None} | how
        reading = await self.extraction.read(document, **how)
        assert orjson.loads(orjson.dumps(reading.records)) == reading.records
        return reading

    def read(self, *args, **keywords):
        return self.runner.run(self.reading(*args, **keywords))

    def fields(self, *args, **keywords):
        records = self.read(*args, **keywords).records
        return [{name: record[name] for name in list(record)[3:]} for record in records]


@pytest.fixture
def reader(tmp_path):
    made = []

    def make(*extractors, **job):
        made.append(Reader(tmp_path, extractors, **job))
        return made[-1]

    yield make
    for each in made:
        each.extraction.close()
        each.runner.close()
