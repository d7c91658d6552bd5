"""`sponge history`: carries what earlier crawls saw into a crawl directory, or out of it."""

import argparse
import gzip
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from spongescrapy.archive.export import header_line, page_line
from spongescrapy.archive.importing import HistoryImport
from spongescrapy.archive.sources import HistorySource, file_source, store_source, stored_identity
from spongescrapy.crawl.revisit.evidence import INDEX
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import DirectoryBusyError, ExitCode, UsageError
from spongescrapy.files import output_file
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.contract import WORKER_TIMEOUT, Frontier
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import Batch
from spongescrapy.terminal import one_line

SHOWN_PROBLEMS = 20
"""For each file."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    importing = actions.add_parser("import", help="prime a crawl's history")
    exporting = actions.add_parser("export", help="write a crawl's history as JSON Lines")
    for action in (importing, exporting):
        action.add_argument("directory", type=CrawlDirectory, metavar="DIR", help="the crawl directory")
        action.add_argument("--redis", metavar="URL", help="the job's Redis, if DIR has not crawled there yet")
        action.add_argument("--name", help="the job's name, with --redis")
    importing.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="an export, another crawl directory, a WARC file, a CDX or CDXJ index, or a crawl.log, plain or gzip",
    )
    exporting.add_argument("file", type=Path, metavar="FILE", help="gzip if it ends in .gz, and - is standard output")


def run(args: argparse.Namespace) -> int:
    if args.name and not args.redis:
        raise UsageError("--name goes with --redis URL.")
    if args.redis and not args.name:
        args.name = (args.directory.backend or {}).get("name") if args.directory.exists() else None
        if not args.name:
            raise UsageError("--redis needs --name, the name of the job that the history belongs to.")
    return _import(args) if args.action == "import" else _export(args)


def _open_store(args: argparse.Namespace) -> Frontier:
    directory: CrawlDirectory = args.directory
    if args.redis:
        return open_backend({"type": "redis", "name": args.name, "options": {"url": args.redis}}, directory.state)
    return directory.open_frontier()


def _export(args: argparse.Namespace) -> int:
    with closing(_open_store(args)) as frontier, ExitStack() as files:
        out: IO[bytes] | gzip.GzipFile = sys.stdout.buffer
        if str(args.file) != "-":
            out = files.enter_context(output_file(args.file))
        if args.file.suffix == ".gz":
            out = files.enter_context(gzip.GzipFile(args.file.name, "wb", 6, out))
        out.write(header_line(stored_identity(frontier)))
        count = 0
        for row in frontier.history():
            out.write(page_line(PageHistory.from_row(row)))
            count += 1
    print(f"URLs exported: {count:,}.", file=sys.stderr)
    return ExitCode.OK


def _import(args: argparse.Namespace) -> int:
    directory: CrawlDirectory = args.directory
    if directory.path.is_file():
        raise UsageError(f"{directory.path} is a file. The crawl directory comes first, then the files to import.")
    sources = [_source(path) for path in args.files]
    directory.create()
    with directory.lock(), closing(_open_store(args)) as frontier:
        if (args.redis or directory.backend) and any(w.silent_for < WORKER_TIMEOUT for w in frontier.status().workers):
            raise DirectoryBusyError("Workers are crawling this job. Import when they have ended or stopped.")
        frontier.commit(None, Batch(notes={INDEX: {"state": None}}))  # The imported pages have no due times yet.
        problems = sum(_import_source(source, frontier) for source in sources)
    return ExitCode.FAILED if problems else ExitCode.OK


def _source(path: Path) -> HistorySource:
    if not path.is_dir():
        return file_source(path)
    other = CrawlDirectory(path)
    if not other.exists():
        raise UsageError(f"{path} is not a crawl directory. Name the files in it, as in {path}/*.warc.gz.")
    return store_source(path, other.open_frontier)


def _import_source(source: HistorySource, frontier: Frontier) -> int:
    """Says how it went, and counts the problems."""
    work = HistoryImport(source, frontier)
    problems = 0
    for problem in work.run():
        problems += 1
        if problems <= SHOWN_PROBLEMS:
            print(one_line(str(problem)), file=sys.stderr)
    damage = f" Damaged places: {problems:,}. What was readable is kept." if problems else ""
    print(f"{source.path} ({source.kind}). Entries: {work.read:,}. New URLs: {work.added:,}.{damage}", file=sys.stderr)
    return problems
