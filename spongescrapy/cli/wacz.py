"""`sponge wacz`: packs an archive as one WACZ file."""

import argparse
import sys
from pathlib import Path

from spongescrapy.archive.packing import pack
from spongescrapy.cli.verify import archive_in
from spongescrapy.errors import ExitCode, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories", nargs="+", type=Path, metavar="DIR", help="the crawl directory of each host that took part"
    )
    parser.add_argument("out", type=Path, metavar="OUT", help="the file to write, such as site.wacz")
    parser.add_argument("--title", help="the title that players show (default: the first directory's name)")


def run(args: argparse.Namespace) -> int:
    if args.out.suffix.lower() != ".wacz" and args.out.is_file():
        raise UsageError(f"{args.out} exists and is no .wacz file. The last argument is the file to write.")
    shelf = archive_in(args.directories)
    for path in shelf.open:
        print(f"{path} is still open, so it is left out.", file=sys.stderr)
    if not shelf.sealed:
        raise UsageError("There is no sealed WARC file to pack. Let the crawl end, or run the job again.")
    packed = pack(shelf.sealed, args.out, args.title or args.directories[0].resolve().name)
    if packed.outside_targets:
        print(
            f"Revisits that refer to imported captures in another archive: {packed.outside_targets:,}. "
            "They replay only if that archive's folder is packed too.",
            file=sys.stderr,
        )
    print(f"Wrote {args.out}. WARC files: {packed.files:,}. Pages: {packed.pages:,}.", file=sys.stderr)
    return ExitCode.OK
