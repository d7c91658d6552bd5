"""What a run's folder keeps of its log whatever the writers are: findings, and the causes of failures and losses.

Each is a line of `layout.DETAILS`: an object with one key, which names its kind.
"""

from typing import Any

import orjson

from spongescrapy.frontier.history import LogEntry
from spongescrapy.records import GONE, LINK_FINDINGS, REMOVED

OTHER_ERRORS = "run:errors"
"""Notes: the latest run's failures that no visit tells of. As details, they have no `verdict`."""


def details_of(entry: LogEntry) -> list[dict[str, Any]]:
    """An entry that states none may have them in its records: findings do, and so do the first format's losses."""
    if entry.details:
        return entry.details
    if entry.change and entry.change["change"] == "gone":
        tombstone = next((record for record in entry.records if record.get("type") == GONE), {})
        return [{"change": entry.change | {name: tombstone.get(name) for name in ("reason", "status", "moved_to")}}]
    if entry.line or entry.change:
        return []
    if unknown := next((record for record in entry.records if record.get("change") == "unknown"), None):
        return [{"change": {"url": unknown.get("url"), "change": "unknown"}}]
    return [{"finding": record} for record in entry.records if record.get("type") in (*LINK_FINDINGS, REMOVED)]


def detail_lines(entry: LogEntry) -> bytes:
    details = details_of(entry)
    return b"".join(orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in details) if details else b""
