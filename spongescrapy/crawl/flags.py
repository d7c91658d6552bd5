"""The flags of `sponge crawl`, which `scrapy crawl` takes as `-a` arguments."""

import argparse
import sys
from pathlib import Path
from typing import Any

from spongescrapy.crawl.invocation import Invocation
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import UsageError
from spongescrapy.job.loading import load_job
from spongescrapy.job.schema import Job
from spongescrapy.job.text import decode_text


def job_from(flags: argparse.Namespace) -> Job:
    return load_job(decode_text(sys.stdin.buffer.read()).strip() if flags.job == "-" else flags.job, flags.set)


def invocation_from(flags: argparse.Namespace, redis_options: dict[str, Any] | None = None) -> Invocation:
    """`redis_options` are what Scrapy's settings say of a Redis."""
    job = job_from(flags)
    return Invocation(
        job,
        CrawlDirectory(flags.dir or Path("crawls", job.name)),
        backend_for(job, (redis_options or {}) | ({"url": flags.redis} if flags.redis else {})),
        carry_on=flags.carry_on,
        new_run=flags.new_run,
        full=flags.full,
        workers=flags.workers,
        join=flags.join,
        run_key=flags.run_key,
    )


def backend_for(job: Job, redis: dict[str, Any]) -> dict[str, Any] | None:
    if job.frontier is None and not redis:
        return None
    if job.frontier is not None and redis and job.frontier.type != "redis":
        raise UsageError(f"The job has a frontier of its own, {job.frontier.type}, so it cannot take --redis.")
    kind, options = (job.frontier.type, job.frontier.options) if job.frontier else ("redis", {})
    return {"type": kind, "name": job.name, "folder": str(job.folder), "options": options | redis}
