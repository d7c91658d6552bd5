"""`sponge frontier`."""

import argparse
import gzip
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import chain, islice
from pathlib import Path

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.feeding import backlog
from spongescrapy.feeding.export import journal_lines
from spongescrapy.files import output_file
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Task, Verdict
from spongescrapy.queries.backlog import kept_count, kept_urls
from spongescrapy.queries.sections import bare_host, read_host, read_section
from spongescrapy.terminal import one_line

_VERBS = ("list", "hosts", "drop", "export")
_STEP = 500
_HOSTS_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "\n       ".join(
        f"%(prog)s {form}"
        for form in (
            "[list] DIR [--section TEXT] [--host HOST] [--match REGEX] [--limit N] [--json]",
            "hosts DIR [--limit N] [--json]",
            "drop DIR (--section TEXT | --host HOST | --match REGEX | --all) [--limit N]",
            "[list | drop] DIR --next-run [--json]",
            "export DIR [FILE]",
        )
    )
    parser.add_argument(
        "words",
        nargs="+",
        metavar="DIR",
        help="the crawl directory. export prints a Heritrix recovery journal, or writes it to FILE (plain or .gz)",
    )
    parser.add_argument(
        "--section", metavar="TEXT", help="only the URLs below a URL, or with a path (/blog/) or a query (?q=1)"
    )
    parser.add_argument("--host", help="only this host's URLs")
    parser.add_argument("--match", metavar="REGEX", help="only URLs in which this regular expression is found")
    parser.add_argument("--limit", type=int, metavar="N", help=f"at most N URLs, or N hosts (default: {_HOSTS_SHOWN})")
    parser.add_argument("--all", action="store_true", help="drop every queued URL")
    parser.add_argument("--next-run", action="store_true", help="all the URLs that were fed and kept for the next run")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(args: argparse.Namespace) -> int:
    verb, words = "list", args.words
    if words[0] in _VERBS and (len(words) > 1 or not CrawlDirectory(words[0]).exists()):
        verb, *words = words
    if not 1 <= len(words) <= 1 + (verb == "export"):
        raise UsageError(f"Expected `sponge frontier [{' | '.join(_VERBS)}] DIR`, and a FILE only after export.")
    if args.limit is not None and args.limit < 0:
        raise UsageError("--limit cannot be negative.")
    is_filtered = args.section or args.host or args.match
    if verb in ("hosts", "export") and (is_filtered or args.next_run):
        raise UsageError(f"--section, --next-run, --host and --match are for list and drop, not for {verb}.")
    if args.next_run:
        if is_filtered or args.limit is not None:
            raise UsageError("--next-run takes the kept lists whole, so it goes with no filter and no --limit.")
        _next_run(CrawlDirectory(words[0]), drops=verb == "drop", as_json=args.json)
        return ExitCode.OK
    if verb == "drop" and not (is_filtered or args.all):
        raise UsageError("Say what to drop: --section TEXT, --host HOST, --match REGEX or --all.")
    with closing(CrawlDirectory(words[0]).open_frontier()) as frontier:
        if frontier.status().run is None:
            raise UsageError(f"{words[0]} has had no run yet, so nothing is queued.")
        if verb == "export":
            _export(frontier, words[1] if len(words) > 1 else "-")
        elif verb == "hosts":
            for host, count in frontier.status(_HOSTS_SHOWN if args.limit is None else args.limit).hosts:
                print(json.dumps({"host": host, "queued": count}) if args.json else f"{count:>12,} {one_line(host)}")
        elif verb == "drop":
            _drop(frontier, _queued(frontier, args, args.host))
            if args.section:
                section = read_section(args.section)
                hint = f"To keep out the URLs {section.meaning}, add to `exclude`: {json.dumps(section.pattern)}"
                print(one_line(hint), file=sys.stderr)
        else:
            for task in _queued(frontier, args, args.host and bare_host(args.host)):
                print(_as_json(task) if args.json else one_line(task.url))
    return ExitCode.OK


def _queued(frontier: Frontier, args: argparse.Namespace, typed_host: str | None) -> Iterator[Task]:
    try:
        pattern = re.compile(args.match or "")
    except re.error as error:
        raise UsageError(f"--match is no regular expression: {error}.") from None
    sections = [read_host(typed_host, "--host", "--section")] if typed_host else []
    sections += [read_section(args.section)] if args.section else []
    host = next((section.host for section in sections if section.host), None)
    patterns = [pattern, *(re.compile(section.pattern) for section in sections)]
    tasks = (visit.task for visit in frontier.visits([Verdict.QUEUED], host))
    return islice((task for task in tasks if all(each.search(task.url) for each in patterns)), args.limit)


def _next_run(directory: CrawlDirectory, *, drops: bool, as_json: bool) -> None:
    if not directory.exists():
        raise UsageError(f"{directory.path} is not a crawl directory.")
    if not drops:
        for url in chain.from_iterable(map(kept_urls, backlog.paths(directory))):
            print(json.dumps({"url": url}) if as_json else one_line(url))
        return
    if directory.is_held():
        with closing(directory.open_frontier()) as frontier:
            if backlog.paths(directory) and not ((latest := frontier.status().run) and latest.ended):
                raise UsageError("The crawl is taking those URLs now. Drop them from its queue instead.")
    count = kept_count(directory)
    for path in backlog.paths(directory):
        path.unlink(missing_ok=True)
    print(f"{count:,} dropped.")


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
