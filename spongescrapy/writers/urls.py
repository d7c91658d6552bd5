from pydantic import Field

from spongescrapy.frontier.history import Record
from spongescrapy.records import LINK_FINDINGS, TOMBSTONES
from spongescrapy.terminal import one_line
from spongescrapy.writers.base import WriterOptions
from spongescrapy.writers.filebase import FilePath, FileWriter

_NO_PAGES = (*TOMBSTONES, *LINK_FINDINGS)


class UrlsOptions(WriterOptions):
    path: FilePath = Field("urls.txt", description="The file, relative to the run's folder.")


class UrlsWriter(FileWriter):
    """Writes the URL of each page that has records, one a line."""

    Options = UrlsOptions

    def render(self, records: list[Record]) -> bytes:
        if self.options.types is None:
            records = [record for record in records if record.get("type") not in _NO_PAGES]
        urls = dict.fromkeys(str(record["url"]) for record in records if record.get("url"))
        return "".join(f"{one_line(url)}\n" for url in urls).encode()
