"""`sponge verify`: checks an archive's digests, revisit targets and indexes."""

import argparse
import os
from pathlib import Path

from spongescrapy.archive.catalogue import ArchiveFiles, find_archive
from spongescrapy.archive.verification import Verification
from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.formats.warc_reading import GZIP_MAGIC
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a crawl directory, a folder of WARC files, one WARC file or a WACZ. Name those of all hosts of a crawl",
    )


def archive_in(directories: list[Path]) -> ArchiveFiles:
    try:
        return find_archive(directories)
    except UsageError:
        for directory in directories:
            CrawlDirectory(directory).refuse_near_miss()
        raise


def _is_archive_file(path: Path) -> bool:
    """By its name, or else by its first bytes."""
    if {".warc", ".wacz"} & {suffix.lower() for suffix in path.suffixes}:
        return not path.is_dir()
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(5).startswith((b"WARC/", b"PK", GZIP_MAGIC))


def run(args: argparse.Namespace) -> int:
    files = [path for path in dict.fromkeys(args.directories) if _is_archive_file(path)]
    folders = [path for path in args.directories if path not in files]
    if absent := next((path for path in files if not path.exists()), None):
        raise UsageError(f"There is no file {absent}.")
    shelf = archive_in(folders) if folders else ArchiveFiles([], [], [])
    verification = Verification(shelf, files)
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
    if verification.other_targets:
        print(
            f"Revisits that refer to captures in other files: {verification.other_targets:,}. "
            "Name those files too, or their folder, to check them."
        )
    print(
        f"Files: {verification.warcs:,}. Records: {verification.records:,}. Revisits: {verification.revisits:,}. "
        + (f"Problems: {problems:,}." if problems else "No damage found.")
    )
    return ExitCode.FAILED if problems else ExitCode.OK
