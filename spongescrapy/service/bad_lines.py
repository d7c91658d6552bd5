"""The lines of an uploaded list that hold no URL, each with its cause."""

import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spongescrapy import layout
from spongescrapy.directory import CrawlDirectory
from spongescrapy.service.errors import NotFoundError

SHOWN = 100
"""In the answer to an upload. The file has them all."""
KEPT_FILES = 20

_PREFIX = "upload-"
_COMPLAINT = re.compile(r"line (\d+): ([^:]+): (.*)")
_CAUSES = (
    (r"://.*\s.*://", "it has more than one URL"),
    (r"^[+-]", "it starts as a scope rule does, but is none"),
    (r"(?i)^(?:mailto|tel|javascript|data):", "it is a link that leads to no page"),
    (r"://[^/]*\s", "its host has a space"),
    (r"://[^/\[]*:(?![0-9]{0,4}(?:/|$))", "its port is no number up to 65535"),
    (r"://\S*$", "its host cannot be read"),
    (r"://", "other text stands beside the URL, or a space in it is not written as %20"),
    (r"^(?:\.{0,2}/|\?)", "it is a path with no host"),
)


def new_file(directory: CrawlDirectory) -> tuple[str, Path]:
    """An id and a path for the next upload's lines. Removes the oldest files."""
    folder, upload = directory.path / layout.BAD_LINES, uuid.uuid4().hex
    with suppress(FileNotFoundError):  # Another upload does the same.
        for path in sorted(folder.glob(f"{_PREFIX}*"), key=lambda path: -path.stat().st_mtime)[KEPT_FILES:]:
            path.unlink()
    return upload, folder / f"{_PREFIX}{upload}.txt"


def find_file(directory: CrawlDirectory, upload: str) -> Path:
    path = directory.path / layout.BAD_LINES / f"{_PREFIX}{upload}.txt"
    if not upload.isalnum() or not path.exists():
        raise NotFoundError(f"These lines are not here. A service keeps those of its last {KEPT_FILES} lists.")
    return path


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Each one's `line`, `cause` and the start of its `text`."""
    with path.open(encoding="utf-8", newline="\n") as file:
        for found in filter(None, map(_COMPLAINT.match, file)):
            number, complaint, text = found.groups()
            yield {"line": int(number), "cause": _cause(complaint, text), "text": text}


def _cause(complaint: str, text: str) -> str:
    if complaint.startswith("longer"):
        return f"it is {complaint}"
    return next((cause for pattern, cause in _CAUSES if re.search(pattern, text)), "it names no host")
