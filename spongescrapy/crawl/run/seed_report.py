"""seeds.jsonl: how each seed was answered, and how far it led."""

import os
import sqlite3
from contextlib import closing
from functools import lru_cache
from typing import Any

import orjson

from spongescrapy import layout
from spongescrapy.crawl.fetch import is_guess
from spongescrapy.crawl.processing.redirects import MAX_HOPS
from spongescrapy.crawl.run.context import RunContext
from spongescrapy.crawl.scanning import in_steps
from spongescrapy.crawl.seed_limits import OVER_LIMIT
from spongescrapy.files import replacing
from spongescrapy.frontier.model import REFUSALS, SITEMAP_KEY, Flag, Kind, Task, Verdict, Visit
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import normalize

_COUNTS = ("pages", "errors", "over_limit")
_DONE = frozenset(Verdict) - REFUSALS - {Verdict.QUEUED}
_FAILURES = (Verdict.FAILED, Verdict.TOO_LARGE)
_SCHEMA = """
CREATE TABLE seed (key TEXT UNIQUE, url);
CREATE TABLE visit (key TEXT PRIMARY KEY, via, pages, errors, over_limit) WITHOUT ROWID;
"""
# A URL counts for the seed from which the shortest path leads to it.
_TOTALS = """
WITH RECURSIVE reached (seed, key) AS (
    SELECT rowid, key FROM seed UNION ALL
    SELECT reached.seed, visit.key FROM reached JOIN visit ON visit.via = reached.key
    WHERE visit.key NOT IN (SELECT key FROM seed)
)
SELECT url, total(pages), total(errors), total(over_limit)
FROM reached JOIN seed ON seed.rowid = reached.seed LEFT JOIN visit ON visit.key = reached.key
GROUP BY reached.seed ORDER BY reached.seed
"""


class SeedReport:
    """Writes a line for each of `start_urls`, and for each other seed that the run has dealt with."""

    def __init__(self, run: RunContext, keys: UrlKeys) -> None:
        self._run = run
        self._keys = keys
        self._urls = list(filter(None, map(normalize, run.job.start_urls)))

    async def write(self, counters: dict[str, int]) -> None:
        job = self._run.job
        if any(os.path.normpath(str(spec.options.get("path"))) == layout.SEEDS for spec in job.writers):
            return
        with closing(sqlite3.connect("")) as db:  # A temporary file, so that memory does not grow with the crawl.
            seeds = counters.get("seeds:fetched", 0) + counters.get("seeds:failed", 0)
            if len(self._urls) == 1 and seeds <= 1 and not (job.seeds_file or job.seed_rules):
                errors = sum(count for name, count in counters.items() if name.startswith("error:"))
                totals: Any = [(self._urls[0], self._run.frontier.status().pages, errors, 0)]
            else:
                await self._gather(db)
                totals = db.execute(_TOTALS)
            self._run.output.run_folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._run.output.run_folder / layout.SEEDS) as file:
                async for rows in in_steps(totals):
                    for url, *counts in rows:
                        line = self._answer(url) | dict(zip(_COUNTS, map(int, counts), strict=True))
                        file.write(orjson.dumps(line) + b"\n")

    async def _gather(self, db: sqlite3.Connection) -> None:
        db.executescript(_SCHEMA)
        key_of = lru_cache(10_000)(self._keys.key)
        add_seeds = "INSERT OR IGNORE INTO seed VALUES (?, ?)"
        db.executemany(add_seeds, ((self._keys.key(url), str(url)) for url in self._urls))
        async for visits in in_steps(self._run.frontier.visits(_DONE)):
            tasks = (visit.task for visit in visits)
            seeds = [task for task in tasks if task.flags & Flag.SEED and task.via is None]
            db.executemany(add_seeds, ((task.key, task.url) for task in seeds))
            listings = self._listings([visit.task for visit in visits if visit.task.flags & Flag.SEED])
            rows = (
                (each.task.key, each.task.via and key_of(each.task.via), *_counts(each, listings))
                for each in visits
                if not each.task.key.startswith(SITEMAP_KEY)
            )
            db.executemany("INSERT OR REPLACE INTO visit VALUES (?, ?, ?, ?, ?)", rows)
            # What a sitemap lists names it by its URL. That may also be a page's, which then stands for both.
            sitemaps = [each.task for each in visits if each.task.key.startswith(SITEMAP_KEY)]
            paths = ((key_of(task.url), task.via and key_of(task.via)) for task in sitemaps)
            db.executemany("INSERT OR IGNORE INTO visit VALUES (?, ?, 0, 0, 0)", paths)
        db.execute("CREATE INDEX by_via ON visit (via)")

    def _listings(self, seeds: list[Task]) -> set[str]:
        """The keys of those that were read in this run and are no pages, such as sitemaps."""
        rows = self._run.frontier.recall([task.key for task in seeds]) if seeds else {}
        return {key for key, row in rows.items() if not row.live and row.run == self._run.number}

    def _answer(self, url: str) -> dict[str, Any]:
        """That of the end of its redirects."""
        visit, target = self._visit(url), None
        for _ in range(MAX_HOPS):
            if visit is None or visit.target is None:
                break
            target = visit.target
            visit = self._visit(target) or visit
        return {
            "url": url,
            "status": visit.status if visit and visit.status >= 100 else None,
            "verdict": visit.verdict if visit else Verdict.NEVER_SEEN,
            "detail": (visit and visit.detail) or None,
            "redirects_to": target,
        }

    def _visit(self, url: str) -> Visit | None:
        key = self._keys.key(url)
        return self._run.frontier.lookup([key]).get(key)


def _counts(visit: Visit, listings: set[str]) -> tuple[bool, bool, bool]:
    task = visit.task
    is_folder = task.url.startswith("file:") and task.url.endswith("/")
    is_page = task.kind == Kind.PAGE and visit.verdict == Verdict.FETCHED and not (is_folder or task.key in listings)
    is_error = visit.verdict in _FAILURES and not is_guess(task)
    return is_page, is_error, visit.detail == OVER_LIMIT
