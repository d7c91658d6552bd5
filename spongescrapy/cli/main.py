"""Finds the command, and turns errors into messages and exit codes."""

import argparse
import importlib
import io
import os
import shlex
import signal
import sys
from pathlib import Path

from spongescrapy import __version__
from spongescrapy.errors import ExitCode, SpongeError, WrongDirectoryError
from spongescrapy.terminal import log_to_console, printable

# Each is a module here with `add_arguments(parser)` and `run(args) -> int`, imported only when it is asked for.
COMMANDS = {
    "init": "write a starter job",
    "validate": "report every mistake in a job",
    "convert": "print a Data Sponge job as a native one",
    "schema": "print the JSON Schema of job files, for editors",
    "try": "fetch one URL, and show its records and the links that the job would follow",
    "crawl": "run a job, or crawl a URL with the defaults",
    "check": "find the broken links of a site or of a built folder",
    "status": "show the progress of the current run, or the summary of the last",
    "pause": "hold a running crawl",
    "resume": "let a paused crawl go on",
    "stop": "stop a running crawl, as Ctrl-C does",
    "why": "say why a URL was or was not crawled",
    "changes": "list the new, changed and gone URLs of a run",
    "search": "search the text of a crawl that has the index writer",
    "report": "write a run's report as one HTML file",
    "feed": "hand URLs to the current or the next run",
    "frontier": "list, drop or export queued URLs",
    "history": "import or export what earlier crawls saw",
    "verify": "check an archive's digests, revisits and indexes",
    "wacz": "pack an archive as a WACZ file",
    "serve": "run the REST API and the web UI",
    "completion": "print a completion script for your shell",
}
_MODULES = {"try": "trial", "pause": "steer", "resume": "steer", "stop": "steer"}


def build_parser(commands: list[str]) -> argparse.ArgumentParser:
    """A parser that lists every command, and knows the arguments of `commands`."""
    parser = argparse.ArgumentParser(prog="sponge", description="Crawl the web from one JSON file.")
    parser.add_argument("--version", action="version", version=f"sponge {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if name in commands:
            module = importlib.import_module(f"spongescrapy.cli.{_MODULES.get(name, name)}")
            module.add_arguments(subparser)
            subparser.set_defaults(run_command=module.run)
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    log_to_console()
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale's encoding may lack a page's characters.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        args = build_parser(argv[:1]).parse_args(argv or ["--help"])
        code: int = args.run_command(args)
        sys.stdout.flush()
    except SpongeError as error:
        print(printable(str(error)), file=sys.stderr)
        if isinstance(error, WrongDirectoryError):
            words = [str(error.meant) if Path(word).absolute() == error.given else word for word in argv[1:]]
            print(printable(f"Run: {shlex.join(['sponge', argv[0], *words])}"), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return ExitCode.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        return 128 + signal.SIGPIPE
    return code
