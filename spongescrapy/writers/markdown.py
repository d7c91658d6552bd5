import base64
import hashlib
import logging
import os
import re
import sqlite3
from contextlib import suppress
from pathlib import Path

import orjson
from pydantic import Field, field_validator

from spongescrapy import layout
from spongescrapy.files import as_file_name, make_folder, remove_drafts, replacing, sync_folder
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import WriterContext, WriterOptions
from spongescrapy.writers.files import path_for
from spongescrapy.writers.replica import DocumentWriter

logger = logging.getLogger(__name__)

_OWN_FILE = re.compile(r".*~([a-z2-7]{16})\.md", re.DOTALL)
_FRONT_MATTER = ("url", "title", "headings", "anchor")
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class MarkdownOptions(WriterOptions):
    path: str = Field("markdown", pattern=r"^[^\x00]+$", description="The folder, relative to the crawl directory.")

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        if os.path.normpath(path) == "." or layout.is_taken(path, layout.IN_CRAWL_FOLDER):
            raise ValueError(f"the crawl keeps {path} for itself: choose another folder")
        return path


class MarkdownWriter(DocumentWriter):
    """Keeps a folder equal to the site: a `.md` file for each `text` record, with its URL and title as front matter.

    A file's name ends in a hash of its record's id, so the folder itself is all the state there is.
    """

    Options = MarkdownOptions

    def __init__(self, options: MarkdownOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self._folder = context.crawl_folder / os.path.expanduser(options.path)
        self._has_records = self._has_text = False

    def open(self) -> None:
        # A temporary table, so that memory does not grow with the site.
        self._paths = sqlite3.connect("")
        self._paths.execute("CREATE TABLE files (tag TEXT, path BLOB, PRIMARY KEY (tag, path)) WITHOUT ROWID")
        make_folder(self._folder)
        for folder, _, names in os.walk(self._folder, onerror=_raise):
            if any(name.endswith(".part") for name in names):
                remove_drafts(Path(folder))
            own = filter(None, map(_OWN_FILE.fullmatch, names))
            found = ((match[1], os.fsencode(os.path.join(folder, match[0]))) for match in own)
            self._paths.executemany("INSERT INTO files VALUES (?, ?)", found)
        if not self._paths.total_changes:
            self.warn_of_an_empty_store(f"The folder {self._folder}")
        # Beside whole pages, chunks would only repeat them.
        self._skips_chunks = self.options.types is None and any(
            spec.type == "text" and not spec.model_dump().get("urls")
            for spec in (self.job.extractors if self.job else ())
        )

    def wants(self, record: Record) -> bool:
        has_text = isinstance(record.get("text"), str)
        self._has_records, self._has_text = True, self._has_text or has_text
        return has_text and super().wants(record) and not (self._skips_chunks and record.get("type") == "chunk")

    def holds(self, id: str) -> bool:
        return any(path.exists() for path in self._files_of(id))

    def apply(self, documents: dict[str, Record], deleted: list[str]) -> None:
        for id, document in documents.items():
            path, content = self._folder / file_name(id, str(document.get("url"))), render(document)
            # A file that is left alone keeps its time, which rsync and make go by.
            if not (path.is_file() and path.read_bytes() == content):
                make_folder(path.parent)
                with replacing(path, durable=True) as file:
                    file.write(content)
            self._remove(id, but=path)
            self._paths.execute("INSERT INTO files VALUES (?, ?)", (_tag(id), os.fsencode(path)))
        for id in deleted:
            self._remove(id)

    def close(self) -> None:
        self._paths.close()
        if self._has_records and not self._has_text:
            logger.warning('No record had a `text` to write to %s. Add the extractor "text".', self._folder)

    def _files_of(self, id: str) -> list[Path]:
        rows = self._paths.execute("SELECT path FROM files WHERE tag = ?", (_tag(id),))
        return [Path(os.fsdecode(path)) for (path,) in rows]

    def _remove(self, id: str, *, but: Path | None = None) -> None:
        """A page keeps its id when its URL is respelled, so its file may be elsewhere."""
        for path in self._files_of(id):
            # Some file systems take two spellings for one name.
            if not (but and path.exists() and path.samefile(but)):
                path.unlink(missing_ok=True)
                with suppress(OSError):  # At the first folder that is not empty.
                    while path.parent != self._folder:
                        path.parent.rmdir()
                        path = path.parent
                sync_folder(path.parent)
        self._paths.execute("DELETE FROM files WHERE tag = ?", (_tag(id),))


def file_name(id: str, url: str) -> str:
    path = path_for(url, "text/html")
    return as_file_name(str(path.with_name(f"{path.stem.partition('~')[0]}~{_tag(id)}.md")))


def render(record: Record) -> bytes:
    """The values are JSON, which is YAML too, so no title can add a key or end the front matter."""
    lines = (f"{name}: {orjson.dumps(record[name]).decode()}\n" for name in _FRONT_MATTER if name in record)
    front = _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", "".join(lines))
    return f"---\n{front}---\n\n{record['text'].rstrip()}\n".encode()


def _tag(id: str) -> str:
    return base64.b32encode(hashlib.sha256(id.encode()).digest()[:10]).decode().lower()


def _raise(error: OSError) -> None:
    raise error
