"""The history as JSON Lines: a first line with the format's version, then one `PageHistory` a line."""

import orjson
from pydantic import TypeAdapter, ValidationError

from spongescrapy.errors import UsageError
from spongescrapy.frontier.history import PageHistory
from spongescrapy.job.schema import Identity

FORMAT = "spongescrapy-history"
VERSION = 1


def header_line(identity: Identity | None) -> bytes:
    """`identity` made the pages' keys. None if no job did."""
    header = {"format": FORMAT, "version": VERSION, "identity": identity and identity.model_dump()}
    return orjson.dumps(header, option=orjson.OPT_APPEND_NEWLINE)


def page_line(page: PageHistory) -> bytes:
    return orjson.dumps(page, option=orjson.OPT_APPEND_NEWLINE)


def is_header(line: str) -> bool:
    try:
        return FORMAT in line and orjson.loads(line)["format"] == FORMAT
    except (ValueError, LookupError, TypeError):
        return False


class ExportParser:
    """Takes the lines of one file in order. Exports that were joined into one file read as well."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._pages = TypeAdapter(PageHistory)
        self.identity: Identity | None = None
        """That of the last header."""

    def parse(self, line: str) -> PageHistory | None:
        """None for a header. Raises `ValueError` for a malformed line, and `UsageError` for a newer format."""
        try:
            if not is_header(line):
                return self._pages.validate_json(line)
            header = orjson.loads(line)
            version = header.get("version")
            if not isinstance(version, int) or version > VERSION:
                raise UsageError(
                    f"{self._source} is a history export of version {version!r}, and this release reads up to "
                    f"{VERSION}. Upgrade SpongeScrapy."
                )
            self.identity = Identity.model_validate(header["identity"]) if header.get("identity") else None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise ValueError(f"{where}: {first['msg']}" if where else "it is no whole JSON object") from None
        return None
