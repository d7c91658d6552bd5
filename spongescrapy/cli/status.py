import argparse
import json

from spongescrapy.crawl.summary import count_of, describe
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import UsageError
from spongescrapy.queries.backlog import kept_count
from spongescrapy.queries.status import status_of
from spongescrapy.queries.view import open_crawl
from spongescrapy.terminal import one_line

_HINTS = {
    "stopped": "The same `sponge crawl` command carries on from here.",
    "paused": "`sponge resume` lets it go on.",
    "waiting": "The crawl waits for its next run.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    directory = CrawlDirectory(args.dir)
    kept = kept_count(directory)
    kept_words = f"{count_of(kept, 'URL')} kept for the next run, which `sponge frontier DIR --next-run` lists."
    try:
        with open_crawl(args.dir) as crawl:
            status = status_of(crawl)
    except UsageError as error:
        if not kept:
            raise
        raise UsageError(f"{error} It has {kept_words}") from None
    if args.json:
        print(json.dumps(status, indent=2))
        return 0
    lines = describe(status | {"outcome": status["outcome"] or f"is {status['state']}"})
    for worker in status["workers"] if len(status["workers"]) > 1 else ():
        role = " (coordinator)" if worker["coordinator"] else ""
        lines.append(f"  {'Worker':9}{worker['name']}: {count_of(worker['pages'], 'page')}{role}")
    lines += [
        f"  {'Queue':9}{host['host'] or 'files'}: {host['queued']:,}" for host in status["hosts"] if host["queued"]
    ]
    if kept:
        lines.append(f"  {'Fed':9}{kept_words}")
    if hint := _HINTS.get(status["state"]):
        lines.append(hint)
    print("\n".join(map(one_line, lines)))
    return 0
