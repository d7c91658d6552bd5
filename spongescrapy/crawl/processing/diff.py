"""Says how a page changed, as lines that it lost (`- field: text`) and gained (`+ field: text`), and then notes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest

import orjson

from spongescrapy.crawl.processing.word_diff import Edit, common_start, list_edits, word_edits
from spongescrapy.crawl.processing.words import whole_text_of
from spongescrapy.frontier.history import Record, Version
from spongescrapy.records import PAGE
from spongescrapy.web.media import is_html

MAX_LINES = 200
MAX_CHARACTERS = 20_000
MAX_LINE_LENGTH = 2000
CUT = "..."
"""Stands for what is left out of a line. As a line, it says that there are more edits."""
MAX_COMPARED = 100_000
"""Characters of a page's long changed lines, on each side, that are compared word by word."""
_LONG_LINE = 300
"""Of a longer one, only the edits are given, with `_CONTEXT` characters around them."""
_CONTEXT = 60
_HUNK_LINES = 10
_UNTOLD = frozenset({"id", "type", "url", "digest", "depth", "via"})
_NO_TEXT = 'The job keeps no text of this page, so edits to it cannot be shown. Add the extractor {"type": "text"}.'
_OUTSIDE_THE_TEXT = (
    "What differs is outside the text that the job keeps, as in a menu or a footer. "
    'A text extractor with "main": false keeps it all, and recrawl.ignore can leave that part out.'
)
_SAME_TEXT = "The file differs, but not the text that the job keeps of it."
_REARRANGED = "Its records differ only in their order or spacing."

Lines = tuple[list[str], list[str]]
"""Those lost, and those gained in their place."""


def describe_change(old: Version, new: Version) -> str:
    comparison = _Comparison()
    before, after = ({record["id"]: record for record in version.records} for version in (old, new))
    for record_id in before | after:
        one, other = before.get(record_id, {}), after.get(record_id, {})
        comparison.record_type = (one or other)["type"]
        for name in one | other:
            if name not in _UNTOLD:
                comparison.add(" ".join(name.splitlines()), one.get(name), other.get(name))
    has_text = any("text" in record for record in chain(old.records, new.records))
    is_rearranged = comparison.differs and not comparison.hunks
    if not comparison.hunks:
        comparison.add("links", old.links, new.links)
        if old.sample is not None:
            comparison.add("title", old.title, new.title)
    texts = whole_text_of(old), whole_text_of(new)
    # The history has the whole text of a short page, whatever the extractors are.
    if None not in texts and not (comparison.hunks and (has_text or _has_fields(new))):
        comparison.add("text", *texts)
    if lines := comparison.lines():
        may_hide_edits = None in texts and new.sample is not None and not has_text and not _has_fields(new)
        return "\n".join([*lines, _NO_TEXT] if may_hide_edits else lines)
    if is_rearranged:
        return _REARRANGED
    return _NO_TEXT if not has_text else _OUTSIDE_THE_TEXT if is_html(new.media_type) else _SAME_TEXT


def _has_fields(version: Version) -> bool:
    """The job picks out what matters to it."""
    return any(record["type"] != PAGE for record in version.records)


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


