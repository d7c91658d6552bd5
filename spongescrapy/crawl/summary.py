"""A run in figures, as summary.json and as text."""

import json
import os
from typing import Any

from spongescrapy import layout
from spongescrapy.crawl.processing.batch import EXAMPLES
from spongescrapy.crawl.run.state import RunState
from spongescrapy.crawl.warnings import warnings_of
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode
from spongescrapy.files import write_atomically
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Status
from spongescrapy.job.schema import Job
from spongescrapy.records import BROKEN_LINK, LINK_WARNING, UNVERIFIED_LINK

CHANGES = ("new", "changed", "unchanged", "unknown", "gone")
UNREAD_PAGES = "unread_pages"
"""A counter: the site's pages whose links an audit could not learn."""

Summary = dict[str, Any]


def _group(counters: dict[str, int], prefix: str) -> dict[str, int]:
    return {name.removeprefix(prefix): count for name, count in sorted(counters.items()) if name.startswith(prefix)}


def figures(frontier: Frontier, status: Status) -> Summary:
    """What can be said of a run at any time."""
    counters, examples = status.counters, frontier.notes(EXAMPLES)
    errors = []
    for kind, count in sorted(_group(counters, "error:").items(), key=lambda item: -item[1]):
        example = examples.get(f"error:{kind}", {})
        errors.append({"kind": kind, "count": count, "example": example.get("url"), "detail": example.get("detail")})
    return {
        "run": status.run.number if status.run else None,
        "incomplete": False,
        "left": None,
        "unfilled": [],
        "pages": status.pages,
        "queued": status.queued,
        "records": counters.get("records", 0),
        "deleted": counters.get("deleted", 0),
        "bytes": counters.get("bytes", 0),
        "seconds": round(counters.get("milliseconds", 0) / 1000, 1),
        "statuses": _group(counters, "status:"),
        "changes": dict.fromkeys(CHANGES, 0) | _group(counters, "change:"),
        "errors": errors,
        "broken_links": counters.get(BROKEN_LINK, 0),
        "unverified_links": counters.get(UNVERIFIED_LINK, 0),
        "link_warnings": counters.get(LINK_WARNING, 0),
        "unread_pages": counters.get(UNREAD_PAGES, 0),
        "deferred": counters.get("deferred", 0),
        "not_due": 0,
        "doubted": counters.get("doubted", 0),
        "believed": counters.get("believed", 0),
        "wall": examples.get("wall"),
        "held_back": sum((RunState.of(status.run).guarded or {}).values()) if status.run else 0,
        "warnings": warnings_of(frontier),
    }


def summarize(frontier: Frontier, job: Job, outcome: str, reason: str | None, code: int | None = None) -> Summary:
    status = frontier.status()
    summary = {"run": None, "outcome": outcome} | figures(frontier, status)
    state = RunState.of(status.run) if status.run else RunState()
    if outcome in ("finished", "limit"):
        reason = " ".join(_objections(job, summary, state.guarded or {})) or None
    code = code or state.abort_code
    if code is None:
        code = ExitCode.FAILED if outcome == "failed" else ExitCode.OBJECTED if reason else ExitCode.OK
    return summary | {"traps": [], "dead_end": None, "reason": reason, "exit_code": int(code)}


def _objections(job: Job, summary: Summary, guarded: dict[str, int]) -> list[str]:
    objections = [
        f"{count} pages of {host or 'the folder'} would have gone, lost their records or turned into one page, which "
        "is more than recrawl.max_gone allows, so they are kept as unknown. If that is right, accept the loss: "
        "run once with --set recrawl.max_gone=1."
        for host, count in guarded.items()
    ]
    if "broken_links" in job.fail_on and summary["unread_pages"]:
        objections.append(f"The audit is incomplete: {count_of(summary['unread_pages'], 'page')} could not be read.")
    found = {
        "broken_links": summary["broken_links"],
        "errors": sum(error["count"] for error in summary["errors"]),
        "limit": summary["outcome"] == "limit",
    }
    if causes := [name for name in job.fail_on if found[name]]:
        objections.append(f"fail_on objects to: {', '.join(causes)}.")
    return objections


