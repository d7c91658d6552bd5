"""What an earlier run did with a URL, as far as its files tell."""

import mmap
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from spongescrapy.crawl.fetch import REDIRECTS
from spongescrapy.formats.crawllog import PREREQUISITE, LogLine, column, parse_line
from spongescrapy.frontier.model import Verdict
from spongescrapy.queries import runs
from spongescrapy.queries.crawl_log import log_path
from spongescrapy.queries.view import CrawlView
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.media import accepts

NOT_FETCHED = "not_fetched"
"""The verdict on a URL that an earlier run's crawl.log does not have."""

_CODES = {
    -1: (Verdict.FAILED, "its host's name could not be resolved"),
    -2: (Verdict.FAILED, "no connection could be made"),
    -3: (Verdict.FAILED, "its answer broke off, or was not whole"),
    -4: (Verdict.FAILED, "it timed out"),
    -8: (Verdict.FAILED, "its host was given up, and left for the next run"),
    -61: (Verdict.ROBOTS, "its host's robots.txt could not be read"),
    -5000: (Verdict.EXCLUDED, "it was queued, and then one of the job's rules left it out. Which one is not kept"),
    -9998: (Verdict.ROBOTS, "robots.txt barred it"),
}


def explain_earlier(crawl: CrawlView, run: int, url: str) -> dict[str, Any]:
    """`url`, `verdict`, `detail` and `path`. Raises `MissingOutputError` if the run's crawl.log is not here."""
    path = log_path(crawl.directory, run)
    if not runs.is_whole(crawl, run, path):
        raise runs.MissingOutputError(f"The crawl.log of run {run} is not kept here, and nothing else tells its URLs.")
    if path.stat().st_size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
            if found := _find(log, url, len(log)) or _find_other_spelling(log, url, UrlKeys(crawl.job().identity)):
                return _answer(crawl, run, url, found[1]) | {"path": _path(log, *found)}
    detail = (
        f"run {run} did not ask for it. Whether it met the URL, and why it left it out, is kept only for the latest run"
    )
    return {"url": url, "verdict": NOT_FETCHED, "detail": detail, "path": []}


def _answer(crawl: CrawlView, run: int, url: str, line: LogLine) -> dict[str, Any]:
    status = line.status
    verdict, detail = Verdict.FETCHED, f"it answered {status}"
    details = runs.details_file(crawl, run)
    failures = runs.details_in(details, "failure") if details else ()
    if failure := next((each for each in failures if each["verdict"] and column(each["url"]) == line.url), None):
        verdict, detail = failure["verdict"], failure["detail"]
    elif status < 0:
        verdict, detail = _CODES.get(status, (Verdict.FAILED, f"it failed, with the status {status} in crawl.log"))
    elif status >= 400 or status in REDIRECTS:
        verdict = Verdict.FAILED if status >= 400 else Verdict.REDIRECTED
    elif line.media_type and not accepts(crawl.job().accept, line.media_type):
        detail += f" as {line.media_type}, which is not in the job's `accept` today"
    answer = {"url": url, "verdict": str(verdict), "detail": detail}
    if line.url != column(url):
        answer["detail"] += f" (the same page as {line.url})"
    return answer | ({"record_url": line.url} if verdict == Verdict.FETCHED else {})


def _lines_with(log: mmap.mmap, text: str, before: int) -> Iterator[tuple[int, LogLine]]:
    """With their offsets, from the last back."""
    needle = text.encode()
    while (found := log.rfind(needle, 0, before)) >= 0:
        before, end = log.rfind(b"\n", 0, found) + 1, log.find(b"\n", found)
        if end >= 0 and (line := parse_line(log[before:end].decode(errors="replace"))):
            yield before, line


def _find(log: mmap.mmap, url: str, before: int) -> tuple[int, LogLine] | None:
    """A URL may have been read both as a sitemap and as a page."""
    errand = None
    for offset, line in _lines_with(log, f" {column(url)} ", before):
        if line.url == column(url):
            if PREREQUISITE not in line.annotations:
                return offset, line
            errand = errand or (offset, line)
    return errand


def _find_other_spelling(log: mmap.mmap, url: str, keys: UrlKeys) -> tuple[int, LogLine] | None:
    parts, key = urlsplit(url), keys.key(url)
    stem = parts.path.rstrip("/") or (parts.hostname or "").removeprefix("www.")
    ends = (" ", "?", ";", "/ ", "/?") if parts.path.rstrip("/") else ("/ ", "/?", ":")
    lines = (found for end in ends for found in _lines_with(log, column(stem) + end, len(log)))
    return next((found for found in lines if stem in found[1].url and keys.key(found[1].url) == key), None)


def _path(log: mmap.mmap, offset: int, line: LogLine) -> list[str]:
    path = {line.url: None}
    while (via := line.via) is not None and via not in path:
        path[via] = None
        if (found := _find(log, via, offset) or _find(log, via, len(log))) is None:
            break
        offset, line = found
    return list(reversed(path))
