"""Says in a few lines how a page's records changed."""

import difflib
from collections.abc import Iterator
from itertools import islice

import orjson

from spongescrapy.frontier.history import Record, Version

MOST_LINES = 60
LONGEST_LINE = 300
_LONGEST_COMPARISON = 400
"""Lines on each side. difflib's time grows faster than its input."""
_UNTOLD = frozenset({"id", "type", "url", "digest", "depth", "via"})


def describe_change(old: Version, new: Version) -> str:
    lines = list(islice(_record_lines(old.records, new.records), MOST_LINES + 1))
    if not lines:
        lines = list(islice(_field_lines("links", old.links, new.links), MOST_LINES + 1))
    if len(lines) > MOST_LINES:
        lines[-1] = "..."
    text = "\n".join(line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + "..." for line in lines)
    return text or "Its content differs, in nothing that the job's extractors keep."


def _record_lines(old: list[Record], new: list[Record]) -> Iterator[str]:
    before, after = ({record["id"]: record for record in records} for records in (old, new))
    for record_id in before | after:
        one, other = before.get(record_id, {}), after.get(record_id, {})
        for name in one | other:
            if name not in _UNTOLD and one.get(name) != other.get(name):
                yield from _field_lines(name, one.get(name), other.get(name))


def _field_lines(name: str, old: object, new: object) -> Iterator[str]:
    before, after = _as_lines(old), _as_lines(new)
    only_before, only_after = set(before) - set(after), set(after) - set(before)
    if max(len(before), len(after)) > _LONGEST_COMPARISON:
        before, after = (
            [line for line in side if line in only_before or line in only_after] for side in (before, after)
        )
        before, after = before[:_LONGEST_COMPARISON], after[:_LONGEST_COMPARISON]
    for line in islice(difflib.unified_diff(before, after, n=0, lineterm=""), 2, None):
        if not line.startswith("@@"):
            yield f"{line[0]} {name}: {line[1:]}"


def _as_lines(value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list):
        return [line for item in value for line in _as_lines(item)]
    if isinstance(value, str):
        return [line for line in value.splitlines() if line.strip()]
    return [orjson.dumps(value).decode()]
