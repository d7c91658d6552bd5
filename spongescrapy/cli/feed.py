"""`sponge feed`."""

import argparse
import gc
import json
import logging
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import ExitCode, UsageError
from spongescrapy.feeding.requests import ImportAction, ImportRequest, stamp_of, unreadable
from spongescrapy.feeding.submit import SubmitResult, submit_list
from spongescrapy.terminal import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the crawl directory, which is made if it is missing")
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a list of URLs, a CSV, a crawl.log or a recovery journal, plain or gzip (- for standard input)",
    )
    parser.add_argument("--force", action="store_true", help="fetch them even if the run has seen them")
    parser.add_argument("--done", action="store_true", help="mark them as fetched, and fetch nothing")
    parser.add_argument("--seeds", action="store_true", help="take them as seeds, which widen the scope for good")
    parser.add_argument("--scoped", action="store_true", help="leave out those outside the job's scope")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")


def run(args: argparse.Namespace) -> int:
    for one, other in (("done", "force"), ("done", "seeds"), ("done", "scoped"), ("seeds", "scoped")):
        if getattr(args, one) and getattr(args, other):
            raise UsageError(f"--{one} and --{other} contradict each other. Give one of them.")
    if args.file is None and sys.stdin.isatty():
        raise UsageError("Name a FILE of URLs, or pipe them in.")
    action = ImportAction.DONE if args.done else ImportAction.FORCE if args.force else ImportAction.AUTO
    path, is_stdin = Path(args.file or "-"), args.file in (None, "-")
    name = "standard input" if is_stdin else one_line(path.name)
    request = ImportRequest(path, name, repr(stamp_of(path)), action, args.seeds, args.scoped, repeatable=True)
    directory = CrawlDirectory(args.dir)
    if is_new := not directory.exists():
        _check_new(args.dir)
    gc.set_threshold(50_000)

    with ExitStack() as cleanup:
        try:
            file = sys.stdin.buffer if is_stdin else cleanup.enter_context(path.open("rb"))
        except OSError as error:
            hint = " To feed one URL, pipe it in: echo URL | sponge feed DIR -" if "://" in args.file else ""
            raise UsageError(f"{unreadable(Path('that URL as a file') if hint else path, error)}{hint}") from error
        display = _Display()
        logging.basicConfig(level=logging.INFO, handlers=[display])
        cleanup.callback(display.clear)
        receipt = submit_list(directory, request, display.show, file if is_stdin or not path.is_file() else None)

    if args.json:
        print(json.dumps({"run": receipt.run, "waiting": receipt.waiting, **vars(receipt.counts)}))
    else:
        print(f"{name}: {_in_words(receipt, directory, is_new)}")
    counts = vars(receipt.counts) | {"waiting": receipt.waiting}
    if counts.pop("unreadable") and not any(counts.values()):
        raise UsageError(f"No line of {name} holds a URL.")
    return ExitCode.OK


def _check_new(folder: str) -> None:
    """A list in a directory that was made by mistake would wait for ever."""
    if Path(folder).is_file():
        raise UsageError(f"{folder} is a file. The crawl directory comes first: sponge feed crawls/NAME FILE")
    if CrawlDirectory(meant := Path("crawls", folder)).exists():
        raise UsageError(f"{folder} is not a crawl directory. Did you mean {meant}?")


def _in_words(receipt: SubmitResult, directory: CrawlDirectory, is_new: bool) -> str:
    if receipt.run is None:
        why = f"{directory.path} is a new crawl directory" if is_new else "No run is open"
        return (
            f"{receipt.waiting:,} kept for the next run, {receipt.counts.unreadable:,} unreadable. "
            f"{why}, so the next run there will take them, and count what is seen or out of scope."
        )
    is_stopped = directory.backend is None and not directory.is_held()
    return f"{receipt.counts}." + (f" Run {receipt.run} is stopped: `sponge crawl` resumes it." if is_stopped else "")


class _Display(logging.Handler):
    """Messages and progress on standard error: one changing line for a terminal, and now and then a line for a pipe."""

    def __init__(self) -> None:
        super().__init__()
        self._is_terminal = sys.stderr.isatty()
        self._interval = 0.2 if self._is_terminal else 5
        self._shown_at = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        self.clear()
        print(record.getMessage(), file=sys.stderr)

    def show(self, progress: str) -> None:
        if time.monotonic() - self._shown_at >= self._interval:
            self._shown_at = time.monotonic()
            self.clear()
            print(progress, end="" if self._is_terminal else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
