"""Which results a run has to take home, and what each lacks."""

import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from spongescrapy import layout
from spongescrapy.archive.files import OFFSETS, OPEN, SEALED
from spongescrapy.crawl.summary import Summary, count_of
from spongescrapy.formats.crawllog import compact_time
from spongescrapy.queries import link_findings, runs
from spongescrapy.queries.crawl_log import logged_times
from spongescrapy.queries.view import CrawlView

ResultKind = Literal["links", "archive", "mirror", "markdown", "table"]

_TEXT_EXTRACTORS = {"text", "chunks", "pdf"}
_OPENED_AT = re.compile(r".*-(\d{17})-[0-9a-f]{6}-")
_NO_SUCH_PAGE = ("HTTP 404", "HTTP 410")
_UNFINISHED = {
    None: "The run is still under way.",
    "interrupted": "The run was stopped before its end.",
    "limit": "The run reached a limit before its end.",
    "failed": "The run failed.",
}


class Result(NamedTuple):
    """One way to take a run home."""

    kind: ResultKind
    partial: list[str]
    """A sentence for each reason why it is not the whole."""
    unavailable: str | None
    """Why there is nothing to download."""
    size: int | None = None
    """About how many bytes, where that is known before it is made."""


class WarcFiles(NamedTuple):
    """The archive as of one run."""

    sealed: list[Path]
    open: dict[Path, int]
    """With the bytes that are committed."""
    absent: int


def results_of(crawl: CrawlView, summary: Summary) -> list[Result]:
    """What the job is for comes first."""
    job = runs.job_of(crawl, summary["run"])
    return [_result(crawl, summary, kind, _shortfalls(summary, kind)) for kind in _kinds(job)]


def _kinds(job: dict[str, Any]) -> list[ResultKind]:
    writers = {writer["type"] for writer in job["writers"]}
    extractors = {extractor["type"] for extractor in job["extractors"]}
    is_for_a_table = "csv" in writers or bool(extractors & {"fields", "script"})
    offers: list[tuple[ResultKind, object]] = [
        ("archive", "warc" in writers),
        ("mirror", "mirror" in writers),
        ("table", is_for_a_table),
        ("markdown", extractors & _TEXT_EXTRACTORS or "markdown" in writers),
        ("links", job["check_links"]),
        ("table", extractors and not is_for_a_table),
    ]
    return [kind for kind, is_offered in offers if is_offered]


def _shortfalls(summary: Summary, kind: ResultKind) -> list[str]:
    found = [_UNFINISHED[summary["outcome"]]] if summary["outcome"] in _UNFINISHED else []
    failed = sum(error["count"] for error in summary["errors"] if error["kind"] not in _NO_SUCH_PAGE)
    if unread := max(failed, (summary.get("left") or {}).get("urls", 0)):
        found.append(f"{count_of(unread, 'URL')} could not be fetched or read.")
    if unknown := summary["changes"]["unknown"]:
        pages = count_of(unknown, "unknown page")
        if kind == "archive":  # It keeps every response, and a replay shows the newest.
            found.append(f"For {pages}, a replay may show this run's error or wall. Pick an earlier date there.")
        else:
            found.append(f"What it has of {pages} is from an earlier run.")
    return found


def _result(crawl: CrawlView, summary: Summary, kind: ResultKind, partial: list[str]) -> Result:
    run = summary["run"]
    is_latest = run == crawl.latest_run().number
    if kind == "archive":
        return _archive(warc_files(crawl, summary), partial)
    if kind == "mirror":
        return _mirror(crawl, summary, partial, is_latest=is_latest)
    if kind == "links":
        return _links(crawl, summary)
    if not is_latest and runs.records_file(crawl, run) is None:
        return Result(kind, partial, f"The records of run {run} are not kept here. The latest run has them all.")
    if run == 1 and not summary["records"]:
        return Result(kind, partial, "No page has given a record.")
    return Result(kind, partial, None)


def _links(crawl: CrawlView, summary: Summary) -> Result:
    try:
        found = link_findings.findings(crawl, summary)
    except runs.MissingOutputError as error:
        return Result("links", [], str(error))
    check = link_findings.coverage(crawl, summary, found)
    if link_findings.is_unjudged(found, check):
        return Result("links", [], check["message"])
    return Result("links", [] if check["state"] == "complete" else [check["message"]], None)


def _archive(files: WarcFiles, partial: list[str]) -> Result:
    if files.absent:
        partial = [*partial, f"It lacks {count_of(files.absent, 'WARC file')}, on another host or moved away."]
    size = sum(path.stat().st_size for path in files.sealed) + sum(files.open.values())
    return Result("archive", partial, None if size else "No response has been archived here.", size)


def _mirror(crawl: CrawlView, summary: Summary, partial: list[str], *, is_latest: bool) -> Result:
    counts = summary.get("mirror") or {}
    if counts.get("missing"):
        partial = [*partial, f"It lacks {count_of(counts['missing'], 'page')}, which another host fetched."]
    if not is_latest:
        return Result("mirror", partial, "The copy is kept only as the latest run left it.")
    if not counts:
        return Result("mirror", partial, "The copy is made when a run comes to its end.")
    if not runs.is_here(crawl, summary["run"]):
        return Result("mirror", partial, "The copy of this run is on the host that ended it.")
    is_here = counts["files"] and (crawl.directory.path / layout.MIRROR).is_dir()
    return Result("mirror", partial, None if is_here else "The copy has no files here.", summary["bytes"])


def warc_files(crawl: CrawlView, summary: Summary) -> WarcFiles:
    """Those of the run and of all before it, since its revisit records refer to them."""
    committed: dict[str, int] = crawl.frontier.notes(OFFSETS)
    folder = crawl.directory.warc
    here = {path.name.removesuffix(".open") for end in (OPEN, SEALED) for path in folder.glob(f"*{end}")}
    names = sorted(here | {name for name, size in committed.items() if size})
    run = summary["run"]
    times = logged_times(crawl.directory, run) if runs.is_here(crawl, run) else []
    if run != crawl.latest_run().number and (ended_at := times[-1] if times else summary.get("ended_at")):
        end = compact_time(ended_at)
        names = [name for name in names if (opened := _OPENED_AT.match(name)) is None or opened[1] <= end]
    sealed = {name for name in names if (folder / name).is_file()}
    still_open = {folder / f"{name}.open": committed.get(name, 0) for name in names if name in here - sealed}
    return WarcFiles(
        [folder / name for name in names if name in sealed],
        {path: size for path, size in still_open.items() if size},
        len(set(names) - here),
    )
