"""`sponge report`: a run as one HTML file."""

import argparse
import sys
from pathlib import Path

from spongescrapy import layout
from spongescrapy.errors import ExitCode, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory")
    parser.add_argument("--run", type=int, metavar="N", help="the run (default: the latest)")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="the file to write, or - to print (default: DIR/runs/N/report.html)"
    )


def run(args: argparse.Namespace) -> int:
    from spongescrapy.files import output_file
    from spongescrapy.queries.report import gather
    from spongescrapy.queries.view import open_crawl
    from spongescrapy.service.report import render

    with open_crawl(args.dir) as crawl:
        contents = gather(crawl, args.run)
        default = crawl.directory.run_folder(contents["summary"]["run"]) / layout.REPORT
    page = render(contents).encode()
    if args.output == "-":
        sys.stdout.buffer.write(page)
        return ExitCode.OK
    path = Path(args.output or default)
    if args.output and (path.is_dir() or not path.parent.is_dir()):
        why = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise UsageError(f"Cannot write {path}: {why}. Name another file with -o.")
    with output_file(path) as out:
        out.write(page)
    print(f"Wrote {path}.", file=sys.stderr)
    return ExitCode.OK
