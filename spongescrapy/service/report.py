"""A run as one HTML file, which holds its data and the web UI's own view code."""

import base64
import hashlib
import html
import re
import statistics
import time
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.resources import files
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import orjson

from spongescrapy import __version__, layout
from spongescrapy.formats.crawllog import ERRAND, LogLine, parse_line
from spongescrapy.queries import runs
from spongescrapy.queries.paging import Item, every_item
from spongescrapy.queries.status import status_of, summary_of
from spongescrapy.queries.view import CrawlView
from spongescrapy.queries.why import skipped
from spongescrapy.record_types import LINK_FINDINGS

MOST_ROWS = 2000
TABLE_BYTES = 2_000_000
LONGEST_TEXT = 2000
LONGEST_LIST = 20
DEEPEST_VALUE = 12
PACE_WINDOWS = 400
WINDOW_BYTES = 8192
LONGEST_REST = 300
"""Seconds of silence in crawl.log that are taken for a stop, and left off the chart."""

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def gather(crawl: CrawlView, run: int | None = None) -> dict[str, Any]:
    """What the report shows of a run, by default the latest."""
    latest = crawl.latest_run().number
    run = latest if run is None else run
    changes = runs.all_changes(crawl, run)  # First, as its error names the runs that there are.
    summary = status_of(crawl) if run == latest else summary_of(crawl, run)
    stored = crawl.frontier.notes("job")["job"]

    def records(kind: str = "") -> Iterator[Item]:
        return every_item(partial(runs.records, crawl, run, stored["writers"], kind))

    findings = chain.from_iterable(records(kind) for kind in LINK_FINDINGS if summary[f"{kind}s"])
    failures = runs.failures(crawl.frontier) if run == latest else every_item(partial(runs.logged_failures, crawl, run))
    tables = {
        "records": _table(records(), "The job's writers have them all."),
        "changes": _table(changes, "`sponge changes` lists them all."),
        "links": _table(map(_with_source_count, findings), "The job's writers have them all."),
        "errors": _table(failures, "The run's crawl.log has them all."),
    }
    if run == latest:
        tables["skipped"] = _table(skipped(crawl), "`sponge why` lists them all.")
    return {
        "name": stored["name"],
        "start_urls": stored["start_urls"][:3],
        "summary": summary,
        "points": pace_of(crawl.directory.run_folder(run) / layout.CRAWL_LOG),
        "tables": tables,
        "written_at": time.time(),
        "version": __version__,
    }


def _with_source_count(finding: Item) -> Item:
    """The list itself is abridged."""
    return finding | {"found_on_count": len(finding.get("found_on") or ())}


def _table(rows: Iterable[Item], rest: str) -> dict[str, Any]:
    """`rest` says where the other rows are, if the table is cut."""
    items: list[Item] = []
    size = 0
    try:
        for row in rows:
            if len(items) == MOST_ROWS or size > TABLE_BYTES:
                return {"items": items, "rest": rest}
            item = {name: _abridged(value) for name, value in row.items()}
            items.append(item)
            size += len(orjson.dumps(item))
    except runs.MissingOutputError as error:
        return {"items": [], "missing": str(error)}
    return {"items": items}


def _abridged(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return f"{value[:LONGEST_TEXT]}… ({len(value) - LONGEST_TEXT:,} more characters)"
    if isinstance(value, list | dict) and depth == DEEPEST_VALUE:
        return "…"
    if isinstance(value, list):
        rest = [f"… ({len(value) - LONGEST_LIST:,} more)"] if len(value) > LONGEST_LIST else []
        return [_abridged(item, depth + 1) for item in value[:LONGEST_LIST]] + rest
    if isinstance(value, dict):
        rest = [f"({len(value) - LONGEST_LIST:,} more)"] if len(value) > LONGEST_LIST else []
        kept = {name: _abridged(item, depth + 1) for name, item in islice(value.items(), LONGEST_LIST)}
        return kept | dict(zip("…", rest, strict=False))
    return value


def pace_of(log: Path) -> list[list[float]]:
    """Pairs of seconds and pages so far, from a crawl.log. A long log is sampled, so the time is bounded."""
    try:
        marks = sorted(_page_marks(log))
    except FileNotFoundError:
        return []
    if not marks:
        return []
    gaps = [0.0, *(later[0] - earlier[0] for earlier, later in pairwise(marks))]
    usual = statistics.median(gaps)
    points, seconds, pages = [[0.0, 0.0]], 0.001, 0.0
    for gap, (_, amount) in zip(gaps, marks, strict=True):
        seconds += usual if gap > max(LONGEST_REST, 20 * usual) else gap
        pages += amount
        points.append([round(seconds, 3), round(pages, 1)])
    return [*points[: -1 : 1 + len(points) // (2 * PACE_WINDOWS)], points[-1]]


def _page_marks(log: Path) -> Iterator[tuple[float, float]]:
    """Times, each with the pages that were finished since the time before."""
    size = log.stat().st_size
    with open(log, "rb") as file:
        if size <= PACE_WINDOWS * WINDOW_BYTES:
            yield from ((line.at, _is_page(line)) for line in _parsed(file))
            return
        yield from ((line.at, 0) for line in _parsed([file.readline()]))
        for window in range(1, PACE_WINDOWS + 1):
            file.seek(size * window // PACE_WINDOWS - WINDOW_BYTES)
            whole = file.read(WINDOW_BYTES).split(b"\n")[1:-1]
            if lines := list(_parsed(whole)):
                share = (sum(map(len, whole)) + len(whole)) / (size / PACE_WINDOWS)
                yield lines[-1].at, sum(map(_is_page, lines)) / share


def _parsed(lines: Iterable[bytes]) -> Iterator[LogLine]:
    return filter(None, (parse_line(line.decode(errors="replace")) for line in lines))


def _is_page(line: LogLine) -> bool:
    """As near as the log tells: it answered, and is no embed, prerequisite or errand."""
    answered = 200 <= line.status < 300 or line.status == 304
    return answered and ERRAND not in line.annotations and not line.hops.rstrip("R").endswith(("E", "P"))


def render(contents: dict[str, Any]) -> str:
    """The page. Its policy lets it run its own script and style, and load nothing."""
    script, style = _bundle("report.js", set()), _static("base.css") + _static("run.css")
    policy = f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; img-src data:"
    icon = base64.b64encode(_static("icon.svg").encode()).decode()
    # With no "<" left, no page text can end the element or open a comment in it.
    data = orjson.dumps(contents).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; base-uri 'none'; form-action 'none'">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(contents["name"])}, run {contents["summary"]["run"]} · SpongeScrapy</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
<main><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json" id="contents">{data}</script>
<script type="module">{script}</script>
</html>
"""


def _static(name: str) -> str:
    return (files("spongescrapy.service") / "static" / name).read_text(encoding="utf-8")


def _bundle(name: str, included: set[str]) -> str:
    """A module after those that it imports, as one. So their top-level names must all differ."""
    if name in included:
        return ""
    included.add(name)
    source = _static(name)
    imported = "".join(_bundle(each, included) for each in _IMPORT.findall(source))
    return imported + _EXPORT.sub("", _IMPORT.sub("", source))


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
