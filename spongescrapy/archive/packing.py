"""Packs sealed WARC files as one WACZ, with a fresh index and a list of pages."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from spongescrapy.archive.bodies import BODY_LIMIT, decoded_body
from spongescrapy.archive.catalogue import ArchiveProblem, CaptureCatalogue
from spongescrapy.archive.files import index_entry
from spongescrapy.errors import PageError, SpongeError
from spongescrapy.files import output_file
from spongescrapy.formats.wacz import WaczWriter
from spongescrapy.formats.warc_reading import Damage, WarcRecord, read_warc
from spongescrapy.terminal import one_line
from spongescrapy.web.document import Document
from spongescrapy.web.media import is_html, media_type_of

_TITLE_END = re.compile(rb"</title\s*>", re.IGNORECASE)
_HEAD_SIZE = 1 << 16


class PackResult(NamedTuple):
    """What went into a WACZ file."""

    files: int
    pages: int
    outside_targets: int


def pack(sealed: Sequence[Path], out: Path, title: str) -> PackResult:
    """Writes nothing if a file is damaged or a revisit would lose its target."""
    files = {path.name: path for path in sealed}.values()  # A directory may hold copies of another's files.
    with (
        output_file(out) as stream,
        closing(CaptureCatalogue()) as catalogue,
        closing(WaczWriter(stream, title)) as wacz,
    ):
        for path in files:
            try:
                _enter(path, catalogue)
            except OSError as error:
                raise SpongeError(f"Cannot read {path}: {error.strerror}.") from error
        for problem in catalogue.lost_targets():
            raise SpongeError(
                f"{one_line(str(problem))}.\nName the directories of all hosts, once the crawl has ended."
            )
        for path in files:
            wacz.add_warc(path)
        wacz.add_index(catalogue.index_lines)
        wacz.add_pages(catalogue.pages())
        wacz.finish()
        return PackResult(len(files), wacz.pages, catalogue.outside_targets())


def _enter(path: Path, catalogue: CaptureCatalogue) -> None:
    for record in read_warc(path, opening=BODY_LIMIT):
        if isinstance(record, Damage):
            problem = ArchiveProblem(path, f"offset {record.offset}", record.problem)
            raise SpongeError(f"{problem}.\nNothing was packed. `sponge verify` lists all damage.")
        if entry := index_entry(record, path.name):
            catalogue.add_index_line(entry.line())
            catalogue.add(path, record, None if entry.post_query else _page_title(record))


def _page_title(record: WarcRecord) -> str | None:
    """None for what is no page, and empty for a page with no title."""
    content_type = record.http_field("Content-Type")
    if record.kind != "response" or record.status != 200 or not record.opening:
        return None
    if content_type and not is_html(media_type_of(content_type, None)):
        return None
    body = decoded_body(record) or b""
    end = _TITLE_END.search(body)
    try:
        head = Document(record.url, body[: end.end() if end else _HEAD_SIZE], {"content-type": content_type})
        return (head.title or "") if head.is_html else None
    except PageError:
        return ""
