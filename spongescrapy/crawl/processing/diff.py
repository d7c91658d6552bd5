"""Says in a few lines how a page's records changed."""

import difflib
from collections.abc import Iterator
from itertools import islice, zip_longest

import orjson

from spongescrapy.frontier.history import Record, Version
from spongescrapy.records import PAGE

MAX_LINES = 60
MAX_LINE_LENGTH = 300
_LEAD = 60
_MAX_COMPARISON = 400
"""Lines on each side. difflib's time grows faster than its input."""
_UNTOLD = frozenset({"id", "type", "url", "digest", "depth", "via"})
_NOT_IN_THE_RECORDS = "Text differs that no record keeps, such as a footer's. recrawl.ignore can leave that part out."


def describe_change(old: Version, new: Version) -> str:
    lines = list(islice(_record_lines(old.records, new.records), MAX_LINES + 1))
    if not lines:
        lines = list(islice(_field_lines("links", old.links, new.links), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        lines[-1] = "..."
    text = "\n".join(line if len(line) <= MAX_LINE_LENGTH else line[:MAX_LINE_LENGTH] + "..." for line in lines)
    return text or _NOT_IN_THE_RECORDS


def is_unchanged(old: Version, new: Version, *, same_content: bool) -> bool:
    """`same_content`: the extractors found what the old digest stands for, though that is of an older format."""
    if old.noindex != new.noindex:
        return False
    if old.digest == new.digest and old.records == new.records:
        return True
    if old.reading != new.reading and _extracted(old) != _extracted(new):
        return False  # An upgrade's cleaner text must reach the writers, even where it is only spelled otherwise.
    return same_content or old.content_digest == new.content_digest


def _extracted(version: Version) -> dict[str, Record]:
    return {record["id"]: record for record in version.records if record["type"] != PAGE}


def is_emptied(old: Version, new: Version) -> bool:
    """An extractor finds nothing where it found something, as after a redesign or a slip in a selector."""
    return any(old.yields.get(label) and not found for label, found in new.yields.items())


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
    if max(len(before), len(after)) > _MAX_COMPARISON:
        before, after = (
            [line for line in side if line in only_before or line in only_after] for side in (before, after)
        )
        before, after = before[:_MAX_COMPARISON], after[:_MAX_COMPARISON]
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            lost, gained = before[start:end], after[new_start:new_end]
            for index in range(min(len(lost), len(gained))):
                lost[index], gained[index] = _from_the_difference(lost[index], gained[index])
            yield from (f"- {name}: {line}" for line in lost)
            yield from (f"+ {name}: {line}" for line in gained)


def _from_the_difference(old: str, new: str) -> tuple[str, str]:
    """Long lines are cut, and an edit late in a paragraph must not be cut off."""
    skipped = next((at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0) - _LEAD
    if skipped <= 0 or max(len(old), len(new)) < MAX_LINE_LENGTH - _LEAD:
        return old, new
    return f"...{old[skipped:]}", f"...{new[skipped:]}"


def _as_lines(value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list):
        return [line for item in value for line in _as_lines(item)]
    if isinstance(value, str):
        return [line for line in value.splitlines() if line.strip()]
    return [orjson.dumps(value).decode()]
