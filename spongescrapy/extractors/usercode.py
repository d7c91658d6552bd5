"""Runs users' code so that it costs at most one page, and prints nothing among the records."""

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from spongescrapy.errors import PageError, SpongeError, StoreError, UsageError
from spongescrapy.extractors.values import UnfitError
from spongescrapy.job.plugins import load_script

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MAX_MESSAGE = 300


class _Diverted:
    """Standard error for the thread that made it. The `print` writer, on another, keeps standard output."""

    def __init__(self) -> None:
        self._thread, self._stdout = threading.get_ident(), sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if threading.get_ident() == self._thread else self._stdout, name)


@contextmanager
def prints_diverted() -> Iterator[None]:
    stdout, sys.stdout = sys.stdout, _Diverted()
    try:
        yield
    finally:
        sys.stdout = stdout


@contextmanager
def guarded(kind: str) -> Iterator[None]:
    """Turns every fault, `sys.exit` included, into a `PageError` of this kind that names the line."""
    try:
        with prints_diverted():
            yield
    except (PageError, StoreError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise PageError(kind, describe(error)) from error


def describe(error: BaseException) -> str:
    """One line: what went wrong, and where in the user's code."""
    name = "sys.exit" if isinstance(error, SystemExit) else type(error).__name__
    message = " ".join(str(error).split())[:_MAX_MESSAGE].encode(errors="replace").decode()
    what = message if isinstance(error, UnfitError) else f"{name}: {message}".removesuffix(": ")
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    foreign = [(path, line) for path, line in lines if not path.startswith(_PACKAGE) and "contextlib" not in path]
    if not foreign:
        return what
    # The first foreign frame is the plugin's; deeper ones may be a library's.
    path, line = next(place for place in reversed(foreign) if place[0] == foreign[0][0])
    return f"{what} ({os.path.basename(path)}, line {line})"


def start_plugin(plugin: Any, base: Any, options: object, kind: str) -> Any:
    if not issubclass(plugin, base):
        raise UsageError(f"The {kind} must be a subclass of {base.__module__}.{base.__name__}.")
    try:
        with guarded(kind):
            return plugin(options)
    except PageError as error:
        raise SpongeError(f"The {kind} could not start: {error.detail}") from error


def script_function(path: Path, name: str) -> Callable[[Any], Any]:
    """Raises ValueError, in words for the job's author, if the script cannot be run or lacks the function."""
    import inspect

    with prints_diverted():
        function: Callable[[Any], Any] | None = getattr(load_script(path), name, None)
    if not callable(function):
        raise ValueError(f"{path.name} has no function {name}()")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError(f"{name}() in {path.name} must be a plain function: remove `async`")
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise ValueError(f"{name}() in {path.name} must take exactly one argument") from None
    return function


def checked_script(path: Path, info: ValidationInfo, function: str) -> Path:
    """For an `Options` validator: the whole path of a script that has this function."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    path = folder / path.expanduser()
    script_function(path, function)
    return path
