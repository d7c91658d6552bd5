import argparse
import gc
import json
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from spongescrapy.errors import ExitCode, UsageError

if TYPE_CHECKING:
    from spongescrapy.job.schema import Job
    from spongescrapy.queries.audit_report import AuditReport

_JOB = {
    "name": "check",
    "accept": ["text/html", "application/xhtml+xml"],
    "check_links": {"fragments": True, "warnings": True},
    "extractors": [],
    "writers": [],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", metavar="URL_OR_FOLDER", help="a site's address, or the folder of a built site")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a job key, as in check_links.external=false"
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the findings as JUnit XML")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write the findings as Markdown")


def run(args: argparse.Namespace) -> int:
    job = _job(args.site, args.set)
    for path in filter(None, (args.junit, args.markdown)):
        _write(path, "")  # A wrong path shows at once, and an earlier report never stands for this audit.
    code, report = _audit(job)
    if report is None:
        return code
    if args.junit:
        _write(args.junit, report.junit())
    if args.markdown:
        _write(args.markdown, report.markdown())
    sys.stdout.write(report.text().encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return code or report.exit_code


def _job(site: str, settings: list[str]) -> "Job":
    from spongescrapy.job.loading import load_job
    from spongescrapy.job.masks import redact_url
    from spongescrapy.web.urls import host_of, seed_url

    if os.path.isdir(site):
        seed = Path(site).resolve().as_uri().removesuffix("/") + "/"
    elif os.path.exists(site):
        raise UsageError(f"{site} is a file. Give the folder at the top of its site.")
    elif site.startswith("file:") or (seed_url(site) and not site.startswith(("/", "."))):
        seed = site
    else:
        raise UsageError(f"{redact_url(site)!r} is neither a folder nor a URL.")
    keys = _JOB | {"start_urls": [seed.replace("${", "$${")]}
    host = host_of(seed_url(seed) or "")
    is_preview = host in ("localhost", "[::1]") or (host.startswith("127.") and host.replace(".", "").isdigit())
    pace = ("politeness=", "politeness.delay", "politeness.per_host")
    if is_preview and not any(setting.startswith(pace) for setting in settings):
        keys["hosts"] = {host: {"politeness": {"delay": 0, "per_host": 4}}}
    job = load_job(json.dumps(keys), settings)
    if job.check_links is None or job.mode != "once" or job.frontier is not None:
        raise UsageError("sponge check is one local audit: check_links stays on, and it takes no mode or frontier.")
    return job


def _audit(job: "Job") -> tuple[int, "AuditReport | None"]:
    """The crawl's exit code, and its report unless it never began."""
    gc.disable()  # Imports make no garbage. `launch` turns it on again.
    logging.getLogger("spongescrapy").setLevel(logging.WARNING)
    logging.getLogger("spongescrapy.crawl.run.progress").setLevel(logging.INFO)

    from spongescrapy import layout
    from spongescrapy.crawl.invocation import Invocation
    from spongescrapy.directory import CrawlDirectory
    from spongescrapy.engine.launch import default_settings, launch
    from spongescrapy.frontier.history import log_entries
    from spongescrapy.queries.audit_report import AuditReport
    from spongescrapy.queries.view import open_crawl

    with tempfile.TemporaryDirectory(prefix="sponge-check-") as folder:
        directory = CrawlDirectory(folder)
        code = launch(Invocation(job, directory), default_settings())
        summary = directory.run_folder(1) / layout.SUMMARY
        if not summary.exists():
            return code or ExitCode.FAILED, None
        with open_crawl(folder) as crawl:
            records = (record for entry in log_entries(crawl.frontier) for record in entry.records)
            return code, AuditReport(json.loads(summary.read_bytes()), records)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from error
