"""What passes between the pool and a worker: messages that each start with their length."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

LENGTH = struct.Struct("!Q")
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""Starts the Office files of before 2007, and encrypted ones of any year."""


class ParseRequest(NamedTuple):
    """Sent as JSON. The document's bytes are the next message."""

    format: str
    url: str
    content_type: str
    max_bytes: int
    max_memory: int
    conversions: Sequence[str] = ()
    """For HTML: the options of each conversion that is wanted, as JSON."""
    base_url: str = ""
    title: str = ""
    headers: dict[str, str] | None = None
    properties: Sequence[str] = ()
    """For a scan: the document's properties that are wanted beyond the usual ones."""


class DocumentError(Exception):
    """Says, in plain words, why a document cannot be read."""
