"""Index lines: writes CDXJ, and reads CDXJ and CDX."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from spongescrapy.formats.cdxj_keys import index_key
from spongescrapy.formats.post_keys import METHOD_MARK

REVISIT = "warc/revisit"

_COLUMNS_BY_COUNT = {11: "NbamskrMSVg", 9: "NbamskrVg", 7: "NbamskS"}
_FIELD_BY_LETTER = {
    "a": "url",
    "b": "time",
    "m": "mime",
    "s": "status",
    "k": "digest",
    "S": "length",
    "V": "offset",
    "g": "filename",
    "u": "record-id",
}
_TIME = re.compile("[0-9]{14}(?:[0-9]{3})?")


class IndexEntry(NamedTuple):
    url: str
    time: str
    """14 digits of UTC, or 17."""
    media_type: str
    status: int
    """0 if there is none."""
    digest: str
    offset: int
    length: int
    filename: str
    record_id: str = ""
    post_query: str = ""
    """For the answer to a POST, or to another method than GET: what its key adds to its URL."""

    @property
    def key(self) -> str:
        return index_key(
            f"{self.url}{'&' if '?' in self.url else '?'}{self.post_query}" if self.post_query else self.url
        )

    def line(self) -> bytes:
        """As pywb writes it, with no line end."""
        fields = {
            "url": self.url,
            "mime": self.media_type or "unk",
            "status": str(self.status),
            "digest": self.digest.removeprefix("sha1:"),
            "length": str(self.length),
            "offset": str(self.offset),
            "filename": self.filename,
        }
        if self.media_type == REVISIT:
            del fields["status"]
        if self.post_query:
            fields |= {"method": "POST", "requestBody": self.post_query}
        return f"{self.key} {self.time} ".encode() + orjson.dumps(fields)


def index_time(date: str) -> str:
    """The 14 digits of a `WARC-Date`."""
    return date[:19].replace("-", "").replace(":", "").replace("T", "")


def bare_media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


class IndexParser:
    """Takes the lines of one index in order, since a CDX file's first line names its columns."""

    def __init__(self) -> None:
        self._columns: list[str] | None = None

    def parse(self, line: str) -> IndexEntry | None:
        """None for a line that is no capture. Raises `ValueError` for one that is malformed."""
        words = line.split(maxsplit=2)
        if not words or words[0].startswith(("!", "@", "#")):
            return None
        if words[0] == "CDX":
            self._columns = line.split()[1:]
            return None
        post_query = words[0].partition("?")[2] if METHOD_MARK in words[0] else ""
        if len(words) == 3 and words[2].startswith("{"):
            try:
                return _entry(orjson.loads(words[2]) | {"time": words[1]}, post_query)
            except orjson.JSONDecodeError:
                raise ValueError("its JSON is cut short or malformed") from None
        words = line.split()
        columns = self._columns or _COLUMNS_BY_COUNT.get(len(words), "")
        if len(words) != len(columns):
            raise ValueError(f"it has {len(words)} columns, and should have {len(columns) or 11}")
        fields = {_FIELD_BY_LETTER.get(letter, ""): word for letter, word in zip(columns, words, strict=True)}
        return _entry(fields, post_query)


def _entry(fields: Mapping[str, object], post_query: str) -> IndexEntry:
    def text(name: str) -> str:
        value = fields.get(name)
        return "" if value is None or value == "-" else str(value)

    def number(name: str) -> int:
        return int(text(name)) if text(name).isdecimal() else 0

    if not text("url"):
        raise ValueError("it has no URL")
    if not _TIME.fullmatch(text("time")):
        raise ValueError("it has no time of 14 digits")
    return IndexEntry(
        url=text("url"),
        time=text("time"),
        media_type=text("mime"),
        status=number("status"),
        digest=text("digest"),
        offset=number("offset"),
        length=number("length"),
        filename=text("filename"),
        record_id=text("record-id"),
        post_query=post_query,
    )
