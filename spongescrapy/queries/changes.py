"""A run's changes in full: the words that each page lost and gained, where it went, or why it is unknown."""

import re
from collections.abc import Iterator
from itertools import groupby

from spongescrapy.crawl.processing.diff import CUT
from spongescrapy.crawl.processing.word_diff import word_edits
from spongescrapy.crawl.run.details import details_of
from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.frontier.history import LogEntry
from spongescrapy.queries import runs
from spongescrapy.queries.paging import Item, ResultPage, page_of_log
from spongescrapy.queries.view import CrawlView

MIN_KEPT = 0.25
"""A passage that keeps less than this share of its shorter side is shown as it was and as it is, with no marks."""
_AT_THE_END = ("gone", "unknown")
_IN_DETAILS = "d"
"""Begins a cursor that has passed changes.jsonl."""
_LINE = re.compile(r"([-+]) (.*?): (.*)", re.DOTALL)
_NOTES = {
    CUT: "The page has more edits than a run keeps of one page.",
    "Text differs that no record keeps, such as a footer's. recrawl.ignore can leave that part out.": (
        "What differs is in none of the page's records, so it cannot be shown. A text extractor keeps a page's text."
    ),
}
"""The second is what the first format says of any such page."""
_REASONS = {
    "moved": "it has moved",
    "orphan": "nothing links to it any more",
    "no items": "it gives no items any more",
}


def explained_changes(crawl: CrawlView, run: int, change: str, after: str | None, limit: int) -> ResultPage:
    """An empty `change` takes all, with the unknown pages."""
    page = _page(crawl, run, change, after, limit)
    return ResultPage(list(map(with_edits, page.items)), page.next)


def not_kept(crawl: CrawlView, summary: Summary) -> str | None:
    """What `explained_changes` cannot tell of a run."""
    run, counts = summary["run"], summary["changes"]
    if runs.details_file(crawl, run) or not runs.is_here(crawl, run):
        return None
    if run == crawl.latest_run().number:
        lost = ["why a page is unknown, or an unknown page that gave no record"] if counts["unknown"] else []
    else:
        unknown = count_of(counts["unknown"], "unknown page")
        lost = [text for name, text in (("unknown", f"its {unknown}"), ("gone", "why pages went")) if counts[name]]
    return f"Run {run} was made by an earlier release, which did not keep {' or '.join(lost)}." if lost else None


def _page(crawl: CrawlView, run: int, change: str, after: str | None, limit: int) -> ResultPage:
    def pick(entry: LogEntry) -> list[Item]:
        items = [each["change"] for each in details_of(entry) if "change" in each] or [entry.change]
        return [item for item in items if item and change in ("", item["change"])]

    path = runs.details_file(crawl, run)
    if run == crawl.latest_run().number and (path is None or "." in (after or "")):
        return page_of_log(crawl.frontier, pick, after, limit)
    if path is None:
        return runs.changes(crawl, run, change, after, limit)
    items: list[Item] = []
    if change not in _AT_THE_END and not (after or "").startswith(_IN_DETAILS):
        page = runs.changes(crawl, run, change, after, limit)
        items, after = [item for item in page.items if item["change"] not in _AT_THE_END], None
        if change or page.next is not None:
            return ResultPage(items, page.next)
    page = runs.page_of_details(
        path,
        "change",
        lambda item: item if change in ("", item["change"]) else None,
        after and after.removeprefix(_IN_DETAILS),
        limit - len(items),
    )
    return ResultPage(items + page.items, page.next and _IN_DETAILS + page.next)


def with_edits(item: Item) -> Item:
    """Adds a change's `diff` as `edits` and `notes`, and its `reason` in words as `detail`."""
    edits, notes = [], []
    lines = item["diff"].split("\n") if item.get("diff") else []
    for field, group in groupby(lines, lambda line: (match := _LINE.fullmatch(line)) and match[2]):
        if field is None:
            notes += [_NOTES.get(line, line) for line in group]
        else:
            edits += [{"field": field, "parts": _parts(*sides)} for sides in _passages(group, len(field) + 4)]
    if reason := item.get("reason"):
        answer = f"the server answered {item.get('status')}" if reason == "status" else _REASONS.get(reason)
        detail = item.get("detail") or answer or f"the job's rules now leave it out ({reason.replace('_', ' ')})"
        item = item | {"detail": detail}
    return item | {"edits": edits, "notes": notes}


def _passages(lines: Iterator[str], label_length: int) -> Iterator[tuple[str, str]]:
    """Each run of lost lines with the gained ones that follow it."""
    lost = ""
    for sign, group in groupby(lines, lambda line: line[0]):
        text = "\n".join(line[label_length:] for line in group)
        if sign == "+":
            yield lost, text
        lost = text if sign == "-" else ""
    if lost:
        yield lost, ""


def _parts(old: str, new: str) -> list[tuple[str, str]]:
    """Each is `=`, `-` or `+` with its text. Without the `+` parts they give `old`, and without the `-` parts `new`."""
    parts, at = [], 0
    for edit in word_edits(old, new):
        parts += [
            ("=", old[at : edit.start]),
            ("-", old[edit.start : edit.end]),
            ("+", new[edit.new_start : edit.new_end]),
        ]
        at = edit.end
    parts.append(("=", old[at:]))
    has_moved = old == new
    if has_moved or sum(len(text) for sign, text in parts if sign == "=") <= MIN_KEPT * min(len(old), len(new)):
        parts = [("-", old), ("+", new)]
    return [part for part in parts if part[1]]
