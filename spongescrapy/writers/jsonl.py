import orjson
from pydantic import Field

from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import WriterOptions
from spongescrapy.writers.filebase import FilePath, FileWriter


class JsonlOptions(WriterOptions):
    path: FilePath = Field("records.jsonl", description="The file, relative to the run's folder.")


class JsonlWriter(FileWriter):
    """Writes each record as one line of JSON."""

    Options = JsonlOptions

    def render(self, records: list[Record]) -> bytes:
        lines = b"".join([orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records])
        if lines.isascii():
            return lines
        # JSON allows these in a string, but many readers of lines split at them.
        for separator in "\x85\u2028\u2029":
            lines = lines.replace(separator.encode(), b"\\u%04x" % ord(separator))
        return lines
