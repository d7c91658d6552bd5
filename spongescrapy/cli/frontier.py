"""`sponge frontier`."""

import argparse
import gzip
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import islice
from pathlib import Path

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.feeding.export import journal_lines
from spongescrapy.files import output_file
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Task, Verdict
from spongescrapy.terminal import one_line
from spongescrapy.web.urls import host_of, normalize

_VERBS = ("list", "hosts", "drop", "export")
_STEP = 500
_HOSTS_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "\n       ".join(
        f"%(prog)s {form}"
        for form in (
            "[list] DIR [--host HOST] [--match REGEX] [--limit N] [--json]",
            "hosts DIR [--limit N] [--json]",
            "drop DIR (--host HOST | --match REGEX | --all) [--limit N]",
            "export DIR [FILE]",
        )
    )
    parser.add_argument(
        "words",
        nargs="+",
        metavar="DIR",
        help="the crawl directory. export prints a Heritrix recovery journal, or writes it to FILE (plain or .gz)",
    )
    parser.add_argument("--host", help="only this host's URLs")
    parser.add_argument("--match", metavar="REGEX", help="only URLs in which this regular expression is found")
    parser.add_argument("--limit", type=int, metavar="N", help=f"at most N URLs, or N hosts (default: {_HOSTS_SHOWN})")
    parser.add_argument("--all", action="store_true", help="drop every queued URL")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(args: argparse.Namespace) -> int:
    verb, words = "list", args.words
    if words[0] in _VERBS and (len(words) > 1 or not CrawlDirectory(words[0]).exists()):
        verb, *words = words
    if not 1 <= len(words) <= 1 + (verb == "export"):
        raise UsageError(f"Expected `sponge frontier [{' | '.join(_VERBS)}] DIR`, and a FILE only after export.")
    if args.limit is not None and args.limit < 0:
        raise UsageError("--limit cannot be negative.")
    if verb in ("hosts", "export") and (args.host or args.match):
        raise UsageError(f"--host and --match are for list and drop, not for {verb}.")
    if verb == "drop" and not (args.host or args.match or args.all):
        raise UsageError("Say what to drop: --host HOST, --match REGEX or --all.")
    with closing(CrawlDirectory(words[0]).open_frontier()) as frontier:
        if frontier.status().run is None:
            raise UsageError(f"{words[0]} has had no run yet, so nothing is queued.")
        if verb == "export":
            _export(frontier, words[1] if len(words) > 1 else "-")
        elif verb == "hosts":
            for host, count in frontier.status(_HOSTS_SHOWN if args.limit is None else args.limit).hosts:
                print(json.dumps({"host": host, "queued": count}) if args.json else f"{count:>12,} {one_line(host)}")
        elif verb == "drop":
            _drop(frontier, _queued(frontier, args))
        else:
            for task in _queued(frontier, args):
                print(_as_json(task) if args.json else one_line(task.url))
    return ExitCode.OK


def _queued(frontier: Frontier, args: argparse.Namespace) -> Iterator[Task]:
    try:
        pattern = re.compile(args.match or "")
    except re.error as error:
        raise UsageError(f"--match is no regular expression: {error}.") from None
    host = None
    if args.host:
        if (url := normalize(args.host if "://" in args.host else f"http://{args.host}")) is None:
            raise UsageError("--host takes a host's name, such as port.example.")
        host = host_of(url)
    tasks = (visit.task for visit in frontier.visits([Verdict.QUEUED], host))
    return islice((task for task in tasks if pattern.search(task.url)), args.limit)


def _as_json(task: Task) -> str:
    fields = {name: getattr(task, name) for name in ("url", "host", "depth", "hops", "via", "tries")}
    return json.dumps(fields | {"kind": task.kind.name.lower()})


def _drop(frontier: Frontier, tasks: Iterator[Task]) -> None:
    matched = dropped = 0
    while keys := [task.key for task in islice(tasks, _STEP)]:
        matched += len(keys)
        dropped += frontier.drop(keys)
    print(
        f"{dropped:,} dropped."
        + (f" {matched - dropped:,} more were with a worker already." if matched > dropped else "")
    )


def _export(frontier: Frontier, target: str) -> None:
    lines = journal_lines(frontier)
    if target == "-":
        sys.stdout.writelines(lines)
        return
    path = Path(target)
    with output_file(path) as out:
        # With no name given, the gzip header would hold the draft's.
        packing = gzip.GzipFile("", "wb", 3, out) if path.suffix == ".gz" else nullcontext(out)
        with packing as file:
            while block := "".join(islice(lines, _STEP)):
                file.write(block.encode())
    print(f"Wrote {path}.", file=sys.stderr)