class _Comparison:
    """Gathers the differences of a page's fields."""

    def __init__(self) -> None:
        self.differs = False
        self.hunks: defaultdict[tuple[str, bool, bool], list[tuple[int, list[str]]]] = defaultdict(list)
        """Each with its number, by field and by whether it loses and gains lines."""
        self.record_type = ""
        """Of the record whose fields are added next."""
        self._shown_by: dict[tuple[str, ...], str] = {}
        self._titles: set[str] = set()
        self._count = 0
        self._is_cut = False
        self._allowance = MAX_COMPARED

    def add(self, name: str, old: object, new: object) -> None:
        if old == new:
            return
        if name == "title":  # Each record of a page may repeat it.
            if (pair := repr((old, new))) in self._titles:
                return
            self._titles.add(pair)
        self.differs = True
        before, after = _as_lines(old), _as_lines(new)
        for number, edit in enumerate(list_edits(before, after)):
            if number == MAX_LINES:
                self._is_cut = True
                break
            for lost, gained in self._excerpts(before[edit.start : edit.end], after[edit.new_start : edit.new_end]):
                longest = max(map(len, chain(lost, gained)), default=1)
                step = min(_HUNK_LINES, MAX_LINE_LENGTH // longest or 1)
                for at in range(0, max(len(lost), len(gained)), step):
                    self._add_hunk(name, lost[at : at + step], gained[at : at + step])

    def _add_hunk(self, name: str, lost: list[str], gained: list[str]) -> None:
        # A chunk repeats the edits of the text that it is cut from.
        if self._shown_by.setdefault((name, *lost, "", *gained), self.record_type) != self.record_type:
            return
        self._count += 1
        if len(alike := self.hunks[name, bool(lost), bool(gained)]) == MAX_LINES:
            self._is_cut = True
            return
        self._is_cut |= max(map(len, lost + gained), default=0) > MAX_LINE_LENGTH
        shown = [*(f"- {name}: {_cut(line)}" for line in lost), *(f"+ {name}: {_cut(line)}" for line in gained)]
        alike.append((self._count, shown))

    def _excerpts(self, lost: list[str], gained: list[str]) -> Iterator[Lines]:
        if not (lost and gained) or max(map(len, chain(lost, gained))) <= _LONG_LINE:
            yield lost, gained
            return
        if self._allowance <= 0:
            self._is_cut = True
            return
        old, new = "\n".join(lost), "\n".join(gained)
        start = max(common_start(old, new) - _LONG_LINE, 0)
        end = max(common_start(old[start:][::-1], new[start:][::-1]) - _LONG_LINE, 0)
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        is_too_long = max(len(old), len(new)) > self._allowance
        old, new = old[: self._allowance], new[: self._allowance]
        self._allowance -= max(len(old), len(new))
        excerpts = list(_around_the_edits(old, new))
        if is_too_long:
            self._is_cut = True
            if len(excerpts) > 1 and old[-_CONTEXT:] != new[-_CONTEXT:]:  # The cut itself may be the last edit.
                excerpts.pop()
        yield from excerpts

    def lines(self) -> list[str]:
        """Where not all fit, the fields take turns, and so do losses and gains."""
        chosen: list[tuple[int, list[str]]] = []
        count = size = 0
        for number, lines in filter(None, chain.from_iterable(zip_longest(*self.hunks.values()))):
            if count + len(lines) > MAX_LINES or size + sum(map(len, lines)) > MAX_CHARACTERS:
                self._is_cut = True
                continue
            count, size = count + len(lines), size + sum(map(len, lines))
            chosen.append((number, lines))
        return [line for _, lines in sorted(chosen) for line in lines] + [CUT] * self._is_cut


def _cut(line: str) -> str:
    return line if len(line) <= MAX_LINE_LENGTH else line[:MAX_LINE_LENGTH] + CUT


def _around_the_edits(old: str, new: str) -> Iterator[Lines]:
    groups: list[Edit] = []
    for edit in word_edits(old, new):
        is_near = groups and edit.start - groups[-1].end <= 2 * _CONTEXT
        groups.append(groups.pop().through(edit) if is_near and groups[-1].size < 2 * _LONG_LINE else edit)
    for at, edit in enumerate(groups):
        before = old[groups[at - 1].end if at else 0 : edit.start]
        after = old[edit.end : groups[at + 1].start if at + 1 < len(groups) else None]
        lead, tail = before.rpartition("\n")[2], after.partition("\n")[0]
        if len(lead) > _CONTEXT or (at and lead == before):
            lead = CUT + (lead[-_CONTEXT:].partition(" ")[2] or lead[-_CONTEXT:])
        if len(tail) > _CONTEXT or (at + 1 < len(groups) and tail == after):
            tail = (tail[:_CONTEXT].rpartition(" ")[0] or tail[:_CONTEXT]) + CUT
        lost, gained = old[edit.start : edit.end], new[edit.new_start : edit.new_end]
        yield _as_lines(lead + lost + tail), _as_lines(lead + gained + tail)


def _as_lines(value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list):
        return [line for item in value for line in _as_lines(item)]
    if isinstance(value, str):
        return [line for line in value.splitlines() if line.strip()]
    return [orjson.dumps(value).decode()]
