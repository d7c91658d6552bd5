"""Errors that reach a user as a message and an exit code, with no traceback."""

import shlex
import sys
from enum import IntEnum
from pathlib import Path


class ExitCode(IntEnum):
    """The exit codes of every command."""

    OK = 0
    FAILED = 1
    USAGE = 2
    OBJECTED = 3
    BUSY = 4
    SIGINT = 130
    SIGTERM = 143


class SpongeError(Exception):
    """Its text names the cause and, where there is one, the cure."""

    exit_code = ExitCode.FAILED


class UsageError(SpongeError):
    """A wrong command, argument or input file."""

    exit_code = ExitCode.USAGE


class JobError(UsageError):
    """Every mistake in one job, as pairs of a dotted key (empty for the whole file) and a message."""

    def __init__(self, source: str, mistakes: list[tuple[str, str]]) -> None:
        lines = [f"  {key}: {message}" if key else f"  {message}" for key, message in mistakes]
        count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        super().__init__("\n".join([f"{source} has {count}:", *lines]))
        self.mistakes = mistakes


class WrongDirectoryError(UsageError):
    """The path is no crawl directory, but it shows which one was meant."""

    def __init__(self, given: Path, what: str, meant: Path) -> None:
        self.given = given
        self.meant = meant.relative_to(Path.cwd()) if meant.is_relative_to(Path.cwd()) else meant
        super().__init__(f"{given} is not a crawl directory. It is {what} {self.meant}.")


class DirectoryBusyError(SpongeError):
    """Another crawl holds the directory."""

    exit_code = ExitCode.BUSY


class StoreError(SpongeError):
    """The frontier's store is damaged, full, lost or of a newer format."""


class StoreUnavailableError(StoreError):
    """The store cannot be reached just now. The call may or may not have taken effect."""


class EvictedError(StoreError):
    """This worker was taken for dead, and its leases went to others. The call had no effect."""


class WriterError(SpongeError):
    """A writer cannot take records. The run stops, and a resume delivers the rest."""


class PageError(Exception):
    """Costs one URL. `kind` groups it in the summary, such as `timeout` or `extractor pdf`."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def install_command(extra: str) -> str:
    """Names the extra's packages, since an install from a wheel or a git URL has no checkout to run pip in."""
    from importlib import metadata

    try:
        requirements = [each.partition(";") for each in metadata.requires("spongescrapy") or ()]
    except metadata.PackageNotFoundError:
        requirements = []
    packages = [package.strip() for package, _, marker in requirements if f'extra == "{extra}"' in marker]
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])
