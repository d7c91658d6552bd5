"""`try`."""

import argparse
import json
import sys

from spongescrapy.cli.crawl import add_job_arguments
from spongescrapy.errors import ExitCode
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("url", metavar="URL", nargs="?", help="the page to fetch (default: the job's first seed)")
    parser.add_argument("--json", action="store_true", help="print one JSON object with all that was found")


def run(args: argparse.Namespace) -> int:
    from spongescrapy.crawl.flags import job_from

    job = job_from(args)

    from spongescrapy.engine.launch import try_url

    trial = try_url(job, args.url)
    if args.json:
        print(json.dumps(trial))
    else:
        for note in trial["notes"]:
            print(one_line(note), file=sys.stderr)
        for record in trial["records"]:
            print(*map(one_line, json.dumps(record, indent=2, ensure_ascii=False).split("\n")), sep="\n")
        for link in trial["links"]:
            detail = f"  ({link['detail']})" if link["detail"] else ""
            print(one_line(f"{link['verdict']:13}{link['url']}{detail}"))
        if trial["error"]:
            print(one_line(f"{trial['url']}: {trial['error']}"), file=sys.stderr)
    return ExitCode.FAILED if trial["error"] else ExitCode.OK
