"""`sponge verify`: checks an archive's digests, revisit targets and indexes."""

import argparse
from pathlib import Path

from spongescrapy.archive.catalogue import ArchiveFiles, find_archive
from spongescrapy.archive.verification import Verification
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="a crawl directory or a folder of WARC files. Name those of all hosts that shared the crawl",
    )


def archive_in(directories: list[Path]) -> ArchiveFiles:
    try:
        return find_archive(directories)
    except UsageError:
        for directory in directories:
            CrawlDirectory(directory).refuse_near_miss()
        raise


def run(args: argparse.Namespace) -> int:
    shelf = archive_in(args.directories)
    verification = Verification(shelf)
    problems = 0
    for problem in verification.problems():
        problems += 1
        print(one_line(str(problem)))
    for path in shelf.open:
        print(f"{path} is still open, so it was not checked. The crawl seals it when it ends or is run again.")
    if verification.outside_targets:
        print(
            f"Revisits that refer to imported captures in another archive: {verification.outside_targets:,}. "
            "That is no damage, but a replay needs that archive too."
        )
    print(
        f"Files: {len(shelf.sealed):,}. Records: {verification.records:,}. Revisits: {verification.revisits:,}. "
        + (f"Problems: {problems:,}." if problems else "No damage found.")
    )
    return ExitCode.FAILED if problems else ExitCode.OK