def write_summary(directory: CrawlDirectory, summary: Summary, *, ended: bool = True) -> None:
    folder = directory.run_folder(summary["run"])
    if ended:
        draft = directory.path / ".latest"
        draft.unlink(missing_ok=True)
        draft.symlink_to(os.path.relpath(folder, directory.path))
        draft.replace(directory.path / layout.LATEST)
    write_atomically(folder / layout.SUMMARY, json.dumps(summary, indent=2) + "\n")


def size_in_words(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _incomplete(summary: Summary) -> list[str]:
    unfilled = [
        f"{store} is incomplete: it was found empty, and lacks the unchanged pages. Run once with --full."
        for store in summary.get("unfilled", ())
    ]
    if not (left := summary.get("left")):
        return unfilled
    amount = f"{count_of(left['urls'], 'URL')} of {count_of(left['hosts'], 'host')}"
    return [
        f"Run {summary['run']} is incomplete: {amount} could not be fetched. Run the job again to fetch what is left.",
        *(f"  {'Left':9}{each['host']}: {count_of(each['urls'], 'URL')} ({each['reason']})" for each in left["top"]),
        *unfilled,
    ]


def describe(summary: Summary) -> list[str]:
    outcomes = {"limit": "reached a limit", "interrupted": "was interrupted"}
    state = outcomes.get(summary["outcome"], summary["outcome"])
    amounts = [
        count_of(summary["pages"], "page"),
        count_of(summary["records"], "record"),
        size_in_words(summary["bytes"]),
    ]
    queued = f", {count_of(summary['queued'], 'URL')} queued" if summary["queued"] else ""
    lines = _incomplete(summary)
    lines += [f"Run {summary['run']} {state}: {', '.join(amounts)} in {summary['seconds']:.1f} s{queued}."]
    for label, counts in (("Changes", summary["changes"]), ("Statuses", summary["statuses"])):
        if shown := ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count):
            lines.append(f"  {label:9}{shown}")
    if summary.get("not_due"):
        waiting = summary.get("over_budget")
        late = f", and the budget left {waiting:,} that were due for a later run" if waiting else ""
        lines.append(f"  {'Not due':9}{count_of(summary['not_due'], 'page')} not asked for{late}")
    if summary.get("deleted"):
        lines.append(f"  {'Deleted':9}{count_of(summary['deleted'], 'record')} of earlier runs")
    if summary.get("doubted"):
        lines.append(
            f"  {'Doubted':9}{count_of(summary['doubted'], 'page')} came as a wall or blank, and stay unknown for now. "
            "If that is how they are, run once with --set recrawl.max_gone=1."
        )
    if summary.get("believed"):
        believed = count_of(summary["believed"], "page")
        lines.append(f"  {'Believed':9}{believed} came as a wall or blank, and replaced what the writers had")
    if wall := summary.get("wall"):
        shown = f'shows "{wall["detail"]}"' if wall["detail"] else "is blank"
        lines.append(f"  {'Wall':9}{wall['url']} {shown}")
    if summary.get("dead_end"):
        lines.append(f"  {'Links':9}{summary['dead_end']}")
    if summary["changes"]["new"] and not summary["records"]:
        lines.append(f"  {'Records':9}No page gave one. `sponge try` shows what the job makes of a page.")
    if summary["broken_links"] or summary["unverified_links"] or summary.get("link_warnings"):
        links = f"broken: {summary['broken_links']:,}, unverified: {summary['unverified_links']:,}"
        warnings = f", warnings: {count:,}" if (count := summary.get("link_warnings")) else ""
        lines.append(f"  {'Links':9}{links}{warnings}")
    for error in summary["errors"]:
        detail = "" if error["kind"].startswith("HTTP ") else f" ({error['detail']})"
        lines.append(f"  {'Error':9}{error['count']:,} x {error['kind']}, such as {error['example']}{detail}")
    for trap in summary.get("traps", ()):
        lines.append(f"  {'Trap':9}{trap['count']:,} x {trap['rule']}, such as {trap['example']}")
    if summary["deferred"]:
        deferred = count_of(summary["deferred"], "URL")
        lines.append(f"  {'Deferred':9}{deferred} of a common shape waited for rarer ones (traps.crowd)")
    return [*lines, summary["reason"]] if summary.get("reason") else lines
